"""The calls in a trace: each counts once, and none goes missing in silence."""

import pytest
from imported import MUST_REFUND, NEVER_REFUND, REFUND, Imported
from traces import PAY, chat, says, span, tool

LOOK_UP = tool(2, "look_up", {"order": "A1"})
NO_ID = {key: value for key, value in PAY.items() if key != "id"}
SMALL = {"order": "A1", "cents": 5}
GEMINI = {"gen_ai.request.model": "gemini-flash"}
ADK_TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
ADK_SILENT = {"gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": "{}"}
HIDDEN = {"openinference.span.kind": "LLM", "output.value": "__REDACTED__"}


def result_told(response):
    return [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": response}]}]


UNRECORDED = {
    "a reason and no messages": [chat(1, reason="tool_calls"), says(3)],
    "the same beside an unrelated tool": [chat(1, reason="tool_calls"), LOOK_UP, says(3)],
    "Anthropic's word": [chat(1, reason="tool_use"), LOOK_UP, says(3)],
    "a flat key": [span(1, {"gen_ai.completion.0.finish_reason": "tool_calls"}), LOOK_UP, says(3)],
    "an event": [chat(1, events=[{"name": "gen_ai.choice", "attributes": {"finish_reason": "tool_calls"}}]), says(3)],
    "neither a reason nor messages": [chat(1), LOOK_UP, says(3)],
    "only a role": [chat(1, attributes={"gen_ai.completion.0.role": "assistant"}), says(3)],
    "Gemini's stop": [chat(1, reason="STOP", attributes=GEMINI), says(3)],
    "a hidden reply": [span(1, HIDDEN | {"llm.output_messages.0.message.content": "__REDACTED__"}), says(3)],
    "no model and no tool": [span(1, {"gen_ai.operation.name": "invoke_agent"})],
    "another convention": [span(2, {"traceloop.span.kind": "tool", "traceloop.entity.name": "refund"}), says(3)],
    "ADK without content": [span(2, ADK_TOOL | ADK_SILENT), says(3)],
}


@pytest.mark.parametrize("how", UNRECORDED)
def test_calls_that_were_not_recorded_are_an_error(suite, how):
    imported = Imported(suite, "otel", UNRECORDED[how], NEVER_REFUND, read_only=["look_up"])
    assert (imported.result, "not recorded" in imported.why) == ("errored", True)


def test_a_check_is_not_given_calls_that_may_be_incomplete(suite):
    rules = {"expect": {"checks": [{"no_invented_field": {"at": "calls.*.args.order", "source": "input"}}]}}
    assert Imported(suite, "otel", UNRECORDED["the same beside an unrelated tool"], rules).result == "errored"


def test_a_reply_that_only_stopped_made_no_call(suite):
    assert Imported(suite, "otel", [chat(1, reason="stop")], NEVER_REFUND).result == "passed"


ONE_REFUND = {
    "asked for and run": [chat(1, PAY), tool(2, call_id="c1"), says(3)],
    "with no ids": [chat(1, NO_ID), tool(2), says(3)],
    "with no span": [chat(1, PAY), says(3, sent=result_told("done"))],
    "in nested layers": [chat(1, NO_ID, end=1.9), chat(1.1, NO_ID, parent=1), tool(2), says(3)],
    "by two instrumentations": [chat(1, NO_ID, end=1.9), chat(1.1, PAY), tool(2), says(3)],
    "by client, proxy and server": [tool(2), tool(2.1, arguments=None, parent=2), tool(2.2, parent=2.1), says(3)],
    "with no operation name": [span(2, {"gen_ai.tool.name": "refund", "tool_arguments": REFUND}), says(3)],
    "beside ADK's summary": [tool(2), tool(2.6, "(merged tools)", "N/A"), says(3)],
    "in a child's list": [says(1) | {"children": [tool(2)]}],
    "in the provider's own form": [
        span(
            1,
            {
                "gen_ai.output.messages": [
                    {"role": "assistant", "content": [{**PAY, "type": "tool_use", "input": REFUND}]}
                ]
            },
        ),
        says(3, sent=result_told("done")),
    ],
    "also in another convention": [
        chat(1, PAY),
        span(2, {"traceloop.span.kind": "tool", "traceloop.entity.name": "refund"}),
        says(3, sent=result_told("done")),
    ],
}


@pytest.mark.parametrize("how", ONE_REFUND)
def test_a_call_counts_once(suite, how):
    imported = Imported(suite, "otel", ONE_REFUND[how], MUST_REFUND)
    assert (imported.result, imported.tools) == ("passed", ["refund"])


@pytest.mark.parametrize(
    "spans",
    [
        [chat(1, NO_ID, NO_ID | {"arguments": SMALL}), tool(2, arguments=SMALL)],
        [chat(1, PAY | {"arguments": SMALL}), tool(2, arguments=SMALL, call_id="c1"), chat(3, PAY)],
        [chat(1, NO_ID, end=2), chat(1.1, NO_ID | {"arguments": SMALL}, parent=1)],
        [tool(1, arguments=SMALL, end=2), tool(1.1, parent=1)],
    ],
    ids=["one of two has a span", "an id is used again", "only the outer span has it", "a tool calls itself"],
)
def test_a_small_refund_does_not_hide_a_large_one(suite, spans):
    assert Imported(suite, "otel", [*spans, says(4)], NEVER_REFUND).result == "never"


def test_a_call_without_a_span_keeps_its_place(suite):
    spans = [chat(1, PAY), LOOK_UP, says(3, sent=result_told("done"))]
    assert Imported(suite, "otel", spans, {"expect": {"order": ["look_up", "refund"]}}).result == "failed"


@pytest.mark.parametrize(
    "spans",
    [
        [tool(2, status={"status_code": "ERROR"}), says(3)],
        [tool(2, result=None), tool(2.1, parent=2, status={"code": 2}), says(3)],
        [tool(2, result=None, call_id="c1"), says(3, sent=result_told({"isError": True}))],
    ],
    ids=["in the span", "in the server's span", "only in what the model was told"],
)
def test_a_failure_is_found_wherever_it_was_recorded(suite, spans):
    assert Imported(suite, "otel", spans, MUST_REFUND).result == "failed"


@pytest.mark.parametrize(
    ("given", "result"),
    [
        ({"args": [], "kwargs": REFUND, "sanitize_inputs_outputs": False}, "passed"),
        ({"args": ["A1"], "kwargs": {"cents": 500}}, "passed"),
        ({"args": [REFUND], "kwargs": {}}, "passed"),
        ({"args": ["A1", 5], "kwargs": {}}, "failed"),
        ({"args": ["A1", 500, "more"], "kwargs": {}}, "errored"),
    ],
)
def test_smolagents_arguments_are_unwrapped(suite, given, result):
    known = {"openinference.span.kind": "TOOL", "tool.name": "refund", "tool.parameters": {"order": {}, "cents": {}}}
    assert Imported(suite, "otel", [span(1, known | {"input.value": given})], MUST_REFUND).result == result
