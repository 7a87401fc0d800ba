import logging
import math
import resource
import sys
from collections.abc import Iterable
from itertools import cycle, islice
from typing import Annotated

import msgspec
import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.demo import SAMPLE_POSTS
from gm_worker.commands.options import with_settings
from gm_worker.commands.output import is_terminal, print_json, print_table
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.models import ModelSettings
from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Reading
from gmcnn.posts.rows import read_rows

log = logging.getLogger(__name__)

_BUSY_SHARE = 0.6  # A worker that is always busy never catches up after a pause.


def _peak_memory_mb() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> 20 if sys.platform == "darwin" else peak >> 10  # macOS counts bytes, and Linux KiB.


def _alone(reading: Reading) -> bytes:
    """The post's whole message, or its own part of a page."""
    lineage = reading.node.lineage()
    return bytes([node for node in lineage if node.parent is None or type(node.key) is int][-1].json)


@with_settings()
@files.with_read_options(labelled=False)
def command(
    options: ReadOptions,
    models: ModelSettings,
    feed: FeedSettings,
    input: Annotated[
        str | None, typer.Option(help="A sample of your messages or posts. Default: the demo's.")
    ] = None,
    load: Annotated[
        int | None, typer.Option(min=1, help="Your peak, in posts a second, to count the workers needed.")
    ] = None,
    posts: Annotated[int, typer.Option(min=100, max=60_000, help="How many messages to time.")] = 60_000,
) -> None:
    """Measure one worker on your sample: its rate, time per stage and memory.

    It runs the real loop against an in-process broker, whose own work and memory are counted too.
    """
    from gm_worker.commands.rehearsal import MAX_BYTES, rehearse
    from gm_worker.tagging.tagger import Tagger

    def as_message(text: str) -> bytes:
        return text.encode() if feed.format == "text" else msgspec.json.encode({"id": "1", "text": text})

    sample: Iterable[bytes] = map(as_message, SAMPLE_POSTS)
    if input:
        rows = read_rows(input, Reader(feed.read_options(options)))
        readings = [row.reading for row in islice(rows, posts) if row.reading.outcome != "reject"]
        sample = (as_message(one.text) if feed.format == "text" else _alone(one) for one in readings)
    messages, size = list[bytes](), 0
    for message in cycle(sample):
        size += len(message)
        if len(messages) == posts or size > MAX_BYTES:
            break
        messages.append(message)
    if not messages:
        raise UserError(f"{input} has no readable posts. See why with `gm-worker peek --input {input}`.")
    if (distinct := len(set(messages))) < len(messages) / 2:
        log.warning(
            "Only %d of the messages differ, which flatters the rate. Give --input a larger sample.", distinct
        )
    stopwatch = rehearse(messages, Tagger(models), models.model_dump() | feed.model_dump()).stopwatch
    rate = len(messages) / max(stopwatch.wall_s, stopwatch.cpu_s)
    figures = {
        "messages": len(messages),
        "posts_per_second": round(len(messages) / stopwatch.wall_s),
        "posts_per_cpu_second": round(len(messages) / stopwatch.cpu_s),
        **{
            f"{stage}_microseconds": round(1e6 * seconds / len(messages), 2)
            for stage, seconds in stopwatch.seconds.items()
        },
        "peak_memory_mb": _peak_memory_mb(),
        **({"workers_needed": math.ceil(load / (rate * _BUSY_SHARE))} if load else {}),
    }
    if is_terminal():
        print_table(
            ("Figure", "Value"), [(name.replace("_", " "), f"{value:,}") for name, value in figures.items()]
        )
    else:
        print_json(figures)
