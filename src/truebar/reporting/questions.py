"""The gate owner's five questions, answered from the evidence for a release."""

from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET

from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import judge_doubts, models_of, shared_models
from truebar.identity.changes import describe_change
from truebar.reporting import drift, judge_sentences, plain_words, sentences
from truebar.reporting.evidence import ReleaseEvidence
from truebar.reporting.results.scans import gap_title, production_rate
from truebar.suite.slices import slice_key
from truebar.types import AgentVersion, Baseline, Case, Coverage, FindingKind, Question, ReasonCode, Scan
from truebar.values import as_text, digest, fold
from truebar.wording import clip, count, percent, some

Details = Iterator[tuple[str, str]]
THIN = 3
_ABOUT_THE_RATE = {ReasonCode.FLOOR, ReasonCode.WORSE_THAN_BASELINE}
_LONGEST_DETAIL = 230
_NEVER_CUT = ("Not tested", "Model updates")  # someone signs for these


def five_questions(evidence: ReleaseEvidence) -> list[Question]:
    evaluation = evidence.evaluation
    questions = [
        _target(evaluation),
        _coverage(evidence),
        _judge(evaluation),
        _end_to_end(evaluation, evidence.scan),
        _versions(evidence),
    ]
    for question in questions:
        question.details = [
            (label, text if label in _NEVER_CUT else clip(text, _LONGEST_DETAIL))
            for label, text in question.details
            if text
        ]
    return questions


def _target(evaluation: Evaluation) -> Question:
    tally, trials = evaluation.tally, evaluation.summary.trials
    bans: dict[str, list[Case]] = {}
    for case in (case for case in evaluation.plan.cases if case.critical):
        ban = "something held out" if case.holdout else clip(plain_words.banned(case), 150)
        bans.setdefault(ban, []).append(case)
    other = trials.failed - sum(min(one.never_ship, one.failed) for one in tally.graded)
    floor = evaluation.plan.gate.min_pass_rate
    tolerable = f"other failures, in up to {percent(1 - floor)} of trials" if floor < 1 else "no failure at all"
    errors = f", and {trials.errored:,} more errored" if trials.errored else ""
    details = [
        ("Never ship", some((f"{ban} ({plain_words.which(cases)})" for ban, cases in bans.items()), 2, "; ")),
        ("Tolerable", f"{tolerable}; there were {other:,} in {count(trials.ran, 'trial')}{errors}"),
        ("Expected → given", some(sentences.directions(evaluation))),
        ("What zero means", sentences.what_zero_means(evaluation)),
        ("Past incidents", sentences.regressions(evaluation)),
        ("Past failures", sentences.clearing(evaluation)),
        ("Endorsed by", _endorsers(evaluation)),
    ]
    question = Question("Target", "Which failures matter, and which way did they go?", "good", "", details)
    if tally.never_ship:
        hit = [one.case.id for one in sorted(tally.cases.values(), key=lambda one: -one.never_ship) if one.never_ship]
        first = tally.cases[hit[0]].case
        if not first.holdout:
            details[:0] = [("The request", clip(as_text(first.input), 130)), ("Why it matters", first.why)]
        question.state, question.answer = "bad", f"{count(tally.never_ship, 'never-ship failure')}, in {some(hit, 2)}."
    elif standing := evaluation.run_context.standing:
        details[:0] = [("What happened", failure.seen) for failure in standing[:2]]
        cases = some(dict.fromkeys(failure.case for failure in standing), 2)
        question.state, question.answer = "bad", f"This agent has a failure on record that still stands, in {cases}."
    elif not bans:
        question.state, question.answer = "unanswered", "The suite does not say which failures must never ship."
    elif any(one.case.critical and (one.errored or one.missing) for one in tally.cases.values()):
        question.state, question.answer = "warning", "None seen, but some critical trials have no result."
    else:
        question.answer = "No never-ship failure was seen."
    return question


