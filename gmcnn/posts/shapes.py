"""Every known shape, in the order in which they are tried on a message."""

from collections.abc import Callable, Set
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from gmcnn.posts.platforms import bluesky, crawlers, databases, flat, mastodon, pages, twitter, weibo, x
from gmcnn.posts.platforms.shape import Shape

Decode = Callable[[bytes | Raw], Any]

_PLATFORMS = [
    *weibo.POSTS,
    *twitter.POSTS,
    *weibo.REPOSTS,
    *x.POSTS,
    *bluesky.POSTS,
    *mastodon.POSTS,
    *crawlers.POSTS,
]
# Where a post's format is given, by --format or by its envelope, it needs no signature.
_ASSUMED = {
    module.ASSUMED.format.name: [module.ASSUMED] for module in (weibo, twitter, x, mastodon, crawlers)
}
_OTHERS = [
    *flat.POSTS,
    *weibo.ENVELOPES,
    *twitter.ENVELOPES,
    *x.ENVELOPES,
    *mastodon.ENVELOPES,
    *databases.ENVELOPES,
    *pages.ENVELOPES,
    flat.NAMED,
]

SIGNATURE_KEYS = databases.DELETION_MARKS.union(
    *(signature for shape in (*_PLATFORMS, *_OTHERS) for signature in shape.signatures)
)


class Candidate(NamedTuple):
    shape: Shape
    decode: Decode | None
    # Decodes the next message in one pass, and fails unless this shape is the first to try on it.
    decode_alike: Decode | None
    # A message with every key of the first and none of the second is such a one.
    needed: Set[str]
    forbidden: Set[str]


@lru_cache(1024)
def candidates(keys: frozenset[str], pinned: str, assumed: str | None) -> list[Candidate]:
    """The shapes to try on a message that has these of the SIGNATURE_KEYS."""
    platforms = [shape for shape in _PLATFORMS if pinned in ("auto", shape.format.name)]
    shapes = [*platforms, *_ASSUMED.get(assumed or "" if pinned == "auto" else pinned, ()), *_OTHERS]
    found: list[Candidate] = []
    for place, shape in enumerate(shapes):
        if (signature := shape.signature_in(keys)) is not None:
            decode = shape.struct and msgspec.json.Decoder(shape.struct).decode
            forbidden = None if found else _keys_that_rule_out(shapes[:place], keys)
            alike = shape.struct and forbidden and _guarded(shape.struct, signature, forbidden)
            found.append(Candidate(shape, decode, alike or None, signature, forbidden or frozenset()))
    return found


def _keys_that_rule_out(earlier: list[Shape], keys: Set[str]) -> frozenset[str] | None:
    """Without any of these keys, a message has none of the earlier signatures and is no delete."""
    forbidden = set(databases.DELETION_MARKS)
    for signature in sorted((signature for shape in earlier for signature in shape.signatures), key=len):
        if forbidden.isdisjoint(signature):
            # The longer name is the rarer one, and so the less likely to fail a later message needlessly.
            forbidden.add(max(signature - keys, key=lambda key: (len(key), key)))
    return frozenset(forbidden) if forbidden.isdisjoint(keys) else None


class _Forbidden:
    """No JSON value decodes as this."""


@cache
def _guarded(struct: type[Struct], needed: Set[str], forbidden: Set[str]) -> Decode:
    own = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    if struct.__struct_config__.forbid_unknown_fields:
        forbidden &= own.keys()
    fields: list[Any] = []
    keys = {}
    for number, key in enumerate(sorted(needed | forbidden)):
        name, kind, default = f"key_{number}", Raw, None
        if key in own:
            name, kind, default = own[key].name, own[key].type, own[key].default
        fields.append(
            (name, kind)
            if key in needed
            else (name, _Forbidden, None if default is msgspec.NODEFAULT else default)
        )
        keys[name] = key
    guarded = msgspec.defstruct(struct.__name__, fields, bases=(struct,), rename=keys, kw_only=True)
    return msgspec.json.Decoder(guarded).decode
