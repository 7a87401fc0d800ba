"""Describes and creates topics, on a connection of its own."""

import struct
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource
from confluent_kafka.cimpl import NewTopic

from gm_worker.kafka.confluent.config import Config
from gm_worker.kafka.confluent.failures import DENIED, checking_settings
from gm_worker.kafka.contract import Limits, TopicState
from gm_worker.kafka.errors import access_refused, login_refused, not_created, unreachable

Answer = TypeVar("Answer")

_REFUSED_FOR_S = 3.0  # Silence may be a slow link, but refusals soon show that nobody is there.


def _usual_form(topic_id: Any) -> str:
    """As kafka-python gives it, so that a group can change clients."""
    halves = struct.pack(">qq", topic_id.get_most_significant_bits(), topic_id.get_least_significant_bits())
    return str(uuid.UUID(bytes=halves)) if any(halves) else ""


def _is_refused_login(error: KafkaError) -> bool:
    """A connection that breaks during a login has the same code, but names a local cause."""
    return error.code() == KafkaError._AUTHENTICATION and "Local: " not in error.str()


class ConfluentCluster:
    def __init__(self, config: Config, input_topic: str) -> None:
        self.limits = Limits()
        self._brokers, self._input_topic = config["bootstrap.servers"], input_topic
        self._errors: deque[KafkaError] = deque(maxlen=10)
        self._asker = ThreadPoolExecutor(1, "kafka-describe")
        # An admin client is a producer underneath, and would fail on a cluster that refuses idempotence.
        config = config | {"error_cb": self._errors.append, "enable.idempotence": False}
        with checking_settings():
            self._admin = AdminClient(config)

    @cached_property
    def _overview(self) -> ClusterMetadata:
        return self._retrying(partial(self._admin.list_topics, self._input_topic))

    @property
    def _has_controller(self) -> bool:
        """Without one, as on the mock broker, an admin request would only time out."""
        return self._overview.controller_id in self._overview.brokers

    def _retrying(self, ask: Callable[[float], Answer]) -> Answer:
        """`ask` takes a timeout. The first is short, as the broker that it picks may have died."""
        started_at, timeout_s = time.monotonic(), 0.5 + 2 * self.limits.round_trip_s
        is_first_contact = "_overview" not in vars(self)
        self._admin.poll(0)
        if not is_first_contact:
            self._errors.clear()
        is_first_try = True  # It may have timed out only because this process was paused.
        while True:
            try:
                return ask(timeout_s)
            except KafkaException as exception:
                if exception.args[0].code() in DENIED:
                    raise access_refused(exception.args[0].str()) from None
            self._admin.poll(0.05)
            errors = [error for error in self._errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
            if refusal := next(filter(_is_refused_login, errors), None):
                raise login_refused(refusal.str())
            is_refused = is_first_contact and bool(errors)
            left_s = started_at + (_REFUSED_FOR_S if is_refused else self.limits.request_s) - time.monotonic()
            if left_s <= 0 and not is_first_try:
                raise unreachable(self._brokers, errors[-1].str() if errors else "no answer")
            is_first_try, timeout_s = False, max(min(2 * timeout_s, left_s), 0.5)

    def describe(self, topic: str) -> Future[TopicState | None]:
        def ask(timeout_s: float) -> TopicState | None:
            try:
                return (self._described if self._has_controller else self._listed)(topic, timeout_s)
            except KafkaException as exception:
                if exception.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
                return None

        return self._asker.submit(self._retrying, ask)

    def _described(self, topic: str, timeout_s: float) -> TopicState:
        found = self._admin.describe_topics(TopicCollection([topic]), request_timeout=timeout_s)[
            topic
        ].result()
        partitions = sorted(found.partitions, key=lambda partition: partition.id)
        leaders = [partition.leader for partition in partitions]  # One that has just left has no host.
        return TopicState(
            topic,
            self._overview.cluster_id or "",
            _usual_form(found.topic_id),
            tuple(node.id if node and node.host else None for node in leaders),
            min((len(partition.replicas) for partition in partitions), default=1),
        )

    def _listed(self, topic: str, timeout_s: float) -> TopicState:
        """This call needs no controller, but gives no id."""
        cluster = self._admin.list_topics(topic, timeout_s)
        found = cluster.topics[topic]
        if found.error:
            raise KafkaException(found.error)
        partitions = [partition for _, partition in sorted(found.partitions.items())]
        leaders = tuple(one.leader if one.leader in cluster.brokers else None for one in partitions)
        return TopicState(topic, "", "", leaders, len(partitions[0].replicas))

    def create_topic(
        self, topic: str, partitions: int, replicas: int, config: Mapping[str, str], *, dry_run: bool = False
    ) -> None:
        wanted = NewTopic(topic, partitions, replicas, config=dict(config))
        try:
            answers = self._admin.create_topics(
                [wanted], validate_only=dry_run, request_timeout=self.limits.request_s
            )
            answers[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise not_created(topic, error.args[0].str()) from None

    def topic_config(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)

        def ask(timeout_s: float) -> dict[str, str]:
            try:
                entries = self._admin.describe_configs([resource], request_timeout=timeout_s)[
                    resource
                ].result()
            except KafkaException as exception:
                if exception.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                    raise  # No answer is not a refusal: the topic may well be compacted.
                return {}
            return {name: entry.value for name, entry in entries.items()}

        return self._retrying(ask) if self._has_controller else {}

    def close(self) -> None:
        # The admin client has no call that closes it; it goes with its last reference.
        with suppress(RuntimeError):
            self._asker.submit(vars(self).pop, "_admin", None)
        self._asker.shutdown(wait=False)
