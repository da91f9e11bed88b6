"""A promptfoo config with its defaults, its variables and the files that it names."""

import pytest
from converting import convert, refusal, verdicts_on

YES = {"type": "equals", "value": "yes"}
TEST = {"vars": {"q": "Well?"}, "assert": [YES]}
CASE = {"input": "Well?", "expect": {"output": {"$text": "yes"}}}


def config(suite, **settings):
    return convert(suite, "config.yaml", {"tests": [TEST]} | settings)


def inputs(suite, **settings):
    result, cases = config(suite, **settings)
    assert result.exit_code == 0
    return [case["input"] for case in cases]


@pytest.mark.parametrize("in_a_file", [False, True])
def test_the_default_test_gives_its_variables_assertions_and_metadata(suite, in_a_file):
    default = {"vars": {"q": "?", "tone": "dry"}, "metadata": {"team": "a"}, "assert": [{"type": "is-json"}]}
    suite.write("default.yaml", default)
    alone = {"options": {"disableDefaultAsserts": True}, "assert": [YES]}
    tests = [{"vars": {"q": "Well?"}, "assert": [{"type": "contains", "value": "{{tone}}"}]}, alone]
    _, cases = config(suite, tests=tests, defaultTest="file://default.yaml" if in_a_file else default)
    assert [(case["input"], case["tags"]) for case in cases] == [
        ({"q": "Well?", "tone": "dry"}, {"team": "a"}),
        ({"q": "?", "tone": "dry"}, {"team": "a"}),
    ]
    assert verdicts_on(suite, cases[:1], '"dry"', "dry", '"wet"') == ["ship", "block", "block"]
    assert cases[1]["expect"] == CASE["expect"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"defaultTest": {"options": {"transform": "output.trim()"}}}, "options.transform"),
        ({"tests": [TEST | {"options": {"transform": "output.trim()"}}]}, "options.transform"),
        ({"tests": [TEST | {"options": {"transformVars": "vars"}}]}, "options.transformVars"),
        ({"tests": [TEST | {"options": {"storeOutputAs": "earlier"}}]}, "options.storeOutputAs"),
        ({"tests": [TEST | {"threshold": 0}]}, "threshold"),
        ({"tests": [TEST | {"asserts": [YES]}]}, "asserts"),
        ({"tests": [TEST | {"providerOutput": "yes"}]}, "providerOutput"),
        ({"tests": [TEST | {"vars": {"q": "a", "assert": [YES]}}]}, "under `vars`"),
        ({"tests": [TEST | {"vars": {"q": "file://make.py"}}]}, "make.py"),
        ({"tests": [TEST | {"vars": {"q": "file://scan.pdf"}}]}, "scan.pdf"),
        ({"tests": [TEST | {"vars": {"q": {"text": "file://a.txt"}}}]}, "vars.q"),
        ({"tests": [TEST | {"vars": {"q": "{{ env.NAME }}"}}]}, "template"),
        ({"tests": [TEST | {"vars": {"q": "{{q}}"}}]}, "template"),
        ({"providers": [{"id": "echo", "transform": "output.a"}]}, "transform"),
        ({"providers": [{"echo": {"transform": "output.a"}}]}, "transform"),
        ({"providers": "file://providers.yaml"}, "transform"),
        ({"extensions": ["file://hooks.py:before"]}, "extensions"),
        ({"defaultTests": {"assert": [YES]}}, "defaultTests"),
        ({"assert": [YES]}, "assert"),
        ({"tests": [], "scenarios": [{"config": [TEST], "test": [TEST]}]}, "test"),
    ],
    ids=str,
)
def test_what_could_change_a_result_is_untranslated(suite, settings, named):
    suite.write("providers.yaml", [{"id": "echo", "transform": "output.a"}])
    result, (case,) = config(suite, **settings)
    assert (result.unfinished, [named in text for text in case["untranslated"]]) == (1, [True])