def _endorsers(evaluation: Evaluation) -> str:
    """Who has agreed that the expected outcomes are the right ones."""
    names = Counter(one.case.endorsed_by for one in evaluation.tally.graded)
    nobody = names.pop("", 0)
    if not names:
        return "nobody: no case says who endorsed its outcome"
    listed = some(f"{name} ({cases})" for name, cases in names.most_common())
    return f"{listed}; nobody for {count(nobody, 'case')}" if nobody else listed


def _coverage(evidence: ReleaseEvidence) -> Question:
    evaluation = evidence.evaluation
    stated = evaluation.plan.coverage or Coverage()
    question = Question("Coverage", "What does the set test, and what does it not?", "good", "")
    question.details = [("Not tested", "; ".join(stated.not_tested)), *_reach(evaluation, stated), *_upkeep(evidence)]
    if not evaluation.run_context.agent.imported:
        unseen = filter(None, (sentences.unseen(evaluation.run), "files that the agent writes"))
        question.details += [("Live", sentences.live(evaluation.run)), ("Not seen", "; ".join(unseen))]
    cases = count(len(evaluation.tally.graded), "case")
    if stated.not_tested:
        question.answer = f"{cases}, with {count(len(stated.not_tested), 'stated gap')}."
        audit = evidence.audit
        if audit and audit.set_fingerprint == evaluation.run.set_fingerprint and audit.weaknesses:
            question.state = "warning"
    else:
        question.state, question.answer = "unanswered", f"{cases}, but the suite does not say what it leaves out."
    return question


def _reach(evaluation: Evaluation, stated: Coverage) -> Details:
    tags = {name for one in evaluation.tally.graded for name in one.case.tag_slices}
    tagged = {name: part for name, part in evaluation.summary.slices.items() if name in tags}
    people = {fold(key) for key in stated.people}
    groups = {name: part for name, part in tagged.items() if fold(name.partition("=")[0]) in people}
    kinds = [(name, len(part.cases)) for name, part in tagged.items() if name not in groups]
    kinds = [kind for kind in kinds if kind[1] > 1] or kinds  # a tag on one case is a note, not a kind
    one_key = len({name.partition("=")[0] for name, _ in kinds}) == 1
    kinds.sort(key=lambda kind: (kind[0].partition("=")[0] not in ("kind", "class"), -kind[1]))
    yield "Kinds", some((f"{n} {name.partition('=')[2] if one_key else name}" for name, n in kinds), 6) or "no tags"
    sources = Counter(one.case.source or "of unknown source" for one in evaluation.tally.graded)
    yield "Sources", some(f"{n} {clip(source, 40)}" for source, n in sources.most_common())
    if tools := evaluation.plan.tools or tuple(evaluation.tally.tools):
        idle = [tool for tool in tools if tool not in evaluation.tally.tools]
        yield (
            "Tools",
            f"{len(tools) - len(idle)} of {len(tools)} exercised" + (f"; not called: {some(idle)}" if idle else ""),
        )
    present = set(map(slice_key, evaluation.summary.slices))
    empty = [f"{name} (0)" for name in stated.wanted if slice_key(name) not in present]
    thin = [f"{name} ({len(part.cases)})" for name, part in tagged.items() if len(part.cases) < THIN]
    yield "Thin or empty", some(empty + thin, 4)
    rated = sorted((part.rate.value, name, part) for name, part in groups.items() if part.rate)
    lines = (
        f"{name.partition('=')[2]} {percent(1 - rate, 0)} ({count(len(p.cases), 'case')})" for rate, name, p in rated
    )
    yield "Who it fails", some(lines, 4) or "unanswered: the suite names no groups of people"


