"""Spans, from the ways in which traces are saved: OTLP JSON, Tempo, Jaeger and flat lists."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

_HOLDERS = ("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "data", "spans")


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

    def get(self, *keys: str) -> Any:
        """The first of these attributes that it has."""
        return next((self.attributes[key] for key in keys if self.attributes.get(key) is not None), None)


def spans_in(data: Any) -> Iterator[Span]:
    if isinstance(data, list):
        for item in data:
            yield from spans_in(item)
    elif holders := [key for key in _HOLDERS if key in data]:
        yield from spans_in(data[holders[0]] or [])
    elif "name" in data or "operationName" in data:
        yield _span(data)


def _first(mapping: dict[str, Any], *keys: str) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key) is not None), "")


def _attributes(data: dict[str, Any]) -> dict[str, Any]:
    listed = _first(data, "attributes", "tags", "fields") or {}
    return dict(listed) if isinstance(listed, dict) else {pair["key"]: _value(pair.get("value")) for pair in listed}


def _span(data: dict[str, Any]) -> Span:
    attributes, events = _attributes(data), []
    for event in _first(data, "events", "span_events", "logs") or ():
        fields = _attributes(event)
        events.append((name := _first(event, "name", "event_name") or fields.get("event", ""), fields))
        if name == "gen_ai.client.inference.operation.details":  # it holds what would be the span's own attributes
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
    error = (cause or "error") if failed else ""
    return Span(trace, own, parent, _first(data, "name", "operationName"), start, end, attributes, error, events)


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
