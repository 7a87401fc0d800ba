"""`python -m tests.faults.extremes` times backlogs over slow links, and weighs well-compressed ones."""

import json
import time

from benchmarks.measuring import peak_memory_mb, print_table
from devtools.services.kafka import Kafka
from devtools.traffic import warm_up
from devtools.workers import Worker, wait_for
from tests.samples import flat_messages
from tests.streaming.conftest import Stream

SLOW_POSTS = 40_000
_COLUMNS = [{"type": "string", "optional": True, "field": f"column_number_{place}"} for place in range(160)]
_SCHEMA = json.dumps({"type": "struct", "fields": _COLUMNS}).encode()

# Each has its count of messages, its count of posts, and a message to put a number in.
BACKLOGS = {
    "200,000 Kafka Connect messages with a 10 KB schema": (
        200_000,
        200_000,
        b'{"schema": ' + _SCHEMA + b', "payload": {"id": "%d", "text": "fine"}}',
    ),
    "4,200 messages of 900 KB": (
        4200,
        4200,
        b'{"id": "%d", "text": "fine", "pad": "' + b"a" * 900_000 + b'"}',
    ),
    "20 messages of 60,000 posts each": (
        20,
        1_200_000,
        b'[{"id": "%d", "text": "ok"}' + b',{"text":"ok"}' * 59_999 + b"]",
    ),
}


def over_slow_link(kafka, round_trip_s, partitions):
    stream = Stream(kafka.address, partitions=partitions)
    stream.send(flat_messages(SLOW_POSTS), keyed=True)
    with kafka.proxy() as proxy, Worker("--brokers", proxy.address, *stream.topics) as worker:
        proxy.round_trip_s = round_trip_s
        worker.metric("posts_total")  # The models are loaded, and it is about to connect.
        started, seconds = time.monotonic(), []
        for count in (1, SLOW_POSTS):
            wait_for(lambda count=count: time.sleep(0.5) or worker.metric("posts_total") >= count, 900)
            seconds.append(time.monotonic() - started)
    assert stream.result_ids() == list(range(SLOW_POSTS))
    return f"{round_trip_s} s", partitions, *seconds


def peak_mb(kafka, messages, posts, template):
    stream = Stream(kafka.address, partitions=16)
    config = {"compression.type": "zstd", "queue.buffering.max.kbytes": 4 << 20, "linger.ms": 200}
    stream.send((template % number for number in range(messages)), **config)
    with Worker(*stream.options) as worker:
        wait_for(lambda: time.sleep(0.5) or worker.metric("posts_total") >= posts, 900)
        return peak_memory_mb(worker.process.pid)


def main():
    with Kafka() as kafka:
        warm_up(kafka.address)
        print_table(
            ("Backlog", "Peak MB"), ((name, peak_mb(kafka, *made)) for name, made in BACKLOGS.items())
        )
        print_table(
            ("Round trip", "Partitions", "Seconds to the first commit", f"To {SLOW_POSTS:,} posts"),
            (over_slow_link(kafka, *link) for link in ((0.25, 160), (1, 256))),
        )


if __name__ == "__main__":
    main()
