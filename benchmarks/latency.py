"""From producing a post to a read_committed reader seeing its result."""

import multiprocessing
import time
from itertools import islice

import msgspec
import numpy as np

from benchmarks.corpus import Corpus, corpus_parser
from benchmarks.measuring import PARTITIONS, broker, print_table, running, worker
from devtools.traffic import create_topic, open_producer, open_reader

_SAMPLED = 20  # The reader decodes one result in this many, to leave the cores to the worker.


def feed(brokers: str, topic: str, texts: list[bytes], rate: float) -> None:
    """A post's id is the time at which it was handed to the producer."""
    producer, started, sent = open_producer(brokers, **{"linger.ms": 1}), time.monotonic(), 0
    while sent < len(texts):
        now = time.monotonic()
        due, prefix = min(int((now - started) * rate) + 1, len(texts)), b'{"id":"%f","text":' % now
        for text in texts[sent:due]:
            producer.produce(topic, prefix + text + b"}", partition=sent % PARTITIONS)
        sent = due
        producer.poll(0)
        time.sleep(0.002)
    producer.flush(60)


def latencies_ms(brokers: str, delivery: str, texts: list[bytes], rate: float) -> np.ndarray:
    source, sink = (create_topic(brokers, partitions=PARTITIONS) for _ in range(2))
    with running(worker("--delivery", delivery)(brokers, source, sink)), open_reader(brokers, sink) as reader:
        feed(brokers, source, texts[:1], 1)
        if not reader.consume(1, 60):
            raise TimeoutError("The worker did not start")
        feeder = multiprocessing.get_context("spawn").Process(
            target=feed, args=(brokers, source, texts, rate), daemon=True
        )
        feeder.start()
        seen, waits, deadline = 0, [], time.monotonic() + len(texts) / rate + 10
        while seen < len(texts):
            messages, now = reader.consume(5000, 0.001), time.monotonic()
            waits += [
                now - float(msgspec.json.decode(message.value())["id"])
                for message in messages[
                    -seen % _SAMPLED if rate > 1000 else 0 :: _SAMPLED if rate > 1000 else 1
                ]
            ]
            seen += len(messages)
            if now > deadline:
                raise TimeoutError("Results are missing")
        feeder.join()
    return 1000 * np.array(waits[len(waits) // 5 :])  # The first fifth warms the connections and the broker.


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument(
        "--rate", type=float, required=True, help="posts a second: a third of the worker's full rate"
    )
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--brokers", help="default: start one")
    options = parser.parse_args()
    texts = list(
        map(
            msgspec.json.encode,
            islice(Corpus.from_options(options).distinct_posts(), int(options.rate * options.seconds)),
        )
    )
    rows = []
    with broker(options.brokers) as brokers:
        for delivery in ("at-least-once", "exactly-once"):
            for rate in (options.rate, 3.0):
                waits = latencies_ms(brokers, delivery, texts[: int(rate * options.seconds)], rate)
                rows.append((delivery, rate, *np.percentile(waits, (50, 99, 100)).tolist()))
    print_table(("Delivery", "Posts a second", "Median (ms)", "p99 (ms)", "Worst (ms)"), rows)


if __name__ == "__main__":
    main()
