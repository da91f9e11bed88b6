"""What `record/` shows of the suite's judge."""

from collections.abc import Iterable

from truebar.gate.proof import proof_of
from truebar.judge.calibration import LabelledOutput, labelled_outputs
from truebar.judge.judging import JudgeSpec
from truebar.store.record import LABELS, RecordFolder
from truebar.store.runs import now
from truebar.suite.model import Suite
from truebar.types import Calibration, Judgement, Label, Proof


def calibration_file(judge: JudgeSpec) -> str:
    return f"calibration/{judge.fingerprint}.json"


def stored_labels(judge: JudgeSpec, record: RecordFolder) -> tuple[list[LabelledOutput], Calibration | None]:
    """Every labelled output, with this judge's answers where the record has them."""
    items = labelled_outputs(record.read_lines(LABELS, Label))
    stored = record.read(calibration_file(judge), Calibration)
    for item in items:
        if not judge.questions(item.judge_input):
            item.answers = {}
        elif stored:
            item.answers = stored.answers.get(judge.key(item.judge_input))
    return items, stored


def stored_proof(suite: Suite, record: RecordFolder) -> Proof:
    judge = JudgeSpec(suite)
    return proof_of(judge.identity, *stored_labels(judge, record), suite.case_set.gate)


def keep_judgements(judge: JudgeSpec, record: RecordFolder, judgements: Iterable[Judgement], *, afresh: bool) -> None:
    """`afresh` says that these cover every label, so the models that gave them are the ones on trial."""
    judgements = list(judgements)
    answers = {judgement.key: judgement.answers for judgement in judgements if not judgement.error}
    replied = {usage.model for judgement in judgements for usage in judgement.usage}
    if not answers:
        return
    with record.changing():
        earlier = record.read(calibration_file(judge), Calibration)
        # An outage must not undo a proof, nor may one model's answers vouch for another.
        if earlier and replied <= set(earlier.replied):
            answers, replied = earlier.answers | answers, set(earlier.replied)
        elif earlier and not afresh:
            return
        kept = Calibration(judge.settings.model, now(), dict(sorted(answers.items())), tuple(sorted(replied)))
        record.write(calibration_file(judge), kept)
