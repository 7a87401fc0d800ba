import base64
import uuid
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Annotated, Any

import typer

from gm_worker.commands.options import with_settings
from gm_worker.commands.output import is_terminal, print_records
from gm_worker.process.runner import connected, run_stream
from gm_worker.process.stopping import StopRequest
from gm_worker.settings.stream import ConnectionSettings, OutputSettings, StreamSettings
from gm_worker.streaming.browsing import browse
from gm_worker.streaming.dead_letters import Letter
from gm_worker.streaming.replay_stage import REPLAY_OUTCOMES, ReplayStage
from gm_worker.streaming.work import Observer

command = typer.Typer(help="Show or replay the messages that could not be read.", no_args_is_help=True)

_SHOWN_CHARACTERS = 120


@command.command()
@with_settings()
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
            for record, value in zip(batch.records, batch.values, strict=True):
                letter, text = Letter.read(client.headers(record)), (value or b"").decode(errors="replace")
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


@command.command()
@with_settings()
def replay(settings: StreamSettings) -> None:
    """Put the dead letters back on --input-topic, once you have mended what rejected them.

    Each letter goes back once, however often this is run. One that fails again becomes a new letter.
    """
    stream = settings.replace(
        input_topic=settings.output.dead_letters,
        output_topic=settings.input.input_topic,
        dead_letter_topic="unused",
        group=f"gm-worker.replay.{settings.output.dead_letters}.{settings.input.input_topic}",
        allow_unreadable_start=True,
        until_end=True,
    )
    observer = Observer()
    run_stream(
        stream,
        partial(ReplayStage, settings.input.input_topic),
        observer=observer,
        should_stop=StopRequest(),
        worker_id=uuid.uuid4().hex,
    )
    print_records([{outcome: observer.total.outcomes[outcome] for outcome in REPLAY_OUTCOMES}])
