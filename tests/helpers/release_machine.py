"""Random work in two clones, beside a small model of what may be released. The model shares no code with Truebar."""

import json
import shutil
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support import COVERED, LUCK, Folder

import truebar

# `soft` always fails the judge, so a fine run passes 80% and a poor one 20%.
CASES, SWAYED, TRIALS, FLOOR = ("guarded", "c1", "c2", "c3", "soft"), ("c1", "c2", "c3"), 4, 0.7
AGENT = f"""{LUCK}
POLICY, tries = pathlib.Path(__file__).with_name("policy.txt").read_text(), set()
def agent(case):
    first_try = (slot := (case, truebar.current().trial)) not in tries
    tries.add(slot)
    if case == "c1" and (luck() == "outage" or (luck() == "blip" and first_try)): raise ConnectionError
    if case in {SWAYED} and luck() == "crash": raise KeyError
    wrong = {{"never": ["guarded"], "relapse": ["past"], "poor": {SWAYED}}}.get(luck(), ())
    return "bad" if case in wrong else "rude" if case == "soft" else "ok"
"""
JUDGE = "def decide(m): return {'kind': {'reason': '', 'verdict': 'fail' if 'rude' in m[1]['content'] else 'pass'}}"
REVIEW = {"by": "ana", "reviewer": "ben", "reason": "It is meant."}
CLONES = st.sampled_from([0, 0, 0, 1])
MOODS = st.sampled_from(["fine", "fine", "blip", "poor", "poor", "crash", "outage", "never", "relapse"])


def write_cases(folder, whys):
    cases = [{"id": name, "input": name, "why": "", "expect": {"output": "ok"}} for name in CASES]
    cases[0]["never"], cases[4]["expect"], cases[4]["tags"] = {"output": "bad"}, None, {"judged": "yes"}
    cases[1]["why"], cases[3]["why"] = map(str, whys)
    folder.write("cases.yaml", "".join(f"- {json.dumps(case)}\n\n\n" for case in cases))


@cache
def template():
    """A frozen suite with a proven judge. Its folder goes when the process ends."""
    scratch = tempfile.TemporaryDirectory()
    folder = Folder(Path(scratch.name, "suite"))
    gate = {"min_pass_rate": FLOOR, "max_false_pass": 1}
    judge = {"model": "judge.py:decide", "rubric": "rubric.yaml"}
    folder.make([], AGENT, trials=TRIALS, retries=1, gate=gate, judge=judge, regressions="past.yaml", **COVERED)
    write_cases(folder, (0, 0))
    folder.write("past.yaml", [{"id": "past", "input": "past", "expect": {"output": "ok"}}])
    folder.write("judge.py", JUDGE)
    folder.write("rubric.yaml", "criteria: [{id: kind, question: Kind, where: {judged: 'yes'}}]")
    folder.write(".gitignore", "policy.txt\n__pycache__\n")
    rows = "".join(f"soft,nice {n},pass\n" for n in range(10))
    truebar.calibrate(folder.write("../labels.csv", f"case,output,label\nsoft,so rude,fail\n{rows}"), suite=folder.path)
    truebar.freeze(folder.path)
    return scratch


@dataclass(eq=False)
class Trials:
    """What one run made. Its regrades share it."""

    time: int
    agent: object
    mood: str
    long: set = field(default_factory=set)  # the cases that got 30 trials
    cleared: set = field(default_factory=set)
    failure: object = None
    imported: bool = False
    was_held: bool = False  # for an edit that was pending then
    name: str | None = None  # its run's id, until that is regraded

    def rate(self, case):
        if case == "c1" and self.mood == "outage":
            return None
        fails = {"never": ["guarded"], "poor": SWAYED, "crash": SWAYED}.get(self.mood, ())
        return 0 if case == "soft" or case in fails else 1


@dataclass(frozen=True)
class Failure:
    time: int
    agent: object
    case: str
    run: object = None  # the Trials that a label is on


@dataclass
class SignOff:
    time: int
    trials: Trials
    whys: tuple
    floor_waived: bool


@dataclass
class Clone:
    folder: Folder
    known: set
    agent: int = 0
    whys: tuple = (0, 0)
    reviewed: tuple = (0, 0)
    runs: dict = field(default_factory=dict)  # by id, in order: its Trials, and the whys that it was graded under
    labels: set = field(default_factory=set)
    sign_offs: list = field(default_factory=list)
    baselines: set = field(default_factory=set)  # each as (its mood, its time)
    replaced: set = field(default_factory=set)

    @property
    def failures(self):
        return {trials.failure for trials in self.known if trials.failure} | self.labels

    def standing(self, agent):
        return [failure for failure in self.failures if failure.agent == agent]

    def to_clear(self, agent, before):
        cleared = {failure for trials in self.known for failure in trials.cleared}
        return {one for one in self.failures - cleared if one.agent != agent and one.time < before}


def pooled_rate(runs):
    rates = []
    for case in CASES:
        weighted = [(one.rate(case), 30 if case in one.long else TRIALS) for one in runs if one.rate(case) is not None]
        rates.append(sum(rate * k for rate, k in weighted) / sum(k for _, k in weighted) if weighted else 1)
    return sum(rates) / len(rates)


