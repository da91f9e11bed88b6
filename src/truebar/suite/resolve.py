"""Joining cases with the rules, fixtures and rubric that apply to them."""

from msgspec import UNSET

from truebar.suite.cases import id_from_content
from truebar.suite.schema import CaseSet, Requirements, WrittenCase
from truebar.suite.slices import Where, add_labels, slice_key, tag_slices
from truebar.suite.turns import demands_of_turns, said_in
from truebar.suite.vocabulary import JUDGED_KEYS
from truebar.types import Case, Expect, Never
from truebar.values import digest


def resolve(case_set: CaseSet, simulator_fingerprint: str) -> list[Case]:
    """The graded cases, then the regression cases."""
    rules = [(Where(rule.where), rule) for rule in case_set.rules]
    rubric = [(Where(criterion.where), criterion) for criterion in case_set.rubric]
    spellings: dict[str, str] = {}
    surroundings = [case_set.now, case_set.setup] if case_set.now or case_set.setup else []

    def one(written: WrittenCase, regression: bool) -> Case:
        slices = {slice_key(name): name for _, names in tag_slices(written.tags) for name in names}
        layers: list[Requirements] = [written, *(rule for where, rule in rules if where.matches(slices))]
        first, turns = said_in(written)
        if written.turns:
            layers += (demands for _, demands in demands_of_turns(written))
        stimulus = [first, written.context, case_set.fixtures.get(written.fixture), written.faults]
        if turns or written.user:
            stimulus += [turns, written.user, written.user and simulator_fingerprint]
        approvals = {name: answer for layer in reversed(layers) for name, answer in (layer.approvals or {}).items()}
        stimulus += surroundings + ([approvals] if approvals else [])
        asked = [criterion for where, criterion in rubric if where.matches(slices)]
        case = Case(
            id=str(written.id),
            input=first,
            trials=case_set.trials,
            stimulus=digest([*stimulus, case_set.stand_ins]),
            context=written.context,
            fixture=written.fixture,
            faults=written.faults,
            turns=turns,
            user=written.user,
            criteria=tuple(criterion.id for criterion in asked if not criterion.advisory) if asked else (),
            advisory=tuple(criterion.id for criterion in asked if criterion.advisory) if asked else (),
            regression=regression,
            slices=tuple(spellings.setdefault(key, name) for key, name in slices.items()),
            why=written.why,
            source=written.source,
            added=str(written.added),
            approvals=approvals or None,
            fixture_content=case_set.fixtures.get(written.fixture, ""),
            endorsed_by=written.endorsed_by,
        )
        if surroundings or written.user:
            case.surroundings = digest([surroundings, written.user and simulator_fingerprint])
        for layer in layers:
            _add(case, layer)
        if case.holdout:
            case.id = held_out_id(written)
        return case

    graded = [one(written, False) for written in case_set.cases.values()]
    add_labels([case for case in graded if not case.holdout])  # a label would give its answer away
    return graded + [one(written, True) for written in case_set.regressions.values()]


def held_out_id(written: WrittenCase) -> str:
    """An id that was made from the input would give its first words away."""
    first, _ = said_in(written)
    made, own = id_from_content(first, written.context), str(written.id)
    return f"held-out-{digest([first, written.context])[:8]}{own[len(made) :]}" if own.startswith(made) else own


def _add(case: Case, layer: Requirements) -> None:
    if layer.expect:
        case.expect += (layer.expect,)
        if layer.expect.reference or layer.expect.rationale or layer.expect.meets:
            judged = [key for key in JUDGED_KEYS if getattr(layer.expect, key) and key not in case.criteria]
            case.criteria += tuple(judged)
    if isinstance(layer.never, Never):
        case.never += (layer.never,)
    elif layer.never:
        case.never_fail = True
    if layer.steps:
        case.steps = layer.steps | (case.steps or {})
    case.holdout = case.holdout or layer.holdout
    if layer.trials:
        case.trials = max(case.trials, layer.trials)
    if layer.min_pass_rate is not None:
        case.min_pass_rate = max(case.min_pass_rate or 0, layer.min_pass_rate)


def checks_something(case: Case) -> bool:
    return bool(case.never or case.criteria) or any(map(_demands_something, case.expect))


def _demands_something(expect: Expect) -> bool:
    names_a_call = expect.required or (expect.acceptable and all(expect.acceptable))
    return bool(
        expect.output not in (UNSET, {})
        or expect.state not in (UNSET, {})
        or names_a_call
        or expect.asked_approval
        or (expect.lists_writes and expect.other_writes != "allow")
        or (expect.forbidden or expect.order or expect.max_calls or expect.claims or expect.checks or expect.recorded)
    )
