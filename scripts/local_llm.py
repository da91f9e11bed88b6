"""Truebar against a real model: llama.cpp serving a small GGUF file on loopback.

Checks that the `model` agent makes a tool call through each wire format, that a streamed one is read from an SDK's
traffic, and that the same model, as the example's judge, is not proven and so holds the run. Then it stops
the server, and replays a run.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import truebar

TOOLS = '''
import truebar

@truebar.tool(read_only=True)
def get_order(order: str) -> str:
    """Get the status of an order."""
    return "delivered"
'''
# Each returns the calls and the tokens as its SDK read them from the stream.
STREAMING = """
import json, anthropic, openai

NAME = {"name": "get_order", "description": "Get the status of an order."}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
FUNCTION = NAME | {"parameters": SCHEMA}
client = openai.OpenAI(base_url=ROOT + "/v1", api_key="none")

def asking(text, key):
    return {"model": "local", key: [{"role": "user", "content": text}], "extra_body": {"temperature": 0}}

def chat(text):
    more = {"tools": [{"type": "function", "function": FUNCTION}], "stream_options": {"include_usage": True}}
    with client.chat.completions.stream(**asking(text, "messages"), **more) as stream:
        reply = stream.get_final_completion()
    calls = [[c.function.name, json.loads(c.function.arguments)] for c in reply.choices[0].message.tool_calls]
    return [calls, reply.usage.completion_tokens]

def responses(text):
    stream = client.responses.create(**asking(text, "input"), tools=[FUNCTION | {"type": "function"}], stream=True)
    reply = list(stream)[-1].response
    calls = [[c.name, json.loads(c.arguments)] for c in reply.output if c.type == "function_call"]
    return [calls, reply.usage.output_tokens]

def messages(text):
    more = {"tools": [NAME | {"input_schema": SCHEMA}], "max_tokens": 200}
    other = anthropic.Anthropic(base_url=ROOT, api_key="none")
    with other.messages.stream(**asking(text, "messages"), **more) as stream:
        reply = stream.get_final_message()
    return [[[c.name, c.input] for c in reply.content if c.type == "tool_use"], reply.usage.output_tokens]
"""
CASE = {
    "id": "status",
    "input": "Get the status of order R-101.",
    "expect": {"required": [{"get_order": {"order": "R-101"}}]},
}


@contextmanager
def serving(program, model):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    template = Path(__file__).with_name("chatml_with_tools.jinja")
    command = [program, "--model", model, "--alias", "local", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--parallel", "1", "--ctx-size", "4096", "--offline", "--no-ui", "--chat-template-file", template]
    root, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                if server.poll() is not None:
                    raise SystemExit(f"{program} could not serve {model}.")
                with suppress(OSError), direct.open(f"{root}/health", timeout=5):
                    break
                time.sleep(0.2)
            yield root
        finally:
            server.terminate()


def calls_a_tool(folder, settings):
    folder.mkdir()
    (folder / "tools.py").write_text(TOOLS)
    (folder / "cases.json").write_text(json.dumps([CASE]))
    (folder / "prompt.md").write_text("You are a helpful assistant.")
    agent = settings | {"prompt": "prompt.md", "temperature": 0, "max_tokens": 200, "max_steps": 4}
    (folder / "truebar.yaml").write_text(
        json.dumps({"agent": agent, "tools": "tools.py", "cases": "cases.json", "trials": 1})
    )
    truebar.run(folder)
    shown = truebar.transcripts("status", suite=folder)
    print(shown, end="\n\n")
    calls = shown["transcripts"][0]["attempt"].get("calls", [])
    return any(call["args"] == {"order": "R-101"} and call["took_effect"] for call in calls)


def reads_a_stream(folder, root, wire):
    folder.mkdir()
    (folder / "agent.py").write_text(f"ROOT = {root!r}{STREAMING}")
    (folder / "cases.json").write_text(json.dumps([CASE]))
    (folder / "truebar.yaml").write_text(json.dumps({"agent": f"agent.py:{wire}", "cases": "cases.json", "trials": 1}))
    truebar.run(folder)
    shown = truebar.transcripts("status", suite=folder)
    print(shown, end="\n\n")
    attempt = shown["transcripts"][0]["attempt"]
    calls = [[call["tool"], call["args"]] for call in attempt.get("calls", [])]
    return calls and attempt.get("output") == [calls, attempt["usage"][0]["output_tokens"]]


def is_held_as_judge(folder, settings):
    truebar.init(folder)
    judge = settings | {"rubric": "rubric.yaml", "temperature": 0, "max_tokens": 300}
    suite = folder / "truebar.yaml"
    # One trial a case keeps this to minutes on two cores, and leaves no P10 to ask for.
    text = suite.read_text().replace("trials: 10", "trials: 1\nconcurrency: 1").replace("  min_p10: 0.80\n", "")
    suite.write_text(f"{text}judge: {json.dumps(judge)}\n")
    print(calibration := truebar.calibrate(folder / "labels.csv", suite=folder), end="\n\n")
    print(report := truebar.run(folder, agent="agent.py:revised"), end="\n\n")
    unproven = any(reason.code == "judge_unproven" for reason in report.reasons)
    return not calibration["proven"] and unproven and report.verdict == "hold"


def outputs_of(folder):
    return {trial.number: trial.attempt.output for trial in truebar.transcripts("story", suite=folder).transcripts}


def promote_a_storyteller(folder, settings):
    """Gives what it said in each trial."""
    folder.mkdir()
    case = {"id": "story", "input": "Name a colour and an animal.", "expect": {"output": {"$regex": "."}}}
    (folder / "cases.json").write_text(json.dumps([case]))
    agent = settings | {"temperature": 1, "max_tokens": 400}
    (folder / "truebar.yaml").write_text(json.dumps({"agent": agent, "cases": "cases.json", "trials": 3}))
    truebar.run(folder)
    truebar.baseline(suite=folder)
    return outputs_of(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file, such as SmolLM2-360M-Instruct")
    parser.add_argument("--server", default="llama-server")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = checks_with(options.server, options.model, scratch)
    for name, held in results.items():
        print("ok    " if held else "FAILED", name)
    raise SystemExit(not all(results.values()))


def checks_with(program, model, scratch):
    with serving(program, model) as root:
        chat = {"model": "openai:local", "base_url": f"{root}/v1"}
        wires = {
            "chat": chat,
            "responses": chat | {"api": "responses"},
            "messages": {"model": "anthropic:local", "base_url": root},
        }
        results = {
            f"a tool call through {name}": calls_a_tool(Path(scratch, name), wire) for name, wire in wires.items()
        }
        for name in wires:
            results[f"a streamed tool call in {name}"] = reads_a_stream(Path(scratch, f"streamed-{name}"), root, name)
        results["the judge is not proven and the run is held"] = is_held_as_judge(Path(scratch, "judge"), chat)
        said = promote_a_storyteller(story := Path(scratch, "story"), chat)
    is_replayed = truebar.run(story, quick=True).replay.replayed == len(said) and outputs_of(story) == said
    return results | {"with the server stopped, a replayed run gives the same outputs": is_replayed}


if __name__ == "__main__":
    main()
