"""What a message is read as: posts, deletes, a skip or a reject."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from email.utils import parsedate_to_datetime
from typing import ClassVar

from msgspec import Raw, Struct

from gmcnn.posts.node import Node

OUTCOMES = ("post", "delete", "skip", "reject")
UNREADABLE = (ValueError, RecursionError)


@dataclass(frozen=True)
class Format:
    """A family of messages, and the paths in a post to the details that are decoded only on request."""

    name: str
    platform: str | None = None
    author: tuple[str, ...] = ()
    time: tuple[str, ...] = ("created_at",)
    zone: tzinfo | None = None  # Of a time that names none.
    post: str = ""  # Where the post is, if not at the top.

    def author_of(self, post: "Post") -> str | None:
        return post.first_of(self.author)


TEXT = Format("text")


class Reading(Struct, gc=False):
    outcome: ClassVar[str]

    id: str | None = None
    text: str = ""
    language: str | None = None  # As the platform states it.
    reason: str | None = None  # Never quotes the message.
    format: Format = TEXT
    source: Node | bytes | Raw = b"null"

    @property
    def json(self) -> bytes | Raw:
        """The post's own part of its message."""
        return self.source.json if isinstance(self.source, Node) else self.source

    @property
    def node(self) -> Node:
        """The post's own object, from which paths are followed."""
        if not isinstance(self.source, Node):
            self.source = Node(self.source)
        return (self.source.at(self.format.post) or self.source) if self.format.post else self.source


class Post(Reading):
    outcome = "post"

    @property
    def platform(self) -> str | None:
        return self.format.platform

    @property
    def author(self) -> str | None:
        """The author's id."""
        return self.format.author_of(self)

    @property
    def created_at(self) -> datetime | None:
        return in_utc(self.first_of(self.format.time) or "", self.format.zone)

    def first_of(self, paths: tuple[str, ...]) -> str | None:
        with suppress(*UNREADABLE):
            found = filter(None, map(self.node.at, paths))
            return next(filter(None, map(Node.text, found)), None)
        return None


class Delete(Reading):
    """`id` is the one that its post had."""

    outcome = "delete"


class Skip(Reading):
    """A notice that was recognised whole, and holds no post."""

    outcome = "skip"


class Reject(Reading):
    outcome = "reject"


def in_utc(text: str, zone: tzinfo | None) -> datetime | None:
    """`zone` is for a time that names none. None where the year or the zone would be a guess."""
    with suppress(ValueError, OverflowError, OSError):
        time = _parse_time(text)
        if zone := time.tzinfo or zone:
            return time.replace(tzinfo=zone).astimezone(UTC)
    return None


def _parse_time(text: str) -> datetime:
    whole = text.partition(".")[0]
    if whole.isdecimal() and len(whole) in (10, 13, 16, 19):  # Seconds since 1970, down to nanoseconds.
        return datetime.fromtimestamp(float(text) / 10 ** (len(whole) - 10), UTC)
    return datetime.fromisoformat(text) if text[:1].isdecimal() else parsedate_to_datetime(text)
