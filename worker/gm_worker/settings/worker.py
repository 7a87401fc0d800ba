"""All that `consume` takes."""

from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.models import ModelSettings
from gm_worker.settings.section import Section
from gm_worker.settings.service import LogSettings, ServiceSettings
from gm_worker.settings.stream import StreamSettings


class Settings(Section, frozen=True):
    stream: StreamSettings
    models: ModelSettings
    feed: FeedSettings
    service: ServiceSettings
    logs: LogSettings
