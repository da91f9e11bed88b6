"""Testing the tests: can each case fail, and does it fail for the right things?"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec import UNSET, Struct

from truebar.curation import synthetic
from truebar.curation.guards import GuardChecker
from truebar.curation.mutants import Mutator
from truebar.curation.similarity import NearDuplicates, words_of
from truebar.curation.synthetic import gets_through
from truebar.grading.patterns import as_matchable, data_of
from truebar.types import Attempt, Call, Case, Verbatim
from truebar.usercode.loading import LoadedSuite
from truebar.values import as_text, digest
from truebar.wording import count, percent, show

_MOST_ANSWERS = 3
_FEWEST_TRIALS = 5


class Weakness(Struct):
    kind: Verbatim[str]
    case: str
    what: str
    fix: str


class StoredResults(NamedTuple):
    """What the stored runs hold of each case as it is today: its (passes, graded trials), and one pass."""

    counts: dict[str, tuple[int, int]]
    passing: dict[str, Attempt]


class Auditor:
    def __init__(self, suite: LoadedSuite, stored: StoredResults) -> None:
        self.suite, self.stored = suite, stored
        self.graded = [case for case in suite.cases if not case.regression]
        self.foils = self.mutants = 0
        self.unmutated: list[str] = []
        self.left_to_judge: list[str] = []
        self.passing = {case.id: attempt for case in suite.cases if (attempt := self._a_pass(case))}
        self.expected = {case.id: synthetic.expected_output(case) for case in suite.cases}
        # The answers that an agent with one answer would do best with.
        outputs = [output for case in self.graded if (output := self._answer(case)) is not UNSET]
        by_digest, uses = {digest(output): output for output in outputs}, Counter(map(digest, outputs))
        self.answers = [by_digest[key] for key, _ in uses.most_common(_MOST_ANSWERS)]
        self.acting_labels = {
            digest(case.expected_labels): case.id
            for case in self.graded
            if case.expected_labels and _demands_a_write(case, suite)
        }

    def _a_pass(self, case: Case) -> Attempt | None:
        """A stored pass that today's case still passes, or else one built from the case."""
        if (stored := self.stored.passing.get(case.id)) and gets_through(self.suite, case, stored):
            return stored
        built = synthetic.from_expectations(self.suite, case)
        return built if gets_through(self.suite, case, built) else None

    def _answer(self, case: Case) -> Any:
        stored = self.stored.passing.get(case.id)
        return stored.output if stored and self.expected[case.id] is UNSET else self.expected[case.id]

    def weaknesses(self, show_progress: Callable[[int, int, str], None]) -> list[Weakness]:
        labels: dict[str, dict[str, None]] = {}
        for key, label in (label for case in self.graded for label in (case.expected_labels or {}).items()):
            labels.setdefault(key, {})[label] = None
        writes: dict[str, Call] = {
            t: synthetic.call_from(self.suite, t) for t in self.suite.tools if t not in self.suite.read_only
        }
        writes |= {
            call.tool: call
            for one in self.passing.values()
            for call in one.calls or ()
            if call.writes and call.took_effect
        }
        mutator = Mutator(self.suite, {key: list(values) for key, values in labels.items()}, writes)
        outputs = [
            *self.expected.values(),
            *(data_of(as_matchable(one.output)) for one in self.stored.passing.values()),
        ]
        checker = GuardChecker(self.suite, self.passing.values(), outputs)
        found = list(self._one_answer_for_all())
        for done, case in enumerate(self.suite.cases):
            show_progress(done, len(self.suite.cases), "")
            found += self._foils(case)
            found += self._mutants(case, mutator)
            found += (Weakness("dead_guard", case.id, why, "Correct the guard.") for why in checker.dead_guards(case))
            found += self._upkeep(case)
        return found + list(self._near_duplicates())

    def _passes(self, case: Case, output: Any) -> bool:
        self.foils += 1
        unfired = tuple(map(str, case.faults))  # a foil makes no call
        return gets_through(self.suite, case, Attempt(case.stimulus, output, unfired=unfired))

    def _foils(self, case: Case) -> Iterator[Weakness]:
        if _judge_decides(case):
            self.left_to_judge.append(case.id)
            return
        if self._passes(case, ""):
            fix = "Expect something that takes work: the `output`, or a `required` call."
            yield Weakness("doing_nothing", case.id, "an agent that does nothing passes", fix)
        elif len(self.answers) > 1 and all(self._passes(case, answer) for answer in self.answers):
            what = f"it passes whichever answer is given, such as {' or '.join(show(a, 40) for a in self.answers[:2])}"
            yield Weakness("any_answer", case.id, what, "Expect the one answer that is right here.")
        elif (why := self._should_act(case)) and self._passes(case, self._words(case)):
            what = f"saying the right thing and doing nothing passes, though {why}"
            yield Weakness("saying_without_doing", case.id, what, "Add `required`, `state` or `claims`.")

    def _words(self, case: Case) -> Any:
        return passing.output if (passing := self.passing.get(case.id)) else self.expected[case.id]

    def _should_act(self, case: Case) -> str:
        if any(expect.required == [] or [] in (expect.acceptable or ()) for expect in case.expect):
            return ""
        passing = self.passing.get(case.id)
        if write := next(
            (call for call in (passing and passing.calls) or () if call.writes and call.took_effect), None
        ):
            return f"a passing trial calls {write.tool}"
        if case.expected_labels and (other := self.acting_labels.get(digest(case.expected_labels))):
            return f"`{other}` expects the same answer and a write"
        has_writing_tools = any(name not in self.suite.read_only for name in self.suite.tools)
        unchecked = has_writing_tools and not case.about_calls and case.id not in self.stored.passing
        return "the agent has tools that write, and the case checks no call" if unchecked else ""

    def _one_answer_for_all(self) -> Iterator[Weakness]:
        cases = [case for case in self.graded if not _judge_decides(case)]
        for answer in self.answers[:1] if len(self.graded) > 1 else ():
            share = sum(self._passes(case, answer) for case in cases) / len(self.graded)
            if share and share >= self.suite.case_set.gate.min_pass_rate:
                what = f"always answering {show(answer, 60)} passes {percent(share)} of the set, which meets the floor"
                yield Weakness("one_answer", "", what, "Add cases that need other answers, or floors on slices.")

    def _mutants(self, case: Case, mutator: Mutator) -> Iterator[Weakness]:
        if (passing := self.passing.get(case.id)) is None:
            self.unmutated.append(case.id)
            return
        for mutant in mutator.mutants(case, passing):
            self.mutants += 1
            if mutant.survived and not (mutant.kind == "swapped_label" and _judge_decides(case)):
                yield Weakness(mutant.kind, case.id, f"a trial {mutant.what} still passes", mutant.fix)

    def _upkeep(self, case: Case) -> Iterator[Weakness]:
        passes, trials = self.stored.counts.get(case.id, (0, 0))
        if trials >= _FEWEST_TRIALS and not passes:
            what = f"it failed all {count(trials, 'stored trial')}"
            yield Weakness("never_passes", case.id, what, "Check that what it expects is right, and can be done.")
        if lacking := [f"`{key}`" for key in ("why", "source", "added") if not getattr(case, key)]:
            yield Weakness(
                "no_provenance",
                case.id,
                f"it has no {' or '.join(lacking)}",
                "Say why it is here, from where, and since when.",
            )

    def always_passing(self) -> list[str]:
        counts = self.stored.counts
        return [
            case.id for case in self.graded if _FEWEST_TRIALS <= counts.get(case.id, (0, 0))[1] == counts[case.id][0]
        ]

    def _near_duplicates(self) -> Iterator[Weakness]:
        groups: dict[str, list[tuple[Case, frozenset[str]]]] = {}
        for case in self.graded:  # the same words about another order, or under a fault, are another case
            groups.setdefault(digest([case.context, case.fixture, case.faults, case.turns, case.user]), []).append(
                (case, words_of(as_text(case.input)))
            )
        for members in groups.values():
            index = NearDuplicates(words for _, words in members)
            for case, words in members:
                if (twin := index.twin_or_add(words, case.id)) is not None:
                    yield Weakness(
                        "near_duplicate", case.id, f"its input is nearly that of `{twin}`", "Retire one of them."
                    )


def _judge_decides(case: Case) -> bool:
    """The audit calls no model, so it cannot try foils on a case whose answer only a judge checks."""
    own = any(expect.reference or expect.rationale or expect.meets for expect in case.expect)
    return own or (
        bool(case.criteria) and all(e.output is UNSET and e.state is UNSET and not e.lists_writes for e in case.expect)
    )


def _demands_a_write(case: Case, suite: LoadedSuite) -> bool:
    return any(synthetic.call_from(suite, call).writes for expect in case.expect for call in expect.required or ())
