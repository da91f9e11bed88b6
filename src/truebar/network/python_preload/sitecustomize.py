"""Many Python clients heed no proxy variable, so this folder is first on a command's PYTHONPATH.

It runs in the command's interpreter, which may be of any age and have no Truebar.
"""

import os
import sys


def _run_the_hidden_one():  # type: ignore[no-untyped-def]
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if hasattr(sys, "addaudithook") and os.environ.get("TRUEBAR_PROXY"):  # from Python 3.8
    __import__("_truebar").install()
_run_the_hidden_one()  # type: ignore[no-untyped-call]
