"""A Python that the command starts loads this guard too, even if it is given variables of its own."""

from __future__ import annotations

import os

from .asking import URL
from .patching import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FOLDER = os.path.dirname(os.path.dirname(__file__))
_BEFORE_ENV = 10  # Popen's parameters


def wrap_subprocess(subprocess: Any) -> None:
    @wrap(subprocess.Popen, "__init__")
    def init(real: Callable[..., None], process: Any, *args: Any, **options: Any) -> None:
        if len(args) <= _BEFORE_ENV:
            given = os.environ if options.get("env") is None else options["env"]
            variables = {os.fsdecode(name): value for name, value in given.items()}
            path = os.fsdecode(variables.get("PYTHONPATH", ""))
            if path.split(os.pathsep)[0] != _FOLDER or "TRUEBAR_PROXY" not in variables:
                path = os.pathsep.join(filter(None, [_FOLDER, path]))
                options["env"] = {"TRUEBAR_PROXY": URL, **variables, "PYTHONPATH": path}
        real(process, *args, **options)