def test_what_cannot_change_a_result_is_listed_as_left_out(suite):
    options = {"provider": "openai:grader", "timeout": 9}
    providers = [{"id": "echo", "config": {"schema": {"$ref": "#/$defs/elsewhere"}}}]
    result, cases = config(suite, prompts=["{{q}}"], providers=providers, novel=1, defaultTest={"options": options})
    assert (cases, set(result.left_out)) == (
        [CASE],
        {"prompts", "providers", "novel", "options.provider", "options.timeout"},
    )


@pytest.mark.parametrize(
    ("variables", "given"),
    [
        ({"q": "file://docs/a.txt"}, ["First."]),
        ({"q": "file://docs/*.txt"}, ["First.", "Second."]),
        ({"q": ["file://docs/b.txt", "Third.\n"]}, ["Second.", "Third."]),
        ({"q": "file://docs/vars.yaml"}, ['{"q":"Read."}']),
        ("docs/vars.yaml", ["Read."]),
        ({"q": [{"role": "user"}]}, [[{"role": "user"}]]),
        ({"q": "Keep {{this}} and {{"}, ["Keep {{this}} and {{"]),
        ({"q": "{{a}}!", "a": "{{ b }}", "b": 1.0}, [{"q": "1!", "a": "1", "b": 1.0}]),
        ({"q": ["a", "b"], "r": ["c"]}, [{"q": "a", "r": "c"}, {"q": "b", "r": "c"}]),
    ],
)
def test_variables_are_read_expanded_and_filled_in(suite, variables, given):
    for name, text in {"a.txt": " First.\n", "b.txt": "Second.", "vars.yaml": "q: Read."}.items():
        suite.write(f"docs/{name}", text.encode())
    assert inputs(suite, tests=[TEST | {"vars": variables}]) == given


def test_a_file_of_code_is_read_and_never_run(suite):
    suite.write("make.py", "raise SystemExit")
    result, (case,) = config(suite, tests=[TEST | {"vars": {"q": "file://make.py"}}])
    assert (case["input"], result.unfinished, "would run" in case["untranslated"][0]) == ("raise SystemExit", 1, True)


def test_a_list_stays_whole_where_the_test_says_so(suite):
    test = TEST | {"vars": {"q": ["a", "b"]}, "options": {"disableVarExpansion": True}}
    assert inputs(suite, tests=[test]) == [["a", "b"]]


def test_every_case_has_the_same_shape_of_input(suite):
    tests = [TEST, TEST | {"vars": {"q": "a", "tone": "dry"}}]
    assert inputs(suite, tests=tests) == [{"q": "Well?"}, {"q": "a", "tone": "dry"}]


@pytest.mark.parametrize(
    ("settings", "name", "is_given"),
    [
        ({"prompts": ["Answer {{q}}"]}, "city", False),
        ({"prompts": ["file://prompt.txt"]}, "city", False),
        ({"prompts": [{"raw": "{{q}} {% if city %}x{% endif %}"}]}, "city", True),
        ({"prompts": ["{{q}}"], "providers": [{"id": "http", "config": {"body": "{{city}}"}}]}, "city", True),
        ({"prompts": ["{{q}} {{answer}}"]}, "answer", True),
        ({"prompts": ["file://prompt.py:make"]}, "city", True),
        ({}, "answer", False),
        ({}, "expected_city", False),
    ],
)
def test_the_agent_is_not_given_the_answer(suite, settings, name, is_given):
    suite.write("prompt.txt", "Answer {{ q }}")
    test = {"vars": {"q": "Where?", name: "Paris"}, "assert": [{"type": "contains", "value": "{{" + name + "}}"}]}
    result, (case,) = config(suite, tests=[test], **settings)
    assert case["input"] == (test["vars"] if is_given else "Where?")
    assert (f"vars.{name}" in result.left_out, case["expect"]["output"]) == (
        not is_given,
        {"$text": {"$contains": "Paris"}},
    )


