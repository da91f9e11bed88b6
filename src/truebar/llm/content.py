"""A user's turn with images, and the mark for a provider's cache, in each wire format."""

from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from truebar.llm.chat import ModelError, ModelRequest, WireTurn
from truebar.media import Image

_CACHED = {"cache_control": {"type": "ephemeral"}}


def user_turn(text: str, images: Sequence[Image]) -> WireTurn:
    """As a function in place of a model is given it."""
    return {"role": "user", "content": text} | ({"images": [image.url for image in images]} if images else {})


def in_wire_format(request: ModelRequest, wire: str) -> ModelRequest:
    # The other providers cache the start of a prompt by themselves.
    stable = request.stable if wire == "messages" else 0
    turns = [_turn(turn, wire, 0 if index else stable) for index, turn in enumerate(request.turns)]
    return request._replace(turns=turns)


def _turn(turn: WireTurn, wire: str, stable: int) -> WireTurn:
    if not (stable or turn.get("images")):
        return turn
    text = turn["content"]
    parts = [_text(text[:stable], wire) | _CACHED] if stable else []
    parts += [_text(text[stable:], wire)] if text[stable:] else []
    return {"role": turn["role"], "content": parts + [_image(Image(url), wire) for url in turn.get("images", ())]}


def _text(text: str, wire: str) -> dict[str, Any]:
    if wire == "converse":
        return {"text": text}
    return {"type": "input_text" if wire == "responses" else "text", "text": text}


def _image(image: Image, wire: str) -> dict[str, Any]:
    match wire, image.inline:
        case "chat", _:
            return {"type": "image_url", "image_url": {"url": image.url}}
        case "responses", _:
            return {"type": "input_image", "image_url": image.url, "detail": "auto"}
        case "messages", (kind, data):
            return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
        case "messages", None:
            return {"type": "image", "source": {"type": "url", "url": image.url}}
        case _, (kind, data):
            return {"image": {"format": kind.partition("/")[2], "source": {"bytes": b64decode(data)}}}
    raise ModelError("Bedrock takes no image by its address. Give it as a data: URL")
