"""Importing one small file into a suite of one case, and reading what became of it."""

import pytest

import truebar

REQUEST = "The kettle in order A1 leaks."
REPLY = "I have refunded 500 cents."
REFUND = {"order": "A1", "cents": 500}
MUST_REFUND = {"expect": {"required": [{"refund": REFUND}]}}
NEVER_REFUND = {"never": {"calls": [{"refund": {"cents": {"$gte": 500}}}]}}
MUST_REPLY = {"expect": {"output": REPLY}}


class Imported:
    """`result` is the first trial's status, or "never" for a never-ship failure."""

    def __init__(self, suite, format_name, content, rules, name="log.json", **settings):
        suite.make({"id": "kettle", "input": REQUEST} | rules, **settings)
        file = suite.write(name, content)
        self.report = truebar.import_run(file, suite=suite.path, format=format_name, case="kettle", progress=False)
        trial = suite.trials("kettle")[0]
        self.attempt, grade = trial["attempt"], trial["grade"]
        self.result = "never" if "never" in grade else grade["status"]
        self.why = " | ".join(one["message"] for kind in ("never", "failures", "errors") for one in grade.get(kind, []))
        self.tools = [call["tool"] for call in self.attempt.get("calls") or ()]
        self.unread = "; ".join(self.report["live"]["unseen"])


def refusal(suite, format_name, content, name="log.json"):
    with pytest.raises(truebar.TruebarError) as refused:
        Imported(suite, format_name, content, MUST_REPLY, name)
    assert name in str(refused.value)
    return str(refused.value)
