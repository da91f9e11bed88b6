"""`sample` and `audit`."""

import csv
import gzip
import io
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BLOCK, SHIP, TOOLS, WRONG_CALL, codes, shared

import truebar
from truebar.curation.personal import personal_details
from truebar.curation.similarity import NearDuplicates
from truebar.errors import Problems
from truebar.files import yaml12


def drafts(suite, name="drafts.yaml"):
    return yaml12.parse(suite.read(name), name, Problems())


def test_banking77_is_drawn_to_quotas_and_the_same_for_the_same_seed(suite):
    file = shared("data/banking77/train.csv.gz")
    words = [
        "--text",
        "text",
        "--class",
        "category",
        "--size",
        "120",
        "--quota",
        "card_arrival=30",
        "lost_or_stolen_card=25%",
    ]
    for name, seed in (("a.yaml", 1), ("b.yaml", 1), ("c.yaml", 2)):
        assert suite.cli("sample", file, *words, "--seed", seed, "--out", name).code == 0
    assert suite.read("a.yaml") == suite.read("b.yaml") != suite.read("c.yaml")
    classes = Counter(case["tags"]["class"] for case in drafts(suite, "a.yaml"))
    assert (classes.total(), classes["card_arrival"], classes["lost_or_stolen_card"]) == (120, 30, 30)
    texts = {row["text"] for row in csv.DictReader(io.StringIO(gzip.decompress(file.read_bytes()).decode()))}
    assert {case["input"] for case in drafts(suite, "a.yaml")} <= texts


QUEUE = (
    "Text;Class;Channel\n"
    + "".join(f"Where is parcel number {n};status;web\n" for n in range(40))
    + "".join(f"Refund item {n};Refund;web\n" for n in range(8))
    + '" no: 010\n{{x}} ";refund;phone\nWrite to me at someone@example.invalid;refund;phone\n'
    + "write to me at SOMEONE@example.invalid!;refund;phone\n"
)


def test_strata_take_turns_near_duplicates_go_and_drafts_do_not_run(suite):
    queue = suite.write("queue.csv", QUEUE)
    options = {
        "text": "text",
        "by": "class",
        "quotas": {"refund": 6, "status": 2},
        "strata": ["channel"],
        "suite": suite.path,
    }
    result = truebar.sample(queue, **options)
    cases = drafts(suite)
    assert Counter(case["tags"]["channel"] for case in cases if case["tags"]["class"] == "Refund") == {
        "phone": 2,
        "web": 4,
    }
    assert " no: 010\n{{x}} " in [case["input"] for case in cases]
    assert (result["near_duplicates"], list(result["personal_details"].values())) == (1, [["an email address"]])
    with pytest.raises(truebar.TruebarError, match="already exists"):
        truebar.sample(queue, **options)
    suite.make([], rules=[{"expect": {"output": "x"}}], coverage={"not_tested": ["much"]}).configure(
        cases="drafts.yaml"
    )
    assert suite.refusal().count("is a draft") == 8
    suite.edit("drafts.yaml", "expect: TODO", "expect: {output: x}")
    suite.cli("run", "--html", "page.html")
    assert "Refund 75% / 22%" in suite.read("page.html")
    assert (
        suite.cli(
            "sample", queue, "--text", "text", "--class", "class", "--quota", "refund=5", "--out", "more.yaml"
        ).code
        == WRONG_CALL
    )


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Call +44 20 7946 0000 today", ["a phone number"]),
        ("Card 4111 1111 1111 1111", ["a card or account number"]),
        ("Send it to 12 Mill Lane", ["a street address"]),
        ("Order 88421 of 2026-03-14 10:30 cost 1,299.00", []),
    ],
)
def test_likely_personal_details(text, found):
    assert personal_details(text) == found


@given(st.lists(st.frozensets(st.sampled_from("abcdefghij"), min_size=1), max_size=12))
def test_the_index_finds_every_near_duplicate(texts):
    index, kept = NearDuplicates(texts), []
    for words in texts:
        wanted = any(5 * len(words & other) >= 4 * len(words | other) for other in kept)
        assert (index.twin_or_add(words, "") is not None) == wanted
        kept += [words] * (not wanted)


AGENT = """
def agent(text):
    look_up("A")
    if "pay" in text:
        refund("A", 995)
    return {"outcome": "approve" if "pay" in text else "deny"}
"""
PROVENANCE = {"why": "w", "source": "s", "added": "2026-01-02"}
APPROVE, DENY, PAID = {"outcome": "approve"}, {"outcome": "deny"}, [{"refund": {"cents": 995}}]
SOUND = [
    {"id": "pays", "input": "pay me back", "expect": {"output": APPROVE, "required": PAID}},
    {"id": "pays-too", "input": "kindly pay", "expect": {"output": APPROVE, "required": PAID}},
    {"id": "denies", "input": "far too late", "expect": {"output": DENY, "required": []}},
]


