"""Every option of `consume`, once. Each is also a GM_WORKER_* variable and a key of a TOML file."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import NoDecode

from gmcnn.errors import UserError


def _items(separator: str) -> BeforeValidator:
    """A variable holds a list as JSON or as separated items; TOML may give KEY=VALUE items as a table."""

    def split(value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{key}={item}" for key, item in _flatten(value).items()]
        if not isinstance(value, str):
            return value
        return (
            json.loads(value)
            if value.startswith("[")
            else [item.strip() for item in value.split(separator) if item.strip()]
        )

    return BeforeValidator(split)


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


Names = Annotated[list[str], NoDecode, _items(",")]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Section(BaseModel, frozen=True, hide_input_in_errors=True, defer_build=True):
    pass


class ModelSettings(Section, frozen=True):
    model: Names = Field(
        [], description="A model folder or starter model; repeat for several. Default: the starters."
    )
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    top_k: int | None = Field(None, ge=1, description="Give up to this many labels a model.")
    min_score: float | None = Field(None, ge=0, le=1, description="Give no label that scores less.")


class FeedSettings(Section, frozen=True):
    format: Literal["auto", "flat", "twitter", "x", "weibo", "crawler", "bluesky", "mastodon", "text"] = (
        Field("auto", description="The shape of the messages.")
    )
    text_field: str | None = Field(None, description="Dotted path to the text, for other shapes.")
    id_field: str | None = Field(None, description="Dotted path to the id.")
    keep: Names = Field([], description="Dotted path of a field to copy to the result; repeat for several.")
    max_message_bytes: int = Field(1 << 20, ge=1, description="A larger message is rejected unread.")


class ConnectionSettings(Section, frozen=True):
    brokers: str = Field(min_length=1, description="HOST:PORT of one or more brokers, with commas between.")
    client: Literal["confluent", "kafka-python"] = Field(
        "confluent", description="The Kafka client. kafka-python is at-least-once only."
    )
    kafka_config: Path | None = Field(
        None, description="A file of KEY=VALUE Kafka settings, by librdkafka's names."
    )
    kafka: Annotated[list[SecretStr], NoDecode, _items("\n")] = Field(
        [], description="One KEY=VALUE Kafka setting; repeat for several."
    )


class ClusterSettings(ConnectionSettings, frozen=True):
    input_topic: Topic = Field(description="The topic of posts.")


class DeadLetterSettings(ConnectionSettings, frozen=True):
    output_topic: Topic | None = Field(None, description="The topic for results.")
    dead_letter_topic: Topic | None = Field(
        None, description="The topic for unreadable messages. Default: the output's name plus .dead-letters."
    )

    @property
    def dead_letters(self) -> str:
        if not (self.dead_letter_topic or self.output_topic):
            raise UserError("Give --output-topic, or --dead-letter-topic.")
        return self.dead_letter_topic or f"{self.output_topic}.dead-letters"


class ReplaySettings(DeadLetterSettings, ClusterSettings, frozen=True):
    delivery: Literal["exactly-once", "at-least-once"] = Field(
        "exactly-once", description="The delivery guarantee."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.client == "kafka-python" and self.delivery == "exactly-once":
            raise ValueError(
                "kafka-python cannot deliver exactly once. "
                "Add --delivery at-least-once, or use --client confluent"
            )
        if len({self.input_topic, self.output_topic, self.dead_letters}) < 3:
            raise ValueError("The input, output and dead-letter topics must all differ")
        return self


class StreamSettings(ReplaySettings, frozen=True):
    output_topic: Topic = Field(description="The topic for results. Created if missing.")
    group: str | None = Field(
        None, min_length=1, description="The consumer group. Default: gm-worker. plus the output's name."
    )
    batch_size: int = Field(4000, ge=1, le=100_000, description="The most messages in a batch.")
    batch_wait_ms: float = Field(
        1, ge=0, le=1000, description="How long a batch waits after its first message."
    )
    commit_interval_ms: float = Field(
        60, ge=0, le=2000, description="How often results and offsets are committed."
    )
    outage_limit_s: float = Field(
        300, gt=0, description="Exit after this long without being able to commit or connect."
    )
    allow_unreadable_start: bool = Field(
        False, description="Go on even if a new group meets 1,000 unreadable messages before any post."
    )
    until_end: bool = Field(
        False, description="Stop once all that was on the topic at the start is committed."
    )

    @property
    def group_id(self) -> str:
        # A fixed default would have two unrelated workers on one input split its posts between them.
        return self.group or f"gm-worker.{self.output_topic}"


class LogSettings(Section, frozen=True):
    log_format: Literal["auto", "text", "json"] = Field(
        "auto", description="auto is text on a terminal, else JSON."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least level logged."
    )


class ServiceSettings(Section, frozen=True):
    redis: SecretStr | None = Field(
        None, description="redis:// or rediss:// URL of a shared vocabulary cache."
    )
    processes: int = Field(1, ge=1, le=256, description="How many worker processes to supervise.")
    metrics: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        description="[HOST:]PORT for /metrics, /healthz and /readyz. HOST defaults to 127.0.0.1.",
    )
    stall_limit_s: float = Field(
        60, gt=0, description="/healthz fails once the loop has stood still this long."
    )

    @field_validator("metrics")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address and not (
            re.fullmatch(r"(.*:)?\d{1,5}", address) and int(address.rpartition(":")[2]) < 2**16
        ):
            raise ValueError("expected PORT or HOST:PORT, such as 9464")
        return address


class Settings(LogSettings, ServiceSettings, FeedSettings, ModelSettings, StreamSettings, frozen=True):
    pass
