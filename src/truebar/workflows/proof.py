"""What `record/` shows of the suite's judge."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from truebar.gate.proof import Exam, proof_of
from truebar.judge.judging import JudgeSpec
from truebar.judge.outputs import LabelledOutput, labelled_outputs
from truebar.judge.tuning import mark_spent, news_in, tries_at_the_labels, with_misses
from truebar.store.labels import labels_on_record
from truebar.store.record import RecordFolder
from truebar.store.runs import now
from truebar.suite.model import Suite
from truebar.types import Calibration, Gate, Judgement, Proof, Tuning
from truebar.values import digest

_TUNING = "tuning"


def _kind_of(judge: JudgeSpec) -> str:
    return f"calibration/{judge.fingerprint}"


def calibrations_of(judge: JudgeSpec, record: RecordFolder) -> list[Calibration]:
    """Those that still stand: by the models of the last whole one, with the judge's files unchanged."""
    every = [one for one in record.entries(_kind_of(judge), Calibration) if not judge.workspace.changed(one.files)]
    if not every:
        return []
    deciding = every[0]
    for one in every:
        if one.covers_every_label and not set(one.replied) <= set(deciding.replied):
            deciding = one
    # One model's answers cannot vouch for another, and an outage must not undo a proof.
    return [deciding, *(one for one in every if one is not deciding and set(one.replied) <= set(deciding.replied))]


class JudgeOnRecord(NamedTuple):
    """`today` is this judge as a tuning would name it, and `tunings` are the earlier ones."""

    exam: Exam
    proof: Proof
    today: Tuning
    tunings: list[Tuning]


def _look_up_answers(judge: JudgeSpec, items: list[LabelledOutput], calibrations: list[Calibration]) -> None:
    for item in items:
        asked, key = judge.questions(item.judge_input), judge.key(item.judge_input)
        item.under(judge.roles, asked)
        item.answers = [one.answers[key] for one in calibrations if key in one.answers] if asked else [{}]


def _as_tuning(judge: JudgeSpec, calibrations: list[Calibration]) -> Tuning:
    files = {name: content for one in calibrations for name, content in one.files.items()}
    return Tuning(now(), judge.settings.model, digest([judge.fingerprint, files]), judge.wordings(files))


def judge_on_record(judge: JudgeSpec, record: RecordFolder, gate: Gate) -> JudgeOnRecord:
    items, calibrations = labelled_outputs(labels_on_record(record)), calibrations_of(judge, record)
    _look_up_answers(judge, items, calibrations)
    today = _as_tuning(judge, calibrations)
    tunings = record.entries(_TUNING, Tuning)
    mark_spent(items, tunings, today.wordings)
    exam = Exam(items, gate, judge.roles, tries_at_the_labels(today, tunings))
    stored = replace(calibrations[0], at=max(one.at for one in calibrations)) if calibrations else None
    return JudgeOnRecord(exam, proof_of(judge.identity, exam, stored), today, tunings)


def stored_proof(suite: Suite, record: RecordFolder) -> Proof:
    return judge_on_record(JudgeSpec(suite), record, suite.case_set.gate).proof


def keep_tuning(record: RecordFolder, found: JudgeOnRecord) -> None:
    """Call it before anyone can see the judge's misses."""
    if found.proof.calibrated:
        _keep_news(record, with_misses(found.today, found.exam.items), found.tunings)


def keep_misses(judge: JudgeSpec, record: RecordFolder, calibrations: list[Calibration]) -> None:
    """As `keep_tuning`, without the cost of a proof. Only an output that somebody failed can be a miss."""
    if calibrations:
        items = labelled_outputs(labels_on_record(record))
        _look_up_answers(judge, [item for item in items if not all(one.passed for one in item.labels)], calibrations)
        _keep_news(record, with_misses(_as_tuning(judge, calibrations), items), record.entries(_TUNING, Tuning))


def _keep_news(record: RecordFolder, tuning: Tuning, earlier: list[Tuning]) -> None:
    if news := news_in(tuning, earlier):
        with record.changing():
            record.add(_TUNING, [news])


def keep_judgements(
    judge: JudgeSpec, record: RecordFolder, judgements: Iterable[Judgement], files: dict[str, str], *, afresh: bool
) -> None:
    """`files` are what the judge read. `afresh` says that these cover every label."""
    judgements = list(judgements)
    answers = {judgement.key: judgement.answers for judgement in judgements if not judgement.error}
    replied = tuple(sorted({usage.model for judgement in judgements for usage in judgement.usage}))
    if answers:
        kept = Calibration(judge.settings.model, now(), dict(sorted(answers.items())), replied, files, afresh)
        with record.changing():
            record.add(_kind_of(judge), [kept])
