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
_SUITES = pytest.StashKey[set[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("truebar")
    group.addoption("--truebar", action="append", default=[], metavar="PATH", help="run this Truebar suite")
    group.addoption("--truebar-quick", action="store_true", help="stop each suite once its verdict is forecast")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    config = session.config
    for place in config.getoption("--truebar"):
        from truebar.suite.reading import suite_file

        if not (path := suite_file(config.invocation_params.dir / place)).is_file():
            raise pytest.UsageError(f"--truebar: there is no {path}. Give the suite's folder or its file.")
        config.stash.setdefault(_SUITES, set()).add(path)
        if not any(str(path) == os.path.abspath(argument.partition("::")[0]) for argument in config.args):
            config.args.append(str(path))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "_Suite | None":
    suites = parent.config.stash.get(_SUITES, None)
    if not suites or file_path.resolve() not in suites:
        return None
    from truebar.identity.worktree import relative_name

    # pytest gives a file outside its root an empty id, which two suites would share.
    return _Suite.from_parent(parent, path=file_path, nodeid=relative_name(str(file_path), parent.config.rootpath))


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """A suite that was asked for is collected, even in a folder that pytest would leave out."""
    suites = config.stash.get(_SUITES, None) or ()
    return False if any(path.is_relative_to(collection_path.resolve()) for path in suites) else None


class _Suite(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from truebar.errors import TruebarError
        from truebar.suite.reading import read_suite

        try:
            cases = read_suite(self.path).cases
        except TruebarError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            name = f"case[{case.id}]"
            # Left to itself, pytest 9.2 gives a name with brackets an id that `--lf` does not find again.
            yield _Case.from_parent(self, name=name, nodeid=f"{self.nodeid}::{name}", case=case.id)
        yield _Case.from_parent(self, name="gate", case=None)

    @cached_property
    def chosen(self) -> list[str] | None:
        """The cases that were selected, or None if the gate was, which needs them all."""
        selected = [item.case for item in self.session.items if isinstance(item, _Case) and item.path == self.path]
        return None if None in selected else [case for case in selected if case]

    def _run(self) -> "Report":
        import truebar

        is_quick = self.config.getoption("--truebar-quick") and self.chosen is None
        return truebar.run(self.path, quick=is_quick, only=self.chosen)

    @cached_property
    def report(self) -> "Report | str":
        """The suite runs once, however many tests or xdist workers ask. Text is why it could not."""
        import truebar
        from truebar.identity.worktree import own_folder
        from truebar.store.locks import exclusively

        try:
            token = os.environ.get("PYTEST_XDIST_TESTRUNUID") if hasattr(self.config, "workerinput") else None
            if token is None:
                return self._run()
            note = own_folder(self.path.parent) / f"pytest-{token}"
            with exclusively(note.with_suffix(".lock"), 24 * _HOURS, "Another worker is still running the suite."):
                if not note.exists():
                    note.write_text(self._run().run.id)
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
        if self.parent.chosen is not None:  # with no gate, no failure is tolerated, and no doubt about the run
            doubts = [one.message for one in run.reasons if one.code != "incomplete" and self._is_about_it(one.cases)]
            if failure or doubts:
                pytest.fail(visible(failure.details if failure else "\n".join(doubts), keep="\n"), pytrace=False)
        if failure is None:
            return
        if report.verdict == "ship" or (self.case and not any(self.case in r.cases for r in report.reasons)):
            pytest.xfail(f"tolerated by the gate: {visible(failure.message)}")
        pytest.fail(visible(failure.details, keep="\n"), pytrace=False)

    def _is_about_it(self, cases: tuple[str, ...]) -> bool:
        return not cases or self.case in cases

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(pytest.fail.Exception) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
