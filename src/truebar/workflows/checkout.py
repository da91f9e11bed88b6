"""Today's set around the agent of another commit, in a scratch clone."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_document
from truebar.files.writing import as_yaml, write_whole
from truebar.identity.git import git, repository_of
from truebar.identity.worktree import RECORD
from truebar.suite.model import Suite
from truebar.usercode.process import as_if_at

_NOT_IN_GIT = (".env", "node_modules")


@contextmanager
def suite_at_commit(suite: Suite, ref: str, opened: Iterable[str]) -> Iterator[Path]:
    """Gives the suite file there. `opened` are the data files that the set's own code reads."""
    if (top := repository_of(suite.folder)) is None:
        raise TruebarError("--from-ref needs the suite to be in a git repository.")
    try:
        commit = git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    except TruebarError:
        raise TruebarError(f"git knows no commit `{ref}`. In CI, fetch it first.") from None
    with tempfile.TemporaryDirectory(prefix="truebar-", ignore_cleanup_errors=True) as scratch:
        clone = Path(scratch, top.name).resolve()
        git(top, "clone", "--quiet", "--shared", "--no-checkout", ".", str(clone))
        git(clone, "checkout", "--quiet", "--detach", commit)
        suite_file = clone / suite.path.relative_to(top)
        settings = _settings(suite, suite_file)
        own = [*map(Path, suite.workspace.set_files), *suite.own_code, *(suite.folder / name for name in opened)]
        for path in (path.resolve() for path in own):
            if path.is_relative_to(top) and path != (suite.folder / suite.config.history).resolve():
                _copy(path, clone / path.relative_to(top))
        for path in (folder / name for folder in {top, suite.folder} for name in _NOT_IN_GIT):
            if path.exists() and not (link := clone / path.relative_to(top)).exists():
                link.symlink_to(path)
        shutil.rmtree(suite_file.parent / RECORD, ignore_errors=True)
        write_whole(suite_file, as_yaml(settings))
        with as_if_at(top, clone):
            yield suite_file


def _settings(suite: Suite, earlier_file: Path) -> dict[str, object]:
    """Today's, with the agent that the suite named then."""
    settings = read_document(suite.path, Problems()).data
    with suppress(TruebarError, LookupError, TypeError):
        settings["agent"] = read_document(earlier_file, Problems()).data["agent"]
    return {key: value for key, value in settings.items() if key not in ("history", "requires", "watch")}


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
