"""Secrets stay out of what is stored and shown, and hiding them changes no grade."""

import gzip

import pytest
from support import BLOCK, COVERED, SHIP, TOOLS, changed_since_signing, codes, released

SECRET = "Zq7-hunter2-91x"
OK = {"expect": {"output": "ok"}}


def everything_in(suite):
    """Each file that Truebar wrote, unpacked."""
    files = [
        path for name in ("record", ".truebar", "out") for path in (suite.path / name).rglob("*") if path.is_file()
    ]
    return b"".join(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files)


@pytest.mark.parametrize(
    ("value", "env"),
    [
        ("open('.env').read().split('=')[1].strip()", {}),
        ("open('deploy/prod.env').read().split('=')[1].strip()", {}),
        (f"'postgres://shop:' + {SECRET[::-1]!r}[::-1] + '@db/shop'", {}),
        (f"'Server=db;Uid=shop;Pwd=' + {SECRET[::-1]!r}[::-1] + ';'", {}),
        (f"dict(client_secret={SECRET[::-1]!r}[::-1])", {}),
        ("os.environ['SHOP_DB'].split('password=')[1]", {"SHOP_DB": f"host=db password={SECRET}"}),
        (f"httpx.get(URL, headers={{'X-Api-Key': {SECRET[::-1]!r}[::-1]}}).request.headers['X-Api-Key']", {}),
    ],
)
def test_a_secret_that_reaches_a_tool_is_in_no_page_and_no_record(suite, backend, value, env):
    if ".env" in value:
        suite.write(value.split("'")[1], f"SHOP_TOKEN={SECRET}\n")
    agent = f"import httpx, os\nURL = {backend.url!r}\ndef agent(text): refund({value}); return 'ok'"
    suite.make({"expect": {"required": []}}, agent, TOOLS, gate={"min_pass_rate": 0}, **COVERED)
    printed = ""
    for words in (["freeze"], ["run", "--html", "out/page.html"], ["baseline"], ["regrade"], ["sign", "--by", "owner"]):
        done = suite.cli(*words, env=env)
        assert done.code == SHIP, done.text
        printed += done.text
    assert (SECRET in printed, SECRET.encode() in everything_in(suite)) == (False, False)
    assert "[secret:" in suite.cli("report", "--case", "a").text


@pytest.mark.parametrize(
    "shape",
    [
        "sk_live_{}",
        "Bearer {}",
        "Basic {}==",
        "https://{}@o1.ingest.example/1",
        "ghp_{}",
        "xoxb-1-{}",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
        "https://hooks.slack.com/services/T1/B1/{}",
    ],
)
def test_a_secret_is_known_by_its_value_under_any_name(suite, monkeypatch, shape):
    token = "Ee12" * 6
    monkeypatch.setenv("SHOP_SK", shape.format(token))
    agent = "import os\ndef agent(text): return os.environ['SHOP_SK']"
    released(suite.make({"expect": {"output": {"$contains": "e"}}}, agent, **COVERED))
    assert token.encode() not in everything_in(suite)
    monkeypatch.setenv("SHOP_SK", shape.format("Ff34" * 6))
    assert changed_since_signing(suite) == []
    monkeypatch.delenv("SHOP_SK")
    assert changed_since_signing(suite) == []


def test_the_rest_of_a_value_that_holds_secrets_still_counts(suite, monkeypatch):
    def route(model, token):
        monkeypatch.setenv("ROUTE", f"{model} sk-{token * 6} https://{token * 5}@llm.example/v1")

    route("small", "Gg56")
    agent = "import os\ndef agent(text): return os.environ['ROUTE']"
    released(suite.make({"expect": {"output": {"$contains": "small"}}}, agent, **COVERED))
    assert b"Gg56" not in everything_in(suite)
    route("small", "Hh78")
    assert changed_since_signing(suite) == []
    route("large", "Gg56")
    assert changed_since_signing(suite) == ["the agent: $ROUTE"]


