"""Keeps asking the cluster about the input topic. The consumer would not say that anything had changed."""

from concurrent.futures import Future

from gm_worker.kafka.contract import Cluster, Disconnected, TopicState
from gm_worker.streaming.clock import Clock

_LOOK_EVERY_S = 1.0


class Lookout:
    """Raises Disconnected once the cluster has stopped answering, or the topic is no longer the same one."""

    def __init__(self, cluster: Cluster, topic: TopicState, clock: Clock) -> None:
        self._cluster, self._clock = cluster, clock
        self._answer: Future[TopicState | None] | None = None
        self.topic = topic
        self.heard_at = clock.monotonic()

    def ask(self) -> None:
        """Replaces any earlier question, whose answer could be older than the records just read."""
        if self._answer:
            self._answer.cancel()
        self._answer = self._cluster.describe(self.topic.name)

    def wait(self) -> TopicState:
        assert self._answer
        found, self._answer = self._answer.result(), None
        if found is None or (found.id and self.topic.id and found.id != self.topic.id):
            raise Disconnected(f"The topic {self.topic.name} has been deleted.")
        self.topic, self.heard_at = found._replace(id=self.topic.id), self._clock.monotonic()
        return self.topic

    def glance(self) -> None:
        """Does not block."""
        if self._answer and self._answer.done():
            self.wait()
        elif not self._answer and self._clock.monotonic() - self.heard_at > _LOOK_EVERY_S:
            self.ask()