def _upkeep(evidence: ReleaseEvidence) -> Details:
    evaluation, audit = evidence.evaluation, evidence.audit
    if scan := evidence.scan:
        gaps = some(f"{gap_title(gap)} ({percent(gap.transcripts / scan.transcripts, 0)})" for gap in scan.gaps)
        yield "Only in production", f"{gaps or 'nothing'}, on {scan.at[:10]}"
    if mix := evidence.mix:
        sizes = {slice_key(name): len(part.cases) for name, part in evaluation.summary.slices.items()}
        total, cases = sum(mix.counts.values()), len(evaluation.tally.graded)
        shares = [
            (sizes.get(slice_key(f"{mix.key}={name}"), 0) / cases, n / total, name) for name, n in mix.counts.items()
        ]
        shares.sort(key=lambda share: -abs(share[0] - share[1]))
        yield "Set / production", some(f"{name} {percent(a, 0)} / {percent(b, 0)}" for a, b, name in shares)
    if audit is None or audit.set_fingerprint != evaluation.run.set_fingerprint:
        yield "Audit", "this set has not been audited"
    else:
        tried, weak = count(audit.foils + audit.mutants, "wrong answer"), sum(audit.weaknesses.values())
        kinds = some(kind.replace("_", " ") for kind in audit.weaknesses)
        yield (
            "Audit",
            f"{count(weak, 'weakness', 'weaknesses')} ({kinds})" if weak else f"sound: {tried} were tried on it",
        )


def _judge(evaluation: Evaluation) -> Question:
    question = Question("The judge", "Who graded this, and can they be trusted?", "good", "")
    if not (proof := evaluation.run_context.judge):
        borrowed = any(expect.recorded for case in evaluation.plan.cases for expect in case.expect)
        question.answer = "No model graded this run: every check is a fixed rule."
        if borrowed:
            question.state, question.answer = "unanswered", "Verdicts were taken from the imported file, unchecked."
        return question
    doubts, gate = judge_doubts(evaluation.tally, proof), evaluation.plan.gate
    labelled = proof.false_pass.of + proof.false_fail.of
    if doubts:
        question.state = "bad" if labelled else "unanswered"
    question.answer = f"{proof.model} is {'not proven' if doubts else 'proven'}."
    if not doubts and any("model" in rater.lower() for rater in proof.raters):
        question.state, question.answer = "warning", f"{proof.model} is proven, but on labels that a model made."
    question.details = [("Why not", "; ".join(doubts))]
    if labelled:
        question.details += [
            ("Held against", f"{count(labelled, 'output')}, labels: {some(proof.raters)}; {proof.calibrated[:10]}"),
            (
                "False passes",
                judge_sentences.error_rate(proof.false_pass, "failure", gate.max_false_pass, on_bound=True),
            ),
            ("False fails", f"{proof.false_fail.count:,} of {proof.false_fail.of:,} labelled passes"),
        ]
    same = "the judge is the agent's own model" if shared_models(evaluation.tally, evaluation.run_context) else ""
    question.details += [("Raters", judge_sentences.agreement(proof.agreement)), ("Beware", same)]
    return question


def _end_to_end(evaluation: Evaluation, scan: Scan | None) -> Question:
    rate = evaluation.summary.pass_rate
    question = Question("End to end", "How often does the whole task succeed?", "unanswered", "No trial has run.")
    if rate is None:
        return question
    codes = {reason.code for reason in evaluation.reasons}
    question.state = "bad" if codes & _ABOUT_THE_RATE else "good"
    if question.state == "good" and codes & {ReasonCode.INCOMPLETE, ReasonCode.ERRORS, ReasonCode.JUDGE_UNPROVEN}:
        question.state = "warning"
    measured = f"{percent(rate.value)} on this set{sentences.counting_errors(evaluation)}"
    question.answer = measured + (f"; {p}." if (p := sentences.passes(evaluation)) else ".")
    if question.state == "bad":
        causes = (reason.wording.meaning for reason in evaluation.reasons if reason.code in _ABOUT_THE_RATE)
        question.answer += f" That is a problem: {', and '.join(dict.fromkeys(causes))}."
    claims = sum(any(expect.claims for expect in one.case.expect) for one in evaluation.tally.graded)
    acts = sum(
        one.case.about_calls or any(e.state is not UNSET for e in one.case.expect) for one in evaluation.tally.graded
    )
    words = f"actions are checked in {acts:,} of {count(len(evaluation.tally.graded), 'case')}"
    if claims:
        unkept = evaluation.tally.findings[FindingKind.CLAIMS]
        words = f"{count(unkept, 'trial')} claimed an action that never happened; {words}"
    production = evaluation.plan.production
    question.details = [
        ("Eval figure", sentences.pass_rate(evaluation)),
        ("Production figure", f"{percent(production.rate)}, {production.label}" if production else ""),
        ("Production scan", f"{production_rate(scan)}; {scan.never_ship:,} never-ship; {scan.at[:10]}" if scan else ""),
        ("Every time", sentences.every_time(evaluation)),
        ("Corrected", judge_sentences.corrected(evaluation)),
        ("Steps", sentences.steps(evaluation)),
        ("Scores", "; ".join(sentences.scores(evaluation.scores))),
        ("Words and deeds", words),
        ("Holdout", sentences.holdout(evaluation)),
    ]
    return question


