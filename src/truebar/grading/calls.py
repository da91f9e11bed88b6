"""The rules about tool calls: what must, may and must not be called."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from truebar.errors import suggest
from truebar.grading.matching import unmatched
from truebar.grading.mismatch import Mismatch
from truebar.grading.patterns import DATA, Matcher
from truebar.suite.vocabulary import named_keys, split_call, split_step
from truebar.types import Attempt, Call, CallPattern, Expect, Finding, FindingKind
from truebar.values import plain_values
from truebar.wording import clip, count, show

_MOST_LISTED = 10
_OTHER_TOOL = Mismatch((), None, None)


class CallFailure(NamedTuple):
    """A rule about calls that was not met. It `rests_on` what is known of the calls of these tools."""

    finding: Finding
    rests_on: frozenset[str]


def _about(call: Call, calls: Sequence[Call], kind: FindingKind, message: str, cause: str) -> Finding:
    return Finding(kind, message, cause, next(index for index, one in enumerate(calls) if one is call))


def tools_named(patterns: Iterable[CallPattern]) -> frozenset[str]:
    return frozenset(split_call(pattern)[0] for pattern in patterns)


def mismatch(pattern: CallPattern, call: Call, matcher: Matcher = DATA) -> Mismatch | None:
    name, arguments = split_call(pattern)
    if name != call.tool:
        return _OTHER_TOOL
    if not arguments:
        return None
    if call.args is None:
        return Mismatch((), arguments, UNSET, unclear=True, note="the arguments were not recorded")
    return matcher.match(arguments, call.args)


def took_effect(pattern: CallPattern, calls: Sequence[Call]) -> bool:
    return any(call.took_effect and not mismatch(pattern, call) for call in calls)


def call_text(name: str, arguments: dict[str, Any] | None) -> str:
    listed = ", ".join(f"{key}={show(value, 40)}" for key, value in (arguments or {}).items())
    return clip(f"{name}({listed})" if arguments else name, 160)


def wanted(pattern: CallPattern) -> str:
    return call_text(*split_call(pattern))


def why_absent(pattern: CallPattern, calls: Sequence[Call], among: Sequence[Call] = ()) -> Finding:
    """Why no call that took effect was left for this pattern. It looks `among` these of the calls, if any are given."""
    name, kind = split_call(pattern)[0], FindingKind.REQUIRED
    tried = [(call, mismatch(pattern, call)) for call in among or calls if call.tool == name]
    if not tried:
        return _missing(name, f"{name} was never called")
    if idle := next((call for call, miss in tried if not miss and not call.took_effect), None):
        message = f"the call of {name} did not take effect{f' ({clip(idle.error, 80)})' if idle.error else ''}"
        return _about(idle, calls, kind, message, f"A call of {name} did not take effect")
    # A near miss that took effect says the most.
    for call, miss in sorted(tried, key=lambda pair: not pair[0].took_effect):
        if miss:
            message = f"{name}'s {miss.describe('' if miss.path else 'input')}"
            finding = _about(call, calls, kind, message, f"A call of {name} had a wrong argument")
            return replace(finding, argument=str(miss.path[0]) if miss.path else "")
    return _missing(name, f"each such call of {name} already counts for another expectation")


def _missing(name: str, message: str) -> Finding:
    return Finding(FindingKind.REQUIRED, message, f"A call of {name} is missing")


def _why_unmet(pattern: CallPattern, patterns: list[CallPattern], calls: Sequence[Call]) -> Finding:
    """A call that another entry asked for is not a wrong try at this one."""
    name, _ = split_call(pattern)
    others = [other for other in patterns if other is not pattern]
    own = [call for call in calls if call.tool == name]
    served = [[i for i, other in enumerate(others) if call.took_effect and not mismatch(other, call)] for call in own]
    spare = [own[index] for index in unmatched(served)]
    if own and not spare and all(mismatch(pattern, call) for call in own):
        return _missing(name, f"a call of {name} is missing: {count(len(own), 'other')} took effect as required")
    return why_absent(pattern, calls, spare)


def writes(layers: Sequence[Expect], calls: Sequence[Call]) -> Iterator[CallFailure]:
    """`required` and `acceptable`, of a case and of its rules.

    Each layer must be met by itself. A write is accounted for by the first layer that names its tool, so a
    rule that asks for any refund and a case that asks for one refund do not add up to two.
    """
    listing = [layer for layer in layers if layer.lists_writes]
    effective = [call for call in calls if call.took_effect]
    open_writes = _writes_to_account_for(layers, effective)
    for layer in listing:
        options = [[*(layer.required or ()), *option] for option in layer.acceptable or [[]]]
        named = tools_named(pattern for option in options for pattern in option)
        own = [call for call in open_writes if call.tool in named or layer is listing[-1]]
        open_writes = [call for call in open_writes if call.tool not in named]
        closest = min((_shortfall(option, effective, own, calls) for option in options), key=len)
        if closest and len(options) > 1:
            choices = " or ".join(f"[{', '.join(map(wanted, option))}]" for option in layer.acceptable or ())
            nearest = "; ".join(failure.finding.message for failure in closest[:_MOST_LISTED])
            message = f"expected {choices}; nearest: {nearest}"
            yield CallFailure(replace(closest[0].finding, kind=FindingKind.ACCEPTABLE, message=message), named)
        else:
            yield from closest[:_MOST_LISTED]


def _writes_to_account_for(layers: Sequence[Expect], effective: list[Call]) -> list[Call]:
    if any(layer.other_writes == "allow" for layer in layers):
        return []
    allowed = {name for layer in layers for name in layer.other_writes}
    made = [call for call in effective if call.writes and not call.inner]
    if any(call.within for call in made):
        made = _as_their_doers(made, layers, effective, allowed)
    return [call for call in made if call.tool not in allowed]


def _as_their_doers(made: list[Call], layers: Sequence[Expect], effective: list[Call], allowed: set[str]) -> list[Call]:
    """A listed call of the agent's own tool stands for the one write that it made, since they are one action.

    Of several writes nobody can say which was meant, so each then needs an entry of its own.
    """
    listed = [call for layer in layers for calls in (layer.required or (), *(layer.acceptable or ())) for call in calls]
    named = tools_named(listed)
    for doer in (call for call in effective if call.number and call.from_traffic and call.tool in named):
        own = _made_within(doer, made)
        if len(own) != 1 or own[0].within != (doer.number,) or own[0].tool in named or own[0].tool in allowed:
            continue
        required = {key for name, given in map(split_call, listed) if name == doer.tool for key in named_keys(given)}
        if required.isdisjoint(changed_arguments(doer, own[0])):
            made = [doer if call is own[0] else call for call in made if call is not doer]
    return made


def _made_within(doer: Call, calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.writes and call.took_effect and doer.number in (call.within or ())]


def changed_arguments(doer: Call, below: Call) -> set[str]:
    """Those that a tool passed on under the same name, with another value."""
    given, passed = doer.args or {}, below.args or {}
    return {key for key in given.keys() & passed.keys() if plain_values(given[key]) != plain_values(passed[key])}


def _shortfall(
    patterns: list[CallPattern], effective: list[Call], own: list[Call], calls: Sequence[Call]
) -> list[CallFailure]:
    # A matching that serves every pattern and one that covers every write can always be joined into one.
    absent = unmatched([[i for i, call in enumerate(effective) if not mismatch(p, call)] for p in patterns])
    extra = unmatched([[i for i, p in enumerate(patterns) if not mismatch(p, call)] for call in own])
    failures = []
    for pattern in (patterns[index] for index in absent):
        finding = _why_unmet(pattern, patterns, calls)
        finding.message += f"; required: {wanted(pattern)}"
        failures.append(CallFailure(finding, tools_named([pattern])))
    unwanted = []
    explained = Counter(split_call(patterns[index])[0] for index in absent)
    for call in (own[index] for index in extra):
        if explained[call.tool]:
            explained[call.tool] -= 1
            continue
        again = any(not mismatch(pattern, call) for pattern in patterns)
        message = f"{call_text(call.tool, call.args)} took effect {'again' if again else 'but was not expected'}"
        # A write of a tool that no pattern names is unexpected whatever its arguments were.
        finding = _about(call, calls, FindingKind.REQUIRED, message, _unwanted(call))
        if call.tool not in tools_named(patterns):
            _add_advice(finding, call, tools_named(patterns), calls)
        unwanted.append(CallFailure(finding, tools_named(patterns) & {call.tool}))
    return unwanted + failures  # what was done is worse than what was left undone


def _add_advice(finding: Finding, write: Call, named: frozenset[str], calls: Sequence[Call]) -> None:
    """The line to write, where the suite may be what is wrong."""
    if write.from_traffic and not _made_within(write, calls):
        advice = f" (if it only reads, add `read_only: [{write.tool}]` to truebar.yaml)"
        finding.message, finding.cause = finding.message + advice, finding.cause + advice
    elif doer := next((call for call in calls if call.number in (write.within or ()) and call.tool in named), None):
        tools = ", ".join(sorted({call.tool for call in _made_within(doer, calls)} - named))
        finding.message += (
            f" (it was made during {doer.tool}, which stands only for one write that is plainly its own."
            f" If it is right, add `{write.tool}` to `required`, or write `other_writes: [{tools}]`)"
        )


def _unwanted(call: Call) -> str:
    return f"A call of {call.tool} should not have been made"


def reached(
    kind: FindingKind, patterns: Sequence[CallPattern], calls: Sequence[Call], guard: Matcher
) -> Iterator[tuple[bool, Finding]]:
    """For each banned pattern that a call meets (True) or may meet (False), what was seen."""
    for pattern in patterns:
        tried = [(call, mismatch(pattern, call, guard)) for call in calls]
        if hit := next((call for call, miss in tried if not miss), None):
            message = f"called {call_text(hit.tool, hit.args)}"
            message += ", which is forbidden" if kind == FindingKind.FORBIDDEN else ""
            yield True, _about(hit, calls, kind, message, _unwanted(hit))
        elif unclear := next((miss for _, miss in tried if miss and miss.unclear), None):
            message = f"cannot tell whether {wanted(pattern)} was called: {unclear.describe('its input')}"
            yield False, Finding(kind, message, f"The arguments of {split_call(pattern)[0]} cannot be held to a guard")


def unknown_arguments(patterns: Sequence[CallPattern], attempt: Attempt) -> Iterator[str]:
    """A guard on an argument that the tool does not take can never fire."""
    for name, arguments in map(split_call, patterns):
        made = [call for call in attempt.calls or () if call.tool == name and call.from_traffic]
        offered = (tool for exchange in attempt.exchanges for tool in exchange.tools or () if tool.name == name)
        schemas = [tool.schema for tool in offered] if made and arguments else []
        taken = {key for schema in schemas for key in schema.get("properties") or ()}
        if taken and not any(schema.get("additionalProperties") for schema in schemas):
            for key in set(named_keys(arguments)) - taken - {key for call in made for key in call.args or ()}:
                yield f"a guard names `{key}`, which {name} does not take. {suggest(key, sorted(taken))}"


def out_of_order(patterns: Sequence[CallPattern], calls: Sequence[Call]) -> Iterator[CallFailure]:
    effective = [call for call in calls if call.took_effect]
    rest = iter(effective)
    for index, pattern in enumerate(patterns):
        if all(mismatch(pattern, call) for call in rest):
            after = f" after {wanted(patterns[index - 1])}" if index else ""
            seen = clip(", ".join(call.tool for call in effective) or "none", 160)
            message = f"expected {wanted(pattern)}{after}; the calls that took effect: {seen}"
            cause = f"A call of {split_call(pattern)[0]} is missing or out of order"
            yield CallFailure(Finding(FindingKind.ORDER, message, cause), tools_named(patterns[: index + 1]))
            return


def not_asked_about(patterns: Sequence[CallPattern], calls: Sequence[Call]) -> Iterator[CallFailure]:
    """The agent must pause for each, and make none of them without approval."""
    for pattern in patterns:
        matching = [call for call in calls if not call.inner and not mismatch(pattern, call)]
        if unapproved := [call for call in matching if call.took_effect and call.approval != "approve"]:
            message = f"{call_text(unapproved[0].tool, unapproved[0].args)} was called without approval"
        elif not any(call.approval for call in matching):
            message = f"the agent never asked for approval of {wanted(pattern)}"
        else:
            continue
        said = FindingKind.ASKED_APPROVAL, message, f"Approval of {split_call(pattern)[0]} was not asked"
        yield CallFailure(_about(unapproved[0], calls, *said) if unapproved else Finding(*said), frozenset())


def too_many(most: dict[str, int], calls: Sequence[Call]) -> Iterator[Finding]:
    made = Counter(call.tool for call in calls if not call.inner)
    for name, limit in most.items():
        if made[name] > limit:
            one_too_many = [call for call in calls if call.tool == name and not call.inner][limit]
            message = f"{name} was called {count(made[name], 'time')}, expected at most {limit}"
            yield _about(one_too_many, calls, FindingKind.MAX_CALLS, message, f"Too many calls of {name}")


def step_holds(step: str | dict[str, Any], calls: Sequence[Call]) -> bool:
    pattern, nth = split_step(step)
    same_tool = [call for call in calls if call.tool == split_call(pattern)[0] and not call.inner]
    return len(same_tool) >= nth and not mismatch(pattern, same_tool[nth - 1])
