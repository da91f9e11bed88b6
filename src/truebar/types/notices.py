"""What a run saw that belongs to no one trial."""

from enum import StrEnum

from msgspec import Struct


class NoticeKind(StrEnum):
    REFUSED = "refused"  # a call that could have written to a live system
    UNTRACKED = "untracked"  # something that no trial could record
    LIVE_READ = "live_read"  # a host that was read from
    PROMPT = "prompt"  # a prompt that was fetched: its place, and then its fingerprint
    LIVE = "live"  # an entry of `live:` that was used
    CHANGED_FILE = "changed_file"  # a file that was there before the run
    UNSEEN = "unseen"  # what Truebar cannot see of this agent
    OFFERED = "offered"  # a tool that a model was told of
    WIRED = "wired"  # a tool whose calls would be seen in some other way
    IN_SOURCE = "in_source"  # a tool that the rules name, and the agent's source too
    BY_PROXY = "by_proxy"  # the stand-in of a route, which a command reaches only if it heeds its proxy
    NO_KEY = "no_key"  # a variable for a model's key that the agent looked for, and that is not set
    NAMESAKE = "namesake"  # a stand-in whose name the agent gives to a function of its own


class Notice(Struct, frozen=True, omit_defaults=True):
    """`advice` says what to do about it, and `lines` are code or settings to copy."""

    kind: NoticeKind
    text: str
    advice: str = ""
    lines: str = ""
