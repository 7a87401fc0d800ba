"""How a worker runs and is watched."""

import re
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from gm_worker.settings.section import Section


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


class LogSettings(Section, frozen=True):
    log_format: Literal["auto", "text", "json"] = Field(
        "auto", description="auto is text on a terminal, else JSON."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least level logged."
    )
