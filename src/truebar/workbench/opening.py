"""`view` and `label`: opening the workbench."""

from typing import Any

from truebar.errors import Problems, TruebarError
from truebar.reporting.results.calibration import LabelResult
from truebar.reporting.results.runs import ViewResult
from truebar.suite.reading import read_config, read_suite, suite_file
from truebar.types import StrPath
from truebar.workbench.sittings import Sittings, address_of
from truebar.workflows.label import label_in_a_sheet
from truebar.workflows.samples import Samples


def view(suite: StrPath = ".", *, port: int = 0, browser: bool = True) -> ViewResult:
    """Serve the workbench on 127.0.0.1 until Ctrl-C."""
    open_workbench(suite, "runs", port, browser=browser)
    return ViewResult()


def label(
    run: str | None = None,
    *,
    rater: str,
    suite: StrPath = ".",
    size: int = 20,
    sample: str = "",
    sheet: StrPath | None = None,
    from_sheet: StrPath | None = None,
    port: int = 0,
    browser: bool = True,
) -> LabelResult:
    """Have `rater` grade a spot-check, blind to the judge. Serves the workbench until they say that they are done.

    They get the latest sample, so a second rater gets the first one's; `sample` names another, or is "new".
    `sheet` writes a CSV file instead, and `from_sheet` reads one back.
    """
    if not rater.strip() or size < 1:
        raise TruebarError("Give the rater's name with --rater, and a --size of at least 1.")
    if sheet or from_sheet:
        return label_in_a_sheet(suite, rater, run, size, sample, sheet, from_sheet)
    samples, sittings = Samples(read_suite(suite)), Sittings()
    first = sittings.begin(samples.session(samples.for_rater(rater, run, size, sample), rater))
    settings = {"name": first.rater, "ends_with_labelling": True, "sittings": sittings}
    open_workbench(suite, address_of(first), port, browser=browser, **settings)
    return sittings.last_of(rater).result()


def open_workbench(suite: StrPath, start: str, port: int, *, browser: bool, **settings: Any) -> None:
    from truebar.workbench.base import Workbench  # brings Tornado and Jinja
    from truebar.workbench.server import serve

    path = suite_file(suite).resolve()
    title = read_config(path, Problems())[0].name or path.parent.name
    serve(Workbench(path, title, **settings), start, port, browser=browser)
