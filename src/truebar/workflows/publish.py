"""A report as files: the gate owner's page, JUnit and Markdown."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.files.writing import write_whole
from truebar.reporting import ci
from truebar.reporting.results.report import Report
from truebar.reporting.results.runs import PublishResult
from truebar.store.runs import note_written
from truebar.types import StrPath
from truebar.workflows.destinations import check_replaceable, kind_of_output
from truebar.workflows.ledger import open_ledger

if TYPE_CHECKING:
    from truebar.reporting.results.ranking import RankResult

_STEP_SUMMARY_BYTES = 1024 * 1024


def publish(
    report: "Report | RankResult",
    *,
    html: StrPath | None = None,
    junit: StrPath | None = None,
    markdown: StrPath | None = None,
) -> PublishResult:
    """Write a run's report, or a table of runs, to each file that is named."""
    check_replaceable({"html": html, "junit": junit, "markdown": markdown}, report.folder)
    return write_reports(report, html=html, junit=junit, markdown=markdown)


def write_reports(
    report: "Report | RankResult", *, html: StrPath | None, junit: StrPath | None = None, markdown: StrPath | None
) -> PublishResult:
    """For files that have been checked."""
    if junit:
        if not isinstance(report, Report):
            raise TruebarError("JUnit is of one run. Publish the report of one.")
        write_whole(Path(junit), ci.junit(report.evaluation))
    if markdown:
        write_whole(Path(markdown), _markdown(report))
    if html:
        write_whole(Path(html), _page(report))
    files = [Path(file) for file in (html, junit, markdown) if file]
    note_written(report.folder, files)
    return PublishResult(files=list(map(display_path, files)))


def _markdown(report: "Report | RankResult") -> str:
    return ci.markdown(report.evaluation) if isinstance(report, Report) else report.markdown()


def _page(report: "Report | RankResult") -> str:
    if not isinstance(report, Report):
        from truebar.reporting.ranking_page import ranking_page  # brings Jinja

        return ranking_page(report)
    from truebar.workflows.pages import one_file_page  # brings Jinja and numpy

    with open_ledger(report.folder) as ledger:
        return one_file_page(ledger, report.evaluation)


def make_room(files: Mapping[str, StrPath | None], suite: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Before any work, refuse a file that must not be replaced.

    Earlier reports are removed either way, so that a command which fails leaves no green one in their place.
    """
    paths = {kind: Path(file) for kind, file in files.items() if file}
    for kind, path in paths.items():
        if path.is_file() and not path.is_symlink() and kind_of_output(path) == kind:
            path.unlink()
    check_replaceable(paths, suite, inputs)


def add_to_step_summary(report: "Report | RankResult") -> None:
    """In GitHub Actions, show the report on the job's page."""
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(file, "ab") as summary:
            room = max(_STEP_SUMMARY_BYTES - summary.tell(), 0)
            summary.write(f"\n{_markdown(report)}".encode()[:room].decode(errors="ignore").encode())
