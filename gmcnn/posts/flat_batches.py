"""Reads a batch of flat posts with no Python code run for each, by a decoder made for its keys."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import repeat
from operator import attrgetter, contains
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from gmcnn.posts.columns import ReadOptions, usual_keys
from gmcnn.posts.platforms import flat
from gmcnn.posts.platforms.databases import DELETION_MARKS, UNAVAILABLE
from gmcnn.posts.platforms.weibo import PUSH
from gmcnn.posts.reading import UNREADABLE
from gmcnn.posts.shapes import SIGNATURE_KEYS, candidates

_MOST_KEYS = 200
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode


class FlatPosts(NamedTuple):
    ids: list[str | None]
    texts: list[str]
    languages: list[str | None] | None


class _Plan(NamedTuple):
    decode: Callable[[bytes], Any]
    text: Callable[[Any], str]
    id: Callable[[Any], Any] | None
    language: Callable[[Any], Any] | None


class FlatBatchReader:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._plan: _Plan | None = None

    def read(self, messages: Sequence[Any]) -> FlatPosts | None:
        """None if any message needs more care."""
        try:
            if max(map(len, messages)) > self._options.max_bytes:
                return None
            try:
                if self._plan:
                    return _decode_all(self._plan, messages)
            except msgspec.ValidationError as error:
                if "unknown field" not in str(error):
                    self._plan = self._plan_for(messages[:1]) and self._plan
                    return None
            self._plan = self._plan_for(messages[:1]) and self._plan_for(messages)
            return self._plan and _decode_all(self._plan, messages)
        except (TypeError, *UNREADABLE):  # A tombstone has no length.
            return None

    def _plan_for(self, messages: Sequence[bytes]) -> _Plan | None:
        keys = tuple({key: None for message in messages for key in _decode_members(message)})
        return _plan(keys, self._options) if len(keys) <= _MOST_KEYS else None


def _decode_all(plan: _Plan, messages: Sequence[bytes]) -> FlatPosts | None:
    posts = list(map(plan.decode, messages))
    texts = list(map(plan.text, posts))
    ids = list(map(plan.id, posts)) if plan.id else [None] * len(posts)
    if UNAVAILABLE in texts or "" in ids:
        return None
    if any(any(map(contains, texts, repeat(mark))) for mark in flat.MARKS):
        texts = list(map(flat.plain_text, texts))
    if int in set(map(type, ids)):
        ids = list(map(str, ids))
    return FlatPosts(ids, texts, plan.language and list(map(flat.language_of, map(plan.language, posts))))


@lru_cache(64)
def _plan(keys: tuple[str, ...], options: ReadOptions) -> _Plan | None:
    """For messages with any of these keys and no other. None unless all such are flat, and read alike."""
    shapes = candidates(SIGNATURE_KEYS.intersection(keys), options.format, None)
    texts = [options.text_field] if options.text_field else usual_keys(keys, "text")
    ids = [options.id_field] if options.id_field else usual_keys(keys, "id")[:1]
    # Weibo's push has `text` as its signature, but only as an object.
    is_flat = all(shape.format is flat.FLAT or (shape is PUSH and texts == ["text"]) for shape, *_ in shapes)
    if (
        not is_flat
        or options.format == "text"
        or len(texts) != 1
        or texts == ids
        or DELETION_MARKS.intersection(keys)
    ):
        return None
    if not options.id_field and "id" in keys and ids != ["id"]:  # Which one counts depends on the shape.
        return None
    languages = [key for key in flat.LANGUAGE_KEYS if key in keys][:1]
    wanted = {texts[0]: str} | dict.fromkeys(ids, str | int) | dict.fromkeys(languages, Any)
    struct, attributes = _struct(
        {(key,) if key in keys else tuple(key.split(".")): kind for key, kind in wanted.items()}, keys
    )
    if len(attributes) < len(wanted):  # One path leads through another.
        return None
    text, *others = map(attrgetter, attributes)
    return _Plan(
        msgspec.json.Decoder(struct).decode,
        text,
        others[0] if ids else None,
        others[-1] if languages else None,
    )


def _struct(wanted: dict[tuple[str, ...], Any], known: Sequence[str] = ()) -> tuple[type, list[str]]:
    """A struct with the wanted paths, and each one's attribute. With `known`, it takes no other key."""
    keys = list(dict.fromkeys([*known, *(path[0] for path in wanted)]))
    fields: list[Any] = []
    attributes: dict[tuple[str, ...], str] = {}
    for number, key in enumerate(keys):
        below = {path[1:]: kind for path, kind in wanted.items() if path[0] == key}
        kind, inner = (below.get((), Raw), [""]) if () in below or not below else _struct(below)
        fields.append((f"key_{number}", kind) if kind not in (Raw, Any) else (f"key_{number}", kind, None))
        attributes |= {
            (key, *path): f"key_{number}.{name}".rstrip(".") for path, name in zip(below, inner, strict=False)
        }
    rename = {f"key_{number}": key for number, key in enumerate(keys)}
    struct = msgspec.defstruct(
        "Flat", fields, rename=rename, kw_only=True, gc=False, forbid_unknown_fields=bool(known)
    )
    return struct, [attributes[path] for path in wanted if path in attributes]
