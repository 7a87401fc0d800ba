"""librdkafka's settings, in kafka-python's terms."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.net.sasl.oauth import AbstractTokenProvider

from gm_worker.kafka.config import REQUIRED
from gm_worker.kafka.msk import Signer, msk_signer
from gmcnn.errors import UserError, needs_extra

# Other settings differ from librdkafka's only in having underscores for dots.
_RENAMED: dict[str, tuple[str, Callable[[str], Any]]] = {
    "bootstrap.servers": (
        "bootstrap_servers",
        lambda servers: [server.strip() for server in servers.split(",")],
    ),
    "compression.type": ("compression_type", lambda codec: None if codec == "none" else codec),
    "fetch.wait.max.ms": ("fetch_max_wait_ms", int),
    "message.timeout.ms": ("delivery_timeout_ms", int),
    "message.max.bytes": ("max_request_size", int),
    "sasl.mechanism": ("sasl_mechanism", str.upper),
    "sasl.password": ("sasl_plain_password", str),
    "sasl.username": ("sasl_plain_username", str),
    "security.protocol": ("security_protocol", str.upper),
    "socket.timeout.ms": ("request_timeout_ms", int),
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
    "topic.metadata.refresh.interval.ms": ("metadata_max_age_ms", int),
}
# It has one age for metadata, which the refresh interval sets; and its requests keep connections alive.
_WITHOUT_EFFECT = {"enable.idempotence", "metadata.max.age.ms", "socket.keepalive.enable"}
_SAFE = {
    "acks": "all",
    "allow_auto_create_topics": False,
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    # One request carries every partition's results, so keeping order with one in flight costs little.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
    "isolation_level": "read_committed",
    "metrics_enabled": False,
    "partition_assignment_strategy": (CooperativeStickyAssignor,),
}


class _MskTokens(AbstractTokenProvider):
    def __init__(self, sign: Signer) -> None:
        self._sign = sign

    def token(self) -> str:
        return self._sign()[0]


def translate(config: Mapping[str, str]) -> dict[str, Any]:
    known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
    options = {}
    for key in config.keys() - REQUIRED.keys() - _WITHOUT_EFFECT:
        name = key.replace(".", "_")
        name, convert = _RENAMED.get(key, (name, int if isinstance(known.get(name), int | float) else str))
        if name not in known or "_" in key:
            raise UserError(f"kafka-python has no setting like {key}. Remove it, or use --client confluent.")
        try:
            options[name] = convert(config[key])
        except ValueError:
            raise UserError(f"The Kafka setting {key} must be a whole number.") from None
    if sign := msk_signer(config):
        options |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": _MskTokens(sign)}
    if options.get("sasl_mechanism") == "GSSAPI":
        with needs_extra("kerberos", "Logging in with Kerberos"):
            import_module("gssapi")
    return options | _SAFE
