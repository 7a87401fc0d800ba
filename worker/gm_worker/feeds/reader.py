"""Recognises a message's shape and reads it. Any bytes give an outcome, never an exception."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from operator import contains
from typing import Any, Literal, TypedDict

import msgspec
from msgspec import Raw

from gm_worker.feeds import bluesky, crawlers, envelopes, flat, mastodon, twitter, weibo, x
from gm_worker.feeds.fields import Fields
from gm_worker.feeds.reading import TEXT_KEYS, Id, Inner, Reading, Shape, post, raw_id, reject, skip
from gm_worker.settings import FeedSettings

MAX_ENVELOPES = 8
NO_TEXT = "the message has no text in a known place; give --text-field"
BARE_STRING = "the message is a bare string, not an object; for plain text, give --format text"

SHAPES = [
    *mastodon.SHAPES,
    *envelopes.SHAPES,
    *bluesky.SHAPES,
    *x.SHAPES,
    *twitter.SHAPES,
    *weibo.SHAPES,
    *crawlers.SHAPES,
    *flat.SHAPES,
    weibo.PUSH,
]

_MARKERS = {key for shape in SHAPES for key in shape.markers}
_KEYS = {
    key for shape in SHAPES for key in (*shape.markers, *shape.unless, *shape.struct.__struct_encode_fields__)
}

# One pass keeps the top-level fields that any shape reads, undecoded, and skips the bulk of a message.
_Outline = TypedDict("_Outline", dict.fromkeys(sorted(_KEYS), Raw), total=False)  # type: ignore[misc]
_decode_outline = msgspec.json.Decoder(_Outline | list[Raw] | str).decode

# Decodes a flat message, and fails on one with any other shape's marker: no real value is "\0".
_OTHER_MARKERS = {f"marker_{index}": key for index, key in enumerate(sorted(_MARKERS - TEXT_KEYS))}
_OnlyFlat = msgspec.defstruct(
    "_OnlyFlat",
    [
        ("text", str),
        ("id", Id, None),
        *((name, Literal["\0"], "\0") for name in ("content", *_OTHER_MARKERS)),
    ],
    rename=_OTHER_MARKERS,
    gc=False,
)
_decode_only_flat = msgspec.json.Decoder(_OnlyFlat).decode

# An id and a text and nothing else, which takes half the time.
_Bare = msgspec.defstruct("_Bare", [("text", str), ("id", Id, None)], forbid_unknown_fields=True, gc=False)
_decode_bare = msgspec.json.Decoder(_Bare).decode

_UNREADABLE = (ValueError, RecursionError)
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)
_encode = msgspec.json.Encoder().encode


@dataclass
class Readings:
    """A batch's posts and deletes as columns, in order, and the messages that gave neither."""

    rows: list[int] | None = None  # Each one's message, or None where message i is post i.
    ids: list[str | None] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    deletes: list[int] = field(default_factory=list)  # Places in the columns.
    rejects: dict[int, str] = field(default_factory=dict)  # Reasons, by message.
    skips: int = 0


