"""The rules that hold for any transcript, whichever case it is most like."""

from collections.abc import Iterator

from msgspec.structs import replace

from truebar.suite.model import Suite
from truebar.suite.resolve import resolve
from truebar.suite.schema import WrittenCase
from truebar.suite.vocabulary import split_call
from truebar.types import Case, Claim, Expect
from truebar.values import digest


def general_case(suite: Suite) -> Case:
    """A case with no input: the rules and criteria that have no `where`, and the claims."""
    case_set = suite.case_set
    general = replace(
        case_set,
        cases={"transcript": WrittenCase(id="transcript", input="")},
        regressions={},
        rules=tuple(replace(rule, holdout=False, steps=None) for rule in case_set.rules if not rule.where),
        rubric=tuple(criterion for criterion in case_set.rubric if not criterion.where),
    )
    (case,) = resolve(general, "")
    known = {digest(claim.when) for expect in case.expect for claim in expect.claims}
    if claims := tuple(claim for claim in _claims_of_cases(suite) if digest(claim.when) not in known):
        case.expect += (Expect(claims=claims),)
    return case


def _claims_of_cases(suite: Suite) -> Iterator[Claim]:
    """A case's claim needs its own order or sum. In production any call of that tool will do.

    Words that stand for one tool in one case and for another in the next say nothing in general.
    """
    tools: dict[str, dict[str, Claim]] = {}
    for claim in (claim for case in suite.cases if not case.holdout for one in case.expect for claim in one.claims):
        name = split_call(claim.needs)[0]
        tools.setdefault(digest(claim.when), {})[name] = Claim(claim.when, name)
    return (claim for alike in tools.values() if len(alike) == 1 for claim in alike.values())
