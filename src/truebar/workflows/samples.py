"""The spot-checks in `record/`: drawing one, finding the one to go on with, and saving its labels."""

import os
import re
from collections import Counter
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from truebar.errors import TruebarError, suggest
from truebar.gate.tally import is_judges_call
from truebar.judge.judging import JudgeSpec
from truebar.judge.tuning import with_seals
from truebar.labelling import spot_checks
from truebar.labelling.session import LabelSession
from truebar.labelling.spot_checks import SpotCheck, SpotCheckItem
from truebar.store.labels import add_labels
from truebar.store.record import LABELS, RecordFolder
from truebar.store.runs import now
from truebar.suite.keys import question_of
from truebar.suite.model import Suite
from truebar.types import Draw, JudgeInput, Label
from truebar.workflows.ledger import open_ledger
from truebar.workflows.past import labelled_failure
from truebar.workflows.privacy import refuse_details, run_on_record
from truebar.workflows.proof import calibrations_of, keep_judgements, keep_misses

_FOLDER = "samples"


class Samples:
    def __init__(self, suite: Suite) -> None:
        self.suite, self.judge, self.record = suite, JudgeSpec(suite), RecordFolder(suite.folder)

    def stored(self) -> list[SpotCheck]:
        paths = (self.record.folder / _FOLDER).glob("*.json")
        found = (self.record.read(f"{_FOLDER}/{path.name}", SpotCheck) for path in paths)
        return sorted(filter(None, found), key=lambda sample: (sample.number, sample.at, sample.id))

    def named(self, name: str) -> SpotCheck:
        if re.fullmatch(r"[\w-]+", name) and (sample := self.record.read(f"{_FOLDER}/{name}.json", SpotCheck)):
            return sample
        raise TruebarError(f"There is no sample `{name}` in record/. {suggest(name, (s.id for s in self.stored()))}")

    def for_rater(self, rater: str, run: str | None, size: int, name: str) -> SpotCheck:
        """The latest sample, until the rater has finished it and the next spot-check is due."""
        if name not in ("", "new"):
            return self.named(name)
        stored = self.stored()
        if run:
            with open_ledger(self.suite.folder) as ledger:
                run = ledger.find(run).id
            stored = [sample for sample in stored if sample.run == run]
        for latest in [] if name else stored[-1:]:
            days = (datetime.now(UTC) - datetime.fromisoformat(latest.at)).days
            if days <= self.judge.settings.spot_check_days or self.session(latest, rater).left():
                return latest
        return self._draw(run, size)

    def session(self, sample: SpotCheck, rater: str, rubric: str = "") -> LabelSession:
        """The rater is asked today's questions, unless they read those of an earlier `rubric`."""
        today = self.judge.rubric_fingerprint
        items = [
            replace(item, questions=(item.questions if rubric not in ("", today) else {}) | self._asked(item))
            for item in sample.items
        ]
        read = partial(self.record.entries, LABELS, Label)
        return LabelSession(
            replace(sample, items=items), rater.strip(), rubric or today, read, partial(self._save, sample)
        )

    def _asked(self, item: SpotCheckItem) -> dict[str, str]:
        return self.judge.questions(item.judge_input)

    def _save(self, sample: SpotCheck, labels: list[Label]) -> None:
        run, record, gate = sample.made_by, self.record, self.suite.case_set.gate
        items = {(item.case, item.trial): item for item in sample.items}
        for label in labels:
            item, label.run = items[label.case, label.trial], sample.run
            if run:
                label.failure = labelled_failure(run, item.question, item.stimulus, item.trial, label)
        with record.changing():
            add_labels(record, with_seals(labels, record.entries(LABELS, Label), gate.max_false_pass))
        # The judge has already answered on these, so each label counts for or against it at once.
        kept = calibrations_of(self.judge, record)
        if sample.judge == self.judge.fingerprint:
            given = [item.judgement for item in sample.items if item.judgement]
            if new := [one for one in given if not any(old.answers.get(one.key) == one.answers for old in kept)]:
                keep_judgements(self.judge, record, new, run.judge_files if run else {}, afresh=False)
                kept = calibrations_of(self.judge, record)
        keep_misses(self.judge, record, kept)

    def _draw(self, run_id: str | None, size: int) -> SpotCheck:
        name, judge, earlier = f"s{now()[:10].replace('-', '')}-{os.urandom(2).hex()}", self.judge, self.stored()
        with open_ledger(self.suite.folder) as ledger:
            store, run = ledger.store, ledger.find(run_id)
            plan, proof = store.plan(run), store.run_context(run).judge
            by_verdict = proof and proof.model and proof.fingerprint == judge.fingerprint
            if by_verdict:
                cases, among = {case.id: case for case in plan.cases}, spot_checks.strata(plan, store.grades(run))
            else:
                asked = {(case.id, question_of(case)) for case in plan.cases}
                cases = {c.id: c for c in self.suite.cases if c.is_judged and (c.id, question_of(c)) in asked}
                among = spot_checks.unjudged(plan, store.grades(run), set(cases))
            seen = {(item.case, item.trial) for sample in earlier if sample.run == run.id for item in sample.items}
            if not (chosen := spot_checks.draw_slots(among, seen, size, name)):
                raise TruebarError(f"Run {run.id} has no output left to label. Start a new run.")
            drawn = {case for case, _ in chosen}
            refuse_details(store, run, (case for case in plan.cases if case.id in drawn))
            trials = store.trials(run, drawn)
            found = {(t.case, t.number): t for t in trials if (t.case, t.number) in chosen and not t.attempt.error}
        items, taken, stratified_by = [], Counter(chosen.values()), judge.fingerprint if by_verdict else ""
        for slot, verdict in chosen.items():
            case, trial = cases[slot[0]], found[slot]
            shown, judgement = JudgeInput.of(case, trial.attempt), trial.judgement if by_verdict else None
            how = Draw(run.id, stratified_by, name, verdict, taken[verdict], len(among[verdict]))
            how.decisive = is_judges_call(trial.grade)
            asked_for = question_of(case), trial.attempt.stimulus
            items.append(SpotCheckItem(*slot, shown, judge.questions(shown), judgement, how, *asked_for))
        made_by = run_on_record(replace(run, notices=(), outcome=None), plan.cases)
        number = max((one.number for one in earlier), default=0) + 1
        sample = SpotCheck(name, now(), run.id, stratified_by, items, made_by, number)
        with self.record.changing():
            self.record.write(f"{_FOLDER}/{name}.json", sample)
        return sample
