"""Wall time, CPU time and peak memory of every command, at four sizes, on the command line and through the library.

    python benchmarks/commands.py [--cases 20 120 1200 10000] [--library]

The agent and the judge are scripted and instant, so all of the time is Truebar's own. A trial has three
tool calls and about 2 KB of text; an imported one has a transcript of about 6 KB. The suite in `live/` differs: its
agent also calls a scripted stand-in model and a shop on loopback, and the time of those calls is in its figures.
The agent in `large/` can reach 400 files of 100 lines, which count in its fingerprint. Needs Linux or macOS.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from truebar.files.writing import as_yaml

TRIALS = 10
TOOLS = """
import truebar

@truebar.tool(read_only=True)
def get_order(order: str) -> dict:
    return truebar.current().state["orders"][order]

@truebar.tool
def issue_refund(order: str, cents: int) -> str:
    truebar.current().state["orders"][order]["refunds"].append(cents)
    return "refunded"
"""
AGENT = """
import truebar
from tools import get_order, issue_refund

def sync(ticket):
    now = truebar.current()
    number = int(now.case_id[1:])
    order, wrong = f"O{number % 20}", number % 7 == 0 and now.trial % 3 == 0
    get_order(order)
    issue_refund(order, get_order(order)["cents"])
    return {"label": f"L{(number + wrong) % 6}", "reply": f"Trial {now.trial}. {ticket} " * 5}

async def not_sync(ticket):
    return sync(ticket)

def judge(messages):
    verdict = "fail" if "BAD" in messages[1]["content"] else "pass"
    return '{"fine": {"reason": "As asked.", "verdict": "%s"}}' % verdict
"""
LIVE_AGENT = """
import json
import os
from urllib.request import ProxyHandler, Request, build_opener

import truebar
from scripted import sync

SERVER, send = os.environ["STAND_IN_SERVER"], build_opener(ProxyHandler({})).open

def agent(ticket):
    shop = send(f"{SERVER}/shop/{int(truebar.current().case_id[1:]) % 100}").read().decode()
    asked = {"model": "stand-in", "messages": [{"role": "user", "content": ticket + shop}]}
    send(Request(f"{SERVER}/v1/chat/completions", json.dumps(asked).encode())).read()
    return sync(ticket)
