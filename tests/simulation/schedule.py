"""One seeded run: a cluster, its workers, posts and faults; then calm, and the verdict."""

import random
from collections import Counter
from itertools import count, pairwise

from gm_worker.settings.stream import LoopSettings
from tests.simulation.broker import Broker, Log
from tests.simulation.host import Host
from tests.simulation.world import World

_STORM_S = 20
_HOST_FAULTS = ("kill", "freeze", "cut", "stop")
_CALM_S = 1500  # The most that it may take to catch up afterwards.


class Schedule:
    def __init__(self, seed):
        chance = self.chance = random.Random(seed)
        self.world = World()
        self.broker = Broker(self.world, chance, partitions=chance.randint(1, 4))
        self.settings = LoopSettings(
            delivery=chance.choice(["exactly-once", "exactly-once", "at-least-once"]),
            batch_size=chance.choice([3, 10, 100]),
            commit_interval_ms=chance.choice([0, 60, 500]),
            since=chance.choice([None, None, None, "latest"]),
        )
        self.round_trip_s = chance.choice([0.001] * 7 + [0.05, 0.25, 1])
        self.fetch_size = chance.choice([3, 8, 30])
        self.output_partitions = chance.choice([4, 4, 160, 256])
        # A broker may also be slow to acknowledge, which the worker cannot measure beforehand.
        acknowledging_s = chance.choice([0] * 9 + [0.1])
        self.flush_s = self.output_partitions * (self.round_trip_s / 5 + acknowledging_s)
        self.fault_rate, self.is_stormy = chance.choice([0.003, 0.01, 0.03]), True
        self.faults, self.problems = Counter(), set()
        self._numbers, self._worker_ids, self._hosts = count(1), count(), []

    def run(self):
        """Returns the names of whatever went wrong."""
        world, chance = self.world, self.chance
        storm_s = _STORM_S + 5 * self.flush_s + 40 * self.round_trip_s
        for _ in range(chance.randint(1, 3)):
            world.after(chance.uniform(0, 2), self._add_host)
        for _ in range(12):
            world.after(chance.uniform(0, storm_s), self._feed)
        for _ in range(chance.randint(1, 4)):
            world.after(chance.uniform(0, storm_s), chance.choice([self._strike_host, self.strike_topic]))
        try:
            world.run_for(storm_s)
            self.is_stormy = False
            self._feed()
            calm_ends_at = world.now + _CALM_S
            while not self._has_caught_up() and world.now < calm_ends_at:
                world.run_for(2)
            for host in self._hosts:
                host.is_stopping = True
            world.run_for(60)  # Frozen and cut-off workers wake up, and must do no harm.
            return self._verdict()
        finally:
            world.end()

    def _add_host(self, worker_id=None):
        self._hosts.append(Host(self, worker_id or f"worker-{next(self._worker_ids)}"))

    def replace(self, host, worker_id):
        if host in self._hosts:
            self._hosts.remove(host)
            self.world.after(self.chance.uniform(0, 5), lambda: self._add_host(worker_id))

    def _feed(self, most=12):
        for log in self.broker.logs:
            for _ in range(self.chance.randint(0, most)):
                kind = self.chance.random()
                log.records.append(None if kind < 0.1 else next(self._numbers) * (-1 if kind < 0.3 else 1))

    def _strike_host(self):
        if self._hosts:
            self._strike(*(getattr(self.chance.choice(self._hosts), name) for name in _HOST_FAULTS))

    def strike_topic(self):
        self._strike(self._recreate, self._expire_records, self._lose_leader, self._add_partition)

    def _strike(self, *faults):
        fault = self.chance.choice(faults)
        self.faults[fault.__name__.strip("_")] += 1
        fault()

    def _recreate(self):
        longest = max(len(log.records) for log in self.broker.logs)
        self.broker.recreate_input()
        self._feed(most=min(2 * longest, 60))

    def _expire_records(self):
        log = self.chance.choice(self.broker.logs)
        log.start = self.chance.randint(log.start, len(log.records))

    def _lose_leader(self):
        log = self.chance.choice(self.broker.logs)
        log.has_leader = False
        self.world.after(self.chance.choice([1, 10, 30]), lambda: setattr(log, "has_leader", True))

    def _add_partition(self):
        self.broker.logs.append(Log())
        self.broker.rebalance()

    def note_new_group(self, _client, topic):
        """Where the real check would stop a worker, as results with no offsets look like an expired group."""
        broker = self.broker
        if self.faults["recreate"] and not self.settings.is_transactional:
            return  # Results of a new topic are seen before the worker learns that it is new.
        present = {value for log in broker.logs for value in log.records}
        if not broker.bookmarks and any(value in present for _, _, value in broker.readable()):
            self.problems.add("results without offsets")

    def _has_caught_up(self):
        broker = self.broker
        return all(
            log.start == len(log.records)
            or (partition in broker.first_offsets and broker.bookmarks[partition].offset == len(log.records))
            for partition, log in enumerate(broker.logs)
        ) and all(f";{broker.topic_id};" in mark.note for mark in broker.bookmarks.values())

    def _verdict(self):
        broker, readable = self.broker, self.broker.readable()
        seen = Counter(value for _, _, value in readable)
        first_seen = {}
        for topic, partition, value in dict.fromkeys(readable):
            first_seen.setdefault((topic, partition), []).append(abs(value))
        # Posts that went with an earlier topic or with retention may or may not have been read in time.
        starts = broker.first_offsets if self.settings.since else {}
        owed = [
            value
            for partition, log in enumerate(broker.logs)
            for value in log.records[max(log.start, starts.get(partition, 0)) :]
            if value
        ]
        is_exact = self.settings.is_transactional
        # At-least-once, results that are later given up on are seen all the same.
        keeps_order = is_exact or not (self.faults["recreate"] or self.faults["expire_records"])
        found = {
            "stalled": not self._has_caught_up(),
            "lost": self._has_caught_up() and not all(map(seen.get, owed)),
            "repeated": is_exact and max(seen.values(), default=0) > 1,
            "out of order": keeps_order
            and any(a > b for run in first_seen.values() for a, b in pairwise(run)),
        }
        return self.problems | {problem for problem, is_found in found.items() if is_found}
