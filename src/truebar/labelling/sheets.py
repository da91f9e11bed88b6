"""A sample as a sheet for a spreadsheet, and back."""

from collections.abc import Collection
from pathlib import Path

from truebar.errors import Problems, TruebarError
from truebar.files.sheets import LONGEST_CELL, sheet_bytes
from truebar.files.tables import read_table
from truebar.judge.labels import WITHDRAWN, label_columns, verdict_in
from truebar.labelling.session import Rating, events_of
from truebar.labelling.spot_checks import SpotCheck
from truebar.media import Image
from truebar.reporting.screen import visible
from truebar.values import fold

_COLUMNS = [
    "sample",
    "item",
    "what happened",
    "output",
    "criterion",
    "question",
    "label",
    "never_ship",
    "note",
    "rubric",
]
_CUT = "\n[A cell holds no more. `truebar label` shows it whole.]"
_HELD_OUT = "(held out)"
_SKIPS = (*WITHDRAWN, "skip", "skipped")


def sheet_of(sample: SpotCheck, rubric: str, held_out: Collection[str]) -> bytes:
    rows = [_COLUMNS]
    for number, item in enumerate(sample.items, 1):
        if item.case in held_out:  # since the sample was drawn
            rows += (
                [sample.id, str(number), _HELD_OUT, "", name, "", "skip", "", "", f"r{rubric}"]
                for name in item.questions
            )
            continue
        images: list[Image] = []
        *events, (_, output) = events_of(item, images)
        events += [("images", "a sheet cannot show them. Use `truebar label`.")] if images else []
        happened = "\n".join(f"{label}: {said}" for label, said in events)
        for criterion, question in item.questions.items():
            shown = (_cell(text) for text in (happened, output, criterion, question))
            rows.append([sample.id, str(number), *shown, "", "", "", f"r{rubric}"])  # with a letter, it is no number
    return sheet_bytes(rows, ".csv")


def _cell(text: str) -> str:
    shown = visible(text, keep="\n")
    return shown if len(shown) <= LONGEST_CELL else shown[: LONGEST_CELL - len(_CUT)] + _CUT


def read_sheet(path: Path) -> tuple[str, str, list[Rating]]:
    """The sample's id, the rubric that it was written under, and the rows that have a label.

    Only the rater's own columns are trusted.
    """
    problems = Problems()
    table = read_table(path, ["sample", "item", "criterion", "label"], problems)
    never_column = label_columns(table, _COLUMNS, problems).get("never_ship", "never_ship")
    ratings = []
    filled = [(line, row) for line, row in table.rows if (row["label"] + row.get(never_column, "")).strip()]
    for line, row in filled:
        where, item = f"{table.name}:{line}", row["item"].strip().removesuffix(".0")
        is_skipped = fold(row["label"]) in _SKIPS
        passed = False if is_skipped else verdict_in(row["label"], "label", where, problems)
        never = verdict_in(row.get(never_column, ""), never_column, where, problems)
        if not item.isdecimal() or len(item) > 6:
            problems.add(where, "`item` is not the number that the sheet came with. Put it back.")
        elif row["sample"].strip() != filled[0][1]["sample"].strip():
            problems.add(where, f"`sample` differs from that of line {filled[0][0]}. Keep a sheet for each sample.")
        elif passed and never:
            problems.add(where, "an output cannot both pass and be never-ship. Correct one of the two.")
        elif passed is not None or never:
            criterion = row["criterion"].strip().removeprefix("'")
            ratings.append(
                Rating(int(item), criterion, bool(passed), bool(never), row.get("note", "").strip(), is_skipped)
            )
    problems.raise_any()
    if not ratings:
        raise TruebarError(f"{table.name}: no label is filled in. Write pass or fail in the `label` column.")
    first = filled[0][1]
    return first["sample"].strip(), first.get("rubric", "").strip().removeprefix("r"), ratings
