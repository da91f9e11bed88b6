"""An agent that is given as a Python object is known by all that it holds."""

import dataclasses
import functools
import logging
import re
import types

import pytest

import truebar

ECHO = {"expect": {"output": "x"}}


def over_a_dict(word):
    config = {"replies": [word]}
    return lambda text: config["replies"][0]


def over_a_function(word):
    inner = over_a_dict(word)
    return lambda text: inner(text)


def answer(word, text):
    return word


def with_a_keyword_default(word):
    def agent(text, *, reply=word):
        return reply

    return agent


def with_a_global(word):
    namespace = {"__name__": "notebook", "WORD": word}
    exec("def agent(text): return WORD", namespace)
    return namespace["agent"]


@dataclasses.dataclass(slots=True)
class Bot:
    word: str

    def __call__(self, text):
        return self.word

    def reply(self, text):
        return self.word


class Settings(dict):
    def __init__(self, word):
        self.word = word

    def __call__(self, text):
        return self.word


def with_a_settings_module(word):
    settings = types.ModuleType("settings")
    settings.__file__, settings.WORD = __file__, word
    return lambda text: settings.WORD


MAKERS = {
    "an empty dict's attribute": Settings,
    "a module's variable": with_a_settings_module,
    "a built-in method": lambda word: {"x": word}.get,
    "a long regex": lambda word: functools.partial(re.compile("q" * 400 + f"|[^{word}]").sub, "x"),
    "a dict": over_a_dict,
    "a function": over_a_function,
    "a partial": lambda word: functools.partial(answer, word),
    "a keyword default": with_a_keyword_default,
    "a global": with_a_global,
    "an object": Bot,
    "a method": lambda word: Bot(word).reply,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_resume_refuses_an_agent_that_holds_other_values(suite, make):
    suite.make(ECHO, trials=2).run(agent=make("x"), trials=1)
    with pytest.raises(truebar.TruebarError, match="agent has changed"):
        suite.run(agent=make("y"), resume=True)
    assert suite.run(agent=make("x"), resume=True)


def test_a_frameworks_agent_is_known_by_its_prompt(suite):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.test import TestModel

    def make(prompt):
        return truebar.frameworks.pydantic_ai(pydantic_ai.Agent(TestModel(custom_output_text="x"), instructions=prompt))

    suite.make(ECHO, trials=2).run(agent=make("Be brief."), trials=1)
    with pytest.raises(truebar.TruebarError, match="agent has changed"):
        suite.run(agent=make("Be kind."), resume=True)
    assert suite.run(agent=make("Be brief."), resume=True)


def test_what_an_agent_notes_as_it_works_is_no_change_but_an_edit_is(suite):
    asked, config, log = [], {"word": "x"}, logging.getLogger("shop")

    def agent(text):
        asked.append(text)
        log.debug(text)
        return config["word"]

    suite.make(ECHO, trials=3).run(agent=agent, trials=1)
    logging.getLogger("another")
    assert suite.run(agent=agent, trials=2, resume=True).trials.passed == 2
    config["word"] = "X"
    with pytest.raises(truebar.TruebarError, match="agent has changed"):
        suite.run(agent=agent, resume=True)


def test_an_agent_that_is_false_is_still_the_agent(suite):
    assert suite.make(ECHO).run(agent=Settings("y")).verdict == "block"
