"""How messages are read."""

from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from gm_worker.settings.section import Names, Section, items_split_at
from gmcnn.posts.columns import ReadOptions

Included = Literal["text", "author", "created_at", "language", "platform", "copy_key", "message"]


class FeedSettings(Section, frozen=True):
    format: Literal["auto", "flat", "twitter", "x", "weibo", "crawler", "bluesky", "mastodon", "text"] = (
        Field("auto", description="The shape of the messages.")
    )
    text_field: str | None = Field(None, description="The text's dotted path or column, for other shapes.")
    id_field: str | None = Field(None, description="The id's dotted path or column.")
    keep: Names = Field([], description="Dotted path of a field to copy to the result; repeat for several.")
    include: Annotated[list[Included], items_split_at(",")] = Field(
        [], description=f"A field to add under `post`; repeat for several: {', '.join(get_args(Included))}."
    )
    max_message_bytes: int = Field(1 << 20, ge=1, description="A larger message is rejected unread.")

    @field_validator("include", mode="before")
    @classmethod
    def _split_commas(cls, given: Any) -> Any:
        return (
            [name.strip() for item in given for name in str(item).split(",")]
            if type(given) is list
            else given
        )

    @property
    def included(self) -> list[str]:
        return [name for name in get_args(Included) if name in self.include]

    def read_options(self, of_file: ReadOptions | None = None) -> ReadOptions:
        """A file may hold a whole export as one value, so it has a larger limit unless one is given."""
        options = replace(
            of_file or ReadOptions(),
            format=self.format,
            text_field=self.text_field,
            id_field=self.id_field,
            keep=tuple(self.keep),
        )
        is_limited = not of_file or "max_message_bytes" in self.model_fields_set
        return replace(options, max_bytes=self.max_message_bytes) if is_limited else options
