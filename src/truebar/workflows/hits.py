"""`draft`: a transcript from production as the start of a case."""

from typing import Any

from truebar import redaction
from truebar.curation.personal import personal_details
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_document
from truebar.files.text import display_path, read_text
from truebar.files.writing import as_yaml, write_whole
from truebar.reporting.results.scans import DraftResult
from truebar.store.record import RecordFolder
from truebar.store.runs import note_written, now
from truebar.store.scans import ScanStore
from truebar.suite.cases import id_from_content
from truebar.suite.reading import suite_file
from truebar.suite.schema import DRAFT
from truebar.types import Attempt, StrPath
from truebar.values import as_text, digest


def case_from(attempt: Attempt, given: Any, where: str, source: str) -> dict[str, Any]:
    """With all that the user said. `given` is the input, where the transcript has no message of theirs."""
    said = [turn.content for turn in attempt.messages if turn.role == "user"] or [given]
    if said[0] is None:
        raise TruebarError(f"{where}: the transcript has no message from the user, so there is no input.")
    case = {"input": said[0], "source": source} | ({"turns": said[1:]} if said[1:] else {})
    # Many conversations open alike. And an id, which names a file too, would outlast the editing of its input.
    is_personal = personal_details(text := "\n".join(map(as_text, said))) or redaction.hide(text) != text
    name = f"production-{digest(said)[:6]}" if is_personal else id_from_content(said[0], said[1:] or None)
    return {"id": name} | case


def draft(hit: str, *, why: str = "", suite: StrPath = ".") -> DraftResult:
    """Add a transcript that a scan has kept, named SCAN/NUMBER, to `drafts.yaml`."""
    folder = suite_file(suite).parent
    scan, found = ScanStore(folder).hit(hit)
    case = case_from(found.trial.attempt, found.case.input, found.where, f"production, {scan.at[:10]}")
    case |= {"added": now()[:10], "why": why, "expect": DRAFT}
    details = personal_details("\n".join(map(as_text, [case["input"], *case.get("turns", ()), why])))
    file = folder / "drafts.yaml"
    with RecordFolder(folder).changing():
        earlier = read_text(file) if file.exists() else ""
        drafts = read_document(file, Problems()).data if earlier else None
        if drafts and (not isinstance(drafts, list) or earlier.lstrip().startswith("[")):
            raise TruebarError(f"{display_path(file)} is not a list with a dash before each case. Move it aside.")
        if any(isinstance(one, dict) and one.get("id") == case["id"] for one in drafts or ()):
            raise TruebarError(f"{display_path(file)} already has the draft `{case['id']}`.")
        note = f"# may hold {', '.join(details)}\n" if details else ""
        write_whole(file, f"{earlier.rstrip()}\n\n{note}{redaction.hide(as_yaml([case]))}".lstrip("\n"))
    note_written(folder, [file])
    return DraftResult(case["id"], str(file), details)
