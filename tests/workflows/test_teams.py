"""Ordinary work in a team: new cases, branches that merge, and runs that travel."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from support import BLOCK, COVERED, HOLD, LUCK, REVIEW, SHIP, WRONG_CALL, codes, lacking, wait_until

import truebar

TOOLS = """
import truebar
@truebar.tool(read_only=True)
def look_up(order): return truebar.current().state["orders"][order]
@truebar.tool
def refund(order): truebar.current().state["paid"].append(order); return "done"
"""
AGENT = LUCK + "def agent(text):\n    if look_up(text) > 5 or luck(): refund(text)\n    return 'ok'"
QUIET_WEED = ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16"]
ORDERS = {"a": 1, "b": 2, "c": 9, "d": 3, "e": 4}


def case(name, **more):
    return {"id": name, "input": name, "fixture": "shop", "expect": {"required": ["refund"] * (name == "c")}} | more


def write_cases(suite, *cases):
    """With room between them, as a person's file has."""
    suite.write("cases.yaml", "".join(f"- {json.dumps(one)}\n\n\n" for one in cases))


@pytest.fixture
def shop(suite):
    suite.write("fixtures/shop.json", {"orders": ORDERS, "paid": []})
    suite.write(".gitignore", "__pycache__")
    suite.make([], AGENT, TOOLS, trials=10, gate={"min_pass_rate": 0.1}, **COVERED)
    write_cases(suite, *map(case, "abc"))
    return suite


def promoted(suite):
    assert suite.cli("run").code == suite.cli("baseline").code == SHIP
    return suite


def test_a_baseline_survives_new_cases_renaming_and_edits_that_its_trials_never_met(shop):
    clone = promoted(shop).clone("ci")
    write_cases(clone, case("a", id="renamed"), *map(case, "bcde"))
    clone.write("fixtures/shop.json", {"orders": ORDERS | {"unused": 7}, "paid": ["earlier"]})
    clone.write("tools.py", TOOLS + "@truebar.tool\ndef unused(): ...")
    report = clone.run()
    assert (report.verdict, report.baseline.not_compared) == ("ship", ["d", "e"])
    for quick in (False, True):
        assert codes(clone.set_luck("bad").run(quick=quick)) == ["worse_than_baseline"]


@pytest.mark.parametrize("edit", ["fixture", "stand-in", "read by the agent"])
def test_an_edit_voids_the_cases_that_it_would_have_changed_and_from_ref_runs_only_those(shop, edit):
    if edit == "read by the agent":
        shop.edit("agent.py", "    return 'ok'", "    return text == 'c' and truebar.current().state['paid']")
    promoted(shop).clone("first")
    if edit == "stand-in":
        shop.edit("tools.py", '"done"', '"paid"')
    else:
        shop.write("fixtures/shop.json", {"orders": ORDERS | {"c" if edit == "fixture" else "f": 8}, "paid": []})
    shop.edit("agent.py", "> 5", "> 50")
    report = shop.run()
    assert (codes(report), report.reasons[0].cases) == (["baseline_mismatch"], ["c"])
    done = shop.cli("baseline", "--from-ref", "main", "--json")
    assert (done.code, done.data["filled_in"], done.data["pass_rate"]["value"]) == (SHIP, ["c"], 1), done.text
    assert codes(shop.clone("ci").run()) == ["worse_than_baseline"]
    assert "nothing was run" in shop.cli("baseline", "--from-ref", "main").text


def test_two_branches_that_each_amend_promote_and_sign_merge_with_no_further_step(shop):
    shop.cli("freeze")
    other = promoted(shop).clone("other")
    for branch, cases in (
        (shop, [case("d", id="a"), *map(case, "bc")]),
        (other, [*map(case, "ab"), case("c", why="x"), case("e")]),
    ):
        write_cases(branch, *cases)
        assert branch.cli("amend", *REVIEW[:-1], f"From {branch.path.name}.").code == SHIP
        branch.cli("run")
        branch.cli("audit")
        for words in (["baseline"], ["run"], ["sign", "--by", branch.path.name]):
            assert branch.cli(*words).code == SHIP
        branch.commit()
    shop.git("pull", "--no-rebase", "--no-edit", str(other.path), "main")
    merged = shop.clone("merged")
    report = merged.run()
    assert (report.verdict, report.baseline.not_compared, report.versions.set_version) == ("ship", [], 3)
    assert {version.reason for version in truebar.history(merged.path).versions} == {"", "From suite.", "From other."}
    assert merged.cli("status").code == HOLD
    assert merged.cli("sign", "--by", "owner").code == merged.cli("status").code == SHIP
    write_cases(merged, *map(case, "ab"), case("c", why="x"), case("e"))
    assert codes(merged.run())[0] == "unreviewed_change"


def test_the_reviewers_clone_is_warned_as_the_author_was(shop):
    shop.cli("freeze")
    shop.set_luck("bad").run()
    write_cases(shop, case("a", expect={"output": "ok"}), *map(case, "bc"))
    assert "a has just FAILED (10 of 10" in shop.cli("amend").text
    assert "a has just FAILED (10 of 10" in shop.clone("reviewer").cli("amend").text


