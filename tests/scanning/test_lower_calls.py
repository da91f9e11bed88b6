"""Rules on stand-ins below the model's tools, which a transcript of the model's calls does not show."""

import pytest
from layered import LOOK, NOTE, PAY, ROUTES, layered, run_asking
from support import BLOCK, HOLD, SHIP, WRONG_CALL
from transcripts import day, talk

import truebar

BIG = ("refund", {"order": "A", "cents": 7000})
HUGE = ("refund", {"order": "A", "cents": 9999})
AS_ONE = "refund=create_refund"
with_and_without_a_run = pytest.mark.parametrize("has_run", [True, False])


@pytest.fixture
def shop(suite, server, backend):
    def make(has_run=True, name="create_refund", edit=None, replies=([LOOK], [PAY])):
        rule = {
            "never": {"calls": [{name: {"cents": {"$gte": 5000}}}]},
            "expect": {"claims": [{"when": {"$contains": "refunded"}, "needs": name}]},
        }
        layered(suite, backend, {"expect": {"output": "refunded"}}, ROUTES.replace("create_refund", name), rules=[rule])
        if edit:
            suite.edit("agent.py", *edit)
        if has_run:
            done = run_asking(suite, server, *replies)
            assert done.code == SHIP, done.text
        return suite

    return make


def scan(suite, *talks, **options):
    return truebar.scan(day(suite, *talks), suite=suite.path, format="openai", progress=False, **options)


def lower(call):
    return "create_refund", call[1]


def failing(call, error):
    said = talk("Sorry", call)
    said["messages"][2]["content"] = f'{{"error": "{error}"}}'
    return said


@with_and_without_a_run
def test_a_rule_that_no_transcript_can_show_is_unchecked_until_the_printed_step(shop, has_run):
    suite = shop(has_run)
    day(suite, talk("On its way.", LOOK, BIG), talk("Refunded.", LOOK, PAY))
    done = suite.cli("scan", "day.jsonl")
    assert (done.code, f"--read-as {AS_ONE}" in done.text, "It claimed" in done.text) == (HOLD, True, False), done.text
    found = suite.cli("scan", "day.jsonl", "--read-as", AS_ONE, "--json")
    assert (found.code, [one["hits"] for one in found.data["causes"]], found.data["doubts"]) == (BLOCK, [[1]], [])
    result = scan(suite, talk("Refunded.", LOOK, PAY), talk("Refunded.", LOOK), read_as=[AS_ONE])
    assert (result.exit_code, [(one.kind, one.hits) for one in result.causes]) == (0, [("failure", [2])])


@with_and_without_a_run
def test_a_tool_that_the_model_is_offered_need_not_be_called(shop, has_run):
    suite = shop(has_run, name="refund")
    result = scan(suite, talk("Hello", LOOK), talk("Refunded."))
    assert (result.exit_code, [one.kind for one in result.causes]) == (0, ["failure"])
    assert scan(suite, talk("Done", BIG)).exit_code == BLOCK


@with_and_without_a_run
def test_a_log_may_record_the_lower_calls_itself(shop, has_run):
    suite = shop(has_run)
    talks = [talk("Refunded.", LOOK), failing(HUGE, "No"), talk("Refunded.", LOOK, PAY, lower(PAY))]
    result = scan(suite, *talks)
    assert (result.exit_code, [(one.kind, one.hits) for one in result.causes]) == (0, [("failure", [1])])
    assert scan(suite, talk("Done", BIG, lower(BIG))).exit_code == BLOCK
    mixed = scan(suite, talk("Done", BIG), *talks)
    assert (mixed.exit_code, mixed.unchecked) == (HOLD, 1)


def test_with_no_run_the_log_or_the_user_may_say_what_is_offered(shop):
    suite = shop(has_run=False)
    offered = {"tools": [{"type": "function", "function": {"name": "create_refund"}}]}
    assert scan(suite, talk("Hello") | offered).exit_code == 0
    assert scan(suite, talk("Hello")).exit_code == HOLD
    assert scan(suite, talk("Hello"), read_as=["create_refund=create_refund"]).exit_code == 0


def test_a_helper_with_the_stand_ins_name_is_not_taken_for_a_tool_of_the_models(shop):
    helper = "def create_refund(): post('create_refund')\nRUN_TOOL = {'refund': create_refund}\ndef agent("
    assert scan(shop(has_run=False, edit=("def agent(", helper)), talk("Done", BIG)).exit_code == HOLD


@with_and_without_a_run
@pytest.mark.parametrize(("name", "read_as"), [("create_refund", [AS_ONE]), ("refund", [])])
def test_a_guard_on_an_argument_that_the_call_lacks_is_unchecked(shop, has_run, name, read_as):
    result = scan(shop(has_run, name), talk("Done", ("refund", {"order": "A", "dollars": 70})), read_as=read_as)
    assert (result.exit_code, "`cents`" in result.doubts[0]) == (HOLD, True)


