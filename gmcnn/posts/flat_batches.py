"""Reads a batch of flat posts with no Python code run for each, by a decoder made for its keys."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import permutations, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from gmcnn.posts.columns import ReadOptions, usual_keys
from gmcnn.posts.platforms import flat
from gmcnn.posts.platforms.databases import DELETION_MARKS, UNAVAILABLE
from gmcnn.posts.platforms.weibo import PUSH
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import UNREADABLE, Post
from gmcnn.posts.shapes import SIGNATURE_KEYS, candidates

_MOST_KEYS = 200
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode


class FlatPosts(NamedTuple):
    ids: list[str | None]
    texts: list[str]
    languages: list[str | None] | None


def as_posts(posts: FlatPosts, messages: Sequence[bytes]) -> Iterator[Post]:
    stated = posts.languages or repeat(None)
    return map(Post, posts.ids, posts.texts, stated, repeat(None), repeat(flat.FLAT), messages)


class _Plan(NamedTuple):
    decode: Callable[[bytes], Any]
    text: Callable[[Any], str]
    id: Callable[[Any], Any] | None
    language: Callable[[Any], Any] | None


class FlatBatchReader:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._options = reader, reader.options
        self._plan: _Plan | None = None

    def read(self, messages: Sequence[Any]) -> FlatPosts | None:
        """None if any message needs more care."""
        if (posts := self._read(messages)) and self._reader.unmatched:
            for path in (self._options.text_field, self._options.id_field):
                self._reader.unmatched.pop(path or "", None)
        return posts

    def _read(self, messages: Sequence[Any]) -> FlatPosts | None:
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
    tag, reason = flat.MARKS
    texts = [flat.plain_text(text) if tag in text or reason in text else text for text in texts]
    if int in set(map(type, ids)):
        ids = list(map(str, ids))
    return FlatPosts(ids, texts, plan.language and list(map(flat.language_of, map(plan.language, posts))))


@lru_cache(64)
def _plan(keys: tuple[str, ...], options: ReadOptions) -> _Plan | None:
    """For messages with any of these keys and no other. None unless all such are flat, and read alike."""
    texts = [options.text_field] if options.text_field else usual_keys(keys, "text")
    ids = [options.id_field] if options.id_field else usual_keys(keys, "id")[:1]
    languages = [key for key in flat.LANGUAGE_KEYS if key in keys][:1]
    has_rival_ids = not options.id_field and "id" in keys and ids != ["id"]
    if len(texts) != 1 or has_rival_ids or not _are_flat(keys, texts[0], options.format):
        return None
    paths = [(path,) if path in keys else tuple(path.split(".")) for path in (*texts, *ids, *languages)]
    if any(first == second[: len(first)] for first, second in permutations(paths, 2)):
        return None
    kinds = [str, *[str | int] * len(ids), *[Any] * len(languages)]
    struct = _struct(dict(zip(paths, kinds, strict=True)), keys)
    text, *others = (attrgetter(".".join(map(attribute, path))) for path in paths)
    return _Plan(
        msgspec.json.Decoder(struct).decode,
        text,
        others[0] if ids else None,
        others[-1] if languages else None,
    )


def _are_flat(keys: tuple[str, ...], text_key: str, pinned: str) -> bool:
    shapes = [candidate.shape for candidate in candidates(SIGNATURE_KEYS.intersection(keys), pinned, None)]
    # Weibo's push has `text` as its signature, but only where that is an object.
    is_flat = all(shape.format is flat.FLAT or (shape is PUSH and text_key == "text") for shape in shapes)
    return is_flat and pinned != "text" and DELETION_MARKS.isdisjoint(keys)


def _struct(wanted: dict[tuple[str, ...], Any], known: Sequence[str] = ()) -> type:
    """A struct with a value of the wanted type at each path. With `known`, it takes no other key."""
    kinds: dict[str, Any] = dict.fromkeys(known, Raw)
    for key in dict.fromkeys(path[0] for path in wanted):
        below = {path[1:]: kind for path, kind in wanted.items() if path[0] == key}
        kinds[key] = below.get(()) or _struct(below)
    fields = [
        (attribute(key), kind, None) if kind in (Raw, Any) else (attribute(key), kind)
        for key, kind in kinds.items()
    ]
    rename = {attribute(key): key for key in kinds}
    return msgspec.defstruct(
        "Flat", fields, rename=rename, kw_only=True, gc=False, forbid_unknown_fields=bool(known)
    )


def attribute(key: str) -> str:
    return f"key_{key.encode().hex()}"
