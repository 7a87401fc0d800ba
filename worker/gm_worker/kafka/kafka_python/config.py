"""librdkafka's settings, in kafka-python's terms."""

from collections.abc import Callable, Mapping
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from gm_worker.kafka.config import REQUIRED
from gm_worker.kafka.contract import REQUEST_TIMEOUT_S, SETTLE_TIMEOUT_S
from gmcnn.errors import UserError

REQUEST_MS, SETTLE_MS = int(REQUEST_TIMEOUT_S * 1000), int(SETTLE_TIMEOUT_S * 1000)

# Other settings differ from librdkafka's only in having underscores for dots.
_RENAMED: dict[str, tuple[str, Callable[[str], Any]]] = {
    "bootstrap.servers": (
        "bootstrap_servers",
        lambda servers: [server.strip() for server in servers.split(",")],
    ),
    "compression.type": ("compression_type", lambda codec: None if codec == "none" else codec),
    "fetch.wait.max.ms": ("fetch_max_wait_ms", int),
    "message.timeout.ms": ("delivery_timeout_ms", int),
    "sasl.mechanism": ("sasl_mechanism", str.upper),
    "sasl.password": ("sasl_plain_password", str),
    "sasl.username": ("sasl_plain_username", str),
    "security.protocol": ("security_protocol", str.upper),
    "ssl.ca.location": ("ssl_cafile", str),
    "ssl.certificate.location": ("ssl_certfile", str),
    "ssl.cipher.suites": ("ssl_ciphers", str),
    "ssl.crl.location": ("ssl_crlfile", str),
    "ssl.endpoint.identification.algorithm": (
        "ssl_check_hostname",
        lambda algorithm: algorithm.lower() == "https",
    ),
    "ssl.key.location": ("ssl_keyfile", str),
    "ssl.key.password": ("ssl_password", str),
}
_SAFE = {
    "acks": "all",
    "allow_auto_create_topics": False,
    "auto_offset_reset": "none",
    "bootstrap_timeout_ms": REQUEST_MS,
    "enable_auto_commit": False,
    "enable_idempotence": True,
    "isolation_level": "read_committed",
    "max_block_ms": SETTLE_MS,
    "metrics_enabled": False,
    "partition_assignment_strategy": (CooperativeStickyAssignor,),
}


def translate(config: Mapping[str, str]) -> dict[str, Any]:
    known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
    options = {}
    for key in config.keys() - REQUIRED.keys():
        name = key.replace(".", "_")
        name, convert = _RENAMED.get(key, (name, int if isinstance(known.get(name), int | float) else str))
        if name not in known or "_" in key:
            raise UserError(f"kafka-python has no setting like {key}. Remove it, or use --client confluent.")
        try:
            options[name] = convert(config[key])
        except ValueError:
            raise UserError(f"The Kafka setting {key} must be a whole number.") from None
    return options | _SAFE
