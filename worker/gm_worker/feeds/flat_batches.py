"""Reads a batch of nothing but flat messages with no Python code run for each."""

from collections.abc import Sequence
from itertools import repeat
from operator import contains
from typing import Any

import msgspec

from gm_worker.feeds import envelopes, flat
from gm_worker.feeds.reading import UNREADABLE, Id, Readings
from gm_worker.feeds.shapes import direct_decoder


class _Flat(msgspec.Struct, gc=False):
    text: str
    id: Id = None


class _Bare(_Flat, forbid_unknown_fields=True):
    """Nothing but an id and a text, which is quicker still."""


_decode_bare = msgspec.json.Decoder(_Bare).decode
_decode_flat = direct_decoder(flat.SHAPES[0], {"text"}, _Flat)


def read_all_flat(values: Sequence[Any], max_bytes: int) -> Readings | None:
    """None if any message needs more care."""
    assert _decode_flat is not None
    try:
        if max(map(len, values), default=0) > max_bytes:
            return None
        try:
            messages = list(map(_decode_bare, values))
        except msgspec.ValidationError:
            messages = list(map(_decode_flat, values))
    except (TypeError, *UNREADABLE):  # A tombstone has no length.
        return None
    ids: list[Any] = [message.id for message in messages]
    texts = [message.text for message in messages]
    if envelopes.UNAVAILABLE in texts:
        return None
    if any(map(contains, texts, repeat("<"))):
        texts = list(map(flat.plain_text, texts))
    if int in set(map(type, ids)):
        ids = [None if post_id is None else str(post_id) for post_id in ids]
    return Readings(None, ids, texts)