"""
REVIEW = {"by": "author", "reviewer": "second", "reason": "Timing."}
# name, the command line, and the same through the library
STEPS = [
    ("check, YAML", "check", "check()"),
    ("check, table", "check --suite table.yaml", "check('table.yaml')"),
    ("freeze", "freeze", "freeze()"),
    ("run, async, table", "run --suite table.yaml", "run('table.yaml')"),
    ("import", "import trials.jsonl", "import_run('trials.jsonl')"),
    ("report --html, imported", "report --html out.html", "publish(truebar.report(), html='out.html')"),
    ("run, sync", "run --name sync", "run(name='sync')"),
    ("baseline", "baseline", "baseline()"),
    ("run --quick", "run --quick --name quick", "run(quick=True, name='quick')"),
    (
        "run, async, baseline",
        "run --agent agent.py:not_sync --name async",
        "run(agent='agent.py:not_sync', name='async')",
    ),
    ("regrade", "regrade", "regrade()"),
    ("report", "report", "report().screen()"),
    ("report --json", "report --json", "report().as_dict()"),
    ("report --html", "report --html out.html", "publish(truebar.report(), html='out.html')"),
    ("report --junit", "report --junit out.xml", "publish(truebar.report(), junit='out.xml')"),
    ("report --markdown", "report --markdown out.md", "publish(truebar.report(), markdown='out.md')"),
    ("compare", "compare", "compare()"),
    ("compare, 3 runs", "compare sync async quick", "compare('sync', 'async', 'quick')"),
    ("export", "export async out.jsonl", "export('async', 'out.jsonl')"),
    ("report --list", "report --list", "runs()"),
    ("report --case", "report --case c7", "transcripts('c7')"),
    ("sign", "sign async --by owner --reject Timing.", "sign('async', by='owner', reject='Timing.')"),
    ("status", "status", "status()"),
    ("calibrate", "calibrate labels.csv --suite judged.yaml", "calibrate('labels.csv', suite='judged.yaml')"),
    ("settle", "settle --suite judged.yaml", "settle(suite='judged.yaml')"),
    ("sample", "sample queue.csv --class class --size 120", "sample('queue.csv', by='class', size=120)"),
    ("audit", "audit", "audit()"),
    ("amend, 4 runs", "amend " + " ".join(f"--{key} {text}" for key, text in REVIEW.items()), f"amend(**{REVIEW})"),
    ("history", "history", "history()"),
    ("incident", "incident c7 --why Timing.", "incident('c7', why='Timing.')"),
    ("run, judged", "run --suite judged.yaml", "run('judged.yaml')"),
    (
        "label --sheet",
        "label --rater third --sheet sheet.csv --suite judged.yaml",
        "label(rater='third', sheet='sheet.csv', suite='judged.yaml')",
    ),
    ("prune", "prune --keep 1", "prune(keep=1)"),
    ("run, large/", "run --suite large", "run('large')"),
    ("record, live/", "record --suite live", "record('live')"),
    ("run, live/", "run --suite live", "run('live')"),
    ("baseline, live/", "baseline --suite live", "baseline(suite='live')"),
    ("run --quick, replayed, live/", "run --quick --suite live", "run('live', quick=True)"),
]


class StandIn(BaseHTTPRequestHandler):
    """A shop that is read with GET, and a model that is asked with POST."""

    def do_GET(self):
        self.answer({"page": self.path, "open": True})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"message": {"role": "assistant", "content": "Refund it. " * 30}, "finish_reason": "stop"}
        self.answer({"model": "stand-in", "choices": [choice], "usage": {"prompt_tokens": 60, "completion_tokens": 90}})

    def answer(self, data):
        body = json.dumps(data).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def module_text(number):
    imports = [f"from app.part{other} import step0, step1, step2" for other in range(max(number - 8, 0), number)]
    step = "def step{}(given):\n    found = [os.path.join(one, 'a') for one in given if one]\n    return found\n"
    return "\n".join(["import os", *imports, *map(step.format, range(23))])


def write_suite(folder, size):
    rng = random.Random(size)
    words = ["".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(2, 9))) for _ in range(3000)]

    def text(length):
        return " ".join(rng.choices(words, k=length))

    def table(name, header, rows):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])

    cases = [
        {
            "id": f"c{n}",
            "input": text(30),
            "fixture": "shop",
            "tags": {"part": n % 12},
            "why": text(8),
            "source": "made up",
        }
        | {
            "added": "2026-01-02",
            "never": {"calls": [{"issue_refund": {"cents": {"$gte": 9999}}}]} if n % 7 == 1 else None,
        }
        | {
            "expect": {
                "output": {"label": f"L{n % 6}"},
                "required": [{"issue_refund": {"order": f"O{n % 20}", "cents": 995}}],
            }
        }
        for n in range(size)
    ]
    orders = {f"O{n}": {"cents": 995, "notes": text(60), "refunds": []} for n in range(20)}
    settings = {"agent": "agent.py:sync", "tools": "tools.py", "cases": "cases.yaml"}
    settings |= {"trials": TRIALS, "gate": {"min_pass_rate": 0.85}}
    files = {
        "tools.py": TOOLS,
        "agent.py": AGENT,
        "cases.yaml": as_yaml(cases),
        "fixtures/shop.json": json.dumps({"orders": orders}),
        "rubric.yaml": "criteria: [{id: fine, question: Is it fine}]",
        "truebar.yaml": as_yaml(settings),
        "table.yaml": as_yaml(settings | {"cases": "cases.csv", "agent": "agent.py:not_sync"}),
        "judged.yaml": as_yaml(settings | {"judge": {"model": "agent.py:judge", "rubric": "rubric.yaml"}}),
    }
    shared = ("tools.py", "cases.yaml", "fixtures/shop.json", "truebar.yaml")
    files |= {f"{inner}/{name}": files[name] for inner in ("live", "large") for name in shared}
    files |= {f"large/app/part{n}.py": module_text(n) for n in range(400)}
    files["large/agent.py"] = AGENT + "\ndef never_called():\n    import app.part399\n"
    files |= {"live/scripted.py": AGENT, "live/agent.py": LIVE_AGENT}
    files["live/truebar.yaml"] = as_yaml(settings | {"agent": "agent.py:agent", "recorded": ["GET 127.0.0.1:*/shop/*"]})
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    table(
        "cases.csv",
        ["id", "input", "fixture", "expected.label"],
        ([c["id"], c["input"], "shop", c["expect"]["output"]["label"]] for c in cases),
    )
    labels = [[c["id"], "BAD " * (n % 2) + text(40), n % 2 == 0, "first"] for n, c in enumerate(cases)]
    splits = [[case, output, not passed, "second"] for case, output, passed, _ in labels[::9]]
    table("labels.csv", ["case", "output", "label", "rater"], labels + splits)
    table("queue.csv", ["input", "class"], ([text(30), n % 5] for n in range(size * TRIALS)))
    policy = text(400)
    with (folder / "trials.jsonl").open("w") as file:
        for case, trial in ((case, trial) for trial in range(1, TRIALS + 1) for case in cases):
            messages = [{"role": "system", "content": policy}, {"role": "user", "content": case["input"]}]
            refund = case["expect"]["required"][0]["issue_refund"]
            for name, given in (("get_order", {"order": refund["order"]}), ("issue_refund", refund)):
                call = {"id": name, "function": {"name": name, "arguments": json.dumps(given)}}
                messages += [{"role": "assistant", "content": text(60), "tool_calls": [call]}]
                messages += [
                    {"role": "tool", "tool_call_id": name, "content": text(120)},
                    {"role": "user", "content": text(20)},
                ]
            print(
                json.dumps(
                    {"case": case["id"], "trial": trial, "output": case["expect"]["output"], "messages": messages}
                ),
                file=file,
            )


def measure(command, folder):
    with tempfile.TemporaryFile("w+") as log:
        start = time.monotonic()
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(status)
        log.seek(0)
        if child.returncode == 2 or "Traceback" in log.read():
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{seconds:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, {megabytes:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", type=int, default=[20, 120, 1200, 10_000])
    parser.add_argument("--library", action="store_true", help="call the library from a fresh interpreter")
    parser.add_argument("--keep", type=Path, help="make the suites here, and leave them for profiling")
    options = parser.parse_args()
    server = Server(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["STAND_IN_SERVER"] = f"http://127.0.0.1:{server.server_port}"
    columns = []
    for size in options.cases:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := (options.keep or Path(scratch)) / str(size)).mkdir(parents=True)
            # In another process, so that its memory is not counted against the commands.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write_suite, folder, size).result()
            columns.append([])
            for name, words, call in STEPS:
                if name.startswith("amend"):
                    (folder / "truebar.yaml").write_text((folder / "truebar.yaml").read_text().replace("0.85", "0.86"))
                entry = (
                    ["-c", f"import truebar; truebar.{call}"] if options.library else ["-m", "truebar", *words.split()]
                )
                columns[-1].append(measure([sys.executable, *entry], folder))
    print(
        "| command |", " | ".join(f"{size:,} × {TRIALS}" for size in options.cases), "|\n|---|" + "---|" * len(columns)
    )
    for (name, *_), *cells in zip(STEPS, *columns, strict=True):
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
