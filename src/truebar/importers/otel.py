"""OpenTelemetry GenAI and OpenInference traces. Each trace is one trial."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from truebar.errors import Problems
from truebar.files.shapes import of_shape
from truebar.files.text import display_path
from truebar.importers.base import ImportedTrial, attempt_of, cut_short, records_in
from truebar.importers.span_messages import as_arguments, data_in, messages_in, tool_arguments, tool_name, tool_result
from truebar.importers.spans import Span, spans_in
from truebar.importers.transcripts import Transcript
from truebar.llm.prices import price_of
from truebar.llm.wire.base import usage_of
from truebar.types import ModelMessage, Usage
from truebar.values import as_text

_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id")
_MODELS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
_CACHED_TOKENS = ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens")
_OUTPUT_TOOLS = ("final_result", "final_answer")  # how pydantic-ai and smolagents take the agent's answer
_ASKS_A_MODEL = ("chat", "generate_content", "text_completion", "LLM")


class _Said(NamedTuple):
    span: Span
    sent: list[ModelMessage]
    reply: list[ModelMessage]


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    with of_shape(display_path(path), "a file of OTLP, Tempo, Jaeger or SDK spans"):
        traces: dict[str, dict[str, Span]] = {}
        for _, data in records_in(path):
            for span in spans_in(data):
                traces.setdefault(span.trace, {})[span.id] = span
        ordered = [sorted(spans.values(), key=lambda span: span.start) for spans in traces.values()]
        for spans in sorted(ordered, key=lambda spans: spans[0].start):
            if any(key.startswith(("gen_ai.", "openinference.")) for span in spans for key in span.attributes):
                yield _trial(f"{display_path(path)} (trace {spans[0].trace})", spans)


def _anywhere(spans: list[Span], key: str) -> Any:
    return next((span.attributes[key] for span in spans if key in span.attributes), None)


def _trial(where: str, spans: list[Span]) -> ImportedTrial:
    by_id = {span.id: span for span in spans}
    roots = [span for span in spans if span.parent not in by_id]
    said = [
        _Said(span, messages_in(span, "input"), messages_in(span, "output")) for span in spans if not tool_name(span)
    ]
    transcript = Transcript()
    transcript.say("user", _request(said, roots))
    # A client and a server may each record the one call.
    runs = [s for s in spans if tool_name(s) and not (s.parent in by_id and tool_name(by_id[s.parent]) == tool_name(s))]
    for span in (span for span in runs if tool_name(span) not in _OUTPUT_TOOLS):
        call = transcript.call(span.id, tool_name(span), tool_arguments(span))
        call.at, call.seconds = round(span.start - spans[0].start, 6), round(span.end - span.start, 6)
        result = f"Error: {span.error}" if span.error else tool_result(span)
        transcript.answer(span.id, "(not recorded)" if result is None else result)
    _add_calls_without_spans(transcript, said, runs)
    transcript.say("assistant", _reply(spans, said, roots))
    passed = _anywhere(spans, "truebar.passed")
    endings = [reason for span in sorted(spans, key=lambda span: span.end) for reason in _finish_reasons(span)]
    attempt = attempt_of(
        transcript,
        passed=passed if isinstance(passed, bool) else None,
        error=next(
            (f"the trace failed: {span.error}" for span in roots if span.error), cut_short("".join(endings[-1:]))
        ),
        seconds=max(max(span.end for span in spans) - spans[0].start, 0.0),
        usage=_usage(spans),
    )
    attempt.unseen_calls = _why_calls_are_unseen(said, has_tool_spans=bool(runs))
    case, number = _anywhere(spans, "truebar.case"), _anywhere(spans, "truebar.trial")
    return ImportedTrial(
        where, "" if case is None else str(case), int(number or 0), attempt, {"input": transcript.first_request}
    )


def _request(said: list[_Said], roots: list[Span]) -> str:
    given = next((root.attributes["input.value"] for root in roots if "input.value" in root.attributes), "")
    if isinstance(task := data_in(given), dict) and isinstance(task.get("task"), str):  # smolagents
        return str(task["task"])
    asked = next((one.sent for one in said if one.sent), [])
    return next((message.text or "" for message in reversed(asked) if message.role == "user"), as_text(given))


def _reply(spans: list[Span], said: list[_Said], roots: list[Span]) -> str:
    given = [tool_result(span) for span in reversed(spans) if tool_name(span) in _OUTPUT_TOOLS]
    replies = [message for one in sorted(said, key=lambda one: one.span.end) for message in one.reply]
    last = [message.text for message in replies if message.text or message.calls][-1:]
    found = (_anywhere(spans, _OUTPUT_TOOLS[0]), *given, *last, *(root.get("output.value") for root in roots))
    return as_text(next(filter(None, found), ""))


def _finish_reasons(span: Span) -> list[str]:
    reasons = data_in(span.get("gen_ai.response.finish_reasons")) or []
    return [str(reason).lower() for reason in (reasons if isinstance(reasons, list) else [reasons])]


def _why_calls_are_unseen(said: list[_Said], has_tool_spans: bool) -> str:
    """A span of one tool does not show that every tool has spans."""
    advice = "Switch on the capture of message content"
    replied = [one for one in said if one.reply]
    for one in said:
        span, reasons = one.span, _finish_reasons(one.span)
        # Two layers may each have a span for the one request.
        twins = [other for other in replied if other.span.id in (span.id, span.parent) or other.span.parent == span.id]
        asked_for_a_tool = any("tool" in reason or "function" in reason for reason in reasons)
        if asked_for_a_tool and not any(message.calls for other in twins for message in other.reply):
            return f"a model asked for a tool, and the span `{span.name}` does not say which. {advice}"
        asks_a_model = span.get("gen_ai.operation.name", "openinference.span.kind") in _ASKS_A_MODEL
        if asks_a_model and not (span.error or twins or reasons or has_tool_spans):
            return f"the span `{span.name}` does not say what the model replied. {advice}"
    if not (replied or has_tool_spans or any(_finish_reasons(one.span) for one in said)):
        return "the trace has no span of a model's reply or of a tool"
    return ""


def _add_calls_without_spans(transcript: Transcript, said: list[_Said], runs: list[Span]) -> None:
    """A call that a model asked for may have been made even though no span shows it."""
    results = {message.answers: message for one in said for message in one.sent if message.answers}
    outer = {one.span.parent for one in said if any(message.calls for message in one.reply)}
    asked = [call for one in said if one.span.id not in outer for message in one.reply for call in message.calls]
    asked += [
        call for one in said if one.span.id in outer for message in one.reply for call in message.calls if call.id
    ]
    asked_ids = {call.id for call in asked if call.id}
    ids = {span.get(*_CALL_IDS) for span in runs} & asked_ids
    unclaimed = Counter(tool_name(span) for span in runs if span.get(*_CALL_IDS) not in asked_ids)
    for call in asked:
        if call.id in ids or call.name in _OUTPUT_TOOLS:
            continue
        ids |= {call.id} - {""}
        if unclaimed[call.name]:
            unclaimed[call.name] -= 1
            continue
        transcript.call(call.id or None, call.name, as_arguments(call.arguments))
        if result := results.get(call.id):
            transcript.answer(call.id, result.text, failed=result.failed)


def _usage(spans: list[Span]) -> Iterator[Usage]:
    counted = [span for span in spans if span.get(*_INPUT_TOKENS) is not None and span.get(*_MODELS)]
    parents, outer = {span.id: span.parent for span in spans}, set()
    for span in counted:  # an outer span repeats the counts of those inside it
        above = span.parent
        while above in parents and above not in outer:
            outer.add(above)
            above = parents[above]
    for span in (span for span in counted if span.id not in outer):
        model, given, made = str(span.get(*_MODELS)), int(span.get(*_INPUT_TOKENS)), span.get(*_OUTPUT_TOKENS)
        made = None if made is None else int(made)
        usage = usage_of(model, given, made, span.get(*_CACHED_TOKENS))
        usage.cost = price_of(usage)
        yield usage
