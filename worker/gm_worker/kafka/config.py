"""Kafka settings, by librdkafka's names, which mean the same with either client."""

import re
from pathlib import Path

from gm_worker.settings.secrets import hide
from gm_worker.settings.stream import ConnectionSettings
from gmcnn.errors import UserError

# The delivery guarantee rests on these.
REQUIRED = {
    "acks": "all",
    "allow.auto.create.topics": "false",
    "auto.offset.reset": "error",
    "check.crcs": "true",
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "false",
    "isolation.level": "read_committed",
    "partition.assignment.strategy": "cooperative-sticky",
    "partitioner": "murmur2_random",  # As Java's client.
}

DEFAULTS = {
    "client.id": "gm-worker",
    "enable.idempotence": "true",
    "heartbeat.interval.ms": "1000",
    "session.timeout.ms": "10000",
    "fetch.wait.max.ms": "100",
    "linger.ms": "1",
    "reconnect.backoff.max.ms": "1000",
    "topic.metadata.refresh.interval.ms": "3000",  # How soon a new partition is read.
}

_ALIASES = {
    "request.required.acks": "acks",
    "auto.commit.enable": "enable.auto.commit",
    "metadata.broker.list": "bootstrap.servers",
    "queue.buffering.max.ms": "linger.ms",
    "sasl.mechanisms": "sasl.mechanism",
    "compression.codec": "compression.type",
    "delivery.timeout.ms": "message.timeout.ms",
    "max.request.size": "message.max.bytes",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
}
_SET_ELSEWHERE = {
    "delivery.report.only.error": "every failed delivery must be heard of",
    "bootstrap.servers": "give --brokers",
    "group.id": "give --group",
    "transactional.id": "each process needs its own, which it makes from the group's name",
    "group.protocol": "only the classic group protocol is proven against faults",
}
_KEY = re.compile(r"[a-z0-9_]+(\.[a-z0-9_]+)+|acks|debug|log_level|partitioner|retries")
_SECRET_KEY = re.compile("password|secret|passphrase|key.pem|jaas|oauthbearer.config")
_SECRET_ITEM = re.compile(rf"({_SECRET_KEY.pattern})\s*[=:]", re.IGNORECASE)


def kafka_config(settings: ConnectionSettings, *, is_transactional: bool = False) -> dict[str, str]:
    """The user's settings over our defaults. One that would break delivery is refused."""
    items = _file_items(settings.kafka_config) if settings.kafka_config else []
    items += [
        (f"--kafka number {number}", item.get_secret_value()) for number, item in enumerate(settings.kafka, 1)
    ]
    config = dict(DEFAULTS)
    for place, item in items:
        key, equals, value = (part.strip() for part in item.partition("="))
        # No message may repeat a mistyped item, as any part of it may be a password.
        if not equals or not _KEY.fullmatch(key):
            raise UserError(f"{place} is not of the form KEY=VALUE, such as security.protocol=SASL_SSL.")
        if not _SECRET_KEY.search(key) and _SECRET_ITEM.search(value):
            raise UserError(
                f"{place} holds more than one setting. Give each its own --kafka, or its own line."
            )
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
        key = key.removeprefix("topic.") if not key.startswith("topic.metadata") else key
        key = _ALIASES.get(key, key)
        if _SECRET_KEY.search(key):
            hide(value)
        config |= _checked(key, value.lower() if value in ("True", "False") else value, settings)
    if is_transactional and config["enable.idempotence"] != "true":
        raise UserError(
            "Transactions need idempotence. Remove enable.idempotence, or give --delivery at-least-once."
        )
    return config | REQUIRED | {"bootstrap.servers": settings.brokers}


def _checked(key: str, value: str, settings: ConnectionSettings) -> dict[str, str]:
    if key in REQUIRED and value.lower() != REQUIRED[key] and (key, value) != ("acks", "-1"):
        raise UserError(
            f"The Kafka setting {key}={value} could lose, repeat or reorder posts. "
            f"Remove it; gm-worker uses {REQUIRED[key]}."
        )
    if key in _SET_ELSEWHERE and (key, value) != ("bootstrap.servers", settings.brokers):
        raise UserError(f"Remove the Kafka setting {key}: {_SET_ELSEWHERE[key]}.")
    if key == "message.max.bytes" and not (value.isdecimal() and int(value) >= 1000):
        raise UserError(f"The Kafka setting {key} must be a number of bytes, from 1000.")
    if key == "sasl.jaas.config":  # As cloud consoles hand it out for Java clients.
        login = dict(re.findall(r"""(username|password)\s*=\s*["'](.*?)["'](?=\s|;|$)""", value))
        if len(login) < 2:
            raise UserError(
                "sasl.jaas.config holds no username and password. Use sasl.username and sasl.password."
            )
        hide(login["password"])
        return {f"sasl.{name}": text for name, text in login.items()}
    return {key: value}


def _file_items(path: Path) -> list[tuple[str, str]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        if "=" in str(path):
            raise UserError("--kafka-config takes a file. Give a single KEY=VALUE with --kafka.") from None
        raise UserError(f"Cannot read {path}: {error}. It should be UTF-8 lines of KEY=VALUE.") from error
    return [
        (f"Line {number} of {path}", line)
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.lstrip().startswith(("#", "!"))
    ]
