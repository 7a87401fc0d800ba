"""`--include`: the same fields for a post of any platform."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import msgspec

from gm_worker.tagging.tagger import Tagged
from gmcnn.posts.batches import Readings
from gmcnn.posts.details import authors_and_times, whole_messages
from gmcnn.text.copies import copy_keys
from gmcnn.text.packing import MAX_CHARACTERS


def included_fields(names: Sequence[str], readings: Readings, tagged: Tagged) -> Iterator[Any]:
    """A result's `post`, for each of the readings."""
    columns: dict[str, Any] = {"platform": readings.platforms or [None] * len(readings.ids)}
    posts = list(readings.posts) if {"author", "created_at", "message"} & {*names} else []
    if "text" in names:
        columns["text"] = texts = list(readings.texts)
        for place in tagged.truncated:
            texts[place] = texts[place][:MAX_CHARACTERS]
    if "author" in names or "created_at" in names:
        columns["author"], columns["created_at"] = authors_and_times(posts)
    if "language" in names:
        columns["language"] = tagged.tagging.routes.languages.names(readings.languages)
    if "copy_key" in names:
        columns["copy_key"] = copy_keys(tagged.tagging.tokens).astype(">u8").tobytes().hex(" ", 8).split()
    if "message" in names:
        columns["message"] = whole_messages(posts)
    for place in readings.deletes:
        for name in columns.keys() - {"platform"}:
            columns[name][place] = None
    return map(_post_type(tuple(names)), *(columns[name] for name in names))


@cache
def _post_type(names: tuple[str, ...]) -> type:
    return msgspec.defstruct("Post", names, gc=False)
