"""What `record/` shows of the suite's judge."""

from collections.abc import Iterable

from msgspec.structs import replace

from truebar.gate.proof import proof_of
from truebar.judge.calibration import LabelledOutput, labelled_outputs
from truebar.judge.judging import JudgeSpec
from truebar.store.record import LABELS, RecordFolder
from truebar.store.runs import now
from truebar.suite.model import Suite
from truebar.types import Calibration, Judgement, Label, Proof


def calibrations_of(judge: JudgeSpec) -> str:
    return f"calibration/{judge.fingerprint}"


def stored_calibration(judge: JudgeSpec, record: RecordFolder) -> Calibration | None:
    """This judge's answers that still stand: from the models of its last calibration, with its files unchanged."""
    every = [
        one for one in record.entries(calibrations_of(judge), Calibration) if not judge.workspace.changed(one.files)
    ]
    merged = None
    for one in every:
        if merged and set(one.replied) <= set(merged.replied):  # an outage must not undo a proof
            merged = replace(merged, at=one.at, answers=merged.answers | one.answers)
        elif one.covers_every_label or merged is None:  # nor may one model's answers vouch for another
            merged = one
    return merged


def stored_labels(judge: JudgeSpec, record: RecordFolder) -> tuple[list[LabelledOutput], Calibration | None]:
    """Every labelled output, with this judge's answers where the record has them."""
    items = labelled_outputs(record.entries(LABELS, Label))
    stored = stored_calibration(judge, record)
    for item in items:
        if not judge.questions(item.judge_input):
            item.answers = {}
        elif stored:
            item.answers = stored.answers.get(judge.key(item.judge_input))
    return items, stored


def stored_proof(suite: Suite, record: RecordFolder) -> Proof:
    judge = JudgeSpec(suite)
    return proof_of(judge.identity, *stored_labels(judge, record), suite.case_set.gate)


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
            record.add(calibrations_of(judge), [kept])
