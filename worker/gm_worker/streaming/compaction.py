"""A compacted output keeps only the last record under each key, and drops a key on a tombstone."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from gm_worker.kafka.contract import BY_KEY, Batch, Outgoing


def distinct_keys(
    keys: Sequence[bytes | None], rows: Sequence[int], ids: Sequence[str | None]
) -> list[bytes | None]:
    """Posts that share a message, as `rows` shows, are keyed KEY/ID, or KEY/#N if they have no id."""
    post_counts, seen = Counter(rows), Counter[int]()
    distinct = list(keys)
    for place, (key, row, post_id) in enumerate(zip(keys, rows, ids, strict=True)):
        if key is not None and post_counts[row] > 1:
            seen[row] += 1
            distinct[place] = b"%b/%b" % (key, (post_id or f"#{seen[row]}").encode())
    return distinct


def with_tombstones(results: Outgoing, rows: Sequence[int], batch: Batch) -> tuple[Outgoing, int]:
    """Puts the batch's tombstones in their places among the results, and counts them."""
    tombstones = [
        (row, None, key, headers)
        for row, (key, value, headers) in enumerate(zip(batch.keys, batch.values, batch.headers, strict=True))
        if value is None and key is not None
    ]
    written = zip(rows, results.values, results.keys, results.headers, strict=True)
    records = sorted([*written, *tombstones], key=itemgetter(0))
    values, keys, headers = ([record[part] for record in records] for part in (1, 2, 3))
    return Outgoing(results.topic, values, keys, [BY_KEY] * len(keys), headers), len(tombstones)  # type: ignore[arg-type]
