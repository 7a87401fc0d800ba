"""Texts in from lists and data frames' columns, and tags out as a table."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.errors import needs_extra
from gmcnn.text.packing import Packed, pack, pack_utf8

BATCH_SIZE = 2000

Texts = Iterable[Any]  # A list, or one column of NumPy, pandas, Polars or Arrow.


class _ArrowTexts(Sequence[str]):
    """Only a second opinion asks for a text, so no other row ever becomes a Python object."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: Any) -> Any:
        return self._array[row].as_py()


def text_batches(values: Texts) -> Iterator[tuple[Packed, Sequence[str]]]:
    """Always at least one batch. A missing value is an empty text."""
    if isinstance(values, str | bytes):
        raise TypeError("Expected a list of texts. For one text, pass [text].")
    if isinstance(values, Mapping) or len(getattr(values, "shape", "1")) != 1 or _is_frame(values):
        raise TypeError(
            'Expected one column of texts, not a whole table. Pass a column, as in frame["text"].'
        )
    column = _arrow_column(values)
    if column is None:
        texts = as_list(values)
        for start in range(0, max(len(texts), 1), BATCH_SIZE):
            batch = texts[start : start + BATCH_SIZE]
            try:
                posts = pack(batch)
            except TypeError:
                batch = [_text(value, row) for row, value in enumerate(batch, start)]
                posts = pack(batch)
            yield posts, batch
        return
    for start in range(0, max(len(column), 1), BATCH_SIZE):
        array = column.slice(start, BATCH_SIZE).cast("large_string").fill_null("").combine_chunks()
        _, offsets, content = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset) if len(array) else [0]
        yield pack_utf8(np.frombuffer(content or b"", np.uint8), np.array(ends)), _ArrowTexts(array)


def as_list(values: Texts) -> list[Any]:
    for name in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, name):
            return getattr(values, name)()
    return list(values)


def _is_frame(values: Any) -> bool:
    """Spark's and Polars' lazy ones have no shape."""
    return hasattr(type(values), "columns") or hasattr(type(values), "schema")


def _library_of(values: Any) -> str:
    return type(values).__module__.partition(".")[0]


def _arrow_column(values: Any) -> Any:
    """The column as a ChunkedArray, if its strings are in Arrow's layout already."""
    library = _library_of(values)
    if library == "polars" and find_spec("pyarrow"):
        values = values.to_arrow()
    elif library == "pandas" and getattr(values.dtype, "storage", None) == "pyarrow":
        values = sys.modules["pyarrow"].array(values)
    elif library != "pyarrow":
        return None
    pyarrow = sys.modules["pyarrow"]
    kind = values.type.value_type if pyarrow.types.is_dictionary(values.type) else values.type
    if str(kind) not in ("string", "large_string", "string_view"):
        return None
    return values if isinstance(values, pyarrow.ChunkedArray) else pyarrow.chunked_array([values])


def _text(value: Any, row: int) -> str:
    if isinstance(value, str):
        return value
    is_nan = isinstance(value, float | np.floating) and value != value
    if value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    raise TypeError(
        f"Row {row} is of type {type(value).__name__}, not a text. Convert the column to strings."
    )


class Picked(NamedTuple):
    """One model's picks for some rows of the table."""

    labels: tuple[str, ...]
    rows: np.ndarray
    picks: np.ndarray


class Column(NamedTuple):
    label_name: str
    score_name: str
    parts: Sequence[Picked]
    holds_lists: bool


def as_table(columns: Iterable[Column], count: int, like: Texts) -> Any:
    """A pandas or Polars frame if `like` is one of their columns, and otherwise an Arrow table."""
    with needs_extra("parquet", "A table of tags"):
        import pyarrow

    arrays = {}
    for column in columns:
        arrays[column.label_name], arrays[column.score_name] = _arrays(column, count, pyarrow)
    table, library = pyarrow.table(arrays), _library_of(like)
    if library == "pandas":
        return table.to_pandas().set_axis(like.index) if hasattr(like, "index") else table.to_pandas()
    return sys.modules["polars"].from_arrow(table) if library == "polars" else table


def _arrays(column: Column, count: int, pyarrow: Any) -> tuple[Any, Any]:
    names: list[str] = []
    firsts: dict[int, int] = {}  # Where each model's labels start among the names.
    found = [np.empty((2, 0), np.int64)]
    for labels, rows, picks in column.parts:
        if id(labels) not in firsts:
            firsts[id(labels)] = len(names)
            names += labels
        is_tag = picks >= 0
        found.append(np.stack([rows[is_tag.nonzero()[0]], picks[is_tag] + firsts[id(labels)] * SCORE_STEPS]))
    rows, picks = np.concatenate(found, axis=1)
    missing = None
    if column.holds_lists:
        picks = picks[np.argsort(rows, kind="stable")]
    else:
        tagged, picks = picks, np.full(count, -1)
        picks[rows] = tagged
        missing = picks < 0
    places, steps = np.divmod(picks, SCORE_STEPS)
    labels = pyarrow.array(names, pyarrow.string()).take(pyarrow.array(places, mask=missing))
    scores = pyarrow.array(steps / (SCORE_STEPS - 1), mask=missing)
    if not column.holds_lists:
        return labels, scores
    offsets = pyarrow.array(np.append(0, np.bincount(rows, minlength=count).cumsum()), pyarrow.int32())
    return pyarrow.ListArray.from_arrays(offsets, labels), pyarrow.ListArray.from_arrays(offsets, scores)
