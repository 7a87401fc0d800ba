"""The cluster, its topics, and how results are delivered."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from gm_worker.settings.section import Names, Section, Topic, items_split_at
from gm_worker.settings.since import Since
from gmcnn.errors import UserError


class ConnectionSettings(Section, frozen=True):
    brokers: str = Field(min_length=1, description="HOST:PORT of one or more brokers, with commas between.")
    client: Literal["confluent", "kafka-python"] = Field(
        "confluent", description="The Kafka client. kafka-python is at-least-once only."
    )
    kafka_config: Path | None = Field(
        None, description="A file of KEY=VALUE Kafka settings, by librdkafka's names."
    )
    kafka: Annotated[list[SecretStr], items_split_at("\n")] = Field(
        [], description="One KEY=VALUE Kafka setting; repeat for several."
    )


class InputSettings(Section, frozen=True):
    input_topic: Topic = Field(description="The topic of posts.")
    schema_registry: SecretStr | None = Field(
        None, description="The URL of the registry for Avro, Protobuf or JSON Schema messages."
    )


class Route(NamedTuple):
    task: str
    label: str
    topic: str

    @classmethod
    def parse(cls, text: str) -> "Route":
        if not (found := re.fullmatch(r"(.+?):(.+)=([A-Za-z0-9._-]{1,249})", text)):
            raise ValueError("expected TASK:LABEL=TOPIC, such as offensive:offensive=moderation")
        return cls(*found.groups())


class OutputSettings(Section, frozen=True):
    """`dead-letters show` needs only one of the two topics."""

    output_topic: Topic | None = Field(
        None, description="The topic for results, created if missing. Required."
    )
    dead_letter_topic: Topic | None = Field(
        None, description="The topic for unreadable messages. Default: the output's name plus .dead-letters."
    )
    route: Names = Field(
        [], description="TASK:LABEL=TOPIC also sends the results with that tag there; repeat for several."
    )

    @field_validator("route")
    @classmethod
    def _check_routes(cls, routes: list[str]) -> list[str]:
        return [text for text in routes if Route.parse(text)]

    @property
    def routes(self) -> list[Route]:
        return list(map(Route.parse, self.route))

    @property
    def results(self) -> str:
        if not self.output_topic:
            raise UserError("Give --output-topic.")
        return self.output_topic

    @property
    def dead_letters(self) -> str:
        return self.dead_letter_topic or f"{self.results}.dead-letters"


class LoopSettings(Section, frozen=True):
    delivery: Literal["exactly-once", "at-least-once"] = Field(
        "exactly-once", description="The delivery guarantee."
    )
    group: str | None = Field(
        None, min_length=1, description="The consumer group. Default: gm-worker. plus the output's name."
    )
    since: Since | None = Field(
        None,
        description="Where a partition with no committed offset starts: earliest, latest, an ISO time, "
        "or an age such as 90m or 7d. Default: earliest, unless that would tag posts again.",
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
    def is_transactional(self) -> bool:
        return self.delivery == "exactly-once"


class SourceSettings(Section, frozen=True):
    """A topic to look at."""

    connection: ConnectionSettings
    input: InputSettings


class StreamSettings(Section, frozen=True):
    connection: ConnectionSettings
    input: InputSettings
    output: OutputSettings
    loop: LoopSettings

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.connection.client == "kafka-python" and self.loop.is_transactional:
            raise ValueError(
                "kafka-python cannot deliver exactly once. "
                "Add --delivery at-least-once, or use --client confluent"
            )
        topics = {self.input.input_topic, self.output.results, self.output.dead_letters}
        if len(topics) < 3:
            raise ValueError("The input, output and dead-letter topics must all differ")
        if any(route.topic in topics for route in self.output.routes):
            raise ValueError("A --route needs a topic other than the input, the output and the dead letters'")
        return self

    @property
    def group_id(self) -> str:
        # A fixed default would have two unrelated workers on one input split its posts between them.
        return self.loop.group or f"gm-worker.{self.output.results}"
