"""`label`: people grade a sample of a run's outputs, in the browser or in a spreadsheet."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.files.writing import write_whole
from truebar.labelling import sheets
from truebar.labelling.session import LabelSession
from truebar.reporting.progress import announce
from truebar.reporting.results.calibration import LabelResult
from truebar.store.runs import note_written
from truebar.suite.reading import read_suite
from truebar.types import StrPath
from truebar.workflows.samples import Samples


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
    """Have `rater` grade a spot-check, blind to the judge. Serves the app until they finish.

    They get the latest sample, so a second rater gets the first one's; `sample` names another, or is "new".
    `sheet` writes a CSV file instead, and `from_sheet` reads one back.
    """
    if not rater.strip() or size < 1:
        raise TruebarError("Give the rater's name with --rater, and a --size of at least 1.")
    if sheet and Path(sheet).exists():
        raise TruebarError(f"{display_path(Path(sheet))} already exists, and may hold labels. Name a new file.")
    if sheet and Path(sheet).suffix.lower() != ".csv":
        raise TruebarError("The sheet is written as CSV, so end its name in .csv. It may come back as xlsx.")
    samples, saved = Samples(read_suite(suite)), None
    if from_sheet:
        name, rubric, ratings = sheets.read_sheet(Path(from_sheet))
        labelling = samples.session(samples.named(name), rater, rubric)
        if not labelling.left():  # they had finished it, so this is their word under today's rubric
            labelling = samples.session(labelling.spot_check, rater)
        labelling.add(ratings)
        saved = len(ratings)
    else:
        labelling = samples.session(samples.for_rater(rater, run, size, sample), rater)
    if sheet:
        write_whole(Path(sheet), sheets.sheet_of(labelling.spot_check, labelling.rubric))
        note_written(samples.suite.folder, [Path(sheet)])
    elif not from_sheet:
        _serve(labelling, port, browser)
    return replace(labelling.result(), sheet=str(sheet) if sheet else None, saved=saved)


def _serve(labelling: LabelSession, port: int, browser: bool) -> None:
    from truebar.labelling.server import LabelServer  # brings Jinja

    with LabelServer(labelling, port) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        announce(f"Label at {server.url}\nEach label is saved at once. Ctrl-C stops.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            while not server.finished.wait(0.2):
                pass
        server.shutdown()
