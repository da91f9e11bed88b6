"""A table of labels, as people keep them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from truebar.errors import MISSPELLING, Problems, TruebarError, nearest, suggest
from truebar.files.tables import Table, column_name, plain_name, refuse_unnamed
from truebar.suite.cases import read_rows
from truebar.types import Call
from truebar.values import as_text, digest, fold, json_in

ROLES = ("case", "output", "label", "rater", "criterion", "trial", "never_ship", "judge", "note", "calls", "policy")
WITHDRAWN = ("withdrawn", "withdraw")
_WORDS = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "1", "1.0"), True),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "0", "0.0"), False),
}

Columns = Mapping[str, str | Sequence[str]]


class LabelRow(NamedTuple):
    where: str
    case: str
    output: Any
    passed: bool
    rater: str
    criterion: str
    trial: int
    never_ship: bool
    judge: bool | None
    note: str
    calls: tuple[Call, ...] | None
    withdrawn: bool
    policy: str


def read_labels(path: Path, columns: Columns | None = None) -> list[LabelRow]:
    """`columns` maps roles to other names. Several `label` columns stand for as many raters."""
    names = {role: [role] for role in ROLES}
    for role, given in (columns or {}).items():
        if role not in ROLES:
            raise TruebarError(f"--columns: there is no role `{role}`. {suggest(role, ROLES)}")
        names[role] = [column_name(name) for name in ([given] if isinstance(given, str) else given)]
    problems = Problems()
    needed = [name for role in ROLES if role in ROLES[:3] or role in (columns or ()) for name in names[role]]
    table = read_rows(path, needed, problems)
    rows = list(_rows(table, names, problems))
    problems.raise_any()
    if not rows:
        raise TruebarError(f"{table.name}: the file holds no label. Fill in the `label` column.")
    return rows


def _rows(table: Table, names: dict[str, list[str]], problems: Problems) -> Iterator[LabelRow]:
    spelt = label_columns(table, [name for given in names.values() for name in given], problems)
    wide = len(names["label"]) > 1
    times: Counter[str] = Counter()
    for line, row in table.rows:
        where = f"{table.name}:{line}"
        cells = {role: row.get(spelt.get(names[role][0], names[role][0])) for role in ROLES}
        texts = {role: "" if cell is None else as_text(cell).strip() for role, cell in cells.items()}
        judge, never_ship = (verdict_in(texts[role], role, where, problems) for role in ("judge", "never_ship"))
        trial = texts["trial"].removesuffix(".0") or "0"
        if not texts["case"] or not (trial.isascii() and trial.isdecimal() and len(trial) < 9):
            problems.add(where, "each row needs a `case`, and any `trial` must be a whole number.")
            continue
        # Side by side, a row that repeats an output is another one. It keeps its number when the table is sorted.
        times[key := digest([texts[role] for role in ("case", "output", "criterion", "calls", "policy")])] += 1
        for column in names["label"]:
            said = "" if row.get(column) is None else as_text(row[column])
            withdrawn = fold(said) in WITHDRAWN
            passed = False if withdrawn else verdict_in(said, column, where, problems)
            if withdrawn and not (wide or texts["rater"]):
                problems.add(where, "only a rater can withdraw their own label. Name the `rater`.")
            if passed is None and not wide:
                problems.add(where, "this row has no label. Write pass or fail, or remove the row.")
            if passed and never_ship:
                problems.add(where, "an output cannot both pass and be never-ship. Correct one of the two.")
            if passed is not None:
                yield LabelRow(
                    where=where,
                    case=texts["case"],
                    output="" if cells["output"] is None else cells["output"],
                    passed=passed,
                    rater=column if wide else texts["rater"],
                    criterion=texts["criterion"],
                    trial=int(trial) or (1 - times[key] if wide else 0),
                    never_ship=bool(never_ship) and not withdrawn,
                    judge=judge,
                    note=texts["note"],
                    calls=_calls(texts["calls"], where, problems),
                    withdrawn=withdrawn,
                    policy=texts["policy"],
                )


def label_columns(table: Table, known: Sequence[str], problems: Problems) -> dict[str, str]:
    """Each column by its plain name. To ignore a misspelt `never_ship` could prove a judge that passes one."""
    refuse_unnamed(table, problems)
    spelt = {plain_name(column): column for column in table.columns}
    lacking = [name for name in ("never_ship", "criterion", "rater") if name in known and name not in spelt]
    for name, column in spelt.items():
        is_never = name.startswith("never") and "never_ship" in lacking
        meant = "never_ship" if is_never else nearest(name, lacking, MISSPELLING)
        if meant and name not in known and column not in known:
            problems.add(f"{table.name}:{table.header_line}", f"the column `{column}` is not read. Name it `{meant}`.")
    return spelt


def verdict_in(text: str, column: str, where: str, problems: Problems) -> bool | None:
    if text.strip() and fold(text) not in _WORDS:
        problems.add(where, f"`{column}` is `{text[:40]}`. Write pass or fail, yes or no, true or false, or 1 or 0.")
        return False
    return _WORDS.get(fold(text))


def _calls(text: str, where: str, problems: Problems) -> tuple[Call, ...] | None:
    try:
        return msgspec.convert(json_in(text), tuple[Call, ...]) if text else None
    except msgspec.ValidationError:
        problems.add(where, "`calls` must be a JSON list of {tool, args, took_effect, result}.")
        return None
