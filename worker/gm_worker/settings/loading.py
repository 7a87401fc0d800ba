"""Loads settings from options, variables and a TOML file, and says what is wrong with them."""

import logging
import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from gm_worker.settings.section import Section
from gm_worker.settings.worker import Settings
from gmcnn.errors import UserError

AnySection = TypeVar("AnySection", bound=Section)

log = logging.getLogger(__name__)

_PREFIX = "GM_WORKER_"
_OTHER_VARIABLES = {"config", "cache", "venv"}


def option_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def load_settings(
    section: type[AnySection], options: dict[str, Any], config: Path | None = None
) -> AnySection:
    """Options win over variables, and variables over the file."""
    given = {name: value for name, value in options.items() if value not in (None, [])}
    try:
        return section.of(**_read_toml(config) | _read_variables() | given)
    except ValidationError as error:
        missing = [
            option_name(str(problem["loc"][-1])) for problem in error.errors() if problem["type"] == "missing"
        ]
        wrong = [_describe(problem) for problem in error.errors() if problem["type"] != "missing"]
        if missing:
            wrong.append(f"Give {' and '.join(missing)}.")
        raise UserError(" ".join(wrong)) from None


def _describe(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    name = next((part for part in problem["loc"] if part in Settings.options()), None)
    if name is None:
        return f"{message}."
    if problem["type"] == "string_pattern_mismatch":
        message = "a topic's name has only letters, digits, '.', '_' and '-'"
    return f"{option_name(name)} (GM_WORKER_{name.upper()}): {message}."


def _read_variables() -> dict[str, str]:
    return {
        name.upper().removeprefix(_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.upper().startswith(_PREFIX) and value
    }


def warn_of_unknown_variables() -> None:
    """Not an error, as Kubernetes sets variables such as GM_WORKER_PORT for a service of that name."""
    known = Settings.options().keys() | _OTHER_VARIABLES
    for name in sorted(_read_variables().keys() - known):
        close = get_close_matches(name, known, n=1)
        remedy = f" Did you mean {_PREFIX}{close[0].upper()}?" if close else ""
        log.warning("The variable %s%s is no setting, and has no effect.%s", _PREFIX, name.upper(), remedy)


def _read_toml(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        table = {
            key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()
        }
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. It should be a UTF-8 TOML file.") from error
    for key in table.keys() - Settings.options().keys():
        close = get_close_matches(key, Settings.options(), n=1)
        remedy = f"Did you mean {close[0]}?" if close else "`gm-worker consume --help` lists them."
        raise UserError(f"{path}: there is no setting called {key}. {remedy}")
    return table
