"""`predict --out`: results as JSON Lines, or as a table with two columns for each task."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from gm_worker.files.prediction import Predictions
from gm_worker.files.sheets import SHEET_KINDS, whole_file, write_sheet
from gmcnn.errors import needs_extra

EXPORT_KINDS = (*SHEET_KINDS, ".parquet")

_ROWS_PER_GROUP = 50_000


def write_json_lines(batches: Iterable[Predictions], file: BinaryIO) -> None:
    encoder = msgspec.json.Encoder()
    for batch in batches:
        file.write(encoder.encode_lines(batch.results))
        file.flush()


def export(
    path: Path,
    batches: Iterable[Predictions],
    *,
    tasks: Mapping[str, bool],
    kept: Sequence[str],
    included: Sequence[str],
) -> None:
    """`tasks` says of each whether a post can get several tags."""
    kind, included = path.suffix.lower(), [name for name in included if name != "text"]
    suffix = "_score" if kind == ".parquet" else " score"
    header = [
        "row",
        "id",
        "text",
        *chain(*((task, task + suffix) for task in tasks)),
        *included,
        *kept,
        "reason",
    ]
    header = [name + " 2" * (name in header[:place]) for place, name in enumerate(header)]
    tables = (_columns(batch, tasks, included, kept, joined=kind != ".parquet") for batch in batches)
    if kind in (".csv", ".xlsx"):
        write_sheet(path, header, chain.from_iterable(zip(*columns, strict=True) for columns in tables))
        return
    with whole_file(path) as draft:
        if kind == ".jsonl":
            write_json_lines(batches, draft)
        else:
            _write_parquet(draft, header, tasks, tables)


def _columns(
    batch: Predictions,
    tasks: Mapping[str, bool],
    included: Sequence[str],
    kept: Sequence[str],
    *,
    joined: bool,
) -> list[list[Any]]:
    results = batch.results
    columns: list[Any] = [[one.source.row for one in results], [one.id for one in results], batch.texts]
    for task, gives_several in tasks.items():
        own = [[tag for tag in result.tags if tag.task == task] for result in results]
        for cells in (
            [[tag.label for tag in tags] for tags in own],
            [[tag.score for tag in tags] for tags in own],
        ):
            columns.append(cells if gives_several and not joined else list(map(_one_cell, cells)))
    columns += ([_field_text(getattr(result.post, name)) for result in results] for name in included)
    columns += ([_field_text((result.fields or {}).get(path)) for result in results] for path in kept)
    return [*columns, ["deleted" if result.deleted else result.reason for result in results]]


def _one_cell(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else "; ".join(map(str, values)) or None


def _field_text(value: msgspec.Raw | str | None) -> str | None:
    if not isinstance(value, msgspec.Raw):
        return value
    text = str(value, "utf-8")
    return msgspec.json.decode(text) if text.startswith('"') else None if text == "null" else text


def _write_parquet(
    draft: BinaryIO, header: Sequence[str], tasks: Mapping[str, bool], tables: Iterable[list[list[Any]]]
) -> None:
    with needs_extra("parquet", "Writing Parquet"):
        import pyarrow as arrow
        from pyarrow.parquet import ParquetWriter

    kinds = [arrow.int64(), arrow.string(), arrow.string()]
    for gives_several in tasks.values():
        kinds += [arrow.list_(kind) if gives_several else kind for kind in (arrow.string(), arrow.float64())]
    schema = arrow.schema(zip(header, kinds + [arrow.string()] * (len(header) - len(kinds)), strict=True))
    with ParquetWriter(draft, schema) as writer:
        waiting: list[Any] = []
        for columns in chain(tables, [None]):
            waiting += [arrow.record_batch(columns, schema=schema)] if columns else []
            if waiting and (not columns or sum(map(len, waiting)) >= _ROWS_PER_GROUP):
                writer.write_table(arrow.Table.from_batches(waiting))
                waiting = []
