"""The entry point: parse, call, print, exit."""

import atexit
import gc
import json
import os
import sys
import threading
import traceback
from contextlib import suppress
from typing import IO, Any, NoReturn

from truebar.cli.commands import parser
from truebar.errors import TruebarError

WRONG_CALL = 2
INTERRUPTED = 130


def main() -> NoReturn:
    words = sys.argv[1:] or ["--help"]
    carry_out(vars(parser(only=words[0]).parse_args(words)))


def run_variant(suite: str, options: dict[str, Any]) -> NoReturn:
    """The start of a variant's own process."""
    from truebar.workflows.run import run_here
    from truebar.workflows.variant_process import RunOptions

    carry_out({"json": True, "call": run_here, "suite": suite, "options": RunOptions(**options)})


def carry_out(options: dict[str, Any]) -> NoReturn:
    # Imports and a large suite make many long-lived objects, which the default setting would keep rescanning.
    gc.set_threshold(200_000, 20, 50)
    leave = os._exit
    out = _claim_stdout()
    code = _execute(options, out)
    # Not sys.exit, which would wait for any thread that an agent left hanging.
    hooks = threading.Thread(target=atexit._run_exitfuncs, daemon=True)
    hooks.start()
    hooks.join(5)
    for stream in (out, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    leave(code)


def _claim_stdout() -> IO[str]:
    """Whatever the suite's code prints, and its child processes too, goes to stderr."""
    out = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return out


def _execute(options: dict[str, Any], out: IO[str]) -> int:
    as_json, call = options.pop("json"), options.pop("call")
    try:
        try:
            result = call(**options)
        except KeyboardInterrupt as interruption:
            if (result := getattr(interruption, "report", None)) is None:
                return INTERRUPTED
        with suppress(BrokenPipeError):
            if as_json:
                print(result.as_json(), file=out, flush=True)
            else:
                result.screen().print(out)
        return int(result.exit_code)
    except TruebarError as error:
        message = str(error)
    except OSError as error:
        message = (
            f"{error.filename or 'A file'}: {error.strerror or error}. Check the path, its rights and the free space."
        )
    except Exception:
        # Python's own exit code would read as BLOCK.
        message = f"{traceback.format_exc()}This is a fault in Truebar, and no verdict was reached."
    from truebar.reporting.screen import visible  # --help and --version load none of the library

    print(visible(message, keep="\n"), file=sys.stderr)
    if as_json:
        with suppress(OSError):
            print(
                json.dumps({"error": visible(message, keep="\n")}, indent=1, ensure_ascii=False), file=out, flush=True
            )
    return WRONG_CALL
