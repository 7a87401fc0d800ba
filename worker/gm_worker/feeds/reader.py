"""Recognises a message's shape and reads it. Any bytes give an outcome, never an exception."""

import codecs
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from gm_worker.feeds import envelopes
from gm_worker.feeds.fields import Fields
from gm_worker.feeds.flat_batches import read_all_flat
from gm_worker.feeds.reading import (
    UNREADABLE,
    Inner,
    Reading,
    Readings,
    Shape,
    delete,
    post,
    raw_id,
    reject,
    skip,
)
from gm_worker.feeds.shapes import Decode, decode_outline, direct_decoder, shapes_with
from gm_worker.settings.feed import FeedSettings

MAX_ENVELOPES = 8
NO_TEXT = "the message has no text in a known place; give --text-field"
BARE_STRING = "the message is a bare string, not an object; for plain text, give --format text"

_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)
_encode = msgspec.json.Encoder().encode


class _Candidate(NamedTuple):
    shape: Shape
    decode_outlined: Decode
    decode_directly: Decode | None


class FeedReader:
    def __init__(self, settings: FeedSettings) -> None:
        self._settings = settings
        has_paths = bool(settings.text_field or settings.id_field)
        self._may_be_flat = not has_paths and settings.format in ("auto", "flat")
        self._max_bytes = settings.max_message_bytes
        by_json = self._read_paths if has_paths else self._read_message
        self._read_value: Callable[[bytes], list[Reading]] = (
            _read_text if settings.format == "text" else by_json
        )
        self._candidates = lru_cache(1024)(self._find_candidates)
        self._usual: tuple[Shape, Decode] | None = None

    def read_batch(self, values: Sequence[bytes | None]) -> Readings:
        if self._may_be_flat and (readings := read_all_flat(values, self._max_bytes)):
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

    def read(self, value: bytes | None) -> list[Reading]:
        """One reading, or several for a message with several posts. A reject always stands alone."""
        if value is None:
            return [skip("a tombstone")]
        if len(value) > self._max_bytes:
            return [reject(f"the message is over {self._max_bytes:,} bytes; see --max-message-bytes")]
        try:
            return self._read_value(value)
        except UNREADABLE:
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
        except UNREADABLE:
            pass
        return kept

    def _read_paths(self, value: bytes) -> list[Reading]:
        fields, text_field, id_field = Fields(value), self._settings.text_field, self._settings.id_field
        if text := text_field and fields.get(text_field):
            readings = [_from_fields(fields, text)]
        else:
            readings = self._read_message(value)
            # A notice or a delete may lack the text field.
            if text_field and any(reading.outcome in ("post", "reject") for reading in readings):
                return [reject(f"the message has no field {text_field!r}; check --text-field")]
        if id_field and len(readings) == 1 and readings[0].outcome in ("post", "delete"):
            found = raw_id(fields.get(id_field) or Raw())
            readings[0].id = found if readings[0].outcome == "post" else found or readings[0].id
        return readings

    def _read_message(self, value: bytes) -> list[Reading]:
        """Most topics hold one shape, so the last post's is tried first."""
        if self._usual:
            shape, decode = self._usual
            try:
                result = shape.read(decode(value))
            except UNREADABLE:
                result = None
            if type(result) is Reading and result.text != envelopes.UNAVAILABLE:
                result.format = shape.format
                return [result]
        return self._read_shape(value)

    def _read_shape(self, value: bytes | Raw, depth: int = 0) -> list[Reading]:
        if depth > MAX_ENVELOPES:
            return [reject(f"the message has more than {MAX_ENVELOPES} envelopes")]
        outline = decode_outline(value)
        if type(outline) is not dict:
            return self._read_other(outline, depth)
        problem, slim = None, _encode(outline)
        for shape, decode_outlined, decode_directly in self._candidates(tuple(outline)):
            try:
                result = shape.read(decode_outlined(value if shape.is_closed else slim))
            except msgspec.ValidationError as error:
                if not problem and not shape.is_closed:
                    problem = f"the message has the wrong shape for {shape.format}: {error}"
                continue
            if type(result) is Reading:
                result.format = shape.format
                if result.outcome == "post":
                    self._usual = (shape, decode_directly) if decode_directly and not depth else None
                return [_unless_unavailable(result)]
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

    def _find_candidates(self, keys: tuple[str, ...]) -> list[_Candidate]:
        return [
            _Candidate(shape, msgspec.json.Decoder(shape.struct).decode, direct_decoder(shape, set(keys)))
            for shape in shapes_with(set(keys), self._settings.format)
        ]


def _from_fields(fields: Fields, text: Raw) -> Reading:
    post_id = raw_id(fields.get("id") or Raw())
    if bytes(fields.get("__deleted") or b"") in (b"true", b'"true"'):  # Debezium keeps a deleted row's text.
        reading = delete(post_id)
    else:
        reading = _unless_unavailable(post(post_id, msgspec.json.decode(text, type=str)))
    reading.format = "fields"
    return reading


def _unless_unavailable(reading: Reading) -> Reading:
    return skip("the text is unavailable") if reading.text == envelopes.UNAVAILABLE else reading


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