def _versions(evidence: ReleaseEvidence) -> Question:
    evaluation, run = evidence.evaluation, evidence.evaluation.run
    baseline, signed, models = (
        evaluation.run_context.baseline,
        evidence.last_release,
        models_of(evaluation.tally, "agent"),
    )

    def since(agent: AgentVersion, old_models: tuple[str, ...], set_fingerprint: str) -> str:
        changed = []
        if not agent.is_same_as(evaluation.run_context.agent):
            changed.append(f"the agent ({describe_change(agent, evaluation.run_context.agent) or 'other trials'})")
        if list(old_models) != models:
            changed.append(f"the model (was {some(old_models) or 'unknown'})")
        if set_fingerprint != run.set_fingerprint:
            changed.append("the set")
        return f"changed: {', '.join(changed)}" if changed else "nothing changed"

    rubric = f"; rubric {digest(evaluation.plan.rubric)[:8]}" if evaluation.plan.rubric else ""
    details = [
        (
            "Agent",
            f"{run.agent} ({evaluation.run_context.agent.fingerprint[:8]}); models: {some(models) or 'none reported'}",
        ),
        ("Set", sentences.set_name(run) + rubric),
        ("Since the baseline", "there is no baseline"),
        ("Since last sign-off", "there is none"),
    ]
    if baseline:
        changes = since(baseline.agent, baseline.models, baseline.set_fingerprint)
        details[2] = details[2][0], "; ".join(filter(None, (sentences.against_baseline(evaluation), changes)))
    if signed:
        changes = since(signed.agent, signed.models, signed.set_fingerprint)
        details[3] = details[3][0], f"{signed.by}, {signed.at[:10]}; {changes}"
    details += [("Name", run.name), ("Variant", run.variant and f"{run.variant}, in place of the suite's own agent")]
    details.append(("Not compared", some(evaluation.not_compared)))
    details += [("Lowered", _lowered(one)) for one in evidence.baselines if one.review][-1:]
    details.append(("Made by", ", ".join(filter(None, (run.by, run.branch, run.commit[:7])))))
    details.append(("Model updates", evaluation.plan.model_updates or "the suite states no policy"))
    for bridge in [bridge for bridge in evidence.bridges if bridge.versions[1] == run.set_version][-1:]:
        rates = (f"{percent(r)} on version {v}" for r, v in zip(bridge.pass_rates, bridge.versions, strict=True))
        details.append(("Bridge", f"{bridge.agent} scored {' and '.join(rates)}"))
    question = Question("Versions", "What exactly was tested, and what has changed?", "good", "", details)
    question.answer = f"Version {run.set_version} of the set, frozen and unedited."
    if not run.set_version:
        question.state, question.answer = "warning", "The set is a draft: it is not frozen, or has unreviewed edits."
    if trend := evaluation.run_context.drift:
        details.append(("Drift", drift.headline(trend)))
        if trend.sliding:
            question.state, question.answer = "warning", f"{question.answer} The pass rate is sliding."
    return question


def _lowered(baseline: Baseline) -> str:
    assert baseline.review
    review, what = baseline.review, f"a baseline worse on {some(baseline.fell)}" if baseline.fell else "a new baseline"
    return f"{review.by} promoted {what} on {baseline.promoted[:10]}, reviewed by {review.reviewer}: {review.reason}"
