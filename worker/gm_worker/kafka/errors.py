"""What either client tells the user when Kafka says no."""

from gm_worker.kafka.contract import AccessRefused, Disconnected
from gmcnn.errors import UserError


def wrong_setting(cause: str) -> UserError:
    return UserError(f"A Kafka setting is wrong: {cause}. Check --kafka and --kafka-config.")


def access_refused(cause: str) -> AccessRefused:
    return AccessRefused(f"Kafka refused access ({cause}). Grant the rights in docs/operating.md.")


def login_refused(cause: str) -> UserError:
    return UserError(
        f"Kafka refused the login ({cause}). Check sasl.mechanism, sasl.username and sasl.password."
    )


def unreachable(brokers: str, cause: str) -> Disconnected:
    return Disconnected(
        f"Cannot reach Kafka at {brokers} ({cause}). Check --brokers and that the broker is up; "
        "a secured one also needs security.protocol and its login in --kafka-config."
    )


def not_created(topic: str, cause: str) -> Disconnected:
    return Disconnected(f"The topic {topic} is missing and could not be created ({cause}). Create it.")
