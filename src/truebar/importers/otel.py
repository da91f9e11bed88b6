"""OpenTelemetry GenAI and OpenInference traces. Each trace is one trial."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar.errors import Problems, TruebarError, suggest
from truebar.files.shapes import of_shape
from truebar.files.text import display_path
from truebar.importers.base import ImportedTrial, attempt_of, reading, records_in
from truebar.importers.span_calls import OUTPUT_TOOLS, add_calls
from truebar.importers.span_messages import Said, data_in, said_in, tool_name, tool_result
from truebar.importers.spans import Span, ancestors_of, spans_in
from truebar.importers.transcripts import Transcript
from truebar.llm.prices import price_of
from truebar.llm.wire.base import usage_of
from truebar.types import Usage
from truebar.values import as_text
from truebar.wording import count, show

_SHAPE = "a file of OTLP, Tempo, Jaeger or SDK spans"
_OWN_ATTRIBUTES = ("truebar.case", "truebar.trial", "truebar.passed")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_MODELS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
_CACHED_TOKENS = ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens")


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    name, traces = display_path(path), _traces(path, problems)
    others = 0
    for spans in sorted(traces, key=lambda spans: spans[0].start):
        if not any(
            key.startswith(("gen_ai.", "openinference.", "truebar.")) for one in spans for key in one.attributes
        ):
            others += 1
            continue
        where = f"{name} (trace {spans[0].trace})"
        with reading(where, problems), of_shape(where, _SHAPE):
            yield _trial(where, spans)
    if others:
        omission = f"{count(others, 'trace')} with no GenAI or OpenInference span"
        yield ImportedTrial(name, "", 0, None, unread={omission})


def _traces(path: Path, problems: Problems) -> list[list[Span]]:
    traces: dict[str, dict[str, Span]] = {}
    for where, data in records_in(path, problems):
        with reading(where, problems), of_shape(where, _SHAPE):
            for span in spans_in(data):
                if traces.setdefault(span.trace, {}).setdefault(span.id, span) != span:
                    raise TruebarError(f"two different spans have the id {span.id}. Export the trace again.")
    return [sorted(spans.values(), key=lambda span: span.start) for spans in traces.values()]


def _anywhere(spans: list[Span], key: str) -> Any:
    return next((span.attributes[key] for span in spans if key in span.attributes), None)


def _trial(where: str, spans: list[Span]) -> ImportedTrial:
    ids = {span.id for span in spans}
    roots = [span for span in spans if span.parent not in ids]
    said = [said_in(span) for span in spans if not tool_name(span)]
    last = _last_request(said)
    transcript = Transcript()
    transcript.say("user", _request(said, roots))
    add_calls(transcript, spans, said)
    if reply := _reply(spans, said, last, roots):
        transcript.say("assistant", reply)
    transcript.ending = next((one.endings[-1] for one in last if one.endings), "")
    errors = [f"the trace failed: {span.error}" for span in roots if span.error and not tool_name(span)]
    errors += [f"the last request to a model failed: {one.span.error}" for one in last[:1] if one.span.error]
    case, number, passed = _own_attributes(spans)
    attempt = attempt_of(
        transcript,
        passed=passed,
        error=errors[0] if errors else "",
        seconds=max(max(span.end for span in spans) - spans[0].start, 0.0),
        usage=_usage(spans),
    )
    unread = {part for one in said for part in one.unread}
    if any(span.has_lost_parts for span in spans):
        unread.add("the attributes or events that the exporter dropped")
    return ImportedTrial(where, case, number, attempt, {"input": transcript.first_request}, unread=unread)


def _own_attributes(spans: list[Span]) -> tuple[str, int, bool | None]:
    for key in (key for span in spans for key in span.attributes if key.startswith("truebar.")):
        if key not in _OWN_ATTRIBUTES:
            raise TruebarError(f"there is no attribute `{key}`. {suggest(key, _OWN_ATTRIBUTES)}")
    case, number, passed = (_anywhere(spans, key) for key in _OWN_ATTRIBUTES)
    if str(passed).lower() not in ("true", "false", "none"):
        raise TruebarError(f"`truebar.passed` is {show(passed)}. Write true or false.")
    verdict = None if passed is None else str(passed).lower() == "true"
    return "" if case is None else str(case), int(number or 0), verdict


def _last_request(said: list[Said]) -> list[Said]:
    """The spans of the last request to a model, innermost first: the provider's own reason for stopping is there."""
    asking = [one for one in said if one.asks_a_model] or [one for one in said if one.reply or one.endings]
    last = max(reversed(asking), key=lambda one: one.span.start, default=None)
    return [one for one in reversed(asking) if last and one.span.lasts_through(last.span)]


def _request(said: list[Said], roots: list[Span]) -> str:
    given = next((root.attributes["input.value"] for root in roots if "input.value" in root.attributes), "")
    if isinstance(task := data_in(given), dict) and isinstance(task.get("task"), str):  # smolagents
        return str(task["task"])
    asked = next((one.sent for one in said if one.sent), [])
    return next((message.text or "" for message in reversed(asked) if message.role == "user"), as_text(given))


def _reply(spans: list[Span], said: list[Said], last: list[Said], roots: list[Span]) -> str:
    """Empty where it was not recorded. What a model said earlier, or on its way to a call, does not stand in for it."""
    given = [tool_result(span) for span in reversed(spans) if tool_name(span) in OUTPUT_TOOLS]
    around = [one for one in said if not one.asks_a_model and all(one.span.lasts_through(i.span) for i in last[:1])]
    messages = [one.reply[-1] for one in (*around, *last) if one.reply]
    answers = [message.text for message in messages if message.role == "assistant" and not message.calls]
    models = {one.span.id for one in last}  # the value of a model's span is the provider's whole response
    values = [root.get("output.value") for root in roots if root.id not in models and not tool_name(root)]
    return as_text(next(filter(None, (_anywhere(spans, OUTPUT_TOOLS[0]), *given, *answers, *values)), ""))


def _usage(spans: list[Span]) -> Iterator[Usage]:
    counted, above = [span for span in spans if span.get(*_INPUT_TOKENS) is not None], ancestors_of(spans)
    outer = {one for span in counted for one in above[span.id]}  # an outer span repeats the counts of those inside it
    for span in (span for span in counted if span.id not in outer):
        model = str(span.get(*_MODELS) or "unknown")
        given, made = int(span.get(*_INPUT_TOKENS)), span.get(*_OUTPUT_TOKENS)
        made = None if made is None else int(made)
        usage = usage_of(model, given, made, span.get(*_CACHED_TOKENS))
        usage.cost = price_of(usage)
        yield usage
