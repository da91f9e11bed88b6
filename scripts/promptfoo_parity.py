"""Holds `truebar convert` against promptfoo itself: each assertion gives promptfoo's result, or is untranslated.

    python scripts/promptfoo_parity.py [--promptfoo "npx --no-install promptfoo"]

promptfoo runs with its `echo` provider, so each output is a variable, and no model or host is called.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from promptfoo_parity_table import CELLS, KNOWN_TO_DIFFER, ROWS, SUPPORTING_FILES

import truebar

AGENT = "def agent(given): return given['out'] if isinstance(given, dict) else given"
KNOWN = "differ, as documented"


def write_config(folder):
    """Gives each test's assertion and output, by its description."""
    tests, described = [], {}
    for assertion, *outputs in ROWS + KNOWN_TO_DIFFER:
        for output in outputs:
            name = f"t{len(described)}"
            described[name] = (assertion, output)
            # promptfoo takes one line break off the end of a variable.
            variables = {"out": output + "\n", "city": "Paris", "n": 2.5}
            tests.append({"description": name, "vars": variables, "assert": [assertion]})
    lines = ["out,__description,__expected"]
    for cell, *outputs in CELLS:
        for output in outputs:
            name = f"t{len(described)}"
            described[name] = (cell, output)
            lines.append(",".join('"' + text.replace('"', '""') + '"' for text in (output, name, cell)))
    config = {"prompts": ["{{out}}"], "providers": ["echo"], "tests": [*tests, "file://tests.csv"]}
    files = SUPPORTING_FILES | {"tests.csv": "\n".join(lines), "promptfooconfig.json": json.dumps(config)}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return described


def promptfoo_results(folder, command):
    """Each test's output, and whether it passed."""
    quiet = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
    environment = {"PROMPTFOO_CONFIG_DIR": str(folder / "home")} | os.environ | quiet
    words = ["eval", "--config", folder / "promptfooconfig.json", "--output", folder / "results.json"]
    words += ["--no-cache", "--no-table", "--no-share", "--no-progress-bar"]
    done = subprocess.run([*command, *words], env=environment, capture_output=True, text=True, check=False)
    if not (folder / "results.json").exists():
        sys.exit(f"promptfoo wrote no results. Install it, or name its command with --promptfoo.\n{done.stderr}")
    results = json.loads((folder / "results.json").read_text(encoding="utf-8"))["results"]["results"]
    return {
        one["testCase"]["description"]: ((one.get("response") or {}).get("output"), one["success"]) for one in results
    }


def truebar_results(folder):
    """The status of each test that was translated."""
    truebar.convert(folder / "promptfooconfig.json", format="promptfoo", out=folder / "converted.json")
    converted = json.loads((folder / "converted.json").read_text(encoding="utf-8"))
    cases = [case | {"id": case["why"]} for case in converted if "untranslated" not in case]
    (folder / "cases.json").write_text(json.dumps(cases), encoding="utf-8")
    (folder / "agent.py").write_text(AGENT, encoding="utf-8")
    (folder / "truebar.yaml").write_text("{agent: 'agent.py:agent', cases: cases.json, trials: 1}", encoding="utf-8")
    truebar.run(folder, progress=False)
    trials = {case["id"]: truebar.transcripts(case["id"], suite=folder)["transcripts"][0] for case in cases}
    return {name: trial["grade"]["status"] for name, trial in trials.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--promptfoo", default="npx --no-install promptfoo", help="the command that runs promptfoo")
    command = shlex.split(parser.parse_args().promptfoo)
    with tempfile.TemporaryDirectory() as scratch:
        described = write_config(Path(scratch))
        theirs, ours = promptfoo_results(Path(scratch), command), truebar_results(Path(scratch))
    counts = Counter()
    for name, (assertion, output) in described.items():
        echoed, passed = theirs[name]
        if name not in ours:
            kind = "untranslated"
        elif (echoed or "") != output:
            kind = "NOT ECHOED"
        elif ours[name] == ("passed" if passed else "failed"):
            kind = "both pass" if passed else "both fail"
        else:
            kind = KNOWN if any(row[0] == assertion and output in row for row in KNOWN_TO_DIFFER) else "DIFFER"
        counts[kind] += 1
        if kind.isupper() or kind == KNOWN:
            print(f"{kind}: {assertion!a} on {output!a}: promptfoo passed: {passed}, Truebar {ours[name]}")
    print(f"{len(ROWS + KNOWN_TO_DIFFER + CELLS)} assertions, {len(described)} pairs of an assertion and an output:")
    print(", ".join(f"{number} {kind}" for kind, number in counts.most_common()))
    return int(any(kind.isupper() for kind in counts))


if __name__ == "__main__":
    sys.exit(main())
