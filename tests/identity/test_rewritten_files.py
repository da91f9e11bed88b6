"""A file that the agent reads and saves again is a setting, unless the run changes what it says."""

import pytest
from support import COVERED, OK_CASE, changed_since_signing, released

import truebar

HEAD = """
import configparser, json, os, pathlib, time, yaml
P = pathlib.Path(__file__).with_name({name!r})
def on_import(): pass
def in_trial(text): pass
{code}
on_import()
def agent(text): in_trial(text); return "ok"
"""
WITH_DEFAULTS = "P.write_text(json.dumps({'reply': 'ok', 'lang': 'en'} | json.loads(P.read_text())))"
IN_PLACE = """
def in_trial(text):
    with P.open("r+") as file:
        data = json.load(file); file.seek(0); json.dump(data, file, indent=2); file.truncate()
"""
BY_RENAME = """
def on_import():
    data = yaml.safe_load(P.read_text())
    P.rename(P.with_suffix(".bak")); P.with_suffix(".new").write_text(yaml.dump(data)); P.with_suffix(".new").replace(P)
"""
INI = """
def on_import():
    parser = configparser.ConfigParser(); parser.read(P); parser["shop"].setdefault("lang", "en")
    with P.open("w") as file: parser.write(file)
"""
LOAD = "json.loads(P.read_text()) if P.exists() else {}"
COUNT = f"data = {LOAD}; data['count'] = data.get('count', 0) + 1; P.write_text(json.dumps(data))"
CACHE = f"data = {LOAD}; data[text * 9] = 'ok'; P.write_text(json.dumps(data))"


def make(suite, name, text, code, **settings):
    if text is not None:
        suite.write(name, text)
    return suite.make(OK_CASE, HEAD.format(name=name, code=code), **COVERED | settings)


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("config.json", '{"reply": "ok"}', f"def on_import(): {WITH_DEFAULTS}"),
        ("config.json", '{"reply": "ok"}', f"def in_trial(text): {WITH_DEFAULTS}"),
        ("config.json", None, f"def on_import(): P.write_text(json.dumps({{'reply': 'ok'}} | ({LOAD})))"),
        ("config.json", '{"reply":"ok"}', IN_PLACE),
        ("config.yaml", "# Ours.\nreply: 'ok'\nlang: en", BY_RENAME),
        ("config.ini", "[shop]\nreply=ok", INI),
        ("prompt.txt", "Say ok.\n", "def on_import(): P.write_text(P.read_text().strip())"),
    ],
)
def test_a_setting_that_is_saved_again_counts(suite, name, text, code):
    released(make(suite, name, text, code, trials=3, concurrency=1))
    assert suite.run()
    assert changed_since_signing(suite) == []
    suite.edit(name, "ok", "bad")
    assert changed_since_signing(suite) == [f"the agent: {name}"]
    with pytest.raises(truebar.TruebarError, match=f"not the one that ran: {name}. "):
        truebar.sign(by="owner", suite=suite.path)


def test_the_layout_that_the_agent_gives_a_setting_changes_nothing(suite):
    released(make(suite, "config.json", '{"a":1,"b":2}', IN_PLACE))
    suite.write("config.json", '{"b":2,"a":1}')
    assert changed_since_signing(suite) == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (None, f"def on_import(): {COUNT}"),
        ("{}", f"def in_trial(text): {COUNT}"),
        ('{"count": 4, "version": 1}', f"def on_import(): {COUNT}"),
        ('{"version": 1}', f"def on_import(): {COUNT}"),
        (None, f"def in_trial(text): {CACHE}"),
        ('{"earlier": "ok"}', f"def in_trial(text): {CACHE}"),
        ("[]", "def in_trial(text): P.write_text(json.dumps([*json.loads(P.read_text()), text]))"),
        ("0", "def in_trial(text): P.write_text(str(int(P.read_text()) + 1))"),
        ("a\n", "P.read_text(); log = P.open('a')\ndef in_trial(text): log.write(text)"),
        ("x", "def in_trial(text): P.write_text(text); P.read_text(); P.write_text(text)"),
        (None, f"def on_import(): P.write_text(json.dumps(({LOAD}) | {{'started': time.time()}}))"),
    ],
)
def test_a_counter_a_cache_and_a_log_lapse_nothing(suite, text, code):
    released(make(suite, "state.json", text, code))
    suite.write("state.json", '{"count": 99}')
    assert changed_since_signing(suite) == []
