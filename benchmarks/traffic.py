"""What watching a model call costs, in time and in space.

Each client calls a scripted stand-in model on loopback, in turn as the agent and as the suite's own code, which is not
watched.
"""

import json
import multiprocessing
import socket
import statistics
import tempfile
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openai

import truebar
from truebar.usercode.origin import unrestricted

TURNS, ROUNDS = 10, 60
TEXT = "A sentence of a reply, about as long as a real one might be. " * 8
USAGE = {"prompt_tokens": 900, "completion_tokens": 100}
TOOLS = [{"type": "function", "function": {"name": f"tool_{n}", "description": TEXT}} for n in range(10)]


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"model": "gpt-5-mini", "usage": USAGE | {"prompt_tokens": 900 + time.monotonic_ns() % 9000}}
        body = json.dumps(reply | {"choices": [{"message": {"role": "assistant", "content": TEXT}}]})
        if asked.get("stream"):
            events = [{"choices": [{"index": 0, "delta": {"content": f"{word} "}}]} for word in TEXT.split()]
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in [*events, reply | {"choices": []}])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if asked.get("stream") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *words):
        pass


def converse(client, turns, stream):
    """The seconds that a call takes."""
    messages, start = [{"role": "system", "content": TEXT * 4}], time.perf_counter()
    for turn in range(turns):
        messages.append({"role": "user", "content": f"{turn} {TEXT}"})
        reply = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=TOOLS, stream=stream)
        if stream:
            list(reply)
        messages.append({"role": "assistant", "content": TEXT})
    return (time.perf_counter() - start) / turns


def added_milliseconds(folder, client, stream):
    def agent(given):
        times = {}
        for watched in sorted((True, False), reverse=truebar.current().trial % 2):
            with nullcontext() if watched else unrestricted():
                times[watched] = converse(client, TURNS, stream)
        return times[True] - times[False]

    truebar.run(folder, agent=agent, trials=ROUNDS, progress=False)
    trials = truebar.transcripts("a", suite=folder)["transcripts"]
    return 1000 * statistics.median(trial["attempt"]["output"] for trial in trials)


def stored_kilobytes(folder, client, turns):
    truebar.run(folder, agent=lambda given: converse(client, turns, False), progress=False)
    return len(json.dumps(truebar.transcripts("a", suite=folder)["transcripts"][0]["attempt"])) / 1000


def serve(port):
    ThreadingHTTPServer(("127.0.0.1", port), Model).serve_forever()


def main():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    multiprocessing.Process(target=serve, args=[port], daemon=True).start()
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "cases.yaml").write_text("- {id: a, input: x, expect: {output: {$lte: 9}}}")
        (folder / "truebar.yaml").write_text("cases: cases.yaml\ntrials: 1\nconcurrency: 1")
        for name, stream in (("a model call", False), ("a streamed call of 100 chunks", True)):
            print(f"watching {name} adds {added_milliseconds(folder, client, stream):.2f} ms")
        for turns in (5, 50, 200):
            print(f"a conversation of {turns} turns is stored in {stored_kilobytes(folder, client, turns):.0f} KB")


if __name__ == "__main__":
    main()
