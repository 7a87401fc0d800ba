"""The time to read each shape of message, from the tests' examples."""

import timeit
from functools import partial

from benchmarks.measuring import print_table
from gmcnn.posts.batches import BatchReader
from gmcnn.posts.columns import ReadOptions
from tests.samples import case_bytes, feed_cases

_BATCH = 1000


def main() -> None:
    rows = []
    for case in feed_cases():
        if case["expect"]["outcome"] == "post":
            message = case_bytes(case)
            read = partial(BatchReader(ReadOptions()).read, [message] * _BATCH)
            rows.append((min(timeit.repeat(read, number=1, repeat=9)) / _BATCH, case["case"], len(message)))
    print_table(
        ("Example", "Bytes", "Microseconds"),
        [(name, size, f"{1e6 * seconds:.1f}") for seconds, name, size in sorted(rows)],
    )


if __name__ == "__main__":
    main()
