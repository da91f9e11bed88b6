"""The bases of every record, and the types that they share."""

import os
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct

T = TypeVar("T")

VERBATIM = "verbatim"
# Marks a field that Truebar itself fills, such as an id or a fingerprint. Redaction leaves it as it is.
Verbatim = Annotated[T, VERBATIM]

StrPath = str | os.PathLike[str]
Rate = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]
Natural = Annotated[int, Meta(ge=1)]
CallPattern = str | Annotated[dict[str, Any], Meta(min_length=1, max_length=1)]
Status = Literal["passed", "failed", "errored"]
Approval = Literal["approve", "deny"]
Verdict = Literal["ship", "block", "hold"]


class Stored(Struct, omit_defaults=True):
    pass


class UserWritten(Stored, forbid_unknown_fields=True):
    """Something that people write, where an unknown key is a mistake."""
