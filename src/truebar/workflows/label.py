"""`label`: people grade a sample of a run's outputs, in the browser or in a spreadsheet."""

import os
import re
import threading
import webbrowser
from collections import Counter
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from truebar.errors import TruebarError, suggest
from truebar.files.text import display_path
from truebar.files.writing import write_whole
from truebar.gate.tally import is_judges_call
from truebar.judge.judging import JudgeSpec
from truebar.labelling import sheets, spot_checks
from truebar.labelling.session import LabelSession
from truebar.labelling.spot_checks import SpotCheck, SpotCheckItem
from truebar.reporting.progress import announce
from truebar.reporting.results.calibration import LabelResult
from truebar.store.record import LABELS, RecordFolder
from truebar.store.runs import note_written, now
from truebar.suite.keys import question_of
from truebar.suite.reading import read_suite
from truebar.types import Draw, JudgeInput, Label, StrPath
from truebar.workflows.ledger import open_ledger
from truebar.workflows.past import labelled_failure
from truebar.workflows.proof import keep_judgements, stored_calibration

_FOLDER = "samples"


def label(
    run: str | None = None,
    *,
    rater: str,
    suite: StrPath = ".",
    size: int = 20,
    sample: str = "",
    sheet: StrPath | None = None,
    from_sheet: StrPath | None = None,
    port: int = 0,
    browser: bool = True,
) -> LabelResult:
    """Have `rater` grade a spot-check, blind to the judge. Serves the app until they finish.

    They get the run's latest sample that they have not finished, so a second rater gets the first one's;
    `sample` names another, or is "new". `sheet` writes a CSV file instead, and `from_sheet` reads one back.
    """
    if not rater.strip() or size < 1:
        raise TruebarError("Give the rater's name with --rater, and a --size of at least 1.")
    written = read_suite(suite)
    judge, record = JudgeSpec(written), RecordFolder(written.folder)
    if sheet and Path(sheet).exists():
        raise TruebarError(f"{display_path(Path(sheet))} already exists, and may hold labels. Name a new file.")
    if sheet and Path(sheet).suffix.lower() != ".csv":
        raise TruebarError("The sheet is written as CSV, so end its name in .csv. It may come back as xlsx.")
    saved = None
    if from_sheet:
        name, ratings = sheets.read_sheet(Path(from_sheet))
        labelling = _label_session(judge, record, _named(judge, record, name), rater)
        labelling.add(ratings)
        saved = len(ratings)
    else:
        labelling = _label_session(judge, record, _sample_for(judge, record, run, rater, size, sample), rater)
    if sheet:
        write_whole(Path(sheet), sheets.sheet_of(labelling.spot_check))
        note_written(written.folder, [Path(sheet)])
    elif not from_sheet:
        _serve(labelling, port, browser)
    return replace(labelling.result(), sheet=str(sheet) if sheet else None, saved=saved)


def _serve(labelling: LabelSession, port: int, browser: bool) -> None:
    from truebar.labelling.server import LabelServer  # brings Jinja

    with LabelServer(labelling, port) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        announce(f"Label at {server.url}\nEach label is saved at once. Ctrl-C stops.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            while not server.finished.wait(0.2):
                pass
        server.shutdown()


def _label_session(judge: JudgeSpec, record: RecordFolder, sample: SpotCheck, rater: str) -> LabelSession:
    run = sample.made_by

    def save(labels: list[Label]) -> None:
        # The judge has already answered on these, so each label counts for or against it at once.
        items = {(item.case, item.trial): item for item in sample.items}
        for label in labels:
            item, label.run = items[label.case, label.trial], sample.run
            if run:
                label.failure = labelled_failure(run, item.question, item.stimulus, item.trial, label)
        with record.changing():
            record.add(LABELS, labels)
        known = stored_calibration(judge, record)
        if known is None or any(items[label.case, label.trial].judgement.key not in known.answers for label in labels):
            judgements = [item.judgement for item in sample.items]
            keep_judgements(judge, record, judgements, run.judge_files if run else {}, afresh=False)

    return LabelSession(sample, rater.strip(), judge.rubric_fingerprint, lambda: record.entries(LABELS, Label), save)


def _stored(record: RecordFolder) -> list[SpotCheck]:
    found = (record.read(f"{_FOLDER}/{path.name}", SpotCheck) for path in (record.folder / _FOLDER).glob("*.json"))
    return sorted(filter(None, found), key=lambda sample: (sample.at, sample.id))


def _named(judge: JudgeSpec, record: RecordFolder, name: str) -> SpotCheck:
    if not re.fullmatch(r"[\w-]+", name) or not (sample := record.read(f"{_FOLDER}/{name}.json", SpotCheck)):
        raise TruebarError(f"There is no sample `{name}` in record/. {suggest(name, (s.id for s in _stored(record)))}")
    if sample.judge != judge.fingerprint:
        raise TruebarError(f"The judge or rubric has changed since sample {name} was drawn. Draw a new one.")
    return sample


def _sample_for(judge: JudgeSpec, record: RecordFolder, run: str | None, rater: str, size: int, name: str) -> SpotCheck:
    if name not in ("", "new"):
        return _named(judge, record, name)
    stored = [sample for sample in _stored(record) if sample.judge == judge.fingerprint]
    with open_ledger(record.folder.parent) as ledger:
        if run or ledger.store.runs():
            run = ledger.find(run).id
            stored = [sample for sample in stored if sample.run == run]
    unfinished = [sample for sample in stored if _label_session(judge, record, sample, rater).left()]
    return unfinished[-1] if unfinished and not name else _draw(judge, record, run, size, stored)


def _draw(judge: JudgeSpec, record: RecordFolder, run_id: str | None, size: int, earlier: list[SpotCheck]) -> SpotCheck:
    name = f"s{now()[:10].replace('-', '')}-{os.urandom(2).hex()}"
    with open_ledger(record.folder.parent) as ledger:
        store, run = ledger.store, ledger.find(run_id)
        plan, proof = store.plan(run), store.run_context(run).judge
        if proof is None or proof.fingerprint != judge.fingerprint:
            raise TruebarError(f"Run {run.id} was not graded by today's judge and rubric. Use `truebar regrade` first.")
        among = spot_checks.strata(plan, store.grades(run))
        chosen = spot_checks.draw_slots(
            among, {(item.case, item.trial) for s in earlier for item in s.items}, size, name
        )
        if not chosen:
            raise TruebarError(f"Run {run.id} has no judged output left to label. Start a new run.")
        cases, taken = {case.id: case for case in plan.cases}, Counter(chosen.values())
        trials = store.trials(run, {case for case, _ in chosen})
        found = {(t.case, t.number): t for t in trials if (t.case, t.number) in chosen and t.grade.status != "errored"}
    items = []
    for slot, verdict in chosen.items():
        judge_input, judgement = JudgeInput.of(cases[slot[0]], found[slot].attempt), found[slot].judgement
        assert judgement
        how = Draw(
            run.id,
            judge.fingerprint,
            name,
            verdict,
            taken[verdict],
            len(among[verdict]),
            is_judges_call(found[slot].grade),
        )
        asked = question_of(cases[slot[0]]), cases[slot[0]].stimulus
        items.append(SpotCheckItem(*slot, judge_input, judge.questions(judge_input), judgement, how, *asked))
    sample = SpotCheck(name, now(), run.id, judge.fingerprint, items, replace(run, notices=(), outcome=None))
    with record.changing():
        record.write(f"{_FOLDER}/{name}.json", sample)
    return sample
