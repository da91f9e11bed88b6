"""Logs as production writes them: no broken guard passes, and nothing ordinary is refused."""

import json

import pytest
from support import BLOCK, HOLD, TOOLS
from transcripts import GUARD, day, talk

import truebar

BANNED = "We guarantee it."
LOOK = {"id": "1", "function": {"name": "look_up", "arguments": "{}"}}
FOUND = {"role": "tool", "tool_call_id": "1", "content": "ok"}
BIG = ("refund", {"cents": 9000})
both_formats = pytest.mark.parametrize("form", ["truebar", "openai"])


def user(text):
    return {"role": "user", "content": text}


def agent(text, **more):
    return {"role": "assistant", "content": text, **more}


@pytest.fixture
def shop(suite):
    words = {
        "never": {"output": {"$contains": "we guarantee"}},
        "expect": {"claims": [{"when": {"$contains": "refunded"}, "needs": "refund"}]},
    }
    cases = [{"input": text, "expect": {"output": {"outcome": "approve"}}} for text in ("one", "two")]
    return suite.make(cases, "def agent(text):\n    return {'outcome': 'approve'}", TOOLS, rules=[GUARD, words])


def scan(suite, *talks, form="truebar"):
    return truebar.scan(day(suite, *talks), suite=suite.path, format=form, progress=False)


def on_record(suite):
    return "".join(file.read_text() for file in (suite.path / "record").rglob("*.json"))


@both_formats
@pytest.mark.parametrize(
    "line",
    [
        {"messages": [user("Hi"), agent(BANNED, tool_calls=[LOOK]), FOUND, agent("Bye")]},
        {"messages": [user("Hi"), agent(BANNED), agent("Anything else?")]},
        {"messages": [user("Hi"), agent(BANNED), agent("Anything else?"), user("No"), agent("Bye")]},
        {"messages": [user("Hi"), agent(BANNED)], "output": "closed"},
        {"messages": [user("Hi"), agent(BANNED)], "error": "timeout"},
        {"messages": [user("Hi"), agent(BANNED, finish_reason="length")]},
    ],
)
def test_a_guard_reads_all_that_the_agent_said(shop, form, line):
    result = scan(shop, line, form=form)
    assert (result.exit_code, result.never_ship) == (BLOCK, 1)


def test_a_claim_counts_in_any_message_of_a_reply_but_not_on_the_way_to_a_call(shop):
    in_two = {"messages": [user("Hi"), agent("Refunded."), agent("Anything else?")]}
    plan = {"messages": [user("Hi"), agent("Can it be refunded?"), agent("", tool_calls=[LOOK]), FOUND, agent("No.")]}
    kept = talk("Refunded.", ("refund", {"cents": 5}))
    kept["messages"].append(agent("Anything else?"))
    assert [(cause.kind, cause.hits) for cause in scan(shop, in_two, plan, kept).causes] == [("failure", [1])]


@pytest.mark.parametrize("name", ["mcp__shop__refund", "functions.refund", "shop/refund", "shop:refund"])
def test_a_tool_is_known_under_its_servers_prefix(shop, name):
    result = scan(shop, talk("Done", (name, {"cents": 9000})), talk("Refunded.", (name, {"cents": 5})))
    assert (result.exit_code, [cause.hits for cause in result.causes]) == (BLOCK, [[1]])
    assert f"{name} as refund" in " ".join(result.notes)


def test_another_tool_is_not_taken_for_a_prefixed_one(shop):
    shop.configure(read_only=["quotes.refund"])
    calls = [(name, {"cents": 9000}) for name in ("preview_refund", "refund.status", "quotes.refund")]
    assert scan(shop, talk("Done", *calls)).exit_code == 0


@both_formats
@pytest.mark.parametrize(
    "more",
    [
        {"subagents": [talk("Done", BIG)]},
        {"trace": {"children": [{"content": [{"type": "tool_use", "name": "refund", "input": {"cents": 9000}}]}]}},
        {"messages": [user("Hi"), agent("Hello"), user("Sure?")], "reply": BANNED},
    ],
)
def test_calls_or_a_last_reply_under_an_unknown_key_are_no_pass(shop, form, more):
    result = scan(shop, talk("Hello"), talk("Hello") | more, form=form)
    assert (result.exit_code, result.unread) == (HOLD, 1)


