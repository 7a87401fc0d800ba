"""librdkafka's mock cluster, for what one real broker cannot stage: old versions and lost leaders."""

import ctypes
from ctypes import c_char_p, c_void_p
from pathlib import Path
from typing import Any, Self

import confluent_kafka

from devtools.services.servers import Unavailable

# Kafka's numbers for its requests.
METADATA, INIT_PRODUCER_ID, TXN_OFFSET_COMMIT = 3, 22, 28


class MockKafka:
    """confluent-kafka has no calls for these controls, so they are called in the library that it bundles."""

    def __init__(self) -> None:
        libraries = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
        if not (library := next(libraries, None)):
            raise Unavailable("this build of confluent-kafka does not bundle librdkafka")
        self._library = ctypes.CDLL(str(library))
        config = c_void_p(self._call("conf_new", returns=c_void_p))
        self._call("conf_set", config, b"log_level", b"0", None, 0)
        self._host = c_void_p(self._call("new", 0, config, None, 0, returns=c_void_p))
        self._cluster = c_void_p(self._call("mock_cluster_new", self._host, 1, returns=c_void_p))
        self.address = self._call("mock_cluster_bootstraps", self._cluster, returns=c_char_p).decode()
        self._call("mock_group_initial_rebalance_delay_ms", self._cluster, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._call("mock_cluster_destroy", self._cluster)
        self._call("destroy", self._host)

    def _call(self, name: str, *arguments: object, returns: Any = ctypes.c_int) -> Any:
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = returns
        return function(*arguments)

    def create_topic(self, topic: str, partitions: int) -> None:
        self._call("mock_topic_create", self._cluster, topic.encode(), partitions, 1)

    def set_leader(self, topic: str, partition: int, *, has_one: bool) -> None:
        self._call(
            "mock_partition_set_leader", self._cluster, topic.encode(), partition, 1 if has_one else -1
        )

    def limit_version(self, request: int, newest: int) -> None:
        self._call("mock_set_apiversion", self._cluster, request, 0, newest)

    def refuse(self, request: int, error: int, times: int) -> None:
        errors = (ctypes.c_int * times)(*[error] * times)
        self._call("mock_push_request_errors_array", self._cluster, request, ctypes.c_size_t(times), errors)
