"""Converting a file in a scratch folder, and running what comes of it."""

import json
import os
import re

import pytest
from scripted_server import verdicts

import truebar


def convert(suite, name, content, format="promptfoo"):
    """The result, and the cases without their `source`."""
    (out := suite.path / "converted.json").unlink(missing_ok=True)
    result = truebar.convert(suite.write(name, content), format=format, out=out)
    cases = json.loads(suite.read("converted.json"))
    assert {case.pop("source") for case in cases} == {name}
    return result, cases


def refusal(suite, name, content, format="promptfoo"):
    with pytest.raises(truebar.TruebarError) as refused:
        convert(suite, name, content, format)
    assert not (suite.path / "converted.json").exists()
    return str(refused.value).replace(f"{suite.path}{os.sep}", "")


def verdicts_on(suite, cases, *outputs, **settings):
    """The verdict on an agent that always gives that output, for each."""
    suite.make(cases, **settings)
    return [suite.run(agent=lambda given, output=output: output).verdict for output in outputs]


def judge_that_fails(word, server):
    """The settings of a scripted stand-in for a judge."""

    def script(request):
        verdict = "fail" if re.search(rf"\b{word}\b", request.text) else "pass"
        return verdicts(**{key: verdict for key in ("reference", "meets") if re.search(rf"\b{key}\b", request.text)})

    server.script = script
    return server.settings()
