"""Workers under load on a real broker, ready to have things done to them."""

import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from devtools.traffic import QUIET, create_topic
from devtools.workers import Worker, wait_for
from gmcnn.bundle import locate
from tests.faults.checker import check
from tests.faults.load import PARTITIONS, Follower, Load

# Shorter than the defaults, so that a fault heals in seconds.
QUICK_TIMEOUTS = ("session.timeout.ms=3000", "heartbeat.interval.ms=300", "max.poll.interval.ms=5000")
OUTPUT_MAX_BYTES = 100_000


class Rig(ExitStack):
    def __init__(
        self,
        kafka,
        redis=None,
        *,
        delivery="exactly-once",
        client="confluent",
        rate=2000,
        seed=0,
        settings=QUICK_TIMEOUTS,
        broken="",
        input_replicas=-1,
        model="twitter-sentiment",
        second_opinion=0,
        routed=(),
    ):
        super().__init__()
        self.kafka, self.redis, self.brokers = kafka, redis, kafka.address
        self.delivery, self.client, self.chance = delivery, client, random.Random(seed)
        self.input = create_topic(self.brokers, partitions=PARTITIONS, replicas=input_replicas)
        self.input_partitions = PARTITIONS
        self.output = create_topic(
            self.brokers, partitions=PARTITIONS, config={"max.message.bytes": str(OUTPUT_MAX_BYTES)}
        )
        self.dead_letters = f"{self.output}.dead-letters"
        self.group = f"gm-worker.{self.output}"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.model = self.folder / "model"
        self.model.symlink_to(locate(model))
        self.models_served, self.second_opinion = [locate(model)], second_opinion
        # Only the workers go through it, and only on a single node.
        self.proxy = self.enter_context(kafka.proxy()) if "," not in self.brokers else None
        self.routes = {label: f"{self.output}-{label}" for label in routed}
        self._options = [
            *(f"--route=sentiment:{label}={topic}" for label, topic in self.routes.items()),
            *("--brokers", self.proxy.address if self.proxy else self.brokers),
            *("--input-topic", self.input, "--output-topic", self.output, "--second-opinion", second_opinion),
            *("--model", self.model, "--device", "cpu", "--delivery", delivery, "--client", client),
            *(f"--kafka={setting}" for setting in settings),
            *(("--redis", redis.url) if redis else ()),
        ]
        self._environment = {"FAULTS": str(self.folder), "BROKEN": broken}
        self.workers = []
        self.bad, self.unreadable = [], []  # Numbers that should give a dead letter, and nothing.
        self.unordered = []  # Numbers whose results may overtake each other.
        self.load, self.follower = Load(self.brokers, self.input, rate), Follower(self.brokers, self.output)

    def start(self, workers=2):
        for _ in range(workers):
            self.add_worker()
        self.load.start()
        self.follower.start()
        self.callback(self.follower.stop)
        self.callback(self.load.stop)
        self.settle()
        return self

    def launch(self, *options):
        program = (sys.executable, "-m", "tests.faults.rigged_worker")
        return self.enter_context(Worker(*self._options, *options, program=program, env=self._environment))

    def add_worker(self, *options):
        self.workers.append(worker := self.launch(*options))
        return worker.wait_until_ready()

    def remove(self, worker):
        self.workers.remove(worker)
        assert worker.stop() == 0, worker.log

    def stop_when_caught_up(self):
        self.wait_for_results()
        for worker in list(self.workers):
            self.remove(worker)

    def replace_dead(self, worker):
        worker.process.wait(30)
        self.workers.remove(worker)
        self.add_worker()

    def busy_worker(self):
        """One that has just committed and has more coming, so that a fault finds work in flight."""
        counts = {worker: worker.metric("posts_total") for worker in self.workers}
        busy = wait_for(
            lambda: [worker for worker in self.workers if worker.metric("posts_total") > counts[worker]],
            what="a busy worker",
        )
        time.sleep(self.chance.uniform(0, 0.1))
        return self.chance.choice(busy)

    def arm(self, worker, fault):
        """Returns once the fault has struck."""
        trigger = self.folder / str(worker.process.pid) / fault
        trigger.parent.mkdir(exist_ok=True)
        trigger.touch()
        wait_for(lambda: not trigger.exists(), what=f"the fault {fault!r} to strike")

    def wait_for_results(self, partitions=range(PARTITIONS)):
        """Until every partition's results have caught up with what has been sent so far."""
        sent = self.load.sent
        self._wait_for(lambda: self.follower.has_seen(sent, partitions), "results")

    def _wait_for(self, condition, what):
        try:
            wait_for(condition, 120, what)
        except TimeoutError as error:
            logs = (worker.log[-3000:] for worker in self.workers)
            raise TimeoutError("\n".join([str(error), *logs])) from None

    def wait_until_committed(self):
        """Until the group's offsets are at the ends of the input, whose load must be paused."""
        config = {"bootstrap.servers": self.brokers, "group.id": self.group, **QUIET}
        places = [TopicPartition(self.input, partition) for partition in range(PARTITIONS)]
        with Consumer(config) as consumer:
            ends = [consumer.get_watermark_offsets(place, 30)[1] for place in places]
            wait_for(
                lambda: [place.offset for place in consumer.committed(places, 60)] == ends, 120, "commits"
            )

    def settle(self):
        self._wait_for(
            lambda: all(worker.metric("partitions") for worker in self.workers),
            "every worker to own a partition",
        )
        self.wait_for_results()
        assert all(worker.process.poll() is None for worker in self.workers)

    def finish(self):
        self.load.stop()
        self.wait_for_results()
        wait_for(
            lambda: not any(worker.metric("lag_records") for worker in self.workers), what="the lag to drain"
        )
        for worker in list(self.workers):
            self.remove(worker)
        return check(self)
