"""All that a page shows beside a run."""

from functools import partial

from truebar.errors import TruebarError
from truebar.gate.evaluation import Evaluation
from truebar.reporting.evidence import ReleaseEvidence
from truebar.reporting.one_file import html_page
from truebar.reporting.reader import worst_first
from truebar.workflows.evidence import baseline_trials, evidence_of
from truebar.workflows.ledger import Ledger
from truebar.workflows.sign import lapses_of


def evidence_today(ledger: Ledger, evaluation: Evaluation) -> ReleaseEvidence:
    """With its worst trial, and whether its release, if it has one, still stands."""
    evidence = evidence_of(ledger, evaluation)
    for one in worst_first(evaluation)[:1] if evaluation.tally.never_ship else ():
        numbers = {one.case.id: min(one.problems.never)} if one.problems and one.never_ship else {}
        trials = ledger.store.trials(ledger.find(evaluation.run.id), numbers=numbers)
        evidence.worst_trial = next((trial for trial in trials if trial.grade.never), None)
    if (signed := evidence.own_sign_off) and signed.decision == "release":
        try:
            evidence.lapses = lapses_of(ledger, signed, evidence.sign_offs)
        except TruebarError as error:
            evidence.lapses = [f"it cannot be checked ({str(error).splitlines()[0]})"]
    return evidence


def one_file_page(ledger: Ledger, evaluation: Evaluation) -> str:
    evidence, run = evidence_today(ledger, evaluation), ledger.find(evaluation.run.id)
    own, before = partial(ledger.store.trials, run), partial(baseline_trials, ledger, evidence.baseline_run)
    return html_page(evidence, own, before)
