"""A batch's results as JSON, with no Python object for a result but its bytes.

msgspec writes each column, and each form of result with a line break wherever a value goes. A kernel then
weaves those lines together.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numba import uint64

from gm_worker.tagging.included import included_fields
from gm_worker.tagging.results import USUAL, Result, Source, oddities
from gm_worker.tagging.tagger import Tagged, TaskTag
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.octets import SPARE_BYTES, append
from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.posts.batches import Readings

_encode_lines = msgspec.json.Encoder().encode_lines
_split = msgspec.msgpack.Decoder(list[bytes]).decode  # The quickest way to cut a buffer into many objects.
_LIST_32, _BYTES_32, _HEAD_BYTES = 0xDD, 0xC6, 5  # MessagePack's marks, which a size follows.

_GAP: Any = msgspec.Raw(b"\n")
_SCORES = _encode_lines([step / (SCORE_STEPS - 1) for step in range(SCORE_STEPS)])


class _Lines(NamedTuple):
    """First the scores, then the columns, the forms of result and the forms of tag."""

    text: np.ndarray
    starts: np.ndarray


class _Tags(NamedTuple):
    """In the order of their results."""

    rows: np.ndarray
    forms: np.ndarray  # The first of each one's two lines.
    steps: np.ndarray


def encode_results(
    readings: Readings, tagged: Tagged, topic: str, records: Sequence[list[Any]], included: Sequence[str]
) -> list[bytes]:
    """`records` are the columns of partitions, offsets and timestamps."""
    count, fields = len(readings.ids), readings.fields or None
    details = list(included_fields(included, readings, tagged)) if included else None
    columns: list[Any] = [readings.ids, *records, fields, details]
    values = [_encode_lines(column) for column in columns if column is not None]

    odd = oddities(readings, tagged)
    kinds = {kind: number for number, kind in enumerate(dict.fromkeys([USUAL, *odd.values()]))}
    source, kept, post = Source(topic, _GAP, _GAP, _GAP), fields and _GAP, None if details is None else _GAP
    forms = [
        _encode_lines([Result(_GAP, [_GAP], source, deleted, kept, reason, truncated, post)])
        for deleted, reason, truncated in kinds
    ]
    first_form, form_lines = SCORE_STEPS + len(values) * count, len(values) + 2
    form_of = np.full(count, first_form)
    form_of[list(odd)] += np.fromiter(map(kinds.get, odd.values()), int, len(odd)) * form_lines
    tag_forms, tags = _tags(tagged, first_form + len(forms) * form_lines)

    text = np.frombuffer(
        b"".join([b"\n", _SCORES, *values, *forms, *tag_forms, bytes(SPARE_BYTES)]), np.uint8
    )
    lines = _Lines(text, np.flatnonzero(text == ord("\n")) + 1)
    if len(lines.starts) != first_form + len(forms) * form_lines + 2 * len(tag_forms) + 1:
        raise ValueError("A value of a result is not on one line.")
    room = sum(map(len, values)) + count * (max(map(len, forms)) + _HEAD_BYTES)
    room += len(tags.rows) * (max(map(len, tag_forms), default=0) + len("0.001"))
    out = np.empty(room + SPARE_BYTES, np.uint8)
    return _split(out.data[: _weave(lines, len(values), form_of, tags, out)])


def _tags(tagged: Tagged, first_line: int) -> tuple[list[bytes], _Tags]:
    """A form for each label that the batch has, and the tags."""
    forms, parts = list[bytes](), [np.empty((3, 0), np.int64)]
    for place, (labels, rows, picks) in tagged.tagging.picked.items():
        model, found = tagged.models[place], np.flatnonzero(picks >= 0)
        chosen = picks.ravel()[found]
        numbers = chosen // SCORE_STEPS
        is_used = np.bincount(numbers) > 0
        lines = first_line + 2 * (len(forms) + is_used.cumsum() - 1)
        parts.append(
            np.array([rows[found // picks.shape[1]], lines[numbers], chosen - numbers * SCORE_STEPS])
        )
        forms += (
            _encode_lines([TaskTag(model.task, labels[number], _GAP, model.fingerprint)])
            for number in np.flatnonzero(is_used).tolist()
        )
    tags = np.hstack(parts)
    return forms, _Tags(*tags.take(np.argsort(tags[0], kind="stable"), axis=1))


@kernel
def _weave(lines: _Lines, columns: int, form_of: np.ndarray, tags: _Tags, out: np.ndarray) -> int:
    """Writes a MessagePack list of the results, and returns its size."""
    count, tag, size = len(form_of), 0, _HEAD_BYTES
    _write_head(_LIST_32, count, out, 0)
    for row, form in enumerate(form_of):
        head = size
        size = _add(lines, form, out, size + _HEAD_BYTES)
        size = _add(lines, form + 1, out, _add(lines, SCORE_STEPS + row, out, size))
        first_tag = tag
        while tag < len(tags.rows) and tags.rows[tag] == row:
            out[size] = ord(",")
            size = _add(lines, tags.forms[tag], out, size + (tag > first_tag))
            size = _add(lines, tags.forms[tag] + 1, out, _add(lines, tags.steps[tag], out, size))
            tag += 1
        for column in range(1, columns):
            size = _add(lines, form + 1 + column, out, size)
            size = _add(lines, SCORE_STEPS + column * count + row, out, size)
        size = _add(lines, form + 1 + columns, out, size)
        _write_head(_BYTES_32, size - head - _HEAD_BYTES, out, head)
    return size


@inlined
def _add(lines: _Lines, line: int, out: np.ndarray, size: int) -> int:
    return append(lines.text, lines.starts[uint64(line)], lines.starts[uint64(line + 1)] - 1, out, size)


@inlined
def _write_head(mark: int, size: int, out: np.ndarray, at: int) -> None:
    out[at] = mark
    for place in range(4):
        out[at + 4 - place] = size >> 8 * place
