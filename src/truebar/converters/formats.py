"""The formats that `convert` reads."""

from collections.abc import Callable, Iterator
from pathlib import Path

from truebar.converters import datasets
from truebar.converters.adk import adk
from truebar.converters.base import Conversion, Draft
from truebar.converters.promptfoo import promptfoo

DATASETS: dict[str, Callable[[Path, Conversion], Iterator[Draft]]] = {
    "promptfoo": promptfoo,
    "pydantic-evals": datasets.pydantic_evals,
    "inspect": datasets.inspect_dataset,
    "openai-evals": datasets.openai_evals,
    "deepeval": datasets.deepeval,
    "ragas": datasets.ragas,
    "adk": adk,
}
