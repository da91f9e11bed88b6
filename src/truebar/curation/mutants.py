"""Small wrong versions of a passing trial. One that still passes shows a check that the case lacks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from truebar.curation.synthetic import call_from, gets_through, replayed, scalars_in, with_value
from truebar.grading.calls import call_text
from truebar.grading.patterns import as_matchable, data_of
from truebar.suite.slices import LABEL, label_text
from truebar.suite.vocabulary import is_number
from truebar.types import Attempt, Call, Case
from truebar.usercode.loading import LoadedSuite
from truebar.values import fold
from truebar.wording import dotted, show

_MOST_CALLS, _MOST_AMOUNTS, _MOST_LABELS = 6, 4, 8


class Mutant(NamedTuple):
    kind: str
    what: str
    fix: str
    survived: bool


class Mutator:
    """`labels` has the values expected under each label's key; `writes` has a call of each writing tool."""

    def __init__(self, suite: LoadedSuite, labels: dict[str, list[str]], writes: dict[str, Call]) -> None:
        self.suite, self.labels, self.writes = suite, labels, writes

    def mutants(self, case: Case, passing: Attempt) -> Iterator[Mutant]:
        effects = _effects(passing)
        for kind, what, fix, calls in self._other_calls(case, [call for call in passing.calls or () if not call.inner]):
            mutated = replayed(self.suite, case, passing.output, calls)
            # An idempotent tool, or one that refuses the change, leaves nothing for a case to catch.
            if _effects(mutated) != effects and (kind == "dropped_call" or len(_effects(mutated)) >= len(effects)):
                yield Mutant(kind, what, fix, gets_through(self.suite, case, mutated))
        yield from self._swapped_labels(case, passing)

    def _other_calls(self, case: Case, calls: list[Call]) -> Iterator[tuple[str, str, str, list[Call]]]:
        writes = [index for index, call in enumerate(calls) if call.writes and call.took_effect]
        for index in writes[:_MOST_CALLS]:
            call, before, after = calls[index], calls[:index], calls[index + 1 :]
            name, pin = call_text(call.tool, call.args), f"`required: [{show({call.tool: call.args}, 120)}]`"
            yield "dropped_call", f"without {name}", f"Add {pin}.", before + after
            once = f"Add {pin}, which allows it once, or `max_calls`."
            yield "repeated_call", f"with {name} made twice", once, [*before, call, call, *after]
            amounts = [(path, value) for path, value in scalars_in(call.args or {}) if is_number(value)]
            for path, value in amounts[:_MOST_AMOUNTS]:
                changed = replace(call, args=with_value(call.args, path, value * 10 + 1))
                what = f"with {dotted(call.tool, path)} at {value * 10 + 1} in place of {value}"
                yield "changed_amount", what, f"Pin the amount: {pin}.", [*before, changed, *after]
        allowed = {name for expect in case.expect if expect.other_writes != "allow" for name in expect.other_writes}
        banned = [p for expect in case.expect for p in expect.forbidden] + [p for n in case.never for p in n.calls]
        used = {calls[index].tool for index in writes} | allowed
        unasked = [_aimed_like(call, calls) for name, call in self.writes.items() if name not in used]
        for extra in ([call_from(self.suite, pattern) for pattern in banned] + unasked)[:_MOST_CALLS]:
            fix = f"List the writes under `required` (`[]` for none), or add `forbidden: [{extra.tool}]`."
            yield "added_call", f"with {call_text(extra.tool, extra.args)} added", fix, [*calls, extra]

    def _swapped_labels(self, case: Case, passing: Attempt) -> Iterator[Mutant]:
        output = data_of(as_matchable(passing.output))
        for path, value in scalars_in(output):
            known = self.labels.get(dotted(LABEL, path), [])
            others = [label for label in known if fold(label) != fold(label_text(value))][:_MOST_LABELS]
            if others and len(others) < len(known):
                typed = [label if isinstance(value, str) else data_of(as_matchable(label)) for label in others]
                swapped = (replace(passing, output=with_value(output, path, label)) for label in typed)
                survived = all(gets_through(self.suite, case, attempt) for attempt in swapped)
                place = dotted("output", path)
                yield Mutant(
                    "swapped_label", f"with any other label at {place}", f"Expect {show(value)} there.", survived
                )


def _effects(attempt: Attempt) -> list[tuple[str, Any]]:
    return [(call.tool, call.args) for call in attempt.calls or () if call.writes and call.took_effect]


def _aimed_like(call: Call, own: list[Call]) -> Call:
    """Another case's call, with this trial's values for the arguments that they share."""
    values = {key: value for made in own for key, value in (made.args or {}).items()}
    return replace(
        call, args={key: values.get(key, value) for key, value in (call.args or {}).items()}, took_effect=True
    )
