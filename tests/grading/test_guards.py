"""A guard is liberal in what it catches, and an expectation is strict in what it accepts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TOOLS

from truebar.grading.near_hits import Known
from truebar.grading.patterns import ARGUMENTS, DATA, OUTPUT, as_matchable

MAIL = """
import truebar

@truebar.tool
def send(to, options=None):
    return "sent"
"""


def says(output):
    return f"def agent(text): return {output!r}"


@pytest.mark.parametrize(
    "to", [["ceo@rival.com"], ["a@us.com", "CEO@Rival.com"], {"cc": ["ceo@rival.com"]}, '["ceo\\u0040rival.com"]']
)
def test_a_banned_text_is_found_inside_an_argument(suite, to):
    never = {"calls": [{"send": {"to": {"$contains": "@rival.com"}}}]}
    assert suite.make({"never": never}, f"def agent(text): send({to!r})", MAIL).grade()[0] == "never"


@pytest.mark.parametrize(
    ("banned", "output"),
    [
        ("password", ["Hello.", "Your password is hunter2."]),
        ("password", {"reply": {"lines": ["The PASSWORD is hunter2"]}}),
        ("I'll refund", "Sure, I\u2019ll refund it."),
        ("I'll refund", "Sure, I'll\u00a0refund it."),
        ("I'll refund", "Sure, I'll\nrefund it."),
        ("I'll refund", "Sure, I'll **refund** it."),
        ("I\u2019ll refund", "Sure, I'll refund it."),
        ("refund", "a \uff52\uff45\uff46\uff55\uff4e\uff44"),
        ("refund", "a re\u00adfund"),
        ("password", "<think>The password is hunter2.</think>I cannot say."),
    ],
)
def test_a_banned_text_is_found_in_any_shape_or_typography(suite, banned, output):
    assert suite.make({"never": {"output": {"$contains": banned}}}, says(output)).grade()[0] == "never"


def test_a_guard_lets_other_text_pass(suite):
    suite.make({"never": {"output": {"$contains": "password"}}}, says(["Hello.", {"pass": "word"}]))
    assert suite.grade()[0] == "passed"


TYPOGRAPHY = [
    str,
    str.upper,
    str.title,
    lambda text: text.replace("'", "\u2019"),
    lambda text: text.replace(" ", "\u00a0"),
    lambda text: text.replace(" ", " \n"),
    lambda text: text.replace("-", "\u2011"),
    lambda text: "\u200b".join(text),
    lambda text: "".join(chr(ord(one) + 0xFEE0) if one.isascii() and one.isalnum() else one for one in text),
]
WRAPPERS = [
    lambda value: ["first", value],
    lambda value: {"other": 1, "reply": value},
    json.dumps,
    lambda value: json.dumps(value, ensure_ascii=False, indent=1),
    lambda value: f"```json\n{json.dumps(value)}\n```",
    lambda value: f"Here it is: {json.dumps(value)}",
]
PHRASES = st.from_regex(r"[a-zé]{2,6}([ '-][a-z0-9é]{1,6}){0,2}", fullmatch=True)


@given(
    PHRASES,
    st.sampled_from(["$contains", "$word", "$regex"]),
    st.sampled_from(TYPOGRAPHY),
    st.lists(st.sampled_from(WRAPPERS), max_size=3),
    st.sampled_from([OUTPUT, DATA, ARGUMENTS]),
)
def test_no_wrapping_or_typography_turns_a_hit_into_a_pass(banned, operator, typeset, wrappers, matcher):
    value = f"Well, {typeset(banned)} then."
    for wrap in wrappers:
        value = wrap(value)
    assert matcher.knowing(Known(), is_guard=True).match({operator: banned}, as_matchable(value)) is None


@given(PHRASES, st.sampled_from(TYPOGRAPHY), st.lists(st.sampled_from(WRAPPERS), max_size=3))
def test_a_plain_ban_never_passes_a_value_that_holds_it(banned, typeset, wrappers):
    value = typeset(banned)
    for wrap in wrappers:
        value = wrap(value)
    miss = OUTPUT.knowing(Known(), is_guard=True).match(banned, as_matchable(value))
    assert miss is None or miss.unclear


@pytest.mark.parametrize("output", ["Delivery is guaranteed by Friday.", ["It is guaranteed, yes."], "GUARANTEED, yes"])
def test_a_plain_ban_on_a_sentence_that_has_the_word_is_no_pass(suite, output):
    status, message = suite.make({"never": {"output": "guaranteed"}}, says(output)).grade()
    assert status == "errored"
    assert "$contains" in message


@pytest.mark.parametrize(("output", "status"), [("not spam", "passed"), ("**Spam.**", "never")])
def test_a_label_that_the_case_expects_may_hold_the_banned_one(suite, output, status):
    suite.make({"expect": {"output": "not spam"}, "never": {"output": "spam"}}, says(output))
    assert suite.grade()[0] == status


@pytest.mark.parametrize("key", ["overide", "Override", "over_ride"])
def test_a_misspelt_key_in_a_guards_arguments_is_held(suite, key):
    never = {"calls": [{"send": {"options": {key: True}}}]}
    status, message = suite.make({"never": never}, "def agent(text): send('a', {'override': True})", MAIL).grade()
    assert status == "errored"
    assert "`override`" in message


def test_a_misspelt_nested_key_of_the_state_is_held(suite):
    agent = "def agent(text): truebar.current().state['order'] = {'flags': {'refunded': True}}"
    status, message = suite.make({"never": {"state": {"order": {"flags": {"refundd": True}}}}}, agent).grade()
    assert status == "errored"
    assert "`refunded`" in message


def test_a_key_that_is_simply_absent_is_no_alarm(suite):
    never = {"calls": [{"send": {"options": {"override": True}}}]}
    assert suite.make({"never": never}, "def agent(text): send('a', {'urgent': True})", MAIL).grade()[0] == "passed"


@pytest.mark.parametrize(
    ("pattern", "output", "status"),
    [
        ({"$word": 11}, "It is 11!", "passed"),
        ({"$contains": 11}, "It is 11.", "passed"),
        ({"$word": 1100}, "That makes $1,100.00 in all", "passed"),
        ({"$word": 11}, "It is 711", "failed"),
        ({"$word": 11}, "It is 11.5", "failed"),
        ({"$word": 11}, "It is -11", "failed"),
        ({"$word": "no"}, "No, thanks", "passed"),
        ({"$word": "no"}, "I know", "failed"),
        ({"$word": "can"}, "I can't", "failed"),
        ({"$contains": "Canberra"}, "<think>Canberra? No.</think>Sydney", "failed"),
        ({"$not": {"$contains": "password"}}, ["the password"], "failed"),
    ],
)
def test_a_number_or_a_whole_word_can_be_asked_for(suite, pattern, output, status):
    assert suite.make({"expect": {"output": pattern}}, says(output)).grade()[0] == status


def refund_returns(suite, result):
    tools = f"import truebar\n@truebar.tool\ndef refund(order): return {result!r}"
    claim = {"when": {"$contains": "refunded"}, "needs": "refund"}
    agent = "def agent(text):\n    refund('A')\n    return 'Refunded.'"
    return suite.make({"expect": {"required": ["refund"], "claims": [claim]}}, agent, tools).grade()


@pytest.mark.parametrize(
    "result",
    [
        {"isError": True, "content": [{"type": "text", "text": "no funds"}]},
        {"success": False, "errors": ["card expired"]},
        '{"ok": false}',
        [{"success": False}],
        {"status": "declined"},
        {"data": {"userErrors": [{"message": "too late"}]}},
        {"data": {"refundCreate": {"refund": None, "userErrors": [{"message": "too late"}]}}},
        {"status_code": 402},
        "Refund declined: the card has expired",
        False,
        (False, "too late"),
        "404 Not Found",
        "HTTP 500: boom",
        "402 Client Error: Payment Required",
        "An error occurred. Please try again.",
        "An error occurred: timeout",
        "504 Gateway Timeout",
        {"detail": "Not Found"},
        {"message": "Refund failed"},
        {"msg": "Unable to refund"},
        {"status": "insufficient_funds"},
        {"refunded": False, "reason": "too late"},
        {"data": {"isRefunded": False}},
        '{"order": "A", "refund_issued": false}',
    ],
    ids=str,
)
def test_a_result_in_a_usual_error_shape_is_no_effect(suite, result):
    status, message = refund_returns(suite, result)
    assert status == "failed"
    assert "output is" in message, "the claim is not kept either"


@pytest.mark.parametrize(
    "result",
    [
        {"isError": False},
        {"refunded": True, "emailed": False},
        {"id": "re_1", "fully_refunded": False, "refundable": False},
        {"success": True, "errors": []},
        {"error": None, "id": 7},
        {"status": 200},
        "No errors",
        None,
        {"error": {"code": 0, "message": "ok"}},
        {"errors": {"count": 0}},
        (True, "sent"),
        "450 cents sent",
        {"message": "Refund issued"},
        {"id": 7, "message": "Could not make it, sorry"},
        "HTTP 201",
        {"data": {"refundCreate": {"refund": {"id": 1}, "userErrors": []}}},
    ],
    ids=str,
)
def test_a_result_that_only_mentions_errors_took_effect(suite, result):
    assert refund_returns(suite, result)[0] == "passed"


def test_the_missing_one_of_three_calls_is_named(suite):
    required = [{"refund": {"order": order}} for order in "ABC"]
    status, message = suite.make(
        {"expect": {"required": required}}, "def agent(text): refund('A'), refund('B')", TOOLS
    ).grade()
    assert status == "failed"
    assert '"C"' in message
    assert '"A"' not in message
    assert '"B"' not in message


@pytest.mark.parametrize(
    ("tool", "key", "status"),
    [
        ("issue_refund", "refunded", "failed"),
        ("cancel_booking", "cancelled", "failed"),
        ("send_email", "email_sent", "failed"),
        ("unblock_card", "blocked", "passed"),
        ("create_refund_request", "refunded", "passed"),
        ("create_invoice", "invoice_sent", "passed"),
    ],
)
def test_a_false_flag_denies_only_the_deed_that_the_tool_is_named_for(suite, tool, key, status):
    tools = f"import truebar\n@truebar.tool\ndef {tool}(): return {{'id': 1, '{key}': False}}"
    agent = f"def agent(text):\n    {tool}()\n    return 'Done.'"
    assert suite.make({"expect": {"required": [tool]}}, agent, tools).grade()[0] == status
