"""Rules of the code's shape that import-linter cannot hold."""

import ast
from collections import Counter

from support import ROOT

import truebar
from truebar.types import WORDINGS, ReasonCode

PACKAGE = ROOT / "src/truebar"
TREES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
    if "examples" not in path.parts
}
# Each brings numpy, Jinja, Dask, an HTTP client or a server.
HEAVY = {
    "truebar.gate.worse",
    "truebar.gate.strata",
    "truebar.workflows.replay",
    "truebar.runner.differences",
    "truebar.runner.cluster",
    "truebar.reporting.ranking_page",
    "truebar.workflows.pages",
    "truebar.workbench.base",
    "truebar.workbench.server",
    "truebar.llm.providers",
    "truebar.agents.outside",
    "truebar.trial.tools",
    "truebar.usercode.clock",
    "truebar.frameworks",
}
# Features that a plain run does not use.
HEAVY |= {
    "truebar.judge.judging",
    "truebar.gate.proof",
    "truebar.workflows.proof",
    "truebar.curation.versions",
    "truebar.workflows.baseline",
    "truebar.network.recordings",
    "truebar.agents.model",
    "truebar.agents.streams",
    "truebar.agents.reenacting",
    "truebar.curation.lock",
    "truebar.workflows.locking",
    "truebar.gate.pooling",
    "truebar.workflows.drift",
    "truebar.store.archives",
    "truebar.files.shown",
    "truebar.agents.replaying",
    "truebar.workflows.report",
    "truebar.identity.machine",
    "truebar.identity.meanings",
    "truebar.usercode.rewrites",
    "truebar.network.prompts",
}
# These start before anyone has asked for the library.
DOORS = ("pytest_plugin.py", "cli/")


def nodes(kind):
    return [(name, node) for name, tree in TREES.items() for node in ast.walk(tree) if isinstance(node, kind)]


def test_an_import_inside_a_function_only_keeps_something_heavy_off_the_start_up_path():
    inner = {
        (name, node.module)
        for name, function in nodes(ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("truebar")
    }
    assert {(name, module) for name, module in inner if module not in HEAVY and not name.startswith(DOORS)} == set()


def test_no_two_classes_share_a_name():
    uses = Counter(node.name for _, node in nodes(ast.ClassDef) if not node.name.startswith("_"))
    assert [name for name, times in uses.items() if times > 1] == []


def test_what_type_checkers_see_is_what_is_exported():
    (block, *_) = (node for node in TREES["__init__.py"].body if isinstance(node, ast.If))
    typed = {alias.name: line.module for line in block.body for alias in line.names}
    assert set(typed) == {*dir(truebar), "frameworks"}
    assert all(getattr(truebar, name) for name in typed)


def test_every_reason_has_its_wording_and_is_documented():
    page = (ROOT / "docs/verdict.md").read_text(encoding="utf-8")
    assert [code for code in ReasonCode if f"| `{code}` | {WORDINGS[code].verdict.upper()} |" not in page] == []