class FeedReader:
    def __init__(self, settings: FeedSettings) -> None:
        self._settings = settings
        self._has_paths = bool(settings.text_field or settings.id_field)
        self._max_bytes = settings.max_message_bytes
        by_json = self._read_paths if self._has_paths else self._read_shape
        self._read_value: Callable[[bytes], list[Reading]] = (
            _read_text if settings.format == "text" else by_json
        )
        self._shapes_for = lru_cache(1024)(self._find_shapes)

    def read_batch(self, values: Sequence[bytes | None]) -> Readings:
        if readings := self._read_all_flat(values):
            return readings
        rows: list[int] = []
        readings = Readings(rows)
        for row, message in enumerate(map(self.read, values)):
            for reading in message:
                outcome = reading.outcome
                if outcome == "post" or outcome == "delete":
                    if outcome == "delete":
                        readings.deletes.append(len(rows))
                    rows.append(row)
                    readings.ids.append(reading.id)
                    readings.texts.append(reading.text)
                elif outcome == "skip":
                    readings.skips += 1
                else:
                    readings.rejects[row] = reading.reason or ""
        if rows == list(range(len(values))):
            readings.rows = None
        return readings

    def _read_all_flat(self, values: Sequence[Any]) -> Readings | None:
        """The common case, with no Python code run for each message."""
        if self._has_paths or self._settings.format not in ("auto", "flat"):
            return None
        try:
            if max(map(len, values), default=0) > self._max_bytes:
                return None
            try:
                messages = list(map(_decode_bare, values))
            except msgspec.ValidationError:
                messages = list(map(_decode_only_flat, values))
        except (TypeError, *_UNREADABLE):
            return None
        ids, texts = [message.id for message in messages], [message.text for message in messages]
        if envelopes.UNAVAILABLE in texts:
            return None
        if any(map(contains, texts, repeat("<"))):
            texts = list(map(flat.plain_text, texts))
        if int in set(map(type, ids)):
            ids = [None if post_id is None else str(post_id) for post_id in ids]
        return Readings(None, ids, texts)

    def read(self, value: bytes | None) -> list[Reading]:
        """One reading, or several for a message with several posts. A reject always stands alone."""
        if value is None:
            return [skip("a tombstone")]
        if len(value) > self._max_bytes:
            return [reject(f"the message is over {self._max_bytes:,} bytes; see --max-message-bytes")]
        try:
            return self._read_value(value)
        except _UNREADABLE:
            pass
        if not value.strip() or value.startswith(b":thump"):
            return [skip("a keep-alive")]
        try:
            value.decode()
            return self._read_value(_mend(value))
        except UnicodeError:
            return [reject("the message is not UTF-8")]
        except RecursionError:
            return [reject("the message is nested too deeply")]
        except msgspec.ValidationError as error:
            return [reject(f"the message has the wrong shape: {error}")]
        except ValueError as error:
            return [reject(f"the message is not JSON ({error}); for plain text, give --format text")]

    def kept_fields(self, value: bytes | None) -> dict[str, Raw | None]:
        """The fields named by --keep. One that is missing or unreadable is None."""
        kept: dict[str, Raw | None] = dict.fromkeys(self._settings.keep)
        try:
            fields = Fields(_mend(value or b""))
            for path in kept:
                if found := fields.get(path):
                    kept[path] = Raw(msgspec.json.format(str(found, "utf-8", "replace"), indent=-1))
        except _UNREADABLE:
            pass
        return kept

    def _read_paths(self, value: bytes) -> list[Reading]:
        fields, text_field, id_field = Fields(value), self._settings.text_field, self._settings.id_field
        if text := text_field and fields.get(text_field):
            readings = [post(raw_id(fields.get("id") or Raw()), msgspec.json.decode(text, type=str))]
            readings[0].format = "fields"
        else:
            readings = self._read_shape(value)
            # Notices and deletes have no text field, and are no less welcome for that.
            if text_field and readings[0].outcome in ("post", "reject"):
                return [reject(f"the message has no field {text_field!r}; check --text-field")]
        if id_field and len(readings) == 1 and readings[0].outcome in ("post", "delete"):
            found = raw_id(fields.get(id_field) or Raw())
            readings[0].id = found if readings[0].outcome == "post" else found or readings[0].id
        return readings

    def _read_shape(self, value: bytes | Raw, depth: int = 0) -> list[Reading]:
        if depth > MAX_ENVELOPES:
            return [reject(f"the message has more than {MAX_ENVELOPES} envelopes")]
        outline = _decode_outline(value)
        if type(outline) is not dict:
            return self._read_other(outline, depth)
        problem, slim = None, _encode(outline)
        for shape, decode in self._shapes_for(tuple(outline)):
            try:
                result = shape.read(decode(slim))
            except msgspec.ValidationError as error:
                problem = problem or f"the message has the wrong shape for {shape.format}: {error}"
                continue
            if type(result) is Reading:
                result.format = shape.format
                return [skip("the text is unavailable") if result.text == envelopes.UNAVAILABLE else result]
            if isinstance(result, Inner):
                return self._read_shape(result.content, depth + 1)
            if isinstance(result, list):
                return _together([msgspec.structs.replace(item, format=shape.format) for item in result])
        return [reject(problem or NO_TEXT)]

    def _read_other(self, content: Any, depth: int) -> list[Reading]:
        if isinstance(content, list):
            return _together([reading for item in content for reading in self._read_shape(item, depth + 1)])
        if content.lstrip().startswith(("{", "[{", '"{')):
            return self._read_shape(_mend(content.encode()), depth + 1)
        return [reject(BARE_STRING)]

    def _find_shapes(self, keys: tuple[str, ...]) -> list[tuple[Shape, Callable[[bytes], Any]]]:
        shapes = [
            shape for shape in SHAPES if not shape.markers.isdisjoint(keys) and shape.unless.isdisjoint(keys)
        ]
        if (pinned := self._settings.format) != "auto":
            shapes = [shape for shape in shapes if shape.format == pinned or shape in envelopes.SHAPES]
            # A pinned platform's posts need no marker.
            shapes += [
                shape
                for shape in SHAPES
                if shape.format == pinned and "text" in shape.struct.__struct_fields__
            ]
        return [(shape, msgspec.json.Decoder(shape.struct).decode) for shape in shapes]


def _read_text(value: bytes) -> list[Reading]:
    text = value.decode("utf-8-sig")
    return [Reading("post", None, text, format="text") if text.strip() else skip("a keep-alive")]


def _together(readings: list[Reading]) -> list[Reading]:
    """One bad item rejects its whole message, so that replaying the dead letter repeats nothing."""
    rejects = [reading for reading in readings if reading.outcome == "reject"]
    return rejects[:1] or readings or [skip("an empty list")]


def _mend(value: bytes) -> bytes:
    """Drops a byte-order mark, and the escaped half of an emoji that was cut in two upstream."""
    value = value.removeprefix(codecs.BOM_UTF8)
    if b"\\ud" not in value and b"\\uD" not in value:
        return value
    return _ESCAPE.sub(lambda escape: b"" if escape[1] else escape[0], value)
