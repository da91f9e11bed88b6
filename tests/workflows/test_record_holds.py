"""No lost history, older run, edited stand-in or pruning turns a known failure into a release."""

import shutil

import pytest
from support import COVERED, LUCK, codes

import truebar

TOOLS = """
import json, pathlib, truebar
@truebar.tool(replaces="backend:price", read_only=True)
def price(order):
    extra = json.loads(pathlib.Path(__file__).with_name("extra.json").read_text())
    return truebar.current().state[order] + extra.get(order, 0)
@truebar.tool(replaces="backend:refund")
def refund(order): return "ok"
"""
AGENT = f"""{LUCK}
import backend
def agent(text):
    if luck().startswith("model"): truebar.current().report_usage(luck().split()[0], cost=0)
    if backend.price(text) < 100 or luck() == "bad": backend.refund(text)
    return "wrong" if luck().endswith("poor") and text == "mug" else "ok"
"""
CASES = [
    {"id": "tv", "input": "tv", "fixture": "shop", "never": {"calls": ["refund"]}},
    {"id": "mug", "input": "mug", "fixture": "shop", "expect": {"output": "ok"}},
]
REVIEW = {"by": "ana", "reviewer": "ben", "reason": "It is meant.", "progress": False}


def sign(folder, run=None, **options):
    return truebar.sign(run, by="owner", suite=folder.path, **options)


def is_released(folder):
    return bool(truebar.status(folder.path))


@pytest.fixture
def shop(suite):
    suite.write("fixtures/shop.json", {"tv": 500, "mug": 20})
    suite.write("extra.json", {})
    suite.write(".gitignore", "__pycache__")
    suite.write("backend.py", "def price(order): ...\ndef refund(order): ...")
    suite.write("tools.py", TOOLS)
    suite.make(CASES, AGENT, trials=5, gate={"min_pass_rate": 0.9}, **COVERED).configure(tools="tools.py")
    truebar.freeze(suite.path)
    return suite


@pytest.fixture
def history(shop):
    (place := shop.path.with_name("history")).mkdir()
    shop.configure(history=str(place))
    return place


@pytest.fixture
def released(shop, history):
    assert shop.run() and sign(shop)
    return shop


@pytest.mark.parametrize("loss", ["gone", "empty", "another folder"])
def test_a_history_that_lacks_what_the_record_saw_there_is_a_missing_record(released, history, loss):
    released.set_luck("bad").run()
    ci, elsewhere = released.set_luck("").clone("ci"), history.with_name("elsewhere")
    if loss == "another folder":
        elsewhere.mkdir()
        ci.configure(history=str(elsewhere))
    else:
        shutil.rmtree(history)
    if loss == "empty":
        history.mkdir()
    assert "lacks" in truebar.status(ci.path).changed[0]
    assert codes(ci.run()) == ["missing_record"]
    with pytest.raises(truebar.TruebarError, match="lacks"):
        sign(ci, waive="Soon.")
    assert not list((elsewhere if loss == "another folder" else history).glob("*"))


def test_a_baseline_vouches_for_the_history_and_so_for_each_failure_in_it(shop, history):
    good = shop.run().run.id
    shop.set_luck("bad").run()
    truebar.baseline(good, suite=shop.set_luck("").path)
    shutil.rmtree(history / "alerts")
    assert codes(shop.clone("ci").run()) == ["missing_record"]


def test_a_new_history_and_one_that_was_moved_whole_hold_nobody(shop, history):
    history.rmdir()
    truebar.freeze(shop.path)
    assert shop.clone("first").run() and shop.run() and sign(shop)
    shutil.rmtree(history / "runs")
    shop.configure(history=str(history.rename(history.with_name("moved"))))
    assert is_released(shop.clone("ci"))


@pytest.mark.parametrize("taken_out", [False, True])
def test_only_a_review_gives_up_a_lost_history(released, history, taken_out):
    shutil.rmtree(history)
    history.mkdir()
    released.configure(history="" if taken_out else str(history))
    assert "history" in str(truebar.amend(released.path).edits[0])
    assert not is_released(released)
    truebar.amend(released.path, **REVIEW)
    released.configure(history=str(history))
    assert released.clone("ci").run()


@pytest.mark.parametrize("how", ["as it is", "regraded", "pruned"])
@pytest.mark.parametrize("only", [None, "mug"])
def test_a_run_from_before_another_model_replied_cannot_be_signed(shop, how, only):
    old = shop.set_luck("model-1").run().run.id
    sign(shop)
    shop.set_luck("model-2").run(only=only)
    if how == "regraded":
        old = truebar.regrade(old, suite=shop.path, progress=False).run.id
    elif how == "pruned":
        truebar.prune(shop.path, keep=0)
    with pytest.raises(truebar.TruebarError, match="model-2 has replied since"):
        sign(shop, old, waive="It was fine.")
    assert not is_released(shop)
    assert shop.run() and sign(shop) and is_released(shop)


