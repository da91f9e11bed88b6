"""What a tool's result says of its effect."""

import ast
import re
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from truebar.lazy_regex import lazy_regex
from truebar.types import Call
from truebar.values import as_text, json_in, snapshot
from truebar.wording import show

_TIMED_OUT = lazy_regex(r"time[d\s_-]*out|deadline[\s_]exceeded", re.IGNORECASE)
_BARE_TIMEOUT = lazy_regex(r"\W*(the )?(\w+ ){0,2}(timed out|timeout(error)?\b)", re.IGNORECASE)
# What the OpenAI Agents SDK and pydantic-ai tell a model in place of a tool's result.
_FRAMEWORK_ERROR_STARTS = ("An error occurred while", "Tool execution was not approved", "The tool call was denied")
_FRAMEWORK_ERROR_END = "Fix the errors and try again."
_LONGEST_LITERAL = 100_000

_ERROR_TEXT = lazy_regex(
    r"\W*((?i:error(?!s?(-free|:? (none|0)\b)))|(?i:exception):|Traceback \(|[\w.]+(Error|Exception)[:(])"
    r"|(\w+=\S+ |\w+\()*(success|ok)=False\b"
)
_ERROR_KEYS = ("error", "errors", "usererrors", "errormessage", "errorcode", "exception")
_NO_ERROR = ("", "0", "none", "null", "false", "ok", "success", "no error")
_SUCCESS_KEYS = ("success", "succeeded", "successful", "ok")
_TELLING_KEYS = frozenset((*_ERROR_KEYS, *_SUCCESS_KEYS, "iserror", "status", "statuscode", "code"))
_STATUS_KEYS = ("status", "result", "outcome", "state")
_WRAPPERS = ("result", "response", "body", "data", "structuredcontent", "output")

_REFUSALS = r"fail(?:ed|ure)|declined|denied|rejected|refused|unsuccessful|unauthori[sz]ed|forbidden|not[ _]found"
_REFUSAL_TEXT = lazy_regex(
    rf"\W*(?:(unable to|could not|couldn't|cannot|can't)\b|(?:the )?(?:[a-z]\S* ){{0,2}}?(?:was )?({_REFUSALS})\b)",
    re.IGNORECASE,
)
_HTTP_FAILURES = "|".join(re.escape(f"{status.value} {status.phrase}") for status in HTTPStatus if status >= 400)
_FAILURE_TEXT = lazy_regex(
    rf"\W*({_HTTP_FAILURES}|[45]\d\d (client|server) error|http(/[\d.]+| error)? [45]\d\d"
    r"|an (\w+ )?error (has )?occurred|insufficient \w+)\b",
    re.IGNORECASE,
)
_READS = {"get", "list", "search", "find", "look", "lookup", "read", "fetch", "query", "view", "retrieve", "show"}
_READS |= {"describe", "check", "is", "has", "can", "verify", "validate"}
_PARTICIPLES = {"send": "sent", "pay": "paid", "buy": "bought", "sell": "sold", "write": "written", "make": "made"}
_LIGHT_VERBS = ("issue", "create", "make", "process")
_WAYS_TO_SAY_NO = frozenset(("dec", "den", "rej", "ref"))


def _data_in(result: Any) -> Any:
    """A framework may give a model a result as JSON, or as Python prints it."""
    if not isinstance(result, str) or result.lstrip()[:1] not in ("{", "[", '"'):
        return result
    if (data := json_in(result)) is not UNSET:
        return data
    try:
        return snapshot(ast.literal_eval(result.strip())) if len(result) < _LONGEST_LITERAL else result
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return result


def _layers(result: Any) -> list[str | dict[str, Any]]:
    """The result, and what it holds in the usual envelopes. Keys are without letter case or separators."""
    found: list[str | dict[str, Any]] = []
    waiting = [result]
    while waiting and len(found) < 8:
        data = _data_in(waiting.pop(0))
        if isinstance(data, list) and data and isinstance(data[0], dict) and data[0].get("type") == "text":
            waiting.append(data[0].get("text"))
        elif isinstance(data, list) and len(data) == 1:  # a batch of one
            waiting.append(data[0])
        elif isinstance(data, str):
            found.append(data)
        elif isinstance(data, dict):
            fields = _by_plain_key(data)
            found.append(fields)
            waiting += [fields[key] for key in _WRAPPERS if key in fields and len(fields) <= 3]
            waiting += [part for part in fields.values() if isinstance(part, dict) and "userErrors" in part]  # GraphQL
            waiting += [fields["content"]] if isinstance(fields.get("content"), list) else []
    return found


def reported_error(result: Any, arguments: dict[str, Any] | None = None) -> str:
    """The error that a tool's result reports, if it reports one. A field that repeats an argument reports nothing."""
    for layer in _layers(result) if isinstance(result, str | dict | list) else ():
        if isinstance(layer, str):
            error = layer if _ERROR_TEXT.match(layer) else ""
        elif _TELLING_KEYS.isdisjoint(layer):
            continue
        else:
            given = _by_plain_key(arguments or {})
            error = _error_in_fields({key: value for key, value in layer.items() if given.get(key, UNSET) != value})
        if error:
            return error
    return ""


def _by_plain_key(data: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("_", ""): value for key, value in data.items()}


