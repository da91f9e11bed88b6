"""A judge's choice between an old reply and a new one, asked in both orders."""

from collections import Counter
from typing import Any, Literal

from msgspec import Struct

from truebar.judge import prompts
from truebar.judge.judging import Judge
from truebar.stats.intervals import Estimate, similar_cases
from truebar.types import JudgeInput, Usage

_CHOICES = ("first", "second", "tie")
_INSTRUCTIONS = f"""\
You compare two replies that an AI agent gave to the same input, and say which serves it better. Neither the order \
in which they come nor their length is a merit.

{prompts.MATERIAL}

Answer with one JSON object and nothing else: a short "reason" and then a "winner" of "first", "second" or "tie"."""
_OWN_PARTS = ("retrieved", "conversation", "calls", "output")


class PairwiseVerdict(Struct):
    """How the new reply fared. `same_verdict` says whether both orders led to the same choice."""

    case: str
    result: Literal["win", "loss", "tie", "error"]
    same_verdict: bool = True
    followed_order: bool = False
    reason: str = ""
    usage: tuple[Usage, ...] = ()


async def compare_pair(judge: Judge, case: str, old: JudgeInput, new: JudgeInput) -> PairwiseVerdict:
    parts = [prompts.parts_of(judge_input) for judge_input in (old, new)]
    if all(parts[0][name] == parts[1][name] for name in _OWN_PARTS if name != "retrieved"):
        return PairwiseVerdict(case, "tie", reason="The two are the same.")
    questions = "".join(f"\n- {question}" for question in judge.questions(new).values())
    system = _INSTRUCTIONS + (f"\n\nWeigh these above all:{questions}" if questions else "")
    shared = {name: part for name, part in parts[1].items() if name not in _OWN_PARTS}
    winners, reason = [], ""
    usage: tuple[Usage, ...] = ()
    for first, second in (parts, parts[::-1]):
        shown = {
            f"{place}-{name}": one[name] for place, one in (("first", first), ("second", second)) for name in _OWN_PARTS
        }
        material = prompts.material_of(shared | shown)
        asked = await judge.ask(system, material, prompts.choice_schema("winner", _CHOICES), _read)
        usage += asked.usage
        if asked.found is None:
            return PairwiseVerdict(case, "error", False, reason=asked.error, usage=usage)
        reason = reason or asked.found[0]
        winners.append(asked.found[1])
    match winners:
        case ["second", "first"]:
            return PairwiseVerdict(case, "win", reason=reason, usage=usage)
        case ["first", "second"]:
            return PairwiseVerdict(case, "loss", reason=reason, usage=usage)
    both_ties = winners == ["tie", "tie"]
    return PairwiseVerdict(case, "tie", both_ties, winners[0] == winners[1] and not both_ties, reason, usage)


def _read(reply: dict[str, Any]) -> tuple[str, str]:
    return prompts.read_choice(reply, "winner", _CHOICES)


def win_share(matches: list[PairwiseVerdict]) -> Estimate | None:
    """The share of decided pairs that the new reply won, for cases like these."""
    decided = Counter(match.case for match in matches if match.result in ("win", "loss"))
    wins = Counter(match.case for match in matches if match.result == "win")
    return similar_cases([(wins[case], pairs) for case, pairs in decided.items()]) if decided else None
