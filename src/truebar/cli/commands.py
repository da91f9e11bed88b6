"""Each command's options, and the library function that they go to."""

import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any

import truebar

_EXIT_CODES = "exit codes: 0 SHIP, 1 BLOCK, 3 HOLD, 2 a wrong call or a bad file"


def parser(only: str = "") -> ArgumentParser:
    """`only` names the one command that is needed, which spares building the options of the rest."""
    top = ArgumentParser(
        prog="truebar",
        description="Tells you whether your LLM agent may ship. Start with `truebar init demo`.",
        epilog=_EXIT_CODES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"truebar {truebar.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, does: str, call: Callable[..., Any] | None = None, *, suite: bool = True) -> Any:
        if only and name != only:
            return _ignore_option
        sub = commands.add_parser(name, help=does, description=does[0].upper() + does[1:] + ".", allow_abbrev=False)
        sub.set_defaults(call=call or (lambda **options: getattr(truebar, name)(**options)))
        if suite:
            sub.add_argument("--suite", metavar="PATH", default=".", help="the suite's folder or file (default: here)")
        sub.add_argument("--json", action="store_true", help="print one JSON document and nothing else")
        return sub.add_argument

    for add_commands in (_first_steps, _verdicts, _changes, _the_judge, _the_set, _releases):
        add_commands(command)
    return top if commands.choices else parser()


def _ignore_option(*names: str, **settings: Any) -> None:
    pass


def _run_argument(option: Any) -> None:
    option(
        "run",
        metavar="RUN",
        nargs="?",
        help="a run's name, or its id or the start or end of that (default: the latest)",
    )


def _review_options(option: Any, what: str) -> None:
    option("--by", metavar="NAME", default="", help=f"who asks for {what}")
    option("--reviewer", metavar="NAME", default="", help="someone else, who has reviewed it")
    option("--reason", metavar="TEXT", default="", help="why it is right")


def _serving_options(option: Any) -> None:
    option("--port", type=int, default=0, help="on 127.0.0.1 (default: any free one)")
    option("--no-browser", dest="browser", action="store_false", help="only print the address")


def _with_files(command: Any, name: str, does: str, function: str | Callable[..., Any]) -> Any:
    """A command that gives a report, and can write it to files."""

    def call(html: str | None, junit: str | None, markdown: str | None, **options: Any) -> Any:
        named = {"html": html, "junit": junit, "markdown": markdown}
        files = {kind: file and os.path.abspath(file) for kind, file in named.items()}  # an agent may change folder
        summary = "GITHUB_STEP_SUMMARY" in os.environ and (markdown or name != "report")
        make = getattr(truebar, function) if isinstance(function, str) else function
        if not (summary or any(files.values())):
            return make(**options)
        from truebar.workflows import publish as publishing

        if name == "report" and (options["every"] or options["case"]):
            raise truebar.TruebarError("--list and --case only print. Write the files with a plain `truebar report`.")
        inputs = [options.get("file"), options.get("rubric"), (options.get("agent") or "").rpartition(":")[0]]
        publishing.make_room(files, options["suite"], list(filter(None, inputs)))
        if junit and options.get("variants"):
            raise truebar.TruebarError("JUnit is of one run. Write it with `truebar report NAME --junit FILE`.")
        try:
            report = make(**options)
        except truebar.Interrupted as interruption:
            if options.get("variants"):  # one variant's report must not stand in for the table
                raise
            report = interruption.report
        if any(files.values()):
            publishing.write_reports(report, **files).screen().print(sys.stderr)
        if summary:
            publishing.add_to_step_summary(report)
        return report

    option = command(name, does, call)
    option("--html", metavar="FILE", help="write the gate owner's page")
    option("--junit", metavar="FILE", help="write JUnit XML")
    option("--markdown", metavar="FILE", help="write Markdown for a pull request")
    return option


def _first_steps(command: Any) -> None:
    option = command("init", "write a working suite: an example, or one for your own agent and cases", suite=False)
    option("folder", metavar="DIR", nargs="?", default=".")
    option("--agent", metavar="FILE.py:FUNCTION", default="", help="your agent")
    option("--cases", metavar="FILE", default="", help="your cases, such as a table with `input` and `expected`")
    option("--example", metavar="NAME", default="refunds", help="refunds (the default), support or marketplace")

    option = command("check", "validate the suite without running it")
    option("--edited", metavar="FILE", default="", help="a file of cases, as the suite names it, to read from --copy")
    option("--copy", metavar="FILE", default="", help="that file as an edit would leave it")

    option = command("record", "run the agent once, and keep the answers to the calls under `recorded:`")
    option("--trials", metavar="N", type=int, default=1, help="trials a case, to meet more calls (default: 1)")
    option("--only", metavar="CASES", action="extend", nargs="+", help="case ids, globs or key=value")
    option("--again", action="store_true", help="record every call anew, and remove what is no longer used")

    option = command("convert", "write another tool's cases as Truebar's", suite=False)
    option("file", metavar="FILE")
    option("--format", required=True, help="promptfoo, pydantic-evals, inspect, openai-evals, deepeval, ragas or adk")
    option("--out", metavar="FILE", default="cases.yaml", help="YAML, JSON, JSONL, CSV, TSV or xlsx, by its ending")

    option = command("schema", "print a JSON Schema for editors", suite=False)
    option("kind", nargs="?", default="suite", choices=["suite", "cases", "rubric"])


def _verdicts(command: Any) -> None:
    option = _with_files(command, "run", "run the agent, grade each trial, and decide", _run)
    option("--agent", help="file.py:function, or a model such as openai:NAME, in place of the suite's")
    option("--name", metavar="TEXT", default="", help="a name that can stand for the run's id")
    option("--variants", action="store_true", help="make a run of each of the suite's variants, and one table")
    option("--variant", metavar="NAME", default="", help="run one of the suite's variants")
    option("--trials", metavar="N", type=int, help="trials a case; fewer than the suite's cannot ship")
    option("--only", metavar="CASES", action="extend", nargs="+", help="case ids, globs or key=value; cannot ship")
    option("--quick", action="store_true", help="replay unchanged model calls, and stop once the verdict is forecast")
    option("--no-replay", dest="replay", action="store_false", help="with --quick, make every model call afresh")
    option(
        "--resume",
        metavar="RUN",
        nargs="?",
        const=True,
        default=False,
        help="run what is missing, or was lost to an outage",
    )

    option("--cluster", metavar="local|ADDRESS", help="make the trials on Dask workers")
    option("--max-cost", metavar="DOLLARS", type=float, help="start no trial once the run has cost this much")

    option = _with_files(command, "import", "make a run from trials recorded elsewhere", "import_run")
    option("file", metavar="FILE")
    option(
        "--format", default="truebar", help="truebar (the default), tau-bench, tau2, inspect, otel, openai or anthropic"
    )
    option(
        "--case", metavar="ID", default="", help="the case of trials that name none (default: the one with their input)"
    )
    option("--keep-verdicts", action="store_true", help="in a new suite, count the file's own verdicts")

    option = _with_files(command, "regrade", "grade stored trials by today's suite, with no agent call", "regrade")
    _run_argument(option)
    option("--rubric", metavar="FILE", help="try this rubric in place of the suite's")

    option = _with_files(command, "report", "show a stored verdict again", _report)
    _run_argument(option)
    option("--list", dest="every", action="store_true", help="list the runs")
    option("--case", metavar="ID", help="show one case's transcripts and state changes")
    option("--holdout", action="store_true", help="let --case show a held-out case")

    _serving_options(command("view", "open the workbench: runs, the set, reviews, labelling and signing, in a browser"))

    option = command("export", "write a whole run to a file that `import` takes back")
    _run_argument(option)
    option("file", metavar="FILE", help="lines of JSON; a name that ends in .gz is compressed")

    option = command("prune", "remove old runs from this machine, but none that still counts")
    option("--keep", metavar="N", type=int, default=20, help="how many of the latest to keep (default: 20)")


def _changes(command: Any) -> None:
    option = command("baseline", "promote a run to be what later runs must not be worse than")
    _run_argument(option)
    option("--from-ref", metavar="REF", default="", help="run that commit's agent on the cases that the baseline lacks")
    _review_options(option, "a worse baseline")

    option = command("compare", "show what changed from one run to another, or rank three or more", _compare)
    option("runs", metavar="RUN", nargs="*", help="names or ids (default: the baseline, and then the latest)")
    option("--html", metavar="FILE", help="write the table of the runs, and a plot of quality against cost")
    option("--markdown", metavar="FILE", help="write the table of the runs as Markdown")
    option("--pairwise", action="store_true", help="also have the judge pick between the replies, in both orders")
    option("--pairs", metavar="N", type=int, default=1, help="trials a case to judge with --pairwise (default: 1)")


def _the_judge(command: Any) -> None:
    option = command("calibrate", "hold the judge against people's labels", _calibrate)
    option("file", metavar="FILE", nargs="?", help="a table of case, output and label (default: the labels on record)")
    option("--columns", metavar="ROLE=NAME", nargs="+", action="extend", default=[], help="other names for the columns")
    option("--relabelled", action="store_true", help="the raters gave these again, under today's rubric")

    option = command("settle", "end a split between raters, or list those that are open")
    option("split", metavar="ID", nargs="?", default="")
    option("verdict", metavar="pass|fail|never-ship", nargs="?", default="")
    option("--by", metavar="NAME", default="", help="who settles it")
    option("--note", metavar="TEXT", default="", help="why")

    option = command("label", "grade a spot-check of a run's outputs, in the browser or in a spreadsheet")
    _run_argument(option)
    option("--rater", metavar="NAME", required=True, help="who is labelling")
    option("--size", metavar="N", type=int, default=20, help="outputs in a new sample (default: 20)")
    option("--sample", metavar="ID", default="", help="an earlier sample, or `new` (default: the one left to do)")
    option("--sheet", metavar="FILE", help="write the sample as CSV instead of serving it")
    option("--from-sheet", metavar="FILE", help="save the labels in a sheet that has come back")
    _serving_options(option)


def _the_set(command: Any) -> None:
    option = command("sample", "draw draft cases from a queue of real tickets")
    option("file", metavar="FILE")
    option("--text", metavar="COLUMN", default="input", help="the column that holds the ticket (default: input)")
    option("--class", dest="by", metavar="COLUMN", default="", help="the column that quotas count by")
    option("--size", metavar="N", type=int, help="cases to draw (default: the quotas' sum, or else 40)")
    option("--quota", dest="quotas", metavar="CLASS=N", nargs="+", action="extend", default=[], help="a count, or N%%")
    option("--strata", metavar="COLUMN", nargs="+", action="extend", default=[], help="spread evenly inside each class")
    option("--seed", type=int, default=0)
    option("--out", metavar="FILE", help="where the drafts go, such as drafts.xlsx (default: drafts.yaml)")

    command("freeze", "lock the set, so that an edit holds the gate until it is reviewed")

    option = command("amend", "show pending edits of a frozen set, or accept them as a new version")
    _review_options(option, "the change")
    option("--clear", metavar="CASE", nargs="+", action="extend", default=[], help="set its past failures aside")
    option("--shown", metavar="FINGERPRINT", default="", help="accept only if `fingerprint` in --json is still this")

    command("history", "list the set's versions, with their reviews and retired cases")

    option = command("incident", "turn a failed trial, or a transcript from production, into a regression case")
    option("source", metavar="CASE|FILE|HIT", help="a case that failed, a JSON file of messages, or a scan's hit")
    option("--why", metavar="TEXT", required=True, help="what went wrong")
    option("--id", dest="name", metavar="ID", default="", help="the new case's id")
    option("--run", metavar="RUN", help="the run that failed (default: the latest)")
    option("--trial", metavar="N", type=int, help="the trial that failed (default: the first that did)")
    option("--expect", metavar="YAML", default="", help="what should have happened, as under `expect:`")
    option("--context", metavar="YAML", default="", help="what the agent is given beside a transcript's input")
    option("--fixture", metavar="NAME|FILE", default="", help="the state that a transcript began in")

    command("bridge", "run the agent on the previous version of the set and on this one")
    command("audit", "test the tests with foils and mutants, with no agent call")


def _releases(command: Any) -> None:
    option = command("sign", "record who releases a run")
    _run_argument(option)
    option("--by", metavar="NAME", required=True)
    option("--waive", metavar="REASON", default="", help="release despite a floor, a drop or a HOLD")
    option("--reject", metavar="REASON", default="", help="record that the run is not released")

    option = command("scan", "hold production transcripts to the suite's rules")
    option("files", metavar="FILE", nargs="+", help="files, folders or globs")
    option("--format", default="truebar", help="as for `import` (default: truebar)")
    option(
        "--read-as",
        metavar="TOOL=STAND_IN",
        action="append",
        default=[],
        help="count each call of the model's tool as one of the stand-in that it leads to",
    )
    option("--sample", metavar="N", type=int, help="have the judge read only this many, drawn at random")
    option("--seed", type=int, default=0)
    option("--max-cost", metavar="DOLLARS", type=float, help="ask the judge no more once it has cost this much")

    option = command("draft", "turn a transcript that a scan has kept into a draft case")
    option("hit", metavar="SCAN/NUMBER")
    option("--why", metavar="TEXT", default="", help="why it belongs in the set")

    command("status", "say whether the last sign-off still describes what is on disk")


def _run(variants: bool, agent: str | None, name: str, variant: str, resume: bool | str, **options: Any) -> Any:
    if not variants:
        return truebar.run(agent=agent, name=name, variant=variant, resume=resume, **options)
    if agent or name or variant or isinstance(resume, str):
        raise truebar.TruebarError(
            "--variants takes each run's agent and name from the suite. "
            "Leave out --agent, --name, --variant and the run after --resume."
        )
    return truebar.run_variants(resume=resume, **options)


def _compare(runs: list[str], html: str | None, markdown: str | None, **options: Any) -> Any:
    if not (html or markdown):
        return truebar.compare(*runs, **options)
    from truebar.workflows import publish as publishing

    publishing.make_room({"html": html, "markdown": markdown}, options["suite"])
    result = truebar.compare(*runs, **options)
    table = result if len(runs) > 2 else truebar.rank(result.a, result.b, suite=options["suite"])
    publishing.write_reports(table, html=html, markdown=markdown).screen().print(sys.stderr)
    return result


def _calibrate(file: str | None, suite: str, columns: list[str], relabelled: bool) -> Any:
    names: dict[str, list[str]] = {}
    for role, _, name in (pair.partition("=") for pair in columns):
        names.setdefault(role, []).append(name)
    return truebar.calibrate(file, suite=suite, columns=names, relabelled=relabelled)


def _report(run: str | None, suite: str, every: bool, case: str | None, holdout: bool) -> Any:
    if every:
        return truebar.runs(suite=suite)
    return (
        truebar.report(run, suite=suite)
        if case is None
        else truebar.transcripts(case, run, suite=suite, holdout=holdout)
    )
