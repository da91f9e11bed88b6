"""`sample`: draft cases from a real queue."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from truebar.curation import sampling
from truebar.curation.personal import personal_details
from truebar.curation.sampling import Ticket
from truebar.errors import MissingColumnError, Problems, TruebarError
from truebar.files.tables import column_name
from truebar.files.writing import as_yaml, write_whole
from truebar.reporting.results.curation import SampleResult
from truebar.store.record import MIX, RecordFolder
from truebar.store.runs import note_written, now
from truebar.suite.cases import case_file, id_from_content, read_cases, read_rows
from truebar.suite.reading import read_config, suite_file
from truebar.suite.schema import DRAFT
from truebar.suite.turns import said_in
from truebar.suite.writing import YAML, check_new_file, write_cases
from truebar.types import ProductionMix, StrPath
from truebar.values import as_text, fold, storable

_HEADER = f"# Drafts cannot run. Replace each `{DRAFT}` with what should happen, and say `why` it is here.\n"


def sample(
    file: StrPath,
    *,
    text: str = "input",
    by: str = "",
    size: int | None = None,
    quotas: Mapping[str, str | int] | Iterable[str] = (),
    strata: Iterable[str] = (),
    seed: int = 0,
    out: StrPath | None = None,
    suite: StrPath = ".",
) -> SampleResult:
    """Draw draft cases from a table of tickets. `quotas` count by the column `by`; `strata` divide a class."""
    folder, strata = suite_file(suite).parent, [column_name(column) for column in strata]
    target = Path(out) if out else folder / "drafts.yaml"
    quotas = quotas if isinstance(quotas, Mapping) else dict(quota.rpartition("=")[::2] for quota in quotas)
    check_new_file(target)
    if (quotas and not by) or (size is not None and size < 1):
        raise TruebarError("--quota needs --class to name its column, and --size must be at least 1.")
    tickets = _tickets(Path(file), column_name(text), column_name(by), strata)
    mix = Counter(ticket.group for ticket in tickets)
    wanted = sampling.shares(mix, quotas, size)
    drawn, dropped = sampling.draw(tickets, wanted, seed, _inputs_in_set(suite))
    source, entries, personal, cases = storable(Path(file).name), [_HEADER], {}, []
    for ticket in drawn:
        name = id_from_content(ticket.text)
        tags = ({"class": ticket.group} if by else {}) | dict(zip(strata, ticket.strata, strict=True))
        case = {
            "id": name,
            "input": ticket.text,
            "tags": tags,
            "source": source,
            "added": now()[:10],
            "why": "",
            "expect": DRAFT,
        }
        if details := personal_details(ticket.text):
            personal[name] = details
        note = f"; may hold {', '.join(details)}" if details else ""
        entries.append(f"# row {ticket.line}{note}\n{as_yaml([case])}")
        cases.append(case)
    if target.suffix.lower() in YAML:
        write_whole(target, "\n".join(entries))
    else:
        write_cases(target, cases, blank_columns=("never_ship", "required", "forbidden", "reference", "holdout"))
    if by:
        with (record := RecordFolder(folder)).changing():
            record.add(MIX, [ProductionMix(now(), source, "class", dict(mix.most_common()), seed)])
    note_written(folder, [target])
    return SampleResult(
        file=str(target),
        cases=len(drawn),
        seed=seed,
        classes=wanted,
        production_mix=dict(mix),
        near_duplicates=dropped,
        personal_details=personal,
    )


def _tickets(path: Path, text: str, by: str, strata: list[str]) -> list[Ticket]:
    problems = Problems()
    try:
        table = read_rows(path, [text, *filter(None, [by]), *strata], problems)
    except MissingColumnError as error:
        if error.column != text:
            raise
        raise TruebarError(f"{error} Name the tickets with --text.") from None
    problems.raise_any()
    spellings: dict[str, str] = {}

    def value(cell: object) -> str:
        written = "" if cell is None else as_text(cell).strip()
        return spellings.setdefault(fold(written), written) or "none"

    tickets = [
        Ticket(line, as_text(row[text]), value(row.get(by)) if by else "", tuple(value(row.get(key)) for key in strata))
        for line, row in table.rows
        if row.get(text) is not None and as_text(row[text]).strip()
    ]
    if not tickets:
        raise TruebarError(f"{table.name}: no row has text in the column `{text}`. Name the right one with --text.")
    return tickets


def _inputs_in_set(suite: StrPath) -> list[str]:
    """So that a replacement is not nearly a case that is there already. A suite that does not load has none."""
    with suppress(TruebarError):
        cases = read_cases(suite_file(suite).parent, case_file(read_config(suite, Problems())[0].cases), Problems())
        return [as_text(said_in(located.case)[0]) for located in cases]
    return []