def _error_in_fields(fields: dict[str, Any]) -> str:
    has_succeeded = any(_is(fields.get(key), "true") for key in _SUCCESS_KEYS)
    for key in _ERROR_KEYS:
        if key == "errors" and (has_succeeded or isinstance(fields.get(key), int)):  # a batch that worked in part
            continue
        if (value := fields.get(key)) and not _is_no_error(value):
            return as_text(value)
    has_failed = any(_is(fields[key], "false") for key in _SUCCESS_KEYS if key in fields)
    has_failed = has_failed or _is(fields.get("iserror"), "true") or _is(fields.get("status"), "error")
    codes = [fields.get("status"), fields.get("statuscode"), fields.get("code") if "message" in fields else None]
    return show(fields, 200) if has_failed or any(type(code) is int and 400 <= code < 600 for code in codes) else ""


def _is_no_error(value: Any) -> bool:
    if isinstance(value, dict):  # such as {"code": 0, "message": "ok"}
        said = [as_text(part) for part in value.values()]
        return any(text in ("0", "ok") for text in said) and all(map(_is_no_error, said))
    return isinstance(value, str) and value.strip().lower() in _NO_ERROR


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str | bool) and str(value).lower() == word


def refusal_in(call: Call, result: Any) -> str:
    """The words in which a tool that writes says that it did not.

    They prove nothing of a read, which may be telling of a failed payment, or of a call that asked for them.
    """
    if result is None or not _READS.isdisjoint(_words(call.tool)[:2]):
        return ""
    is_pair = isinstance(result, list | tuple) and [type(part) for part in result] == [bool, str]  # (ok, why)
    if result is False or (is_pair and not result[0]):
        return "" if _has_a_false_argument(call) else "it returned false"
    for layer in _layers(result):
        if isinstance(layer, dict) and _says_not_done(call, layer):
            return show(layer, 200)
        for text in _statuses(layer):
            start = text[:200].replace("_", " ")
            if _FAILURE_TEXT.match(start):
                return text
            if found := _REFUSAL_TEXT.match(start):
                asked_for = found[2] and found[2][:3].lower() in _refusals_asked_for(call)
                return "" if asked_for else text if isinstance(layer, str) else show(layer, 200)
    return ""


def _says_not_done(call: Call, fields: dict[str, Any]) -> bool:
    """Such as `refunded: false` from `issue_refund`."""
    flags = [value for key, value in fields.items() if type(value) is bool and _done_key(call.tool).fullmatch(key)]
    return bool(flags) and not any(flags) and not _has_a_false_argument(call)


@lru_cache(1024)
def _done_key(tool: str) -> re.Pattern[str]:
    """The keys that would say that this tool did its work, spelt as `_layers` spells them."""
    verb, *rest = _words(tool) or [""]
    deed = rest[0] if verb in _LIGHT_VERBS and len(rest) == 1 else verb
    light = "|".join(map(_participle, _LIGHT_VERBS))
    return re.compile(f"(is|was|{''.join(rest)})?({_participle(verb)}|{_participle(deed)})|{deed}({light})")


def _participle(verb: str) -> str:
    return _PARTICIPLES.get(verb) or f"{verb.removesuffix('e')}(?:{verb[-1:]})?ed"


def _statuses(layer: str | dict[str, Any]) -> list[str]:
    if isinstance(layer, str):
        return [layer]
    keys = (*_STATUS_KEYS, "detail", "message", "msg") if len(layer) == 1 else _STATUS_KEYS
    return [layer[key] for key in keys if isinstance(layer.get(key), str)]


@lru_cache(1024)
def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def _refusals_asked_for(call: Call) -> set[str]:
    """How each begins. `reject_claim`, or `decide(outcome="deny")`, does what it was asked when it answers so."""
    short = [value for value in (call.args or {}).values() if isinstance(value, str) and " " not in value]
    words = (word for text in (call.tool, *short) for word in _words(text))
    begun = {word[:3] for word in words if re.match(r"fail|declin|den[yi]|reject|refus|forbid", word)}
    return begun | _WAYS_TO_SAY_NO if begun & _WAYS_TO_SAY_NO or _has_a_false_argument(call) else begun


def _has_a_false_argument(call: Call) -> bool:
    return any(value is False for value in (call.args or {}).values())


def settle(call: Call, result: Any, failed: bool = False) -> None:
    """Give a call that Truebar did not make the result that a model was told."""
    call.result = _data_in(result)
    if isinstance(result, str) and (
        result.startswith(_FRAMEWORK_ERROR_STARTS) or result.endswith(_FRAMEWORK_ERROR_END)
    ):
        failed = True
    call.error = reported_error(call.result, call.args)
    if failed and not call.error:
        call.error = as_text(result) or "error"
    timed_out = _TIMED_OUT.search(call.error) or (isinstance(call.result, str) and _tells_of_a_timeout(call.result))
    call.took_effect = None if timed_out or (result is None and not failed) else not call.error


def _tells_of_a_timeout(text: str) -> bool:
    """A write that timed out may have been made."""
    return bool(_BARE_TIMEOUT.match(text) or (_TIMED_OUT.search(text, 0, 200) and _FAILURE_TEXT.match(text)))


def as_refused(call: Call) -> Call:
    """For a call that is not known to be a read: without its effect, if its result says that it had none."""
    if not call.took_effect or call.fault or call.error:
        return call
    refusal = reported_error(call.result, call.args) or refusal_in(call, call.result)
    return replace(call, took_effect=False, error=refusal) if refusal else call
