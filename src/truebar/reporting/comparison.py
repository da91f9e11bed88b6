"""Two runs side by side, in words."""

from truebar.gate.comparison import Comparison
from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.worse import p_text
from truebar.identity.changes import describe_change
from truebar.reporting import sentences
from truebar.reporting.sentences import points
from truebar.stats.paired import SET_ALPHA
from truebar.wording import count, percent, some


def plain_sentence(found: Comparison, a: str = "A", b: str = "B") -> str:
    if found.lost_by_code:
        trials = count(found.lost_by_code, "trial")
        return f"{b} is worse than {a}: on the very same replies, it fails {trials} that passed."
    if found.drops and found.drops[0].level == "set":
        return f"{b} is worse than {a}."
    better = found.p_better <= SET_ALPHA
    if found.drops:
        return f"{b} is {'better' if better else 'not clearly worse'} overall, but {found.drops[0]}."
    return f"{b} is better than {a}." if better else f"{b} cannot be told apart from {a}."


def differences(a: Evaluation, b: Evaluation) -> dict[str, str]:
    found = {}
    if a.run_context.agent.fingerprint != b.run_context.agent.fingerprint:
        found["agent"] = describe_change(a.run_context.agent, b.run_context.agent) or "other recorded trials"
    for role in ("agent", "judge"):
        if (old := models_of(a.tally, role)) != (new := models_of(b.tally, role)):
            found["models" if role == "agent" else "judge"] = f"{some(old) or 'none'} → {some(new) or 'none'}"
    if a.run.set_fingerprint != b.run.set_fingerprint:
        found["set"] = f"{sentences.set_name(a.run)} → {sentences.set_name(b.run)}"
        if a.plan.grading != b.plan.grading:
            found["set"] += ", and graded by other rules, so part of the change may be the ruler's"
    if a.plan.rubric != b.plan.rubric:
        old_rubric, new_rubric = ({criterion.id: criterion for criterion in r.plan.rubric} for r in (a, b))
        found["rubric"] = some(key for key in old_rubric | new_rubric if old_rubric.get(key) != new_rubric.get(key))
    return found


def _arrow(before: float | None, after: float | None) -> str:
    return " → ".join("none" if rate is None else percent(rate) for rate in (before, after))


def comparison_rows(found: Comparison) -> dict[str, list[str]]:
    def case_line(case: str) -> str:
        x, kx, y, ky = found.pairs[case]
        return f"{case} {x}/{kx} → {y}/{ky}"

    change = found.change
    by_chance = f"; {p_text(found.p_worse if change.value < 0 else found.p_better)}"
    by_chance = by_chance if change.value and not found.lost_by_code else ""
    moved = sorted((s.after - s.before, name) for name, s in found.slices.items() if s.after != s.before)
    labels = sorted((label.recall[1] - label.recall[0], name) for name, label in found.labels.items())
    return {
        "Change": [
            f"{_arrow(found.before, found.after)}: {points(change.value)} points ({points(change.low)} to "
            f"{points(change.high)}) on {count(len(found.pairs), 'case')}{by_chance}"
        ],
        "Resolution": [f"a drop under {found.smallest_drop * 100:.1f} points could well have been missed"],
        "Worse": [str(drop) for drop in found.drops],
        "Broken": [case_line(case) for case in found.broken],
        "Fixed": [case_line(case) for case in found.fixed],
        "Slices": [
            f"{name}: pass rate {_arrow(found.slices[name].before, found.slices[name].after)}" for _, name in moved
        ],
        "Labels": [
            f"{name}: recall {_arrow(*found.labels[name].recall)}, precision {_arrow(*found.labels[name].precision)}"
            for _, name in labels
        ],
        "Scores": sentences.scores(found.scores, "A"),
        "Note": found.notes,
        "Left out": [f"{count(len(cases), 'case')} {why}: {some(cases)}" for why, cases in found.left_out.items()],
    }
