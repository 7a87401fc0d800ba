"""Every option of `consume`, once. Each is also a GM_WORKER_* variable and a key of a TOML file."""

import json
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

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
        2, ge=0, le=1000, description="How long a batch waits after its first message."
    )
    commit_interval_ms: float = Field(
        60, ge=0, le=2000, description="How often results and offsets are committed."
    )
    outage_limit_s: float = Field(
        300, gt=0, description="Exit after this long without being able to commit or connect."
    )
    allow_unreadable_start: bool = Field(
        False, description="Go on even if a new group's first 1,000 messages are all unreadable."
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


AnySection = TypeVar("AnySection", bound=Section)


def option_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def load_settings(
    section: type[AnySection], options: dict[str, Any], config: Path | None = None
) -> AnySection:
    """Options win over variables, and variables over the file."""

    class Variables(BaseSettings, section):  # type: ignore[valid-type,misc]
        model_config = SettingsConfigDict(env_prefix="GM_WORKER_", env_ignore_empty=True)

    given = {name: value for name, value in options.items() if value not in (None, [])}
    try:
        return section.model_validate(_read_toml(config) | EnvSettingsSource(Variables)() | given)
    except ValidationError as error:
        missing = [
            option_name(str(problem["loc"][0])) for problem in error.errors() if problem["type"] == "missing"
        ]
        wrong = [_describe(problem) for problem in error.errors() if problem["type"] != "missing"]
        raise UserError(
            " ".join([*wrong, f"Give {' and '.join(missing)}." * bool(missing)]).strip()
        ) from None


def _describe(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return f"{message}."
    name = problem["loc"][0]
    if problem["type"] == "string_pattern_mismatch":
        message = "a topic's name has only letters, digits, '.', '_' and '-'"
    return f"{option_name(name)} (GM_WORKER_{name.upper()}): {message}."


def _read_toml(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        table = {
            key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()
        }
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. It should be a UTF-8 TOML file.") from error
    for key in table.keys() - Settings.model_fields.keys():
        close = get_close_matches(key, Settings.model_fields, n=1)
        remedy = f"Did you mean {close[0]}?" if close else "`gm-worker consume --help` lists them."
        raise UserError(f"{path}: there is no setting called {key}. {remedy}")
    return table