@pytest.mark.parametrize(("name", "read_as"), [("create_refund", [AS_ONE]), ("refund", [])])
def test_so_is_one_on_an_argument_that_the_tool_changes(shop, name, read_as):
    suite = shop(name=name, edit=("cents=cents", "cents=cents * 100"))
    assert scan(suite, talk("Done", ("refund", {"order": "A", "cents": 70})), read_as=read_as).exit_code == HOLD
    assert scan(suite, talk("Done", LOOK), read_as=read_as).exit_code == 0


def test_a_claim_in_an_earlier_turn_rests_on_the_call_that_was_read(shop):
    suite, paid, unpaid = shop(has_run=False), talk("Refunded.", LOOK, PAY), talk("Refunded.", LOOK)
    paid["messages"] += talk("Bye")["messages"]
    unpaid["messages"] += talk("Bye", NOTE, PAY)["messages"]
    assert [one.hits for one in scan(suite, paid, unpaid, read_as=AS_ONE).causes] == [[2]]


@pytest.mark.parametrize(
    ("code", "exit_code"),
    [
        ("@function_tool\ndef create_refund(): ...", 0),
        ("made = Agent(tools=[look_up, create_refund])", 0),
        ("SPEC = {'name': 'create_refund', 'input_schema': {}}", 0),
        ("@tool('pay')\ndef create_refund(): ...", HOLD),
        ("more_tools = [Tool(name='pay', func=create_refund), ('pay', create_refund)]", HOLD),
        ("more_tools = {'pay': 'create_refund'}", HOLD),
    ],
)
def test_with_no_run_the_agents_code_says_what_is_offered(shop, code, exit_code):
    suite = shop(has_run=False, edit=("def agent(", f"{code}\ndef agent("))
    assert scan(suite, talk("Hello", LOOK)).exit_code == exit_code


def test_a_banned_call_that_failed_is_unchecked_unless_the_agents_own_code_refused_it(shop):
    suite = shop(replies=([HUGE], [PAY]))
    assert scan(suite, failing(HUGE, "A person has to approve this."), read_as=[AS_ONE]).exit_code == 0
    assert scan(suite, failing(PAY, "declined"), read_as=[AS_ONE]).exit_code == 0
    assert scan(suite, failing(BIG, "declined"), read_as=[AS_ONE]).exit_code == HOLD


@pytest.mark.parametrize(("name", "read_as"), [("create_refund", [AS_ONE]), ("refund", [])])
def test_another_tool_that_leads_to_the_stand_in_is_not_passed(shop, name, read_as):
    edit = ('post(f"{order}/notes", text=text)', 'post(f"{order}/refunds", cents=1)')
    suite = shop(name=name, edit=edit, replies=([PAY], [NOTE]))
    assert scan(suite, talk("Done", PAY), read_as=read_as).exit_code == 0
    result = scan(suite, talk("Done", NOTE), read_as=read_as)
    assert (result.exit_code, f"--read-as notify={name}" in result.doubts[0]) == (HOLD, True)


def test_a_call_that_the_agents_code_makes_outside_any_tool_is_not_passed(shop):
    suite = shop(edit=("    return reply.content", "    post('A/refunds', cents=1)\n    return reply.content"))
    assert scan(suite, talk("Done", PAY), read_as=[AS_ONE]).exit_code == HOLD


@with_and_without_a_run
def test_a_pair_holds_for_the_tool_under_a_prefix(shop, has_run):
    assert scan(shop(has_run), talk("Done", ("mcp__shop__refund", BIG[1])), read_as=[AS_ONE]).exit_code == BLOCK


def test_a_slip_in_the_option_is_no_pass(shop):
    suite = shop(has_run=False)
    assert scan(suite, talk("Done", BIG), read_as=["refnud=create_refund"]).exit_code == HOLD
    for wrong in ("refund", "refund=create_refnud"):
        assert suite.cli("scan", "day.jsonl", "--read-as", wrong).code == WRONG_CALL


def test_a_rule_on_a_live_route_is_unchecked_too(suite, backend):
    route = f"POST {backend.address}/orders/*"
    layered(suite, backend, {"expect": {"output": "x"}}, None, live=[route], rules=[{"never": {"calls": [route]}}])
    assert scan(suite, talk("Done", PAY)).exit_code == HOLD


def test_a_sequence_is_covered_whatever_lies_below_its_tools(shop):
    suite = shop(replies=([PAY], [NOTE]))
    talks = [talk("refunded", PAY, NOTE), talk("refunded", NOTE, PAY)]
    assert [gap.name for gap in scan(suite, *talks, read_as=[AS_ONE]).gaps] == ["notify → refund"]
