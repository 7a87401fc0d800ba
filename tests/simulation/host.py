"""One machine that runs the real Stream, and what can go wrong on it."""

from collections import Counter

from gm_worker.kafka.contract import Outgoing
from gm_worker.streaming.stream import Job, Outage, Stream
from gm_worker.streaming.topics import Destination
from gm_worker.streaming.work import Observer, Tally, Work
from tests.simulation.broker import DEAD_LETTERS, INPUT, OUTPUT
from tests.simulation.client import SimulatedClient


class CopyStage:
    """A post is a positive number, and an unreadable message a negative one."""

    slowest_post_s = 0

    def __init__(self, output_partitions, batches_in_flight):
        self.destinations = [Destination(OUTPUT, output_partitions, 1 << 20, False)]
        self.batches_in_flight = batches_in_flight

    def start(self, batch):
        def finish():
            outgoing = []
            for topic, sign in ((OUTPUT, 1), (DEAD_LETTERS, -1)):
                part = batch.select([row for row, value in enumerate(batch.values) if sign * value > 0])
                outgoing.append(Outgoing(topic, part.values, part.keys, part.partitions))
            return outgoing, Tally(Counter(post=len(batch)))

        first_post = next((row for row, value in enumerate(batch.values) if value > 0), len(batch))
        return Work(finish, ["unreadable"] * first_post)


class Host:
    session_s = 10

    def __init__(self, schedule, worker_id):
        self._schedule, self._worker_id = schedule, worker_id
        self.world, self.broker, self.chance = schedule.world, schedule.broker, schedule.chance
        self.round_trip_s, self.flush_s = schedule.round_trip_s, schedule.flush_s
        self.fetch_size = schedule.fetch_size
        self.cut_until, self.is_stopping, self._client = 0.0, False, None
        self._process = self.world.spawn(self._run)

    def _run(self):
        schedule = self._schedule
        stage = CopyStage(schedule.output_partitions, self.chance.randint(0, 1))
        job = Job(INPUT, "group", schedule.settings, lambda *_: stage, schedule.note_new_group)
        stream = Stream(job, self._connect, worker_id=self._worker_id, observer=Observer(), clock=self.world)
        try:
            stream.run(lambda: self.is_stopping, is_restart=True)
        except Outage:
            schedule.replace(self, self._worker_id)

    def _connect(self):
        self._client = SimulatedClient(self)
        return self._client

    def is_unlucky(self, fault):
        schedule = self._schedule
        if has_struck := schedule.is_stormy and self.chance.random() < schedule.fault_rate:
            schedule.faults[fault] += 1
        return has_struck

    def maybe_strike(self):
        """Called at each step of each call to the broker, so faults find work at every stage."""
        if self.is_unlucky("struck in a call"):
            self.chance.choice([self.kill, self.freeze, self.cut, self.cut, self._schedule.strike_topic])()

    def _fall_silent(self, seconds):
        if seconds > self.session_s and (client := self._client):
            self.world.after(self.session_s, lambda: self.broker.leave(client.member))

    def kill(self):
        self._process.is_killed = True
        self._fall_silent(self.session_s + 1)
        # A supervisor gives the dead worker's id to the next one; a new pod has a new id.
        self._schedule.replace(self, self.chance.choice([self._worker_id, None]))
        if self._process.is_running:
            self.world.sleep(0)

    def freeze(self):
        seconds = self.chance.choice([1, 8, 12, 30])
        self._process.frozen_until = self.world.now + seconds
        self._fall_silent(seconds)

    def cut(self):
        seconds = self.chance.choice([0.5, 6, 12, 30])
        self.cut_until = max(self.cut_until, self.world.now + seconds)
        self._fall_silent(seconds)

    def stop(self):
        self.is_stopping = True
        self._schedule.replace(self, None)
