"""OpenTelemetry GenAI and OpenInference traces. Each trace is one trial."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar.errors import Problems
from truebar.files.text import display_path
from truebar.importers.base import ImportedTrial, attempt_of, of_shape, records_in
from truebar.importers.spans import Span, spans_in
from truebar.importers.transcripts import Transcript
from truebar.llm.prices import price_of
from truebar.types import Usage
from truebar.values import NOT_JSON, as_text, json_in, plain

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments", "input.value")
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response", "output.value")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_MODELS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
_FLAT_MESSAGES = {
    "input": r"(?:gen_ai\.prompt|llm\.input_messages)",
    "output": r"(?:gen_ai\.completion|llm\.output_messages)",
}
_OUTPUT_TOOL = "final_result"  # how pydantic-ai asks for structured output; it is never run

SpanMessage = dict[str, Any]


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


def _get(span: Span, keys: tuple[str, ...]) -> Any:
    return next((span.attributes[key] for key in keys if span.attributes.get(key) is not None), None)


def _anywhere(spans: list[Span], key: str) -> Any:
    return next((span.attributes[key] for span in spans if key in span.attributes), None)


def _tool_name(span: Span) -> str:
    is_tool = _get(span, ("gen_ai.operation.name", "openinference.span.kind")) in ("execute_tool", "TOOL")
    return (
        str(_get(span, ("gen_ai.tool.name", "tool.name")) or span.name.removeprefix("execute_tool ")) if is_tool else ""
    )


def _trial(where: str, spans: list[Span]) -> ImportedTrial:
    by_id = {span.id: span for span in spans}
    asking = [
        span for span in spans if not _tool_name(span) and (_messages(span, "input") or _messages(span, "output"))
    ]
    transcript = Transcript()
    said = [
        message["content"] for message in (_messages(asking[0], "input") if asking else ()) if message["role"] == "user"
    ]
    plain_ends = next((s for s in spans if "input.value" in s.attributes and s.parent not in by_id), None)
    if said:
        transcript.say("user", said[-1])
    elif plain_ends:
        transcript.say("user", as_text(plain_ends.attributes["input.value"]))
    # A client and a server may each record the one call.
    runs = [
        s for s in spans if _tool_name(s) and not (s.parent in by_id and _tool_name(by_id[s.parent]) == _tool_name(s))
    ]
    for span in runs:
        call = transcript.call(span.id, _tool_name(span), _arguments(_get(span, _ARGUMENTS)))
        call.at, call.seconds = round(span.start - spans[0].start, 6), round(span.end - span.start, 6)
        result = f"Error: {span.error}" if span.error else _get(span, _RESULTS)
        transcript.answer(span.id, "(not recorded)" if result is None else result)
    _add_calls_without_spans(transcript, asking, runs)
    answers = [m for span in sorted(asking, key=lambda span: span.end) for m in _messages(span, "output")]
    last = [message["content"] for message in answers if message["content"] or message["calls"]][-1:]
    reply = (
        _anywhere(spans, _OUTPUT_TOOL) or "".join(last) or (plain_ends and plain_ends.attributes.get("output.value"))
    )
    transcript.say("assistant", as_text(reply or ""))
    roots = [span for span in spans if span.parent not in by_id]
    passed = _anywhere(spans, "truebar.passed")
    attempt = attempt_of(
        transcript,
        passed=passed if isinstance(passed, bool) else None,
        error=next((f"the trace failed: {span.error}" for span in roots if span.error), ""),
        seconds=max(max(span.end for span in spans) - spans[0].start, 0.0),
        usage=_usage(spans),
    )
    case, number = _anywhere(spans, "truebar.case"), _anywhere(spans, "truebar.trial")
    return ImportedTrial(
        where, "" if case is None else str(case), int(number or 0), attempt, {"input": transcript.first_request}
    )


def _arguments(recorded: Any) -> Any:
    """None where the trace did not record them. LangChain's are written as Python, and are parsed, never run."""
    if not isinstance(recorded, str):
        return recorded
    if (data := json_in(recorded)) is not UNSET:
        return data if isinstance(data, dict) else None
    with suppress(SyntaxError, MemoryError, *NOT_JSON):
        return data if isinstance(data := plain(ast.literal_eval(recorded)), dict) else None
    return None


def _add_calls_without_spans(transcript: Transcript, asking: list[Span], runs: list[Span]) -> None:
    """A call that a model asked for may have been made even though no span shows it."""
    ids = {_get(span, ("gen_ai.tool.call.id", "tool.id")) for span in runs}
    names_without_ids = {_tool_name(span) for span in runs if not _get(span, ("gen_ai.tool.call.id", "tool.id"))}
    results = {m["answers"]: m["content"] for span in asking for m in _messages(span, "input") if m.get("answers")}
    asked = [call for span in asking for message in _messages(span, "output") for call in message["calls"].values()]
    for call in asked:
        name, call_id = call.get("name"), call.get("id")
        shown_by_span = call_id in ids if call_id else any(made.tool == name for made in transcript.calls)
        if not (shown_by_span or name in names_without_ids or name == _OUTPUT_TOOL):
            ids.add(call_id)
            transcript.call(call_id, name, _arguments(call.get("arguments")))
            if call_id in results:
                transcript.answer(call_id, results[call_id])


def _messages(span: Span, side: str) -> list[SpanMessage]:
    if listed := span.attributes.get(f"gen_ai.{side}.messages"):
        return [_from_parts(message) for message in (json_in(listed) if isinstance(listed, str) else listed) or ()]
    messages: dict[int, SpanMessage] = {}
    for key, value in span.attributes.items():
        if found := re.match(rf"{_FLAT_MESSAGES[side]}\.(\d+)\.(?:message\.)?(.+)", key):
            message = messages.setdefault(int(found[1]), {"role": "", "content": "", "calls": {}})
            if call := re.match(r"tool_calls\.(\d+)\..*?(id|name|arguments)$", found[2]):
                message["calls"].setdefault(call[1], {})[call[2]] = value
            elif found[2] == "content" or found[2].endswith("message_content.text"):
                message["content"] += as_text(value)
            elif found[2] in ("role", "tool_call_id"):
                message["role" if found[2] == "role" else "answers"] = value
    return [message for _, message in sorted(messages.items())]


def _from_parts(message: dict[str, Any]) -> SpanMessage:
    parts = message.get("parts") or ()
    text = "".join(as_text(part.get("content", "")) for part in parts if part["type"] == "text")
    found = {
        "role": message["role"],
        "content": text,
        "calls": dict(enumerate(p for p in parts if p["type"] == "tool_call")),
    }
    for part in parts:
        if part["type"] == "tool_call_response":
            found |= {"role": "tool", "answers": part.get("id"), "content": part.get("response", part.get("result"))}
    return found


def _usage(spans: list[Span]) -> Iterator[Usage]:
    counted = [span for span in spans if _get(span, _INPUT_TOKENS) is not None and _get(span, _MODELS)]
    parents, outer = {span.id: span.parent for span in spans}, set()
    for span in counted:  # an outer span repeats the counts of those inside it
        above = span.parent
        while above in parents and above not in outer:
            outer.add(above)
            above = parents[above]
    for span in (span for span in counted if span.id not in outer):
        model, given, made = str(_get(span, _MODELS)), int(_get(span, _INPUT_TOKENS)), _get(span, _OUTPUT_TOKENS)
        made = None if made is None else int(made)
        yield Usage(model, input_tokens=given, output_tokens=made, cost=price_of(model, given, made))
