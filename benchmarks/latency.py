"""From producing a post to a read_committed reader seeing its result."""

import gc
import multiprocessing
import time
from itertools import cycle, islice, product

import msgspec
import numpy as np

from benchmarks.corpus import Corpus, corpus_parser
from benchmarks.measuring import PARTITIONS, Command, broker, print_table, running, worker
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


def latencies_ms(brokers: str, command: Command, texts: list[bytes], rate: float) -> np.ndarray:
    source, sink = (create_topic(brokers, partitions=PARTITIONS) for _ in range(2))
    with running(command(brokers, source, sink)), open_reader(brokers, sink) as reader:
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
            sampled = messages[-seen % _SAMPLED :: _SAMPLED] if rate > 1000 else messages
            waits += [now - float(msgspec.json.decode(message.value())["id"]) for message in sampled]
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
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--brokers", help="default: start one")
    options = parser.parse_args()
    posts = islice(cycle(Corpus.from_options(options).unseen), int(options.rate * options.seconds))
    texts = list(map(msgspec.json.encode, posts))
    gc.disable()  # The reader's own pauses would count as the worker's.
    rows, models = [], [f"--model={name}" for name in options.model]
    with broker(options.brokers) as brokers:
        latencies_ms(brokers, worker(*models), texts, options.rate)  # Lets the broker's JIT warm up.
        for delivery, rate in product(("at-least-once", "exactly-once"), (options.rate, 3.0)):
            sample, rounds = texts[: int(rate * options.seconds)], options.rounds if rate > 1000 else 1
            runs = [
                latencies_ms(brokers, worker(*models, "--delivery", delivery), sample, rate)
                for _ in range(rounds)
            ]
            each = ", ".join(f"{np.percentile(waits, 99):.0f}" for waits in runs)
            rows.append((delivery, rate, *np.percentile(np.concatenate(runs), (50, 99, 100)).tolist(), each))
    print_table(("Delivery", "Posts a second", "Median (ms)", "p99", "Worst", "Each round's p99"), rows)


if __name__ == "__main__":
    main()