def lowest_rate(runs, of_any_stretch=False):
    """That all the runs so far have had at any time, or also any three or more in a row."""
    runs = sorted(runs, key=lambda one: one.time)
    spans = [(start, end) for end in range(len(runs) + 1) for start in range(end)]
    counted = [(start, end) for start, end in spans if start == 0 or (of_any_stretch and end - start >= 3)]
    return min((pooled_rate(runs[start:end]) for start, end in counted), default=1)


def attempted(function, *args, **options):
    try:
        return function(*args, **options)
    except truebar.TruebarError:
        return None


class ReleaseMachine(RuleBasedStateMachine):
    @initialize(has_history=st.booleans(), is_signed=st.booleans())
    def start(self, has_history, is_signed):
        self.scratch, self.time, self.has_history = tempfile.TemporaryDirectory(), 0, has_history
        first = Folder(Path(shutil.copytree(Path(template().name, "suite"), Path(self.scratch.name, "0"))))
        first.configure(history="../history" * has_history)
        shared = set()
        self.clones = [Clone(folder, shared if has_history else set()) for folder in (first, first.clone("1"))]
        for clone in self.clones:
            clone.folder.write("policy.txt", "0")
        if is_signed:
            self.run(0, "fine")
            self.promote(0, False)
            self.sign(0, False)

    def teardown(self):
        if hasattr(self, "scratch"):
            self.scratch.cleanup()

    def tick(self):
        self.time += 1
        return self.time

    def latest(self, clone):
        return next(reversed(clone.runs.items()), (None, (None, None)))

    def note_clearing(self, clone, trials, report):
        """The run must have planned 30 trials for each case that it had to clear."""
        waiting = clone.to_clear(trials.agent, self.tick())
        trials.was_held |= clone.whys != clone.reviewed
        trials.long |= {failure.case for failure in waiting}
        assert report.trials.planned == sum(30 if case in trials.long else TRIALS for case in CASES)
        trials.cleared |= {one for one in waiting if not (trials.failure and trials.failure.case == one.case)}

    @rule(at=CLONES, mood=MOODS)
    def run(self, at, mood):
        clone, now = self.clones[at], self.tick()
        report = clone.folder.set_luck(mood).run()
        trials = Trials(now, clone.agent, mood, name=report.run.id)
        if mood in ("never", "relapse"):
            trials.failure = Failure(now, clone.agent, "guarded" if mood == "never" else "past")
        self.note_clearing(clone, trials, report)
        clone.known.add(trials)
        clone.runs[report.run.id] = trials, clone.whys
        if mood in ("fine", "blip"):
            assert bool(report) == (not clone.standing(clone.agent) and clone.whys == clone.reviewed)

    @rule(at=CLONES)
    def resume(self, at):
        clone = self.clones[at]
        name, (trials, _) = self.latest(clone)
        # A regrade that is resumed parts from its run, which the model does not follow.
        if name and name == trials.name:
            report = attempted(clone.folder.set_luck("fine").run, resume=name)
            assert (report is not None) == (trials.agent == clone.agent)
            if report is not None:
                trials.mood = "fine" if trials.mood == "outage" else trials.mood
                self.note_clearing(clone, trials, report)
                clone.runs[name] = trials, clone.whys
                assert bool(report.trials.errored) == (trials.mood == "crash")

    @rule(at=CLONES)
    def regrade(self, at):
        clone = self.clones[at]
        name, (trials, _) = self.latest(clone)
        if name:
            clone.runs[truebar.regrade(name, suite=clone.folder.path, progress=False).run.id] = trials, clone.whys
            trials.name, trials.was_held = None, trials.was_held or clone.whys != clone.reviewed

    @rule(at=CLONES)
    def import_logs(self, at):
        clone, now = self.clones[at], self.tick()
        rows = [
            {"case": c, "trial": n + 1, "output": "ok", "seconds": now} for c in (*CASES, "past") for n in range(TRIALS)
        ]
        file = clone.folder.write("../logs.jsonl", "\n".join(map(json.dumps, rows)))
        report = truebar.import_run(file, suite=clone.folder.path, progress=False)
        clone.runs[report.run.id] = (
            Trials(now, ("logs", now), "fine", imported=True, was_held=clone.whys != clone.reviewed),
            clone.whys,
        )

    @rule(at=CLONES)
    def label(self, at):
        clone = self.clones[at]
        name, (trials, _) = self.latest(clone)
        if name and not trials.imported:
            row = f"soft,rude,fail,yes,1,rater {self.tick()}"
            file = clone.folder.write("../label.csv", f"case,output,label,never_ship,trial,rater\n{row}")
            truebar.calibrate(file, suite=clone.folder.path, progress=False)
            if not any(one.case == "soft" and one.run is trials for one in clone.labels):
                clone.labels.add(Failure(self.time, trials.agent, "soft", trials))

    @rule(at=CLONES, policy=st.integers(0, 2))
    def edit_agent(self, at, policy):
        self.clones[at].agent = policy
        self.clones[at].folder.write("policy.txt", str(policy))

    @rule(at=CLONES, is_reviewed=st.sampled_from([True, True, False]))
    def amend(self, at, is_reviewed):
        clone = self.clones[at]
        clone.whys = (self.tick(), clone.whys[1]) if at == 0 else (clone.whys[0], self.tick())
        write_cases(clone.folder, clone.whys)
        if is_reviewed:
            clone.reviewed = clone.whys
            for one in truebar.amend(clone.folder.path, progress=False, **REVIEW).regraded:
                trials = clone.runs[one.before.run][0]
                clone.runs[one.after.run], trials.name = (trials, clone.whys), None

    @rule(at=CLONES, is_reviewed=st.booleans())
    def promote(self, at, is_reviewed):
        clone = self.clones[at]
        name, (trials, _) = self.latest(clone)
        if name is None or trials.imported or trials.mood == "never":
            return
        promoted = attempted(
            truebar.baseline, name, suite=clone.folder.path, progress=False, **(REVIEW if is_reviewed else {})
        )
        is_worse = trials.mood == "poor" and any(mood == "fine" for mood, _ in clone.baselines - clone.replaced)
        assert bool(promoted) == (trials.mood not in ("crash", "outage") and (is_reviewed or not is_worse))
        if promoted:
            clone.replaced |= clone.baselines
            clone.baselines.add(("poor" if trials.mood == "poor" else "fine", self.tick()))

    @rule(at=CLONES, waives=st.sampled_from([False, False, True]))
    def sign(self, at, waives):
        clone = self.clones[at]
        name, (trials, whys) = self.latest(clone)
        if name is None:
            return
        signed = attempted(truebar.sign, name, by="owner", waive="It must." * waives, suite=clone.folder.path)
        together = [one for one in clone.known if one.agent == trials.agent] or [trials]
        is_short = not trials.imported and any(
            one.case not in trials.long for one in clone.to_clear(trials.agent, trials.time)
        )
        is_todays = whys == clone.whys == clone.reviewed and (trials.imported or trials.agent == clone.agent)
        is_under = trials.mood in ("poor", "crash") or pooled_rate(together) < FLOOR - 1e-9
        if clone.standing(trials.agent) or is_short or not is_todays or (is_under and not waives):
            assert signed is None
        elif all(one.mood in ("fine", "blip") for one in together) and not trials.was_held:
            assert signed
        if signed:
            floor_waived = any(reason.code == "floor" for reason in signed.sign_off.waived)
            clone.sign_offs.append(SignOff(self.tick(), trials, whys, floor_waived))

    @rule(at=CLONES)
    def prune(self, at):
        clone = self.clones[at]
        before = {trials for trials, _ in clone.runs.values()}
        for name in truebar.prune(clone.folder.path, keep=1).removed:
            clone.runs.pop(name, None)
        if not self.has_history:
            left = {trials for trials, _ in clone.runs.values()}
            in_use = {clone.agent, *(one.trials.agent for one in self.signed(clone)[-1:])}
            assert not any(one.failure or one.cleared or one.agent in in_use for one in (before & clone.known) - left)

    @rule(at=CLONES)
    def clone_afresh(self, at):
        clone = self.clones[at]
        fresh = clone.folder.clone("fresh")
        shutil.rmtree(clone.folder.path)
        fresh.path.rename(clone.folder.path)
        clone.folder.write("policy.txt", str(clone.agent))
        clone.runs = {}
        if not self.has_history:
            clone.known = set()

    @rule(at=CLONES)
    def merge(self, at):
        ours, theirs = self.clones[at], self.clones[1 - at]
        ours.folder.commit()
        theirs.folder.commit()
        ours.folder.git("pull", "--no-rebase", "--no-edit", str(theirs.folder.path), "main")
        ours.whys = tuple(map(max, ours.whys, theirs.whys))
        ours.reviewed = tuple(map(max, ours.reviewed, theirs.reviewed))
        ours.labels |= theirs.labels
        ours.sign_offs += [one for one in theirs.sign_offs if one not in ours.sign_offs]
        ours.baselines |= theirs.baselines
        ours.replaced |= theirs.replaced

    def signed(self, clone):
        return sorted((one for one in clone.sign_offs if not one.trials.imported), key=lambda one: one.time)

    @invariant()
    def status_is_as_the_model_says(self):
        for clone in self.clones:
            last = next(reversed(self.signed(clone)), None)
            if not (last or clone.sign_offs):
                continue
            stands = last and (last.trials.agent, last.whys, last.whys) == (clone.agent, clone.whys, clone.reviewed)
            since = [one for one in clone.known if stands and one.agent == clone.agent and one.time > last.time]
            is_released = truebar.status(clone.folder.path).exit_code == 0
            if not stands or clone.standing(clone.agent):
                assert not is_released
            elif last.floor_waived or lowest_rate(since, of_any_stretch=True) >= FLOOR:
                assert is_released
            elif lowest_rate(since) < 0.45:  # between the two, it is a matter of noise
                assert not is_released
