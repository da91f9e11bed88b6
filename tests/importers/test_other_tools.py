"""Other harnesses' logs, traces and data sets."""

import json

import pytest
from support import WRONG_CALL, codes, shared

import truebar

PEER_TRIALS = {
    "inspect/2025-05-12T20-27-36-04-00_browser.json.gz": ("inspect", "web_browser_go"),
    "otel-agentevals/helm.json.gz": ("otel", "helm_list_releases"),
    "otel-agentevals/tempo_export_with_batches.json": ("otel", "helm_list_releases"),
    "otel-strands/pydantic_ai_live_spans.json": ("otel", "get_weather"),
    "otlp-agent-prism/quo_tav_agent.json.gz": ("otel", "tavily_search"),
    "anthropic-transcript/test_anthropic_tool_output.yaml": ("anthropic", "get_user_country"),
    "anthropic-transcript/test_multiple_parallel_tool_calls.yaml": ("anthropic", "retrieve_entity_info"),
}
PEER_SCORES = {"inspect/2025-05-12T20-28-13-04-00_popularity.json": 2 / 3, "inspect/log_streaming.eval": 0.75}
# tests/converters reads these.
PEER_CASES = (
    "inspect/biology_qa.jsonl",
    "openai-evals/pattern_identification.samples.v0.jsonl",
    "promptfoo/csv-metadata/tests.csv",
    "promptfoo/simple-test.csv",
    "pydantic-evals/time_range_v2.yaml",
)
# These go only through the check for a wrong format.
PEER_OTHERS = (
    "otel-agentevals/helm.evalset.json",
    "otel-strands/adk_live_spans.json",
    "otel-strands/smolagents_live_spans.json.gz",
)
NOT_DATA = "pydantic-evals/time_range_v2_schema.json"


def peer(name):
    return shared(f"data/peer-files/{name}")


def test_every_peer_file_is_accounted_for_and_a_wrong_format_gets_a_message(suite):
    files = [path for path in peer("").rglob("*") if path.is_file() and "LICENSE" not in path.name]
    assert {path.relative_to(peer("")).as_posix() for path in files} == {
        *PEER_TRIALS,
        *PEER_SCORES,
        *PEER_CASES,
        *PEER_OTHERS,
        NOT_DATA,
    }
    for number, file in enumerate(files):
        for format_name in ("truebar", "tau-bench", "tau2", "inspect", "otel", "openai"):
            try:
                assert format_name == "inspect" or not truebar.import_run(
                    file, suite=suite.path / f"{number}{format_name}", format=format_name
                )
            except truebar.TruebarError as error:
                assert file.name in str(error) or "draft" in str(error)


@pytest.mark.parametrize("name", PEER_SCORES)
def test_inspect_logs_give_inspects_own_accuracy(suite, name):
    done = suite.cli("import", peer(name), "--format", "inspect", "--keep-verdicts", "--json")
    assert done.data["pass_rate"]["value"] == pytest.approx(PEER_SCORES[name])


@pytest.mark.parametrize("name", PEER_TRIALS)
def test_a_trace_or_transcript_gives_its_calls(suite, name):
    format_name, tool = PEER_TRIALS[name]
    suite.make({"id": "1", "expect": {"required": [tool], "other_writes": "allow"}}, read_only=["final_result"])
    assert truebar.import_run(peer(name), suite=suite.path, format=format_name, case="1").verdict == "ship"
    attempt = suite.trials("1")[0]["attempt"]
    assert all(call["args"] is not None for call in attempt["calls"])
    assert "tool_output" in name or len(attempt["output"]) > 20
    assert format_name != "otel" or len(attempt["calls"]) == (2 if "tav" in name else 1)


def span(number, name, **attributes):
    listed = [{"key": key.replace("__", "."), "value": {"stringValue": value}} for key, value in attributes.items()]
    return {"traceId": "t", "spanId": str(number), "name": name, "startTimeUnixNano": str(number), "attributes": listed}


ASKS = json.dumps(
    [{"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "refund", "arguments": {"cents": 1}}]}]
)
RAN = {"gen_ai__operation__name": "execute_tool", "gen_ai__tool__name": "refund"}


@pytest.mark.parametrize(
    ("spans", "status"),
    [
        ([span(2, "t", **RAN, gen_ai__tool__call__arguments='{"cents": 1}')], "passed"),
        ([span(2, "t", **RAN, gen_ai__tool__call__arguments='{"cents": 900}')], "failed"),
        ([span(2, "t", **RAN)], "errored"),
        ([span(2, "t", openinference__span__kind="TOOL", tool__name="refund", input__value="exit()")], "errored"),
        ([], "errored"),
    ],
)
def test_what_a_trace_did_not_record_is_unknown(suite, spans, status):
    said = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "X "}]}])
    chat = span(1, "chat", gen_ai__input__messages=said, gen_ai__output__messages=ASKS)
    file = suite.write("trace.json", {"resourceSpans": [{"scopeSpans": [{"spans": [chat, *spans]}]}]})
    suite.make({"never": {"calls": [{"refund": {"cents": {"$gte": 500}}}]}})
    assert truebar.import_run(file, suite=suite.path, format="otel")["trials"][status] == 1


def test_transcripts_without_verdicts_become_drafts(suite):
    reply = {"choices": [{"message": {"role": "assistant", "content": "hello"}}]}
    line = json.dumps({"request": {"messages": [{"role": "user", "content": "hi"}]}, "response": reply})
    file = suite.write("log.jsonl", f"{line}\n{line}")
    assert suite.cli("import", file, "--format", "openai").code == WRONG_CALL
    suite.edit("cases.yaml", "TODO", "{output: hello}")
    assert suite.cli("import", file, "--format", "openai", "--json").data["trials"] == {
        "planned": 2,
        "passed": 2,
        "failed": 0,
        "errored": 0,
    }


def test_tau2_counts_only_the_agents_calls_and_holds_on_gaps(suite):
    def exchange(who, name):
        call = {"id": name, "name": name, "arguments": {"line": 1, "note": "any"}, "requestor": who}
        return [
            {"role": who, "content": None, "tool_calls": [call]},
            {"role": "tool", "id": name, "content": "ok", "requestor": who},
        ]

    actions = [{"name": "resume_line", "arguments": {"line": 1, "note": "x"}, "compare_args": ["line"]}]
    actions += [{"name": "reboot", "arguments": {}, "requestor": "user"}]
    tasks = [
        {"id": n, "user_scenario": {"instructions": "Call in."}, "evaluation_criteria": {"actions": actions}}
        for n in "ab"
    ]
    run = {
        "task_id": "a",
        "reward_info": {"reward": 1.0},
        "messages": exchange("user", "reboot") + exchange("assistant", "resume_line"),
    }
    simulations = [run | {"trial": 0}, run | {"trial": 1, "termination_reason": "infrastructure_error"}]
    file = suite.write("results.json", {"info": {"num_trials": 2}, "tasks": tasks, "simulations": simulations})
    report = truebar.import_run(file, suite=suite.path, format="tau2")
    assert (report["trials"], codes(report)) == (
        {"planned": 4, "passed": 1, "failed": 0, "errored": 1},
        ["errors", "incomplete"],
    )