@pytest.mark.parametrize("name", ["run.jsonl", "run.jsonl.gz"])
def test_an_exported_run_is_signed_in_another_clone(shop, name):
    shop.cli("freeze")
    other = shop.clone("other")
    made = shop.cli("run", "--json", env={"GITHUB_ACTOR": "ci-bot"}).data
    file = shop.path.with_name(name)
    assert shop.cli("export", made["run"], file).code == SHIP
    if name == "run.jsonl":
        other.write("cut.jsonl", b"".join(file.read_bytes().splitlines(keepends=True)[:-1]))
        assert "29 of its 30 trials" in other.cli("import", "cut.jsonl").err
    imported = other.cli("import", file, "--json").data
    assert (imported, made["branch"], made["by"], len(made["commit"])) == (made, "main", "ci-bot", 40)
    assert other.cli("sign", "--by", "owner").code == other.cli("status").code == SHIP


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["folder", "s3"])
def history(request, tmp_path, monkeypatch):
    if request.param == "folder":
        yield str(tmp_path / "history")
        return
    if not (weed := os.environ.get("WEED") or shutil.which("weed")):
        lacking("SeaweedFS is not on PATH, and WEED is not set")
    import boto3

    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    options = [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    command = [weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}", *options, *QUIET_WEED]
    variables = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (variables | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}"}).items():
        monkeypatch.setenv(name, value)
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(ports[0]), 90)
            boto3.client("s3").create_bucket(Bucket="evals")
            yield "s3://evals/history"
        finally:
            server.kill()


def test_eight_processes_write_to_one_history_and_every_clone_knows_their_runs(shop, history):
    write_cases(shop, case("a", never={"calls": ["refund"]}), *map(case, "bc"))
    shop.configure(history=history)
    shop.cli("freeze")
    clones = [shop.clone(f"ci{number}") for number in range(8)]
    processes = [clone.start("run", "--json") for clone in clones]
    made = [json.loads(process.communicate(timeout=180)[0]) for process in processes]
    assert [report["verdict"] for report in made] == ["ship"] * 8
    assert {run["run"] for run in shop.cli("report", "--list", "--json").data["runs"]} == {r["run"] for r in made}
    assert len(shop.cli("report", made[3]["run"], "--case", "a", "--json").data["transcripts"]) == 10
    signed = shop.cli("sign", made[5]["run"], "--by", "owner", "--json")
    assert (len(signed.data["sign_off"]["pooled"]), shop.cli("status").code) == (7, SHIP)
    assert clones[0].set_luck("bad").cli("run").code == BLOCK
    assert (shop.cli("status").code, clones[1].set_luck("").cli("run").code) == (HOLD, BLOCK)


@pytest.mark.parametrize("trouble", ["gone", "no folder", "no variable", "no such protocol", "damaged", "taken out"])
def test_a_history_that_cannot_be_reached_is_a_missing_record(shop, tmp_path, trouble):
    shop.configure(history=str(place := tmp_path / "history"))
    for words in (["freeze"], ["run"], ["sign", "--by", "owner"]):
        assert shop.cli(*words).code == SHIP
    if trouble == "gone":
        shutil.rmtree(place)
    elif trouble == "damaged":
        (place / "alerts").mkdir()
        (place / "alerts/run.json.gz").write_text("half")
    else:
        others = {"no folder": "/not/mounted/here", "no variable": "${UNSET}/x", "no such protocol": "nope://x"}
        shop.configure(history=others.get(trouble, ""))
    assert codes(shop.run()) == ["unreviewed_change" if trouble == "taken out" else "missing_record"]
    assert (shop.cli("status").code, shop.cli("sign", "--by", "owner", "--waive", "Soon.").code) == (HOLD, WRONG_CALL)


def test_a_regrade_stores_grades_and_an_amendment_only_those_that_it_touches(suite):
    def size():
        return (suite.path / ".truebar/runs.db").stat().st_size

    cases = [{"id": n, "input": str(n), "expect": {"output": {"$contains": "x"}}} for n in range(50)]
    suite.make(cases, "def agent(text): return 'x' * 2000", trials=10).cli("freeze")
    for _ in range(5):
        suite.run()
    before = size()
    suite.write("cases.yaml", [cases[0] | {"expect": {"output": "y"}}, cases[1] | {"why": "reworded"}, *cases[2:]])
    amended = suite.cli("amend", *REVIEW, "--json").data
    assert ([one["after"]["pass_rate"] for one in amended["regraded"]], size() < 1.02 * before) == ([0.98] * 5, True)
    assert (truebar.regrade(suite=suite.path).trials.failed, size() < 1.04 * before) == (10, True)
    assert [len(suite.trials(name)[0]["attempt"]["output"]) for name in "01"] == [2000, 2000]


def test_a_report_can_be_read_in_a_read_only_folder(shop, monkeypatch):
    run = promoted(shop).run().run.id
    before = {path: path.stat().st_mtime_ns for path in shop.path.rglob("*")}
    for path in [shop.path, *before]:
        path.chmod(path.stat().st_mode & ~0o222)
    # Root may write anywhere, so it is asked as anyone else would be.
    monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o200))
    report = truebar.report(suite=shop.path)
    truebar.publish(report, html=shop.path.with_name("page.html"))
    assert (report.run.id, len(shop.trials())) == (run, 10)
    assert {path: path.stat().st_mtime_ns for path in shop.path.rglob("*")} == before
