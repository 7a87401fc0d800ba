"""Describes and creates topics, on a connection of its own."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from gm_worker.kafka.contract import Limits, TopicState
from gm_worker.kafka.errors import not_created
from gm_worker.kafka.kafka_python.failures import opened, translated


class KafkaPythonCluster:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self._limits = options, Limits()
        self._asker = ThreadPoolExecutor(1, "kafka-describe")

    @cached_property
    def _admin(self) -> Any:
        timeout = {"request_timeout_ms": int(1000 * self._limits.request_s)}
        return opened(KafkaAdminClient, {**self._options, **timeout}, self._limits)

    def set_limits(self, limits: Limits) -> None:
        self._limits = limits
        self._close_admin()  # Its timeout is fixed once it is open.

    def describe(self, topic: str) -> Future[TopicState | None]:
        return self._asker.submit(self._described, topic)

    def _described(self, topic: str) -> TopicState | None:
        with translated():
            # describe_topics makes this request, and then drops the cluster's id.
            answer = self._retried_metadata(topic)
            (found,) = answer["topics"]
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if found["error_code"]:
                raise errors.for_code(found["error_code"])(topic)
        partitions = sorted(found["partitions"], key=lambda partition: partition["partition_index"])
        return TopicState(
            topic,
            answer.get("cluster_id") or "",
            str(found.get("topic_id") or ""),
            tuple(None if partition["leader_id"] < 0 else partition["leader_id"] for partition in partitions),
            min((len(partition["replica_nodes"]) for partition in partitions), default=1),
        )

    def _retried_metadata(self, topic: str) -> dict[str, Any]:
        deadline = time.monotonic() + self._limits.request_s
        while True:
            try:
                return self._admin._manager.run(self._admin._get_cluster_metadata, [topic])
            except errors.KafkaError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def create_topic(
        self, topic: str, partitions: int, replicas: int, config: Mapping[str, str], *, dry_run: bool = False
    ) -> None:
        wanted = {"num_partitions": partitions, "replication_factor": replicas, "configs": dict(config)}
        try:
            with suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics({topic: wanted}, validate_only=dry_run)
        except errors.KafkaError as error:
            raise not_created(topic, str(error)) from None

    def topic_config(self, topic: str) -> dict[str, str]:
        with translated(), suppress(errors.AuthorizationError, errors.IncompatibleBrokerVersion, KeyError):
            answer = self._admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
            return {name: entry["value"] for name, entry in answer["topic"][topic].items()}
        return {}

    def _close_admin(self) -> None:
        with suppress(errors.KafkaError, OSError):
            if admin := vars(self).pop("_admin", None):
                admin.close()

    def close(self) -> None:
        with suppress(RuntimeError):  # It has been closed before.
            self._asker.submit(self._close_admin)
        self._asker.shutdown(wait=False)
