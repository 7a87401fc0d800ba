"""How messages are read."""

from typing import Literal

from pydantic import Field

from gm_worker.settings.section import Names, Section


class FeedSettings(Section, frozen=True):
    format: Literal["auto", "flat", "twitter", "x", "weibo", "crawler", "bluesky", "mastodon", "text"] = (
        Field("auto", description="The shape of the messages.")
    )
    text_field: str | None = Field(None, description="Dotted path to the text, for other shapes.")
    id_field: str | None = Field(None, description="Dotted path to the id.")
    keep: Names = Field([], description="Dotted path of a field to copy to the result; repeat for several.")
    max_message_bytes: int = Field(1 << 20, ge=1, description="A larger message is rejected unread.")
