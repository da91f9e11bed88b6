"""The workbench and the page, in a real browser."""

import os
from contextlib import contextmanager
from pathlib import Path

from support import ROOT, lacking


@contextmanager
def workbench(folder, *words):
    """Gives the root of its addresses, and its process. `words` are the command, by default `view`."""
    with folder.start(*words or ["view"], "--no-browser") as process:
        try:
            url = process.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:"), url + process.stderr.read()
            yield "/".join(url.split("/")[:4]) + "/", process
        finally:
            process.kill()


def opened(page, folder, *words):
    """The one-file page of what the command reports."""
    folder.cli(*words or ["report"], "--html", "page.html")
    page.goto((folder.path / "page.html").as_uri())
    return page


def serious_violations(page):
    """What axe-core finds in the light and in the dark."""
    axe = Path(os.environ.get("AXE", ROOT / ".venv-axe/node_modules/axe-core/axe.min.js"))
    if not axe.exists():
        lacking("axe-core is not installed: npm install --prefix .venv-axe axe-core")
    page.evaluate(axe.read_text(encoding="utf-8"))
    found = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        violations = page.evaluate("axe.run({preload: false})")["violations"]
        found += [(v["id"], v["nodes"][0]["html"][:200]) for v in violations if v["impact"] in ("serious", "critical")]
    page.emulate_media(color_scheme="light")
    return found


def fits_a_phone(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    fits = page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size(size)
    return fits
