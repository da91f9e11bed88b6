"""The suite's `variants`, and the names that a run may have."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from truebar.credentials import is_surely_secret
from truebar.errors import TruebarError, suggest
from truebar.identity.agents import ON_THIS_MACHINE
from truebar.identity.variables import with_variables
from truebar.suite.schema import Config
from truebar.types import AgentSettings, Variant
from truebar.values import as_text

_LONGEST_NAME = 80


def name_mistake(name: str) -> str:
    if name in ("latest", "baseline"):
        return f"`{name}` already stands for a run. Choose another name."
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip() and name[0] != "-"):
        return (
            f"a name is one line of 1 to {_LONGEST_NAME} characters, with no space at an end and no `-` at the start."
        )
    return ""


def variant_mistakes(config: Config, folder: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each with its keys under `variants`. They are found before the first variant's run is paid for."""
    for name, variant in config.variants.items():
        if mistake := name_mistake(name):
            yield (name,), mistake
        agent = variant.agent or config.agent
        if not agent:
            yield (name,), "neither this variant nor the suite has an agent. Add `agent: file.py:function`."
        file = variant.agent.rpartition(":")[0] if isinstance(variant.agent, str) else ""
        if file.endswith(".py") and not (folder / file).is_file():
            yield (name, "agent"), f"there is no file {file}. Paths start at the suite's folder."
        for variable, value in variant.env.items():
            keys = name, "env", variable
            if not variable or "=" in variable or "\0" in f"{variable}{value}":
                yield keys, "this cannot be an environment variable. Write it as `NAME: value`."
            elif isinstance(agent, AgentSettings) and agent.http and f"${{{variable}}}" not in str(agent.headers):
                yield (
                    keys,
                    f"{variable} cannot reach an `http` agent. Give the variant an `agent` with its own address.",
                )


def variant_named(config: Config, name: str) -> Variant:
    if name not in config.variants:
        step = suggest(name, config.variants) if config.variants else "Add it under `variants:`."
        raise TruebarError(f"The suite has no variant `{name}`. {step}")
    return config.variants[name]


def variables_of(variant: Variant) -> dict[str, str]:
    """As the environment takes them. `${NAME}` is another variable's value, which is then a secret."""
    return {variable: with_variables(as_text(value)) for variable, value in variant.env.items()}


def names_a_local_server(variant: Variant) -> bool:
    """Replay takes all servers on this machine for one, since their ports change."""
    places = [as_text(variant.agent), *(f"//{value}" for value in variables_of(variant).values())]
    return any(map(ON_THIS_MACHINE.search, places))


def shaping_variables(variant: Variant, environment: Mapping[str, str]) -> list[str]:
    """A secret is no part of an agent."""
    return [name for name in variables_of(variant) if not is_surely_secret(name, environment.get(name, ""))]
