"""The labels in `record/`. Evidence that is large, such as a policy or an image, is kept once for all its labels."""

from collections.abc import Sequence

from msgspec.structs import replace

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.store.record import LABELS, RecordFolder
from truebar.types import JudgeInput, Label
from truebar.values import digest, encode

_LONGEST_INLINE = 4000


def _file_of(evidence: str) -> str:
    return f"evidence/{evidence}.json"


def labels_on_record(record: RecordFolder) -> list[Label]:
    labels, evidence = record.entries(LABELS, Label), dict[str, JudgeInput]()
    for label in (label for label in labels if label.evidence):
        name = _file_of(label.evidence)
        if (found := evidence.get(name) or record.read(name, JudgeInput)) is None:
            raise TruebarError(f"{display_path(record.folder / name)}: a label needs this file. Restore it from git.")
        label.judge_input, label.evidence = evidence.setdefault(name, found), ""
    return labels


def add_labels(record: RecordFolder, labels: Sequence[Label]) -> None:
    """Call it while the record is held for changing."""
    if labels:
        record.add(LABELS, [_with_evidence_apart(record, label) for label in labels])


def _with_evidence_apart(record: RecordFolder, label: Label) -> Label:
    whole = label.judge_input
    if len(encode(whole)) <= _LONGEST_INLINE:
        return label
    if not record.has(name := _file_of(digest(whole))):
        record.write(name, whole)
    return replace(label, judge_input=JudgeInput(None, whole.output), evidence=digest(whole))
