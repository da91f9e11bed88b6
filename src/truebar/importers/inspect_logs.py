"""Inspect's logs, as JSON or as .eval archives."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import parse_json
from truebar.files.shapes import of_shape
from truebar.files.text import display_path, read_bytes, read_text
from truebar.importers.base import ImportedTrial, attempt_of, reading
from truebar.importers.inspect_events import attached, transcript_of
from truebar.llm.prices import price_of
from truebar.llm.wire.base import usage_of
from truebar.llm.wire.messages import text_of
from truebar.types import Usage
from truebar.values import fold, split_reasoning
from truebar.wording import show

_SCORES = {"c": True, "yes": True, "true": True, "1": True, "1.0": True}
_SCORES |= dict.fromkeys(("i", "n", "no", "false", "0", "0.0"), False)
_NEWEST_VERSION = 2


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    name = display_path(path)
    with of_shape(name, "an Inspect log"):
        header, samples = _archive(path) if path.suffix.lower() == ".eval" else _json(path)
        planned = header["eval"]
        sample_ids = planned.get("dataset", {}).get("sample_ids") or ()
        if (version := header.get("version", 1)) > _NEWEST_VERSION:
            raise TruebarError(f"{name}: Truebar does not know version {version} of Inspect's logs. Upgrade Truebar.")
        if (status := header.get("status", "success")) != "success" and not sample_ids:
            raise TruebarError(
                f"{name}: its status is `{status}`, and it does not say which samples are missing. Finish the eval."
            )
        for sample_id in sample_ids:
            yield ImportedTrial(name, str(sample_id), planned.get("config", {}).get("epochs") or 1, None)
        for sample in samples:
            with reading(where := f"{name} (sample {sample['id']})", problems):
                yield _trial(where, sample)


def _parse(text: str, name: str) -> Any:
    return parse_json(text, name, nan_as_null=True)


def _json(path: Path) -> tuple[Any, Any]:
    log = _parse(read_text(path, limits.IMPORT_BYTES), display_path(path))
    return log, log.get("samples") or ()


def _archive(path: Path) -> tuple[Any, Any]:
    with suppress(ImportError):  # teaches zipfile the compression of newer logs, before Python 3.14
        import_module("zipfile_zstd")
    try:
        archive = zipfile.ZipFile(io.BytesIO(read_bytes(path, limits.IMPORT_BYTES)))
        if sum(member.file_size for member in archive.infolist()) > limits.IMPORT_BYTES:
            raise TruebarError(f"{display_path(path)}: it unpacks past the limit of {limits.IMPORT_BYTES:,} bytes.")
        names = dict.fromkeys(archive.namelist())
        first = "header.json" if "header.json" in names else "_journal/start.json"
        wanted = [first, *(name for name in names if name.startswith("samples/") and name.endswith(".json"))]
        header, *samples = (_parse(archive.read(name).decode(), f"{display_path(path)}/{name}") for name in wanted)
    except NotImplementedError:
        raise TruebarError(f"{display_path(path)}: its compression needs a package: pip install zipfile-zstd") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise TruebarError(
            f"{display_path(path)}: this is not a whole .eval archive ({error}). Copy it again."
        ) from None
    return header, samples


def _trial(where: str, sample: dict[str, Any]) -> ImportedTrial:
    transcript = transcript_of(sample)
    scores = sample.get("scores") or {}
    verdicts = {scorer: _SCORES.get(fold(str(score["value"]))) for scorer, score in scores.items()}
    output = attached(sample.get("output") or {}, sample.get("attachments") or {})
    reason = (output.get("choices") or [{}])[0].get("stop_reason")
    transcript.ending = "" if reason in (None, "unknown") else reason  # its word for one that the provider left out
    attempt = attempt_of(
        transcript if sample.get("messages") or transcript.calls else None,
        output=_completion(output),
        passed=_overall(list(verdicts.values())),
        error=_error(sample),
        seconds=sample.get("total_time"),
        usage=[_usage(model, used, sample) for model, used in (sample.get("model_usage") or {}).items()],
    )
    if limit := sample.get("limit"):
        attempt.broke_off = f"it ran into Inspect's {limit.get('type')} limit"
    if failed := [scorer for scorer, verdict in verdicts.items() if verdict is False]:
        attempt.recorded_reason = f"it failed the scorer {' and '.join(failed)}"
    if sample.get("error_retries"):
        transcript.unread.add("the attempts that Inspect retried")
    draft = {"input": sample["input"] if isinstance(sample["input"], str) else transcript.first_request}
    if target := sample.get("target"):
        draft["why"] = f"Inspect's target: {show(target, 300)}"
    return ImportedTrial(where, str(sample["id"]), int(sample["epoch"]), attempt, draft, unread=transcript.unread)


def _completion(output: dict[str, Any]) -> Any:
    """What Inspect's scorers read. An agent that submits its answer has it here, and not in its last message."""
    message = (output.get("choices") or [{}])[0].get("message") or {}
    text = output.get("completion") or text_of(message.get("content"))
    return split_reasoning(text)[1] if text else UNSET


def _error(sample: dict[str, Any]) -> str:
    if (marked := sample.get("invalidation")) is not None:
        return f"the sample was invalidated: {marked.get('reason') or 'no reason is given'}"
    if failure := sample.get("error"):
        return str(failure.get("message") or "the sample failed")
    return str((sample.get("output") or {}).get("error") or "")


def _overall(verdicts: list[bool | None]) -> bool | None:
    """Every scorer must pass. A partial or unknown score is no verdict, rather than a guess."""
    if False in verdicts:
        return False
    return None if not verdicts or None in verdicts else True


def _usage(model: str, used: dict[str, Any], sample: dict[str, Any]) -> Usage:
    read, written = used.get("input_tokens_cache_read") or 0, used.get("input_tokens_cache_write") or 0
    given, made = used.get("input_tokens"), used.get("output_tokens")
    # Older logs count cached tokens in the input, as their total shows.
    if given is not None and given + (made or 0) != used.get("total_tokens"):
        given += read + written
    usage = usage_of(model, given, made, read, written, used.get("reasoning_tokens"))
    usage.calls = sum(event.get("model") == model for event in sample.get("events") or ()) or 1
    usage.cost = used.get("total_cost") or price_of(usage, model.partition("/")[0])
    return usage
