"""The formats that `convert` reads."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from truebar.converters.adk import adk
from truebar.converters.base import Conversion, Draft
from truebar.converters.datasets import deepeval_golden, drafts_of, inspect_sample, openai_sample, ragas_sample
from truebar.converters.promptfoo import promptfoo
from truebar.converters.pydantic_evals import pydantic_evals

DATASETS: dict[str, Callable[[Path, Conversion], Iterator[Draft]]] = {
    "promptfoo": promptfoo,
    "pydantic-evals": pydantic_evals,
    "inspect": partial(drafts_of, ("input", "question"), inspect_sample),
    "openai-evals": partial(drafts_of, ("input",), openai_sample),
    "deepeval": partial(drafts_of, ("input", "scenario"), deepeval_golden),
    "ragas": partial(drafts_of, ("user_input", "question"), ragas_sample),
    "adk": adk,
}
