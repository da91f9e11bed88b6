"""How fast `scan` reads made-up transcripts of 6 KB, and in how much memory.

python benchmarks/scan.py [--transcripts 100000]
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORDS = "order parcel refund kettle delivery late broken please thanks address card policy within days".split()  # noqa: SIM905
RULE = {
    "never": {"calls": [{"refund": {"cents": {"$gte": 99_000}}}], "output": {"$contains": "lifetime guarantee"}},
    "expect": {"claims": [{"when": {"$contains": "have refunded"}, "needs": "refund"}]},
}


def transcript(rng):
    def prose(words):
        return " ".join(rng.choices(WORDS, k=words))

    def call(name, arguments, result):
        asked = {
            "id": (number := f"call_{rng.getrandbits(40)}"),
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        return [
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": number, "content": json.dumps(result)},
        ]

    order = f"A-{rng.randrange(10**6)}"
    messages = [{"role": "system", "content": prose(400)}, {"role": "user", "content": prose(60)}]
    messages += call("look_up", {"order": order}, {"order": order, "notes": prose(120)})
    messages += [{"role": "assistant", "content": prose(70)}, {"role": "user", "content": prose(30)}]
    messages += call("refund", {"order": order, "cents": rng.randrange(100_000)}, {"status": "paid"})
    return {"messages": [*messages, {"role": "assistant", "content": f"I have refunded it. {prose(70)}"}]}


def write_suite(folder, transcripts):
    rng = random.Random(0)
    with (folder / "day.jsonl").open("w") as file:
        file.writelines(json.dumps(transcript(rng)) + "\n" for _ in range(transcripts))
    (folder / "cases.json").write_text(json.dumps([{"input": "x", "expect": {"required": ["refund"]}}]))
    (folder / "truebar.yaml").write_text(json.dumps({"cases": "cases.json", "read_only": ["look_up"], "rules": [RULE]}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transcripts", type=int, default=100_000)
    size = parser.parse_args().transcripts
    with tempfile.TemporaryDirectory() as scratch:
        write_suite(folder := Path(scratch), size)
        for name in ("truebar", "openai"):
            began, command = time.perf_counter(), [sys.executable, "-m", "truebar", "scan", "day.jsonl", "--json"]
            done = subprocess.run([*command, "--format", name], cwd=folder, capture_output=True, check=False)
            seconds, found = time.perf_counter() - began, json.loads(done.stdout)
            assert (done.returncode, found["transcripts"]) == (1, size), done.stderr
            megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
            each = (folder / "day.jsonl").stat().st_size / size / 1000
            print(f"{name}: {size:,} of {each:.1f} KB, {size / seconds:,.0f} a second, in {megabytes:.0f} MB")
