"""Opens the client that the settings name."""

from collections.abc import Mapping

from gm_worker.kafka.contract import Client
from gm_worker.settings.stream import ConnectionSettings
from gmcnn.errors import needs_extra


def open_client(
    settings: ConnectionSettings, topic: str, group: str | None, config: Mapping[str, str]
) -> Client:
    """With no group it can only `assign`, and needs no right to one."""
    if settings.client == "kafka-python":
        with needs_extra("kafka-python", "--client kafka-python"):
            from gm_worker.kafka.kafka_python.client import KafkaPythonClient
        return KafkaPythonClient(topic, group, config)
    from gm_worker.kafka.confluent.client import ConfluentClient

    return ConfluentClient(topic, group, config)
