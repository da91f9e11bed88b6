"""`export`: a whole run as one file, which `import` takes back with its identity."""

from pathlib import Path

from truebar import limits
from truebar.errors import TruebarError
from truebar.files.text import display_path, read_lines
from truebar.files.writing import write_whole
from truebar.reporting.results.report import Report
from truebar.reporting.results.runs import PublishResult
from truebar.store.archives import archive_lines, packed, restore
from truebar.store.runs import note_written
from truebar.suite.reading import read_suite
from truebar.types import StrPath
from truebar.workflows.destinations import check_replaceable
from truebar.workflows.ledger import open_ledger
from truebar.workflows.regrading import is_whole_copy
from truebar.workflows.stored_runs import evaluation_today


def export(run: str | None, file: StrPath, *, suite: StrPath = ".") -> PublishResult:
    """Write the run with all its trials, as lines of JSON. A name that ends in .gz is compressed."""
    check_replaceable({"export": file}, suite)
    with open_ledger(suite) as ledger:
        found = ledger.find(run)
        if not is_whole_copy(found):
            raise TruebarError(
                f"Run {found.id} is a regrade that was cut short. Use `truebar regrade`, and export that."
            )
        lines = archive_lines(ledger.store, found)
        write_whole(Path(file), packed(lines) if Path(file).suffix.lower() == ".gz" else b"".join(lines))
    note_written(ledger.store.suite_folder, [Path(file)])
    return PublishResult(files=[display_path(Path(file))])


def import_export(file: Path, suite: StrPath) -> Report:
    written = read_suite(suite)
    with open_ledger(written, create=True) as ledger:
        lines = (line for _, line in read_lines(file, limits.IMPORT_BYTES))
        run = restore(ledger.store, lines, display_path(file), listed=True)
        return Report.of(evaluation_today(ledger, run, written), written.folder)
