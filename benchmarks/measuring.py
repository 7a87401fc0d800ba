"""Times a pipeline from outside, the same way whatever it is."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from devtools.services.kafka import Kafka
from devtools.traffic import QUIET, create_topic, send
from devtools.workers import PROGRAM

PARTITIONS = 6
WARM_UP_MESSAGES = 1200

Command = Callable[[str, str, str], Sequence[str]]  # Of the brokers, the input and the output.


class Measured(NamedTuple):
    posts_per_cpu_s: float
    posts_per_s: float
    peak_mb: float


def worker(*options: str) -> Command:
    return lambda brokers, source, sink: [
        *PROGRAM,
        "consume",
        "--brokers",
        brokers,
        "--input-topic",
        source,
        "--output-topic",
        sink,
        "--group",
        sink,
        "--log-level",
        "warning",
        *options,
    ]


@contextmanager
def broker(address: str | None) -> Iterator[str]:
    with ExitStack() as stack:
        yield address or stack.enter_context(Kafka()).address


@contextmanager
def running(command: Sequence[str]) -> Iterator[psutil.Popen]:
    process = psutil.Popen(
        command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _committed(consumer: Consumer, places: list[TopicPartition]) -> int:
    try:
        return sum(max(place.offset, 0) for place in consumer.committed(places, 60))
    except KafkaException as error:
        if error.args[0].code() != KafkaError.NOT_COORDINATOR:
            raise
        return 0  # A new broker is still making its offsets topic.


def wait_until_committed(brokers: str, source: str, group: str, count: int, timeout_s: float = 600) -> int:
    places, deadline = (
        [TopicPartition(source, partition) for partition in range(PARTITIONS)],
        time.monotonic() + timeout_s,
    )
    with Consumer(
        {"bootstrap.servers": brokers, "group.id": group, "isolation.level": "read_uncommitted", **QUIET}
    ) as consumer:
        while (done := _committed(consumer, places)) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{group} did not finish")
            time.sleep(0.05)
    return done


def measure(brokers: str, command: Command, messages: Sequence[bytes], *, settle_s: float = 0) -> Measured:
    """Warms it up, stops it while the topic fills, and counts all its threads' CPU time from there."""
    source, sink = (create_topic(brokers, partitions=PARTITIONS) for _ in range(2))
    send(brokers, source, messages[:WARM_UP_MESSAGES])
    with running(command(brokers, source, sink)) as process:
        wait_until_committed(brokers, source, sink, WARM_UP_MESSAGES, 120)
        time.sleep(settle_s)
        family = [process, *process.children()]
        os.killpg(process.pid, signal.SIGSTOP)
        send(brokers, source, messages[WARM_UP_MESSAGES:])
        cpu_s, started = -sum(sum(member.cpu_times()[:2]) for member in family), time.perf_counter()
        os.killpg(process.pid, signal.SIGCONT)
        wait_until_committed(brokers, source, sink, len(messages))
        wall_s = time.perf_counter() - started
        cpu_s += sum(sum(member.cpu_times()[:2]) for member in family)
        peak_mb = max(peak_memory_mb(member.pid) for member in family)
    admin = AdminClient({"bootstrap.servers": brokers, **QUIET})
    for deletion in admin.delete_topics([source, sink]).values():
        deletion.result()
    timed = len(messages) - WARM_UP_MESSAGES
    return Measured(timed / cpu_s, timed / wall_s, peak_mb)


def peak_memory_mb(pid: int) -> float:
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for row in rows:
        print(
            "| "
            + " | ".join(f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in row)
            + " |",
            flush=True,
        )
