"""Pages with their style and script inside, and a policy that lets nothing else load or run."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from truebar.reporting import sentences
from truebar.reporting.screen import visible
from truebar.wording import clip, count, percent, some

TEMPLATES = Path(__file__).with_name("templates")


@cache
def _environment(folders: tuple[Path, ...]) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value, keep="\n\t") if type(value) is str else value,
    )
    environment.filters |= {"percent": percent, "count_of": count, "interval": sentences.interval, "clip": clip}
    environment.filters |= {"coded": _coded, "as_data": _as_data, "when": _when, "some": some}
    return environment


def render(template: str, parts: Sequence[str], folder: Path = TEMPLATES, **values: Any) -> str:
    """`parts` are the scripts and further styles. All may also be in another `folder`."""
    environment = _environment((folder, TEMPLATES))
    assert environment.loader
    texts = {name: environment.loader.get_source(environment, name)[0] for name in ("page.css", *parts)}
    style, code = ("".join(text for name, text in texts.items() if name.endswith(kind)) for kind in (".css", ".js"))
    style_hash, code_hash = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, code))
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{style_hash}'; script-src 'sha256-{code_hash}'"
    return environment.get_template(template).render(style=Markup(style), code=Markup(code), policy=policy, **values)


def _coded(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(Markup.escape(visible(text, keep="\n")))))


def _as_data(value: Any) -> Markup:
    """For a script element, where only `<` can end the data early."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


def _when(moment: str) -> str:
    return f"{moment[:16].replace('T', ' ')} UTC"
