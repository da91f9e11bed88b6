"""Spans, from the ways in which traces are saved: OTLP JSON, Tempo, Jaeger and flat lists."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from truebar.errors import TruebarError
from truebar.wording import show

_HOLDERS = (
    *("resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "instrumentationLibrarySpans"),
    *("batches", "trace", "data", "spans"),
)
_BESIDE_SPANS = {"resource", "scope", "instrumentationLibrary", "schemaUrl", "schema_url"}
_HIDDEN = "__REDACTED__"  # what OpenInference writes in place of a value


class Span(NamedTuple):
    """Times are in seconds. `error` is empty unless the span failed."""

    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    attributes: dict[str, Any]
    error: str
    events: list[tuple[str, dict[str, Any]]]
    has_lost_parts: bool

    def get(self, *keys: str) -> Any:
        """The first of these attributes that it has."""
        return next((self.attributes[key] for key in keys if self.attributes.get(key) is not None), None)

    def lasts_through(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


def spans_in(data: Any) -> Iterator[Span]:
    if isinstance(data, list):
        for item in data:
            yield from spans_in(item)
    elif not isinstance(data, dict):
        raise _not_spans(data)
    elif holders := [key for key in _HOLDERS if key in data]:
        yield from spans_in([data[key] or [] for key in holders])
    elif "name" in data or "operationName" in data:
        yield _span(data)
        yield from spans_in(_first(data, "children", "child_spans") or [])
    elif data.keys() - _BESIDE_SPANS:
        raise _not_spans(data)


def _not_spans(data: Any) -> TruebarError:
    return TruebarError(f"this is neither a span nor a list of spans: {show(data)}. Check the file and --format.")


def ancestors_of(spans: list[Span]) -> dict[str, set[str]]:
    """By each span's id."""
    parents = {span.id: span.parent for span in spans}
    found: dict[str, set[str]] = {span.id: set() for span in spans}
    for span in spans:
        above = span.parent
        while above in parents and above not in found[span.id]:
            found[span.id].add(above)
            above = parents[above]
    return found


def _first(mapping: dict[str, Any], *keys: str) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key) is not None), "")


def _attributes(data: dict[str, Any]) -> dict[str, Any]:
    listed = _first(data, "attributes", "tags", "fields") or {}
    pairs = listed.items() if isinstance(listed, dict) else ((one["key"], _value(one.get("value"))) for one in listed)
    return {key: value for key, value in pairs if value != _HIDDEN}


def _span(data: dict[str, Any]) -> Span:
    attributes, events = _attributes(data), []
    for event in _first(data, "events", "span_events", "logs") or ():
        fields = _attributes(event)
        events.append((event_name := _first(event, "name", "event_name") or fields.get("event", ""), fields))
        if (
            event_name == "gen_ai.client.inference.operation.details"
        ):  # it holds what would be the span's own attributes
            attributes |= fields
    ids = data | (data.get("context") or {})
    parent = _first(data, "parentSpanId", "parent_span_id", "parent_id") or _first(
        (data.get("references") or [{}])[0], "spanID"
    )
    if "duration" in data:
        start, end = data["startTime"] / 1e6, (data["startTime"] + data["duration"]) / 1e6
    else:
        start, end = (_seconds(_first(data, f"{edge}TimeUnixNano", f"{edge}_time")) for edge in ("start", "end"))
    status = data.get("status") or {}
    code = str(_first(status, "code", "status_code") or data.get("status_code") or attributes.get("otel.status_code"))
    failed = code == "2" or "ERROR" in code.upper() or "error.type" in attributes
    failed = (
        failed or attributes.get("error") is True or _first(attributes, "gen_ai.tool.status", "tool.status") == "error"
    )
    cause = " ".join(filter(None, (attributes.get("error.type"), _first(status, "message", "description"))))
    trace, own = _first(ids, "traceId", "traceID", "trace_id"), _first(ids, "spanId", "spanID", "span_id")
    name = _first(data, "name", "operationName")
    if not (trace and own):
        raise TruebarError(
            f"the span `{name}` has no {'span' if trace else 'trace'} id. Export the spans with their ids."
        )
    error = (cause or "error") if failed else ""
    has_lost_parts = any(value not in (0, "0", None) for key, value in data.items() if key.startswith("dropped"))
    return Span(trace, own, parent, name, start, end, attributes, error, events, has_lost_parts)


def _seconds(moment: Any) -> float:
    if str(moment).isdecimal():
        return int(moment) / 1e9
    return datetime.fromisoformat(moment).timestamp() if moment else 0.0


def _value(value: Any) -> Any:
    """OTLP wraps each value in its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return value or None if isinstance(value, dict) else value
    ((kind, inner),) = value.items()
    if kind == "arrayValue":
        return [_value(item) for item in inner.get("values", ())]
    if kind == "kvlistValue":
        return {pair["key"]: _value(pair.get("value")) for pair in inner.get("values", ())}
    return int(inner) if kind == "intValue" else inner
