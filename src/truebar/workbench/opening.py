"""`view`: opening the workbench."""

from truebar.errors import Problems
from truebar.reporting.results.runs import ViewResult
from truebar.suite.reading import read_config, suite_file
from truebar.types import StrPath


def view(suite: StrPath = ".", *, port: int = 0, browser: bool = True) -> ViewResult:
    """Serve the workbench on 127.0.0.1 until Ctrl-C."""
    open_workbench(suite, "runs", port, browser=browser)
    return ViewResult()


def open_workbench(suite: StrPath, start: str, port: int, *, browser: bool) -> None:
    from truebar.workbench.base import Workbench  # brings Tornado and Jinja
    from truebar.workbench.server import serve

    path = suite_file(suite).resolve()
    serve(Workbench(path, read_config(path, Problems())[0].name or path.parent.name), start, port, browser=browser)
