"""Which models tag the posts, and how."""

from pydantic import Field

from gm_worker.settings.section import Names, Section


class ModelSettings(Section, frozen=True):
    model: Names = Field(
        [], description="A model folder or starter model; repeat for several. Default: the starters."
    )
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    top_k: int | None = Field(None, ge=1, description="Give up to this many labels a model.")
    min_score: float | None = Field(None, ge=0, le=1, description="Give no label that scores less.")
    second_opinion: float = Field(
        0, ge=0, le=1, description="Send this share of posts, the least sure, to a model's kept teacher."
    )
