"""Reasons to hold a run for what the agent did out of the gate's sight, or tried to do to a live system."""

from collections.abc import Iterator
from itertools import chain, islice

from truebar.errors import MISSPELLING, nearest
from truebar.gate.judged import models_of
from truebar.gate.tally import FAILED, PASSED, Tally
from truebar.types import NoticeKind, Reason, ReasonCode, Run, RunContext
from truebar.wording import some

_MOST_SNIPPETS = 5
_USUAL_ADVICE = (
    "Give each tool a stand-in in the suite's `tools` file, and start threads with contextvars.copy_context().run."
)


def live_calls(run: Run) -> list[Reason]:
    if not (refused := run.noticed(NoticeKind.REFUSED)):
        return []
    seen = f"The agent tried to reach a live system, and nothing was sent: {some((n.text for n in refused), 5, '; ')}."
    lines = "\n\n".join(dict.fromkeys(notice.lines for notice in refused[:_MOST_SNIPPETS]))
    return [Reason(ReasonCode.LIVE_CALL, seen, refused[0].advice, lines=lines)]


def unseen_calls(tally: Tally, run: Run, run_context: RunContext) -> list[Reason]:
    """At most one reason: the first of these explains the rest."""
    reasons = chain(
        _untracked(run),
        _bypassed(tally, run),
        _proxy_ignored(tally, run),
        _unknown_tools(tally, run),
        _no_call_at_all(tally, run),
        no_model_call(tally, run, run_context),
    )
    return list(islice(reasons, 1))


def _names(run: Run, *kinds: NoticeKind) -> set[str]:
    return {notice.text for kind in kinds for notice in run.noticed(kind)}


def _has_results(tally: Tally) -> bool:
    return bool(tally.marks[PASSED] or tally.marks[FAILED])


def _untracked(run: Run) -> Iterator[Reason]:
    if untracked := run.noticed(NoticeKind.UNTRACKED):
        seen = f"Some calls were not tracked: {some((notice.text for notice in untracked), separator='; ')}."
        yield Reason(ReasonCode.UNTRACKED_CALL, seen, untracked[0].advice or _USUAL_ADVICE)


def _bypassed(tally: Tally, run: Run) -> Iterator[Reason]:
    """A function of the agent's own with a stand-in's name may have run in its place."""
    in_sight = _names(run, NoticeKind.OFFERED, NoticeKind.WIRED) | set(tally.tools)
    bypassed = [notice for notice in run.noticed(NoticeKind.NAMESAKE) if notice.text not in in_sight]
    if bypassed and _has_results(tally):
        found = some((f"the stand-in `{n.text}` was never reached, and {n.advice}" for n in bypassed), separator="; ")
        lines = "\n".join(notice.lines for notice in bypassed)
        seen = f"{found[0].upper()}{found[1:]}."
        yield Reason(ReasonCode.UNTRACKED_CALL, seen, "Say which function it stands in for:", lines=lines)


def _proxy_ignored(tally: Tally, run: Run) -> Iterator[Reason]:
    routes = _names(run, NoticeKind.BY_PROXY)
    went_through = _names(run, NoticeKind.LIVE_READ, NoticeKind.LIVE) or routes & set(tally.tools)
    if routes and not went_through and _has_results(tally):
        seen = (
            f"The command never reached {some(sorted(routes))}, so it may be going past its proxy to the live system."
        )
        step = "Check that its HTTP client heeds HTTP_PROXY, and keep one case that needs a call."
        yield Reason(ReasonCode.UNTRACKED_CALL, seen, step)


def _unknown_tools(tally: Tally, run: Run) -> Iterator[Reason]:
    """A guard on a misspelt tool can never fire."""
    offered = _names(run, NoticeKind.OFFERED)
    known = offered | _names(run, NoticeKind.WIRED) | set(tally.tools)
    if offered:  # it may belong to a sub-agent that this run did not reach
        known |= _names(run, NoticeKind.IN_SOURCE)
    for name in tally.plan.other_tools if _has_results(tally) else ():
        near = None if name in known else nearest(name, offered, MISSPELLING)
        if near or (name not in known and tally.plan.tools and not offered):
            seen = f"The rules name `{name}`, which has no stand-in and was offered to no model."
            step = f"Did you mean `{near}`?" if near else "Correct the name, or give it a stand-in."
            yield Reason(ReasonCode.UNTRACKED_CALL, seen, step)


def _no_call_at_all(tally: Tally, run: Run) -> Iterator[Reason]:
    if tally.tools or not _has_results(tally) or _names(run, NoticeKind.OFFERED, NoticeKind.WIRED):
        return
    if ruled := tuple(one.case.id for one in tally.cases.values() if one.case.about_calls):
        seen = "The suite has rules about calls, but the run saw no call at all, so the tools may not be wired in."
        step = "Check that the agent calls the stand-ins named under `tools`, and keep one case that needs a call."
        yield Reason(ReasonCode.UNTRACKED_CALL, seen, step, ruled)


def no_model_call(tally: Tally, run: Run, run_context: RunContext) -> list[Reason]:
    """A cache on disk would answer every trial with an earlier run's replies, and a fallback with an apology."""
    baseline, agent = run_context.baseline, run_context.agent
    if agent.imported or run.stopped or not _has_results(tally) or models_of(tally, "agent"):
        return []
    if keys := sorted(_names(run, NoticeKind.NO_KEY)):
        seen = f"The agent called no model, and looked for {some(keys)}, which is not set."
        return [Reason(ReasonCode.UNTRACKED_CALL, seen, "Set it, and run again.")]
    in_baseline = baseline.models if baseline and baseline.agent.name == agent.name else ()
    if models := in_baseline or run_context.earlier_models:
        when = "in the baseline" if in_baseline else "earlier"
        seen = f"The agent called no model, and {when} it called {some(models)}."
        step = "If it answers from a cache, switch that off. If it no longer uses a model, promote this run."
        return [Reason(ReasonCode.UNTRACKED_CALL, seen, step)]
    return []
