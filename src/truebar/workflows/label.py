"""Labelling a sample in a spreadsheet: the sheet goes out, and comes back filled in."""

from pathlib import Path

from msgspec.structs import replace

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.files.writing import write_whole
from truebar.labelling import sheets
from truebar.reporting.results.calibration import LabelResult
from truebar.store.runs import note_written
from truebar.suite.reading import read_suite
from truebar.types import StrPath
from truebar.workflows.judge_standing import held_out_ids
from truebar.workflows.label_tables import table_name
from truebar.workflows.samples import Samples


def label_in_a_sheet(
    suite: StrPath,
    rater: str,
    run: str | None,
    size: int,
    sample: str,
    sheet: StrPath | None,
    from_sheet: StrPath | None,
) -> LabelResult:
    """Write `sheet`, or save the labels in `from_sheet`."""
    if sheet and Path(sheet).exists():
        raise TruebarError(f"{display_path(Path(sheet))} already exists, and may hold labels. Name a new file.")
    if sheet and Path(sheet).suffix.lower() != ".csv":
        raise TruebarError("The sheet is written as CSV, so end its name in .csv. It may come back as xlsx.")
    samples, saved, notes = Samples(read_suite(suite)), None, []
    if from_sheet:
        name, rubric, ratings = sheets.read_sheet(Path(from_sheet))
        labelling = samples.session(samples.named(name), rater, rubric)
        if not labelling.left():  # they had finished it, so this is their word under today's rubric
            labelling = samples.session(labelling.spot_check, rater)
        notes = labelling.add_sheet(ratings, table_name(Path(from_sheet), samples.suite.folder), rubric)
        saved = len(ratings) - len(notes)
    else:
        labelling = samples.session(samples.for_rater(rater, run, size, sample), rater)
    if sheet:
        held_out = held_out_ids(samples.suite)
        write_whole(Path(sheet), sheets.sheet_of(labelling.spot_check, labelling.rubric, held_out))
        note_written(samples.suite.folder, [Path(sheet)])
    return replace(labelling.result(), sheet=str(sheet) if sheet else None, saved=saved, notes=tuple(notes))
