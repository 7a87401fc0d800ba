"""Numbered posts at a steady pace, and a read_committed reader that follows their results."""

import threading
import time
import zlib
from collections import defaultdict
from contextlib import contextmanager

import msgspec

from devtools.traffic import open_producer, open_reader
from tests.samples import labelled_posts

PARTITIONS = 6

_TEXTS = [text for text, _ in labelled_posts(997)]


def text_of(number):
    """One post in 101, in each partition by turns, has a word that no cache has seen."""
    word = "".join(chr(ord("a") + int(digit)) for digit in str(number)) if number % 101 == 0 else ""
    return f"{_TEXTS[number % len(_TEXTS)]} {word}"


def good_message(number):
    return msgspec.json.encode({"id": str(number), "text": text_of(number)})


class Load(threading.Thread):
    """Post n goes to partition n % PARTITIONS."""

    def __init__(self, brokers, topic, rate):
        super().__init__(daemon=True)
        self._brokers, self._topic, self._rate = brokers, topic, rate
        self.reconnect()
        self._lock, self._done = threading.RLock(), threading.Event()
        self.sent = 0

    def reconnect(self):
        """A producer's sequence numbers mean nothing to a topic that has been created again."""
        config = {"queue.buffering.max.messages": 2_000_000, "reconnect.backoff.max.ms": 500}
        self._producer = open_producer(self._brokers, **config)

    def run(self):
        while not self._done.wait(0.02):
            with self._lock:
                self.send(self._rate // 50)
                self._producer.poll(0)

    def send(self, count, make=good_message, producer=None, first_partition=0):
        with self._lock:
            numbers = range(self.sent, self.sent + count)
            for number in numbers:
                (self._producer if producer is None else producer).produce(
                    self._topic, make(number), partition=first_partition + number % PARTITIONS
                )
            self.sent += count
        return numbers

    @contextmanager
    def paused(self):
        with self._lock:
            assert self._producer.flush(120) == 0
            yield
            assert self._producer.flush(120) == 0

    def stop(self):
        self._done.set()
        self.join()
        assert self._producer.flush(120) == 0


class Follower(threading.Thread):
    def __init__(self, brokers, topic):
        super().__init__(daemon=True)
        self._consumer = open_reader(brokers, topic, **{"reconnect.backoff.max.ms": 500})
        self._done = threading.Event()
        self.newest = dict.fromkeys(range(PARTITIONS), -1)
        self.checksums = defaultdict(int)
        self.count = 0

    def run(self):
        while not self._done.is_set():
            last = {}
            for message in self._consumer.consume(10_000, 0.05):
                if not message.error():
                    partition = message.partition()
                    last[partition] = message.value()
                    self.checksums[partition] = zlib.crc32(last[partition], self.checksums[partition])
                    self.count += 1
            for partition, value in last.items():
                self.newest[partition] = max(self.newest[partition], int(msgspec.json.decode(value)["id"]))
        self._consumer.close()

    def has_seen(self, sent, partitions):
        """Whether each partition's results have reached the last of the first `sent` posts."""
        return all(self.newest[partition] >= sent - PARTITIONS for partition in partitions)

    def stop(self, expected_count=0):
        deadline = time.monotonic() + 20
        while self.count < expected_count and time.monotonic() < deadline:
            time.sleep(0.05)
        self._done.set()
        self.join()
