"""`pytest --truebar PATH`: a suite's cases and its gate as tests. Without the option it imports nothing more."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from truebar.reporting.results.report import Report

_HOURS = 3600


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("truebar")
    group.addoption("--truebar", action="append", default=[], metavar="PATH", help="run this Truebar suite")
    group.addoption("--truebar-quick", action="store_true", help="stop each suite once its verdict is forecast")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    for place in config.getoption("--truebar"):
        from truebar.errors import TruebarError
        from truebar.suite.reading import suite_file

        try:
            items += _Suite.from_parent(session, path=suite_file(place), nodeid=str(Path(place))).collect()
        except TruebarError as error:
            raise pytest.UsageError(str(error)) from None


class _Suite(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from truebar.suite.reading import read_suite

        for case in read_suite(self.path).cases:
            yield _Case.from_parent(self, name=f"case[{case.id}]", case=case.id)
        yield _Case.from_parent(self, name="gate", case=None)

    @cached_property
    def report(self) -> "Report | str":
        """The suite runs once, however many tests or xdist workers ask. Text is why it could not."""
        import truebar
        from truebar.store.locks import exclusively
        from truebar.store.runs import own_folder

        try:
            token = os.environ.get("PYTEST_XDIST_TESTRUNUID") if hasattr(self.config, "workerinput") else None
            if token is None:
                return truebar.run(self.path, quick=self.config.getoption("--truebar-quick"))
            note = own_folder(self.path.parent) / f"pytest-{token}"
            with exclusively(note.with_suffix(".lock"), 24 * _HOURS, "Another worker is still running the suite."):
                if not note.exists():
                    note.write_text(truebar.run(self.path, quick=self.config.getoption("--truebar-quick")).run.id)
            return truebar.report(note.read_text(), suite=self.path)
        except truebar.TruebarError as error:
            return str(error)


class _Case(pytest.Item):
    parent: _Suite

    def __init__(self, *, case: str | None, **options: Any) -> None:
        super().__init__(**options)
        self.case = case

    def runtest(self) -> None:
        from truebar.reporting.ci import case_failure, gate_failure
        from truebar.reporting.screen import visible

        if isinstance(report := self.parent.report, str):
            pytest.fail(report, pytrace=False)
        run = report.evaluation
        failure = gate_failure(run) if self.case is None else case_failure(run, run.tally.cases[self.case])
        if failure is None:
            return
        if report.verdict == "ship" or (self.case and not any(self.case in r.cases for r in report.reasons)):
            pytest.xfail(f"tolerated by the gate: {visible(failure.message)}")
        pytest.fail(visible(failure.details, keep="\n"), pytrace=False)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(pytest.fail.Exception) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
