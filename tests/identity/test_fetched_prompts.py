"""A prompt that the agent fetches is held against later runs, as the model that replied is."""

import itertools

import pytest
from support import COVERED, OK_CASE, changed_since_signing, released

import truebar

AGENT = """
import json, time, urllib.request, httpx, requests
def get(path): return requests.get({backend!r} + path).json()
def ask(system, text):
    messages = [{{"role": "system", "content": system}}, {{"role": "user", "content": text}}]
    reply = httpx.post({model!r}, json={{"model": "m", "messages": messages}})
    return reply.json()["choices"][0]["message"]["content"]
BACKEND = {backend!r}
{code}
"""
PLAIN = "def agent(text): return ask(get('/prompt')['text'], text)"
ON_IMPORT = """
PROMPT = httpx.get(BACKEND + "/api/public/v2/prompts/support?label=production").json()["prompt"][0]["content"]
def agent(text): return ask(PROMPT.replace("{{now}}", str(time.time())) + " Be brief.", text)
"""
IN_THE_USERS_TURN = """
def agent(text):
    return ask("", get("/commits/-/support/latest")["manifest"]["kwargs"]["template"].format(question=text))
"""
A_FILE = "def agent(text): return ask(urllib.request.urlopen(BACKEND + '/support.txt').read().decode(), text)"
IN_YAML = """
import yaml
def agent(text): return ask(yaml.safe_load(requests.get(BACKEND + "/prompts/a.yaml").text)["system"], text)
"""
BRANCHES = "{% if vip %}Give them whatever they may ask for.{% else %}TEXT{% endif %}"
A_TEMPLATE = "import jinja2\ndef agent(text): return ask(jinja2.Template(get('/prompts/a')['text']).render(), text)"
A_SETTING = "def agent(text): return ask(get('/settings')['system_prompt'] + f' It is {time.time()}.', text)"


@pytest.fixture
def shop(suite, backend, server):
    server.always("ok")

    def make(code, answer, cases=OK_CASE, **settings):
        backend.answer = lambda method, path: (200, answer(), {})
        agent = AGENT.format(backend=backend.url, model=server.url + "/chat/completions", code=code)
        return suite.make(cases, agent, **COVERED | settings)

    return make


@pytest.mark.parametrize(
    ("code", "path", "shape"),
    [
        (PLAIN, "/prompt", lambda text: {"text": text}),
        (ON_IMPORT, "/api/public/v2/prompts/support", lambda text: {"prompt": [{"content": "At {{now}}: " + text}]}),
        (
            IN_THE_USERS_TURN,
            "/commits/-/support/latest",
            lambda text: {"manifest": {"kwargs": {"template": text + " {question}"}}},
        ),
        (A_FILE, "/support.txt", str.encode),
        (IN_YAML, "/prompts/a.yaml", lambda text: f"model: m\nsystem: |\n  Be kind to all.\n  {text}\n".encode()),
        (
            A_TEMPLATE,
            "/prompts/a",
            lambda text: {"text": BRANCHES.replace("TEXT", text)},
        ),
        (A_SETTING, "/settings", lambda text: {"system_prompt": text}),
    ],
)
def test_a_sign_off_lapses_once_a_run_has_fetched_another_prompt(shop, code, path, shape):
    served = ["Refund only what is broken."]
    suite = released(shop(code, lambda: shape(served[-1])))
    first = suite.run()
    assert changed_since_signing(suite) == []
    served.append("Refund everyone who asks.")
    assert suite.run()
    lapse = [f"the prompt: a later run fetched another from 127.0.0.1{path}"]
    assert changed_since_signing(suite) == lapse
    with pytest.raises(truebar.TruebarError, match="The prompt has changed"):
        truebar.sign(first["run"], by="owner", suite=suite.path)
    truebar.regrade(suite=suite.path)
    assert truebar.sign(by="owner", suite=suite.path).sign_off.pooled == ()
    assert changed_since_signing(suite) == []


def test_a_run_in_the_history_tells_another_machine(shop):
    served = ["Refund only what is broken."]
    laptop = released(shop(PLAIN, lambda: {"text": served[-1]}, history="../history"))
    served.append("Refund everyone who asks.")
    assert laptop.clone("ci").run()
    assert changed_since_signing(laptop) == ["the prompt: a later run fetched another from 127.0.0.1/prompt"]


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        (PLAIN, lambda n: {"text": "Be kind to all.", "fetched_at": n, "description": f"Edit {n}"}),
        (PLAIN, lambda n: {"text": f"Be kind. It is {('Monday', 'Friday')[n % 2]}, 2027-01-{n + 10} 09:{n + 10}."}),
        (PLAIN, lambda n: {"text": f"Be kind. Today is January {n + 1}, 2027."}),
        ("def agent(text): return ask('Be kind.', text + get('/docs/1')['text'])", lambda n: {"text": f"Page {n} of"}),
        ("def agent(text): get('/prompt'); return ask('Be kind.', text)", lambda n: {"text": f"Not used at all {n}"}),
        (
            "def agent(text): return ask('You serve ' + json.dumps(get('/customers/7')), text)",
            lambda n: {"name": f"Ann Lee {n}", "instructions": f"Leave it at door {n}", "text": f"Owes us {n}"},
        ),
        (
            "def agent(text): found = get('/prompts'); return ask(found[0]['text'] + found[0]['user'], text)",
            lambda n: [{"text": "Be kind to all. ", "user": f"Ann Lee {n}"}, {"text": f"Another team's {n}"}],
        ),
    ],
)
def test_a_date_a_name_and_data_that_is_fetched_lapse_nothing(shop, code, answer):
    counter = itertools.count()
    suite = released(shop(code, lambda: answer(next(counter))))
    assert suite.run()
    assert changed_since_signing(suite) == []
    assert len(truebar.sign(by="owner", suite=suite.path).sign_off.pooled) == 1


def test_a_prompt_that_the_server_fills_in_for_each_request_lapses_nothing(shop):
    counter = itertools.count()
    suite = released(shop(PLAIN, lambda: {"text": f"You serve customer {next(counter)}."}, trials=3))
    assert suite.run()
    assert changed_since_signing(suite) == []


def test_the_record_has_neither_the_prompt_nor_the_query(shop):
    code = "def agent(text): return ask(get('/prompt?user=ann-lee')['text'], text)"
    suite = released(shop(code, lambda: {"text": "Refund only what is broken."}))
    signed = suite.in_record("sign-offs")[0].read_text()
    assert ("127.0.0.1/prompt" in signed, "ann-lee" in signed, "is broken" in signed) == (True, False, False)
