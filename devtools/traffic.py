"""Creates, fills and reads topics.

`python -m devtools.traffic send TOPIC < FILE` sends a message a line; `read TOPIC` prints them.
"""

import argparse
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

QUIET = {"log_level": 0}


def open_admin(brokers: str) -> AdminClient:
    return AdminClient({"bootstrap.servers": brokers, **QUIET})


def administer(brokers: str, call: str, *arguments: Any) -> list[Any]:
    """Makes one call of the admin client, and waits for all its answers."""
    admin = open_admin(brokers)
    return [answer.result() for answer in getattr(admin, call)(*arguments, request_timeout=60).values()]


def create_topic(
    brokers: str,
    name: str | None = None,
    *,
    partitions: int = 3,
    replicas: int = -1,
    config: dict[str, str] | None = None,
) -> str:
    name = name or f"topic-{uuid.uuid4().hex[:8]}"
    administer(brokers, "create_topics", [NewTopic(name, partitions, replicas, config=config or {})])
    admin = open_admin(brokers)
    for _ in range(200):
        found = admin.list_topics(name, 30).topics[name].partitions
        if found and all(partition.leader >= 0 for partition in found.values()):
            return name
        time.sleep(0.05)
    raise TimeoutError(f"{name} has no leaders")


def recreate_topic(brokers: str, name: str, *, partitions: int = 3) -> None:
    administer(brokers, "delete_topics", [name])
    admin = open_admin(brokers)
    while name in admin.list_topics(timeout=30).topics:
        time.sleep(0.02)
    create_topic(brokers, name, partitions=partitions)


def open_producer(brokers: str, **config: Any) -> Producer:
    def check(error: KafkaError | None, _message: object) -> None:
        raise KafkaException(error)

    settings = {
        "enable.idempotence": True,
        "delivery.report.only.error": True,
        "on_delivery": check,
        "message.max.bytes": 8 << 20,
        "batch.size": 500_000,
    }
    return Producer({"bootstrap.servers": brokers, **QUIET, **settings, **config})


def send(
    brokers: str, topic: str, values: Iterable[bytes | None], *, keyed: bool = False, **config: Any
) -> None:
    """Deals the values out over the partitions in turn. With `keyed`, a value's key is its number."""
    producer = open_producer(brokers, **config)
    partitions = len(producer.list_topics(topic, 30).topics[topic].partitions)
    if not partitions:
        raise SystemExit(f"There is no topic {topic}.")
    for number, value in enumerate(values):
        producer.produce(topic, value, b"%d" % number if keyed else None, number % partitions)
        if number % 20_000 == 19_999:
            producer.flush(120)
    if producer.flush(120):
        raise TimeoutError("Kafka did not take every message")


def open_reader(brokers: str, topic: str, **config: Any) -> Consumer:
    """A read_committed consumer, at the start of every partition."""
    settings = {
        "group.id": "reader",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 10,
        "fetch.wait.max.ms": 50,
    }
    consumer = Consumer({"bootstrap.servers": brokers, **QUIET, **settings, **config})
    consumer.assign(
        [
            TopicPartition(topic, partition, -2)
            for partition in consumer.list_topics(topic, 30).topics[topic].partitions
        ]
    )
    return consumer


def read(brokers: str, topic: str) -> Iterator[Any]:
    """Every committed message on the topic. It waits for the outcome of any transaction still open."""
    with open_reader(brokers, topic, **{"isolation.level": "read_uncommitted"}) as consumer:
        ends = {
            place.partition: consumer.get_watermark_offsets(place, 30)[1] for place in consumer.assignment()
        }
    with open_reader(brokers, topic, **{"enable.partition.eof": True}) as consumer:
        unfinished, deadline = set(ends), time.monotonic() + 600
        while unfinished:
            if time.monotonic() > deadline:
                raise TimeoutError(f"Could not read {topic} to its end")
            for message in consumer.consume(10_000, 0.02):
                error, partition = message.error(), message.partition()
                if error is None:
                    yield message
                elif error.code() == KafkaError._PARTITION_EOF and message.offset() >= ends[partition]:
                    unfinished.discard(partition)


def warm_up(brokers: str) -> None:
    """A new broker makes its topics for offsets and transactions on first use, which can be slow."""
    topic = create_topic(brokers, partitions=1)
    producer = open_producer(brokers, **{"transactional.id": topic})
    producer.init_transactions(120)
    with open_reader(brokers, topic) as consumer:
        producer.begin_transaction()
        producer.produce(topic, b"")
        producer.send_offsets_to_transaction(
            [TopicPartition(topic, 0, 0)], consumer.consumer_group_metadata(), 120
        )
        producer.commit_transaction(120)


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Send standard input to a topic, a message a line, or print a topic."
    )
    parser.add_argument("action", choices=["send", "read"])
    parser.add_argument("topic")
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    options = parser.parse_args()
    if options.action == "send":
        send(options.brokers, options.topic, (line.rstrip(b"\r\n") for line in sys.stdin.buffer))
    else:
        sys.stdout.buffer.writelines(
            (message.value() or b"") + b"\n" for message in read(options.brokers, options.topic)
        )


if __name__ == "__main__":
    main()
