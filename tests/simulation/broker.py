"""Kafka in memory: one input, the outputs, a cooperative group and transactions."""

from dataclasses import dataclass, field

from gm_worker.kafka.contract import TopicState

INPUT, OUTPUT, DEAD_LETTERS = "posts", "tagged", "dead-letters"


@dataclass
class Log:
    records: list = field(default_factory=list)  # None is a transaction marker, which no reader is given.
    start: int = 0
    has_leader: bool = True


@dataclass(eq=False)
class Transaction:
    state: str = "open"
    offsets: dict = field(default_factory=dict)


@dataclass(eq=False)
class Member:
    owned: set = field(default_factory=set)
    due: set = field(default_factory=set)


class Broker:
    def __init__(self, world, chance, partitions):
        self._world, self._chance = world, chance
        self.topic_id, self.logs = 1, [Log() for _ in range(partitions)]
        self.written = []  # (topic, partition, value, its transaction or None), in order of arrival.
        self.bookmarks, self.first_offsets = {}, {}
        self.members, self.generation = [], 0
        self._producers, self._open = {}, {}  # By transactional id.

    def describe(self):
        leaders = tuple(0 if log.has_leader else None for log in self.logs)
        return TopicState(INPUT, "cluster", str(self.topic_id), leaders, 1)

    def recreate_input(self):
        self.topic_id += 1
        self.logs = [Log() for _ in self.logs]
        self.bookmarks, self.first_offsets = {}, {}  # As a real broker drops them.

    def readable(self):
        """What a read_committed reader of the outputs would get."""
        return [record[:3] for record in self.written if not record[3] or record[3].state == "committed"]

    def store(self, bookmarks):
        self.bookmarks |= bookmarks
        for partition, bookmark in bookmarks.items():
            if f";{self.topic_id};" in bookmark.note:
                self.first_offsets.setdefault(partition, bookmark.offset)

    def join(self, member):
        self.members.append(member)
        self.rebalance()

    def leave(self, member):
        if member in self.members:
            self.members.remove(member)
            self.rebalance()

    def rebalance(self):
        self.generation += 1
        partitions = self._chance.sample(range(len(self.logs)), len(self.logs))
        for place, member in enumerate(self.members):
            member.due = set(partitions[place :: len(self.members)])

    def free_for(self, member):
        return member.due.difference(*(other.owned for other in self.members))

    def register(self, transactional_id, producer):
        """Fences the id's earlier producer."""
        self._producers[transactional_id] = producer
        if transaction := self._open.get(transactional_id):
            self.end(transaction, "aborted")

    def begin(self, transactional_id, producer, timeout_s):
        if self._producers[transactional_id] is not producer:
            return Transaction("aborted")
        transaction = self._open[transactional_id] = Transaction()
        sweep_s = self._chance.uniform(0, 10)
        self._world.after(timeout_s + sweep_s, lambda: self.end(transaction, "aborted"))
        return transaction

    def end(self, transaction, state):
        if transaction.state == "open":
            transaction.state = state
            self.store(transaction.offsets if state == "committed" else {})
        return transaction.state

    def has_pending_offsets(self, partitions):
        return any(one.state == "open" and one.offsets.keys() & partitions for one in self._open.values())
