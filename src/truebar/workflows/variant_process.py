"""A variant's run, in a process of its own.

Only a new process is sure to hold no module, cached client or library setting that was made under other variables.
"""

import json
import os
import subprocess
import sys

from msgspec import Struct
from msgspec.structs import asdict

from truebar.errors import TruebarError
from truebar.reporting.results.report import Interrupted, Report
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite, suite_file
from truebar.suite.variants import shaping_variables, variables_of, variant_named
from truebar.types import StrPath, Variant
from truebar.usercode.process import catching_signals, taking_turn

_START = """
import json, sys
path, suite, options = json.loads(sys.argv.pop())
sys.path[:] = dict.fromkeys([*(entry for entry in sys.path if entry not in path), *path])
from truebar.cli.main import run_variant
run_variant(suite, options)
"""


class RunOptions(Struct):
    """What `run` was given, besides the suite and the agent."""

    trials: int | None
    only: str | list[str] | None
    quick: bool
    replay: bool
    resume: bool | str
    max_cost: float | None
    cluster: str | None
    name: str
    variant: str
    progress: bool


def run_apart(suite: StrPath, options: RunOptions) -> Report:
    from truebar.workflows.report import report

    path, name = suite_file(suite), options.variant
    variant = variant_named(read_suite(path).config, name)
    refuse_remote(name, variant, options.cluster)
    command = [sys.executable, "-P", "-c", _START, json.dumps([list(map(str, sys.path)), str(path), asdict(options)])]
    with (
        taking_turn(),  # a suite in another thread may have changed the environment
        subprocess.Popen(command, env=os.environ | variables_of(variant), stdout=subprocess.PIPE) as process,
        catching_signals(process.terminate) as interrupted,
    ):
        printed = process.communicate()[0]
    try:
        answer = json.loads(printed)
    except ValueError:
        answer = {"error": f"its process ended with code {process.returncode}, and no verdict. Try --resume."}
    if interrupted.is_set():
        # A whole run's report would give its exit code to a command that was cut short.
        so_far = report(answer["run"], suite=path) if "run" in answer else None
        raise Interrupted(so_far) if so_far is not None and so_far.exit_code else KeyboardInterrupt
    if "run" not in answer:
        raise TruebarError(f"The variant `{name}`: {answer['error']}")
    return report(answer["run"], suite=path)


def refuse_remote(name: str, variant: Variant, cluster: str | None) -> None:
    if variant.env and cluster not in (None, "local"):
        raise TruebarError(
            f"The variant `{name}` sets variables, and a cluster's workers have their own. "
            "Use --cluster local, or give the variant an `agent` in place of its `env`."
        )


def refuse_overridden(suite: Suite, name: str) -> None:
    """Once the agent is imported. Every variant would otherwise be the same agent under another name."""
    if not name:
        return
    started_with = suite.workspace.environment
    for variable in shaping_variables(variant_named(suite.config, name), started_with):
        if os.environ.get(variable) != started_with.get(variable):
            raise TruebarError(
                f"{suite.where('variants', name, 'env', variable)}: the agent's code sets {variable} itself, as "
                "`load_dotenv(override=True)` does. Have it keep a value that is already set."
            )