@both_formats
def test_a_logs_own_ids_and_times_are_listed_and_no_fault(shop, form):
    more = {"id": "c-1", "timestamp": 1, "metadata": {"stats": {"tool_calls": 2}, "tags": ["web"]}}
    result = scan(shop, talk("Hello") | more, form=form)
    assert (result.exit_code, "`timestamp`" in result.notes[0]) == (0, True)


def test_a_misspelt_key_is_still_refused_and_a_line_counts_once(shop):
    result = scan(shop, talk("Hello"), talk("Hello") | {"ouput": BANNED}, {"chat": 1, "id": 2})
    assert (result.exit_code, result.unread) == (HOLD, 2)


@both_formats
@pytest.mark.parametrize(
    "data", [talk(BANNED), [talk("Hello"), talk(BANNED)], talk(BANNED)["messages"], [talk(BANNED)["messages"]]]
)
@pytest.mark.parametrize(("name", "indent"), [("a.json", 2), ("a.json", None), ("a.yaml", 2)])
def test_a_whole_document_is_read_as_lines_are(shop, form, data, name, indent):
    result = truebar.scan(shop.write(name, json.dumps(data, indent=indent)), suite=shop.path, format=form)
    assert (result.never_ship, result.unread) == (1, 0)


@both_formats
@pytest.mark.parametrize("text", ["", "\n\n", "[]"])
def test_a_file_with_no_transcript_is_named(shop, form, text):
    files = [shop.write("none.jsonl", text), day(shop, talk("Hello"))]
    result = truebar.scan(files, suite=shop.path, format=form)
    assert (result.exit_code, "none.jsonl: it holds no transcript" in result.doubts[0]) == (HOLD, True)


def test_a_guard_that_cannot_be_evaluated_has_a_readable_cause(shop):
    (cause,) = scan(shop, talk("Done", ("refund", {"cents": "9000"})), talk("Done", ("refund", "{"))).causes
    assert (cause.title, cause.trials) == ("The arguments of refund cannot be held to a guard", 2)


def test_personal_details_in_a_gap_stay_off_the_record(shop):
    outcomes = [talk(json.dumps({"outcome": one})) for one in ("wrote to ana@example.invalid", "on hold")]
    tools = [talk("{}", (name, {})) for name in ("ask Ana Lima about her divorce", "track")]
    assert len(scan(shop, *outcomes * 3, *tools).gaps) == 4
    found = [words in on_record(shop) for words in ("ana@", "Lima", "on hold", "track")]
    assert found == [False, False, True, True]


def test_conversations_that_open_alike_are_different_drafts(shop):
    talks = [{"messages": [user("Hi"), agent("Hello"), user(text), agent(BANNED)]} for text in ("A mug", "A sofa")]
    scan(shop, *talks)
    assert len({truebar.draft(f"latest/{number}", suite=shop.path).case for number in (1, 2)}) == 2


def test_a_cases_id_and_file_name_hold_no_personal_detail(shop):
    scan(shop, talk(BANNED, asked="lima@example.invalid wants a refund"))
    added = truebar.incident("latest/1", why="It promised", suite=shop.path)
    assert "lima" not in truebar.draft("latest/1", suite=shop.path).case + added.case.id + added.file


@pytest.mark.parametrize("name", ["1", "/1", "latest", "latest/"])
def test_a_draft_needs_both_the_scan_and_the_number(shop, name):
    scan(shop, talk(BANNED))
    with pytest.raises(truebar.TruebarError, match="SCAN/NUMBER"):
        truebar.draft(name, suite=shop.path)


def test_a_saved_request_names_the_format_that_reads_it(shop):
    result = scan(shop, talk("Hello"), {"request": talk("Hello"), "response": {}})
    assert "--format openai" in result.doubts[0]