def test_a_sign_off_lapses_for_a_model_that_replied_between_its_run_and_its_signing(shop):
    other = shop.set_luck("model-1").clone("other")
    shop.run()
    other.set_luck("model-2").run()
    sign(shop)
    shutil.copytree(shop.path / "record", other.path / "record", dirs_exist_ok=True)
    assert "model-2 has replied since" in truebar.status(other.path).changed[0]


def test_an_earlier_models_good_runs_do_not_make_up_for_this_ones_poor_runs(shop):
    for luck in [*["model-1"] * 5, "model-2 poor", "model-2"]:
        shop.set_luck(luck).run()
    with pytest.raises(truebar.TruebarError, match="under its floor"):
        sign(shop)


EDITS = {
    "a later answer": ("tools.py", '"ok"', '"done"'),
    "an earlier answer": ("tools.py", "extra.get(order, 0)", "extra.get(order, 1)"),
    "the fixture": ("fixtures/shop.json", "500", "501"),
    "a stand-in's data": ("extra.json", "{}", '{"tv": 1}'),
    "the time": ("truebar.yaml", '"trials"', '"now": "2026-03-14T09:00:00Z", "trials"'),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_around_a_frozen_case_clears_no_failure_and_the_reviewer_is_told(shop, edit):
    shop.set_luck("bad").run()
    truebar.freeze(shop.path)  # which brings the stand-ins' data under the lock
    shop.set_luck("").edit(*EDITS[edit])
    assert shop.run().verdict == "block"
    assert list(truebar.amend(shop.path).just_failed) == ["tv"]
    assert "tv has just FAILED" in shop.clone("reviewer").cli("amend").text
    assert truebar.amend(shop.path, **REVIEW).still_failed == ["tv"]
    assert codes(shop.run()) == ["never_ship"]
    assert truebar.amend(shop.path, clear="tv", **REVIEW).still_failed == []
    assert shop.run()


def test_the_reviewer_is_told_too_where_the_agent_imports_the_stand_ins_and_so_changes_with_them(shop):
    shop.edit("agent.py", "import backend", "import tools as backend")
    shop.set_luck("bad").run()
    shop.set_luck("").edit(*EDITS["a later answer"])
    assert (shop.run().cases["tv"].passed, list(truebar.amend(shop.path).just_failed)) == (30, ["tv"])


def test_in_a_draft_too_an_answer_that_came_after_the_banned_call_excuses_nothing(shop):
    shutil.rmtree(shop.path / "record")
    shop.configure(requires=[])
    shop.set_luck("bad").run()
    shop.set_luck("").edit(*EDITS["a later answer"])
    assert codes(shop.run()) == ["never_ship"]


@pytest.mark.parametrize("is_reviewed", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        ("fixtures/shop.json", "500", "90"),
        ("tools.py", "+ extra", "// 9 + extra"),
        ("extra.json", "{}", '{"tv": -450}'),
    ],
)
def test_a_failure_that_another_branchs_edit_caused_leaves_this_release_alone(released, edit, is_reviewed):
    branch = released.clone("branch")
    branch.edit(*edit)
    if is_reviewed:
        truebar.amend(branch.path, **REVIEW)
    assert branch.run().verdict == "block"
    assert is_released(released.clone("ci"))
    assert truebar.report(suite=released.path) and sign(released) and released.run()
    released.edit(*edit)
    assert "tv, in trial" in " ".join(truebar.status(released.path).changed)


@pytest.mark.parametrize("edit", [("fixtures/shop.json", "20", "21"), EDITS["a later answer"]])
def test_a_failure_that_another_branchs_edit_did_not_cause_counts_here(released, edit):
    branch = released.clone("branch")
    branch.edit(*edit)
    branch.set_luck("bad").run()
    assert not is_released(released.set_luck(""))
    assert truebar.report(suite=released.path).verdict == released.run().verdict == "block"


def test_another_branchs_failure_counts_where_its_trials_cannot_be_had(released, history):
    branch = released.clone("branch")
    branch.edit("fixtures/shop.json", "500", "90")
    branch.run()
    shutil.rmtree(history / "runs")
    assert not is_released(released)


@pytest.mark.parametrize("away", ["edited", "committed", "outside git"])
def test_pruning_while_the_agent_is_another_loses_none_of_its_results(shop, away):
    if away != "outside git":
        shop.clone("first")
    shop.run(only="tv")  # the first on a set is kept, for the files that it saw the stand-ins read
    agent, poor = shop.read("agent.py"), shop.set_luck("poor").run().run.id
    shop.set_luck("").write("agent.py", f"{agent}\nTRIAL = 1")
    tried = shop.run().run.id
    shop.write("agent.py", f"{agent}\nTRIAL = 2")
    if away == "committed":
        shop.commit()
    shop.run()
    assert truebar.prune(shop.path, keep=1).removed == ([tried] if away == "edited" else [poor, tried])
    shop.write("agent.py", agent)
    assert shop.run()
    with pytest.raises(truebar.TruebarError, match="2 full runs: The pass rate is 75%"):
        sign(shop)
