"""An agent that is given as a Python object is known by all that it holds."""

import dataclasses
import functools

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


MAKERS = {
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
    asked, config = [], {"word": "x"}

    def agent(text):
        asked.append(text)
        return config["word"]

    suite.make(ECHO, trials=3).run(agent=agent, trials=1)
    assert suite.run(agent=agent, trials=2, resume=True).trials.passed == 2
    config["word"] = "X"
    with pytest.raises(truebar.TruebarError, match="agent has changed"):
        suite.run(agent=agent, resume=True)
