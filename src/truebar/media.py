"""Images and turns in inputs and results, in the forms that providers' messages give them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from truebar.lazy_regex import lazy_regex
from truebar.values import NOT_JSON, as_text, digest, encode

_TEXT_TYPES = ("text", "input_text", "output_text")
_IMAGE_TYPES = ("image_url", "input_image", "image")
_DATA_URL = lazy_regex(r"data:(image/[\w.+-]+);base64,([A-Za-z0-9+/=]{40,})")


class Image(NamedTuple):
    """`url` may be a data: URL."""

    url: str

    @property
    def inline(self) -> tuple[str, str] | None:
        """Its media type and its base64 text, if it holds them itself."""
        header, _, data = self.url.partition(";base64,")
        return (header.removeprefix("data:"), data) if data and header.startswith("data:") else None


def image_of(part: dict[str, Any]) -> Image | None:
    """The image that one part of a message is, as OpenAI, Anthropic, LangChain or MCP write it."""
    if part.get("type") not in _IMAGE_TYPES:
        return None
    source = part.get("image_url") or part.get("source") or part
    fields = source if isinstance(source, dict) else {"url": source}
    kind = fields.get("media_type") or fields.get("mime_type") or fields.get("mimeType")
    data = fields.get("data") or fields.get("base64")
    url = f"data:{kind};base64,{data}" if kind and data else fields.get("url")
    return Image(url) if isinstance(url, str) and url.startswith(("data:image/", "https://", "http://")) else None


def without_images(value: Any, found: list[Image]) -> Any:
    """The value with a mark in place of each image, which joins those `found`."""
    with suppress(*NOT_JSON):
        if b"image" not in encode(value):  # every form of one has the word
            return value
    return _marked(value, found)


def _marked(value: Any, found: list[Image]) -> Any:
    def mark(image: Image) -> str:
        if image not in found:
            found.append(image)
        return f"[image {found.index(image) + 1}, {digest(image.url)[:8]}]"

    if isinstance(value, str):
        return _DATA_URL.sub(lambda url: mark(Image(url[0])), value) if ";base64," in value else value
    if isinstance(value, list):
        return [_marked(item, found) for item in value]
    if not isinstance(value, dict):
        return value
    if image := image_of(value):
        return mark(image)
    return {key: _marked(item, found) for key, item in value.items()}


class InputTurn(NamedTuple):
    role: str
    parts: list[str | Image]

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def is_text(self) -> bool:
        return all(isinstance(part, str) for part in self.parts)


def turns_of(given: Any) -> list[InputTurn]:
    """An input may be a list of messages, or a list of text and image parts. Anything else is the user's text."""
    if _are_all(given, lambda item: item.get("role") in ("system", "user", "assistant") and "content" in item):
        return [InputTurn(item["role"], _parts_of(item["content"])) for item in given]
    return [InputTurn("user", _parts_of(given))]


def _are_all(items: Any, test: Callable[[dict[str, Any]], bool]) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) and test(item) for item in items)


def _parts_of(content: Any) -> list[str | Image]:
    if not _are_all(content, lambda part: part.get("type") in _TEXT_TYPES or bool(image_of(part))):
        return [as_text(content)]
    return [image_of(part) or part["text"] for part in content]
