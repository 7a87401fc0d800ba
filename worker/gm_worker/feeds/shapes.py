"""Every known shape, in the order in which they are tried, and the two ways to tell them apart."""

from collections.abc import Callable, Set
from functools import cache
from typing import Any, TypedDict

import msgspec
from msgspec import Raw

from gm_worker.feeds import bluesky, crawlers, envelopes, flat, mastodon, twitter, weibo, x
from gm_worker.feeds.reading import Shape

Decode = Callable[[bytes | Raw], Any]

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

_KEYS = {key for shape in SHAPES for key in (*shape.markers, *shape.unless)} | {
    key for shape in SHAPES if not shape.is_closed for key in shape.struct.__struct_encode_fields__
}

# One pass keeps the top-level fields that any shape reads, undecoded, and skips the bulk of a message.
_Outline = TypedDict("_Outline", dict.fromkeys(sorted(_KEYS), Raw), total=False)  # type: ignore[misc]
decode_outline = msgspec.json.Decoder(_Outline | list[Raw] | str).decode


class _Forbidden:
    """No JSON value decodes as this."""


def shapes_with(keys: Set[str], pinned: str) -> list[Shape]:
    """The shapes to try, in order, on a message with these top-level keys."""
    shapes = [shape for shape in SHAPES if shape.markers & keys and not shape.unless & keys]
    if pinned == "auto":
        return shapes
    shapes = [shape for shape in shapes if shape.format == pinned or shape in envelopes.SHAPES]
    # Where a pinned platform keeps its text at the top, its posts need no marker.
    shapes += [
        shape for shape in SHAPES if shape.format == pinned and "text" in shape.struct.__struct_fields__
    ]
    return shapes + flat.SHAPES if pinned == "crawler" else shapes  # weiboSpider's originals are flat.


def direct_decoder(shape: Shape, keys: Set[str], struct: type[msgspec.Struct] | None = None) -> Decode | None:
    """Decodes messages like the one with these keys in one pass, in half the time that an outline takes.

    It fails on any message for which another shape would be tried first.
    """
    if shape.is_closed or not shape.markers & keys:
        return None
    # One key is proof enough each time. Taking the greatest lets similar messages share a decoder.
    needed, forbidden = {max(shape.markers & keys)}, set(shape.unless)
    for earlier in SHAPES[: SHAPES.index(shape)]:
        if ruling_out := earlier.unless & keys:
            needed.add(max(ruling_out))
        else:
            forbidden |= earlier.markers
    if forbidden & keys:
        return None
    return _guarded(struct or shape.struct, frozenset(needed), frozenset(forbidden))


@cache
def _guarded(struct: type[msgspec.Struct], needed: Set[str], forbidden: Set[str]) -> Decode:
    own = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    fields: list[Any] = []
    keys = {}
    for number, key in enumerate(sorted(needed | forbidden)):
        name, kind, default = f"key_{number}", Raw, None
        if key in own:
            name, kind, default = own[key].name, own[key].type, own[key].default
        fields.append((name, kind) if key in needed else (name, _Forbidden, default))
        keys[name] = key
    guarded = msgspec.defstruct(struct.__name__, fields, bases=(struct,), rename=keys, kw_only=True)
    return msgspec.json.Decoder(guarded).decode