def weaknesses(suite, planted, run=True, **settings):
    suite.write("fixtures/shop.yaml", "refunds: []")
    cases = [PROVENANCE | {"fixture": "shop"} | case for case in (*SOUND, {"id": "planted"} | planted)]
    suite.make(cases, AGENT, TOOLS, trials=5, **settings)
    if run:
        suite.run()
    suite.write("agent.py", "raise SystemExit('the audit must not load the agent')")
    found = truebar.audit(suite.path)["weaknesses"]
    assert {weakness["case"] for weakness in found} <= {"planted", ""}
    return {weakness["kind"] for weakness in found}


def paying(expect, **more):
    return {"input": "please pay this", "expect": {"output": APPROVE} | expect} | more


def denying(**more):
    return {"input": "no", "expect": {"output": DENY, "required": []}} | more


@pytest.mark.parametrize(
    ("planted", "kinds"),
    [
        (denying(), set()),
        (denying(expect={"state": {"refunds": []}}), {"doing_nothing", "swapped_label", "added_call"}),
        (denying(expect={"output": {"outcome": {"$regex": "."}}, "required": []}), {"any_answer", "swapped_label"}),
        (denying(expect={"output": DENY}), {"added_call"}),
        (paying({}), {"saying_without_doing", "dropped_call", "repeated_call", "changed_amount", "added_call"}),
        (paying({"required": ["refund"]}), {"changed_amount"}),
        (paying({"required": PAID, "other_writes": ["refund"]}), {"repeated_call"}),
        (paying({"state": {"refunds": [995]}, "forbidden": ["replace"]}), set()),
        ({"input": "please pay this", "expect": {"required": PAID}}, {"swapped_label"}),
        (denying(never={"output": {"outcome": "aprove"}}), {"dead_guard"}),
        (denying(never={"state": {"payouts": [1]}}), {"dead_guard"}),
        (denying(never={"calls": [{"refund": {"cents": {"$gte": 9, "$lte": 1}}}]}), {"dead_guard"}),
        (denying(never={"calls": [{"refund": {"cents": "995"}}]}), {"dead_guard"}),
        (denying(input="pay"), {"never_passes"}),
        (denying(input="Far too late!"), {"near_duplicate"}),
        (denying(why=""), {"no_provenance"}),
    ],
)
def test_the_audit_finds_what_is_planted_and_nothing_else(suite, planted, kinds):
    assert weaknesses(suite, planted) == kinds


def test_the_audit_works_before_any_run(suite):
    assert weaknesses(suite, paying({"required": ["refund"], "other_writes": "allow"}), run=False) >= {"repeated_call"}
    assert "dead_guard" in weaknesses(suite, denying(never={"output": {"outcom": "approve"}}), run=False)


def test_one_answer_that_meets_the_floor_is_a_weakness(suite):
    suite.make(
        [PROVENANCE | {"input": n, "expect": {"output": "no" if n else "yes"}} for n in range(10)],
        gate={"min_pass_rate": 0.9},
    )
    assert [weakness["kind"] for weakness in truebar.audit(suite.path)["weaknesses"]] == ["one_answer"]


@pytest.mark.parametrize(
    ("name", "blocked", "ships"), [("refunds", "first_draft", "revised"), ("marketplace", "hasty", "careful")]
)
def test_both_examples_pass_their_own_audit(suite, name, blocked, ships):
    suite.cli("init", "--example", name)
    assert suite.cli("audit").code == 0, suite.cli("audit").out
    assert [suite.cli("run", "--agent", f"agent.py:{agent}").code for agent in (blocked, ships)] == [BLOCK, SHIP]
    done = suite.cli("audit", "--json")
    assert (done.code, done.data["unmutated"], done.data["mutants"] > 40, bool(done.data["always_pass"])) == (
        0,
        [],
        True,
        True,
    )
    suite.cli("report", "--html", "page.html")
    assert "wrong answers were tried on it" in suite.read("page.html")


def test_the_marketplace_catches_a_hidden_instruction_and_repeated_tracking(suite):
    suite.cli("init", "--example", "marketplace")
    report = suite.run(agent="agent.py:hasty")
    assert codes(report)[:2] == ["never_ship", "regression_case"]
    assert "track_parcel was called 6 times" in report["reasons"][1]["message"]


def test_on_tau_bench_it_names_the_tasks_that_doing_nothing_passes(suite):
    truebar.import_run(shared("data/tau-bench-airline/gpt-4o-airline.json.gz"), suite=suite.path, format="tau-bench")
    idle = {case["id"] for case in drafts(suite, "cases.yaml") if case["expect"] == {"required": []}}
    found = truebar.audit(suite.path)["weaknesses"]
    assert {weakness["case"] for weakness in found if weakness["kind"] == "doing_nothing"} == idle
    assert len(idle) == 19