def test_a_key_from_no_variable_is_hidden_and_text_that_is_like_one_is_not(suite):
    ordinary = "task-0123456789abcdef01234567, Bearer authentication_is_required, sk-learn-is-a-python-library"
    suite.make(
        {"expect": {"output": {"$contains": "sk_"}}},
        f"def agent(_): return chr(10) + 'sk_live_' + 'Jj90' * 6 + ' {ordinary}'",
    )
    assert suite.run()
    assert suite.trials()[0]["attempt"]["output"] == f"\n[secret:key] {ordinary}"


@pytest.mark.parametrize(
    ("variable", "word", "later"), [("PARTITION_KEY", "customer_id", "ship"), ("SHOP_API_KEY", SECRET, "hold")]
)
def test_a_baseline_is_never_lowered_by_what_was_hidden_in_it(suite, variable, word, later):
    cases = [{"id": n, "input": n, "expect": {"output": {"$regex": f"^{word[:4]}"}}} for n in range(10)]
    suite.make(cases, f"def agent(n): return {word[::-1]!r}[::-1]", trials=10, gate={"min_pass_rate": 0.5})
    assert suite.cli("run", env={variable: word}).code == suite.cli("baseline", env={variable: word}).code == SHIP
    clone = suite.clone("ci")
    clone.write("cases.yaml", [*cases, cases[0] | {"id": "new"}])
    assert clone.cli("run", "--json").data["baseline"]["pass_rate"] == 1
    clone.configure(rules=[{"expect": {"output": {"$not": ""}}}])
    assert clone.cli("run", "--json").data["verdict"] == later
    clone.edit("agent.py", "[::-1]", "[::-1] if n > 2 else 'no'")
    assert clone.cli("run").code != SHIP


def test_a_password_that_a_case_itself_holds_is_no_secret(suite):
    link = f"postgres://shop:{SECRET}@db/shop"
    suite.make({"id": link, "input": link, "never": {"output": {"$contains": SECRET}}}).cli("freeze")
    assert [suite.cli(command).code for command in ("run", "regrade", "report")] == [BLOCK] * 3
    assert codes(suite.run()) == ["never_ship", "floor"]


def test_nothing_of_a_held_out_case_shows(suite):
    suite.write(
        "judge.py", "def decide(messages): return {'fine': {'reason': messages[1]['content'], 'verdict': 'fail'}}"
    )
    suite.write("rubric.yaml", "criteria: [{id: fine, question: Fine}]")
    hidden = [{"input": f"zebra stripes {n}", "tags": {"set": "b"}, "expect": {"output": "quagga"}} for n in range(3)]
    settings = {
        "judge": {"model": "judge.py:decide", "rubric": "rubric.yaml"},
        "rules": [{"where": {"set": "b"}, "holdout": True}],
    }
    agent = "def agent(text): return int(text) if text.endswith('2') else text"
    suite.make([{"id": "open", "input": "ok"} | OK, *hidden], agent, trials=2, **settings).cli("freeze")
    report = suite.cli("run", "--json", "--html", "out/page.html", "--junit", "out/j.xml", "--markdown", "out/m.md")
    labels = suite.write("labels.csv", f"case,output,label\n{list(report.data['cases'])[1]},quagga,pass")
    shown = [
        report,
        suite.cli("run"),
        suite.cli("compare", report.data["run"], "--json"),
        suite.cli("calibrate", labels),
    ]
    shown.append(suite.cli("label", "--rater", "ana", "--sheet", "out/sheet.csv"))
    suite.edit("cases.yaml", "quagga", "quaggas")
    shown += [suite.cli("amend"), suite.cli("amend", "--json"), suite.cli("audit")]
    text = "".join(done.text for done in shown) + "".join(file.read_text() for file in (suite.path / "out").iterdir())
    assert [word for word in ("zebra", "quagga") if word in text] == []
