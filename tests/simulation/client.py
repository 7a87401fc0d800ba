"""The client contract over the in-memory broker. Time passes, and faults strike, inside each call."""

from contextlib import suppress

from gm_worker.kafka.contract import Aborted, Batch, Bookmark, Disconnected, Limits, OutOfRange
from tests.simulation.broker import Member


class Answer:
    """As a Future. The broker answers for the moment that the question reaches it."""

    def __init__(self, client):
        self._client, self._state, self._is_done = client, None, False
        world, host = client.world, client.host
        self._due_at = world.now + host.round_trip_s
        world.after(host.round_trip_s / 2, self._arrive)
        if host.cut_until > world.now:
            self._due_at = min(host.cut_until + host.round_trip_s, world.now + client.limits.request_s)
        self._is_lost = host.cut_until > world.now + client.limits.request_s

    def _arrive(self):
        self._state = self._client.broker.describe()

    def cancel(self):
        pass

    def done(self):
        return self._client.world.now > self._due_at

    def result(self):
        if not self.done():
            self._client.world.sleep(self._due_at - self._client.world.now + 1e-6)
        if self._is_lost:
            raise Disconnected("No answer.")
        return self._state


class SimulatedClient:
    def __init__(self, host):
        self.host, self.world, self.broker, self._chance = host, host.world, host.broker, host.chance
        self.cluster, self.limits, self.member = self, Limits(), Member()
        self._positions, self._ends, self._generation = {}, {}, 0
        self._transactional_id = self._transaction = None
        self._queue = []

    def _request(self, effect=lambda: None):
        """A request can be lost before it has its effect, or its answer after."""
        self._travel()
        answer = effect()
        self._travel()
        return answer

    def _travel(self):
        host = self.host
        host.maybe_strike()
        wait_s = max(host.cut_until - self.world.now, 0)
        self.world.sleep(min(wait_s, self.limits.write_s) + host.round_trip_s / 2)
        if wait_s > self.limits.write_s:
            raise Disconnected("No answer.")

    def describe(self, topic):
        return Answer(self)

    def set_limits(self, limits):
        self.limits = limits

    def offset_ranges(self, partitions):
        self._request()
        logs = {partition: self.broker.logs[partition] for partition in partitions}
        if not all(log.has_leader for log in logs.values()):
            self.world.sleep(self.limits.settle_s)
            raise Disconnected("A partition has no leader.")
        return {partition: range(log.start, len(log.records)) for partition, log in logs.items()}

    def committed(self, partitions):
        self._request()
        deadline = self.world.now + self.limits.settle_s
        while self.broker.has_pending_offsets(set(partitions)):
            if self.world.now > deadline:
                raise Disconnected("The offsets are held by an open transaction.")
            self.world.sleep(1)
        return {key: mark for key, mark in self.broker.bookmarks.items() if key in partitions}

    def join(self, listener):
        self._listener = listener

    def poll(self, size, *, idle_s, fill_s):
        self.host.maybe_strike()
        # Waiting longer than asked on a quiet topic saves steps, and a loaded machine does it too.
        has_records = any(at != len(self.broker.logs[key].records) for key, at in self._positions.items())
        self.world.sleep(0.01 if has_records and self._is_connected else max(idle_s, 0.001) * 6)
        if not self._is_connected:
            return Batch()
        batch = self._fetch(size)  # So a batch can hold records from before a rebalance.
        self._follow_the_group()
        return batch

    @property
    def _is_connected(self):
        return self.host.cut_until <= self.world.now

    def _fetch(self, size):
        """Like librdkafka, it keeps its place when the topic is created again."""
        rows = []
        for partition in self._chance.sample(sorted(self._positions), len(self._positions)):
            log, offset = self.broker.logs[partition], self._positions[partition]
            if not log.has_leader:
                continue
            if not log.start <= offset <= len(log.records):
                raise OutOfRange("A partition no longer has the next offset.")
            count = min(self._chance.randint(1, self.host.fetch_size), size - len(rows))
            fetched = log.records[offset : offset + count]
            rows += [
                (value, None, partition, at, 0, None) for at, value in enumerate(fetched, offset) if value
            ]
            self._positions[partition], self._ends[partition] = offset + len(fetched), len(log.records)
        return Batch(*map(list, zip(*rows, strict=True)))

    def _follow_the_group(self):
        broker, member = self.broker, self.member
        if member not in broker.members:
            self._give_up(set(member.owned), may_commit=False)
            self._request(lambda: broker.join(member))
        if taken := member.owned - member.due:
            self._give_up(taken, may_commit=True)
        self._generation = broker.generation
        if member in broker.members and (given := broker.free_for(member)):
            member.owned |= given
            self._positions |= self._listener.on_assigned(sorted(given))

    def _give_up(self, partitions, *, may_commit):
        if partitions:
            self._listener.on_revoked(sorted(partitions), may_commit=may_commit)
        self.member.owned -= partitions
        self._positions = {key: at for key, at in self._positions.items() if key not in partitions}

    def seek(self, partition, offset):
        if self._chance.random() < 0.05:
            return False
        self._positions[partition] = offset
        return True

    def position(self, partition):
        return self._positions.get(partition)

    def end(self, partition):
        return self._ends.get(partition)

    def fetches(self):
        return None

    def start_producing(self, *, transactional_id, **_):
        self._transactional_id = transactional_id
        self._request(lambda: transactional_id and self.broker.register(transactional_id, self))

    def _begin(self):
        if self._transactional_id and not self._transaction:
            self._transaction = self.broker.begin(self._transactional_id, self, self.limits.transaction_s)

    def send(self, outgoing):
        self._begin()
        self._queue += [(outgoing.topic, partition, value) for value, _, partition, _ in outgoing.records()]
        if self._is_connected:
            self._deliver(self._chance.randint(0, len(self._queue)))
        self.host.maybe_strike()

    def _deliver(self, count):
        self.broker.written += [(*record, self._transaction) for record in self._queue[:count]]
        del self._queue[:count]

    def _flush(self):
        if self._queue:
            self.world.sleep(self.host.flush_s)
            self._request(lambda: self._deliver(len(self._queue)))

    def _check_membership(self):
        is_behind = self._generation != self.broker.generation and self._chance.random() < 0.5
        if self.member not in self.broker.members or is_behind or self.host.is_unlucky("commit refused"):
            raise Aborted("the group has moved on")

    def commit(self, offsets, note, confirm):
        bookmarks = {partition: Bookmark(offset, note) for partition, offset in offsets.items()}
        self._begin()
        if transaction := self._transaction:
            self._request(lambda: self._check_membership() or transaction.offsets.update(bookmarks))
        self._flush()
        confirm()
        if not transaction:
            self._request(lambda: self._check_membership() or self.broker.store(bookmarks))
        elif self._request(lambda: self.broker.end(transaction, "committed")) != "committed":
            raise Disconnected("The producer has been fenced.")
        self._transaction = None

    def abort(self):
        if transaction := self._transaction:
            self._queue, self._transaction = [], None
            self._request(lambda: self.broker.end(transaction, "aborted"))

    def close(self):
        self._queue = []
        self.world.after(self.host.session_s, lambda: self.broker.leave(self.member))
        with suppress(Disconnected):
            self.abort()
            self._request(lambda: self.broker.leave(self.member))
