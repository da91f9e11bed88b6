"""The one error that Truebar raises for a wrong call or a bad file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MOST_PROBLEMS_SHOWN = 50
MISSPELLING = 0.8  # how alike two names must be for one to be taken for a slip


class TruebarError(Exception):
    """A wrong call or a bad file. The message names the cause and the next step."""


class Problems:
    """Gathers mistakes, so that one pass over the files reports them all."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def add(self, where: str, message: str) -> None:
        self._found[f"{where}: {message}"] = None

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keep an error that ends one file's reading, and go on to the next."""
        try:
            yield
        except TruebarError as error:
            self.keep(error)

    def keep(self, error: TruebarError) -> None:
        self._found[str(error)] = None

    def take(self) -> list[str]:
        """Those found so far, which are then forgotten."""
        found, self._found = list(self._found), {}
        return found

    def as_error(self) -> TruebarError:
        lines = list(self._found)
        if len(lines) > MOST_PROBLEMS_SHOWN:
            lines[MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MOST_PROBLEMS_SHOWN} more"]
        return TruebarError("\n".join(lines))

    def raise_any(self) -> None:
        if self._found:
            raise self.as_error()


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that is most like this one, if any is like enough."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, list(known), 1, likeness)), None)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest right name, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := nearest(name.casefold(), list(by_folded)[:2000]):
        return f"Did you mean `{by_folded[near]}`?"
    if not by_folded:
        return "There are none to choose from."
    choices = list(by_folded.values())
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a missing optional package into the command that installs it."""
    try:
        yield
    except ImportError as error:
        from importlib.metadata import requires

        # The packages themselves, since Truebar's own name would send pip looking for it.
        listed = [line.partition(";") for line in requires("truebar") or ()]
        packages = " ".join(f'"{name.strip()}"' for name, _, when in listed if f"'{extra}'" in when.replace('"', "'"))
        raise TruebarError(
            f"{feature} needs `{error.name}`, from the `{extra}` extra. Install it with: pip install {packages}"
        ) from None


class MissingColumnError(TruebarError):
    """A table lacks a column that it needs."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column
