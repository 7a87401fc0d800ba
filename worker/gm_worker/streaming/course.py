"""What stays with a worker from one client to the next."""

from dataclasses import dataclass, field

from gm_worker.settings.stream import LoopSettings
from gm_worker.streaming.clock import Clock
from gm_worker.streaming.link import Link
from gm_worker.streaming.offsets import FinishLine
from gm_worker.streaming.starts import Starts
from gm_worker.streaming.work import Observer


class NewClientNeeded(Exception):
    """Nothing has failed, but the next step needs a client with other limits or a fresh assignment."""


@dataclass
class Course:
    settings: LoopSettings
    clock: Clock
    observer: Observer
    starts: Starts
    link: Link = field(default_factory=Link)
    finish_line: FinishLine | None = None