@pytest.mark.parametrize(
    "tests",
    [
        "sets/one.jsonl",
        "file://sets/one.yaml",
        ["file://sets/*.json"],
        {"path": "file://sets/one.csv"},
        ["sets/outer.yaml"],
        [{"$ref": "sets/one.yaml#/0"}],
        [{"vars": {"q": "Well?"}, "assert": [{"$ref": "#/assertionTemplates/yes~1no"}]}],
        [{"vars": {"q": "Well?"}, "assert": "file://sets/checks.yaml"}],
    ],
    ids=str,
)
def test_tests_are_found_through_files_and_references(suite, tests):
    files = {"one.jsonl": TEST, "one.yaml": [TEST], "one.json": TEST, "one.csv": "q,__expected\nWell?,yes"}
    files |= {"outer.yaml": [TEST | {"vars": "vars.yaml"}], "vars.yaml": TEST["vars"], "checks.yaml": [YES]}
    for name, content in files.items():
        suite.write(f"sets/{name}", content)
    assert config(suite, tests=tests, assertionTemplates={"yes/no": YES})[1] == [CASE]


def test_a_scenario_crosses_its_settings_with_its_tests(suite):
    scenario = {"config": [{"vars": {"lang": "fr"}}, {"vars": {"lang": "de"}}], "tests": [TEST]}
    assert inputs(suite, tests=None, scenarios=[scenario]) == [{"lang": lang, "q": "Well?"} for lang in ("fr", "de")]


def test_any_metadata_loads_as_tags(suite):
    metadata = {"expected": "a", "nested": {"a": 1}, "list": ["a", 1], "none": None, "zero": 0}
    _, cases = config(suite, tests=[TEST | {"metadata": metadata, "description": 12}])
    assert cases[0]["tags"] == {"metadata_expected": "a", "nested": '{"a":1}', "list": ["a", 1], "zero": 0}
    assert verdicts_on(suite, cases, "yes") == ["ship"]


def test_a_test_with_no_assertion_is_a_draft(suite):
    result, cases = config(suite, tests=[{"vars": {"q": "Well?"}}])
    assert (result.unfinished, "this case is a draft" in suite.make(cases).refusal()) == (1, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompts: [a]", "config.yaml: this is not a promptfoo data set: it lacks 'tests'"),
        ("tests: []", "config.yaml: the file holds no case"),
        ("tests:\n- vars: {q: a}\n- vars: 3", "config.yaml:3: this is not a promptfoo data set"),
        ("tests:\n- vars: {q: a}\n- 3", "config.yaml:3: this is not a promptfoo data set"),
        ("a: 1\ntests: file://make.py:tests", "config.yaml:2: the tests in file://make.py:tests are made by code"),
        ("tests: https://sheets.invalid/tests.csv", "kept elsewhere"),
        ("tests: [file://gone/*.yaml]", "there is no such file"),
        ("tests: [empty.yaml]", "empty.yaml: the file holds no test"),
        ("[config.yaml]", "leads back to itself"),
        ("tests: [{vars: {q: 'file://gone.txt'}}]", "gone.txt: there is no such file"),
        ("tests: [{assert: [{$ref: '#/gone'}]}]", "`$ref: #/gone` leads to nothing"),
        ("tests: [{assert: [{$ref: 'https://a.invalid/b'}]}]", "leads to nothing"),
        ("tests: [{assert: [{$ref: '#/tests'}]}]", "leads back to itself"),
        ("tests: [{}]\ndefaultTest: [{}, {}]", "config.yaml:2: `defaultTest` holds several tests"),
        ("tests: [{assert: [], assert: []}]", "is also on line 1"),
    ],
)
def test_what_cannot_be_read_is_refused(suite, text, message):
    suite.write("empty.yaml", "")
    assert message in refusal(suite, "config.yaml", text)
