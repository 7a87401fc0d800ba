import base64
import uuid
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from gm_worker.commands.options import with_settings
from gm_worker.commands.output import is_terminal, print_records
from gm_worker.kafka.contract import Client, TopicState
from gm_worker.process.logs import configure_logging
from gm_worker.process.runner import connected, open_stream, open_unframer
from gm_worker.process.stopping import StopRequest
from gm_worker.settings.service import ServiceSettings
from gm_worker.settings.stream import ConnectionSettings, OutputSettings
from gm_worker.settings.worker import Settings
from gm_worker.streaming.browsing import browse
from gm_worker.streaming.dead_letters import Letter
from gm_worker.streaming.repeats import refuse_replaying_again
from gm_worker.streaming.replay_stage import REPLAY_OUTCOMES, ReplayStage
from gm_worker.streaming.stream import Job
from gm_worker.streaming.work import Observer

command = typer.Typer(help="Show or replay the messages that could not be read.", no_args_is_help=True)

_SHOWN_CHARACTERS = 120


@command.command()
@with_settings(hidden=("route",))
def show(
    connection: ConnectionSettings,
    output: OutputSettings,
    limit: Annotated[
        int | None, typer.Option(min=1, help="The most to show. Default: 20 on a terminal, else all.")
    ] = None,
) -> None:
    """List dead letters with their reasons. Commits nothing."""
    print_records(islice(_letters(connection, output.dead_letters), limit or (20 if is_terminal() else None)))


def _letters(settings: ConnectionSettings, topic: str) -> Iterator[dict[str, Any]]:
    with connected(settings, topic) as client:
        for batch in browse(client, topic):
            for headers, value in zip(batch.headers, batch.values, strict=True):
                letter, text = Letter.read(headers), (value or b"").decode(errors="replace")
                if is_terminal():
                    yield {
                        "source": f"{letter.topic}/{letter.partition}/{letter.offset}",
                        "reason": letter.reason,
                        "message": text[:_SHOWN_CHARACTERS],
                    }
                    continue
                yield {
                    "reason": letter.reason,
                    "source": {"topic": letter.topic, "partition": letter.partition, "offset": letter.offset},
                    "truncated": letter.truncated,
                    "replays": letter.replays,
                    "value": text,
                    "value_base64": base64.b64encode(value or b"").decode(),
                }


# consume's own --since must not come in from a shared file or variable: `latest` would skip every letter.
@command.command()
@with_settings(hidden=("since", *ServiceSettings.options()))
def replay(
    settings: Settings,
    since: Annotated[
        str | None,
        typer.Option(help="Where to start if Kafka holds no trace of a replay: earliest, a time or an age."),
    ] = None,
) -> None:
    """Tag the dead letters straight to the output. It takes the options of consume.

    Each letter is tried once, however often this is run. One that fails again becomes a new letter.
    """
    from gm_worker.streaming.routes import check_routes
    from gm_worker.streaming.tagging_stage import TaggingStage
    from gm_worker.tagging.tagger import Tagger, warm_up

    stream, stop, observer = settings.stream, StopRequest(), Observer()
    letters, source = stream.output.dead_letters, stream.input.input_topic
    configure_logging(settings.logs.log_format, settings.logs.log_level)
    tagger = Tagger(settings.models)
    check_routes(stream.output.routes, tagger.models)
    unframe = open_unframer(stream.input)
    warm_up(tagger.models)

    def make_stage(client: Client, topic: TopicState) -> ReplayStage:
        return ReplayStage(source, TaggingStage(settings, tagger, observer, unframe, client, topic))

    loop = stream.loop.replace(since=since, until_end=True)
    job = Job(letters, f"gm-worker.replay.{letters}.{source}", loop, make_stage, refuse_replaying_again)
    open_stream(stream.connection, job, worker_id=uuid.uuid4().hex, observer=observer).run(stop)
    print_records([{outcome: observer.total.outcomes[outcome] for outcome in REPLAY_OUTCOMES}])
