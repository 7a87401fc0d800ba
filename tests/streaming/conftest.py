import json

import pytest

from devtools.traffic import create_topic, read, send
from devtools.workers import run

CLIENTS = {"confluent": (), "kafka-python": ("--client", "kafka-python", "--delivery", "at-least-once")}


class Stream:
    """A fresh input topic, and the options that point a worker at it."""

    def __init__(self, brokers, partitions=3, *, existing=None, **topic):
        self.brokers = brokers
        self.input = existing or create_topic(brokers, partitions=partitions, **topic)
        self.output = f"{self.input}-tagged"
        self.dead_letters = f"{self.output}.dead-letters"
        self.group = f"gm-worker.{self.output}"
        self.topics = ("--input-topic", self.input, "--output-topic", self.output)
        self.options = ("--brokers", brokers, *self.topics)

    def send(self, values, **options):
        send(self.brokers, self.input, values, **options)

    def consume(self, *options):
        """Runs a worker to the end of the input, and returns its log."""
        done = run("consume", *self.options, "--until-end", *options)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def results(self):
        return [json.loads(message.value()) for message in read(self.brokers, self.output)]

    def result_ids(self):
        return sorted(int(result["id"]) for result in self.results())

    def letters(self):
        return list(read(self.brokers, self.dead_letters))


@pytest.fixture
def stream(kafka):
    return Stream(kafka.address)


@pytest.fixture
def proxy(kafka):
    with kafka.proxy() as proxy:
        yield proxy


@pytest.fixture(params=CLIENTS)
def client_options(request):
    return CLIENTS[request.param]
