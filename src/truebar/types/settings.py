"""How a suite names its agent and its models."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta

from truebar.types.base import Natural, UserWritten

PROVIDERS = ("openai:", "anthropic:", "azure:", "bedrock:", "gemini:", "vertex:")


class Price(UserWritten):
    """US dollars for a million tokens. `cached` is for input that is read from a cache, if that costs less."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]
    cached: Annotated[float, Meta(ge=0)] | None = None


class ModelSettings(UserWritten, kw_only=True):
    """`model` is PROVIDER:NAME, such as openai:gpt-5-mini, or file.py:function.

    `options` join each request's body. `${NAME}` in a header is a variable.
    """

    model: str = ""
    base_url: str = ""
    api_key_env: str = ""
    api: Literal["chat", "responses"] = "chat"
    temperature: float | None = None
    max_tokens: Natural | None = None
    options: dict[str, Any] | None = None
    price: Price | None = None
    retries: Annotated[int, Meta(ge=0, le=10)] = 3
    headers: dict[str, str] | None = None


class AgentSettings(ModelSettings, kw_only=True):
    """One of: a `model` with a prompt, an `http` address, or a `command`.

    `stream` is the key, or dotted path, under which each chunk of a streamed answer has its text.
    """

    http: str = ""
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    prompt: str = ""
    max_steps: Natural = 20
    stream: str = ""


class JudgeSettings(ModelSettings, kw_only=True):
    """The model that grades what no pattern can. With no `model` yet, raters can still try the rubric."""

    rubric: str = ""
    spot_check_days: Natural = 30


class Variant(UserWritten):
    """Another agent to try: the suite's with these variables set, or the one in `agent`, or both."""

    env: dict[str, str | int | float | bool] = {}
    agent: str | AgentSettings | None = None


# What a suite or a call gives as the agent: `file.py:function`, settings, or the function itself.
AgentSpec = str | AgentSettings | Callable[..., Any]
