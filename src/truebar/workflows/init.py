"""`init`, `check` and `schema`: getting a suite ready to run."""

import os
import re
from collections import Counter
from pathlib import Path

import msgspec

from truebar.agents.executor import local_executor
from truebar.errors import TruebarError, suggest
from truebar.files.text import display_path, read_bytes, read_text, supposing
from truebar.files.writing import as_yaml, write_whole
from truebar.identity.worktree import SUITE_FILE, relative_name
from truebar.reporting.results.starting import CheckResult, InitResult, Schema
from truebar.suite.reading import suite_file
from truebar.suite.schema import Config, Rubric, WrittenCase
from truebar.types import NoticeKind, StrPath
from truebar.wording import some
from truebar.workflows.session import open_session

_EXAMPLES = Path(__file__).parents[1] / "examples"
_SCHEMAS = {"suite": Config, "cases": list[WrittenCase], "rubric": Rubric}
_FLOOR_HINT = "# gate: {min_pass_rate: 0.9}   # without this, every trial must pass\n"


def init(folder: StrPath = ".", *, agent: str = "", cases: str = "", example: str = "refunds") -> InitResult:
    """Write a suite for your own `agent` and `cases`, or else a whole example. No file is overwritten."""
    target = Path(folder)
    files = _own_suite(target, agent, cases) if agent or cases else _example(example)
    own = target / SUITE_FILE  # an earlier try that nobody has edited is not worth keeping
    retrying = (
        agent and own.is_file() and re.fullmatch(rf"agent: .*\ncases: .*\n{re.escape(_FLOOR_HINT)}", read_text(own))
    )
    if (taken := [name for name in files if (target / name).exists()]) and not retrying:
        raise TruebarError(f"{display_path(target)}/ already has {some(taken)}. Edit that, or name another folder.")
    for name in sorted(files, key=SUITE_FILE.__eq__):
        write_whole(target / name, files[name])
    if agent:
        try:
            check(target)
        except TruebarError as error:
            raise TruebarError(f"Wrote {display_path(own)}, but the suite cannot run yet:\n{error}") from None
    return InitResult(suite=str(target.resolve()), files=sorted(files))


def _own_suite(target: Path, agent: str, cases: str) -> dict[str, bytes]:
    if not (agent and cases):
        raise TruebarError("Give both --agent and --cases, or neither for the example.")

    def from_suite(file: str) -> str:
        if not Path(file).is_file():
            raise TruebarError(f"There is no file {file}. Check its name and the folder.")
        return relative_name(os.path.abspath(file), Path(os.path.abspath(target)))

    place, _, function = agent.rpartition(":")
    if not place:
        raise TruebarError(f"--agent `{agent}` does not name a function. Write it as file.py:function.")
    settings = {
        "agent": f"{from_suite(place) if place.endswith('.py') else place}:{function}",
        "cases": from_suite(cases),
    }
    return {SUITE_FILE: (as_yaml(settings) + _FLOOR_HINT).encode()}


def _example(name: str) -> dict[str, bytes]:
    known = sorted(path.parent.name for path in _EXAMPLES.glob(f"*/{SUITE_FILE}"))
    if name not in known:
        raise TruebarError(f"There is no example `{name}`. {suggest(name, known)}")
    source = _EXAMPLES / name
    paths = [path for path in sorted(source.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
    files = {path.relative_to(source).as_posix(): path.read_bytes() for path in paths}
    return files | {f"schemas/{kind}.json": schema(kind).as_json().encode() for kind in _SCHEMAS}


def schema(kind: str = "suite") -> Schema:
    """The JSON Schema of `truebar.yaml` ("suite"), a case file ("cases") or a rubric ("rubric")."""
    if kind not in _SCHEMAS:
        raise TruebarError(f"There is no schema `{kind}`. {suggest(kind, _SCHEMAS)}")
    return Schema({"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(_SCHEMAS[kind]))


def check(suite: StrPath = ".", *, edited: str = "", copy: StrPath = "") -> CheckResult:
    """Load the suite, its tools, checks and agent, and run nothing. Raises TruebarError with every mistake.

    To try an edit before it is made, the suite's file of cases `edited` is read from `copy`.
    """
    if bool(edited) != bool(copy):
        raise TruebarError("--edited and --copy go together. Give both.")
    if edited:
        with supposing(suite_file(suite).parent / edited, read_bytes(Path(copy))) as was_read:
            result = check(suite)
        if not was_read:
            raise TruebarError(f"The suite has no file of cases `{edited}`. Name it as truebar.yaml does.")
        return result
    with open_session(suite) as session:
        loaded = session.suite
        loaded.workspace.hashes(loaded.workspace.watched())  # refuses what `run` would
        if loaded.config.agent:
            with local_executor(loaded, session.gateway):
                refused = [notice for notice in loaded.notices.notices() if notice.kind is NoticeKind.REFUSED]
            if refused:
                seen = f"The agent makes a live call as it is imported: {refused[0].text}."
                raise TruebarError(f"{seen} {refused[0].advice}\n{refused[0].lines}")
        if session.judge:
            session.judge.get_ready()
    graded = [case for case in loaded.cases if not case.regression]
    return CheckResult(
        suite=loaded.name,
        cases=len(graded),
        critical=sum(case.critical for case in graded),
        regressions=len(loaded.cases) - len(graded),
        agent_calls=sum(case.trials for case in loaded.cases),
        slices=dict(sorted(Counter(name for case in graded for name in case.slices).items())),
        tools=list(loaded.tools),
        set_fingerprint=loaded.fingerprint,
        has_agent=bool(loaded.config.agent),
    )
