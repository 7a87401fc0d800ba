"""Turns sections of the settings model into a command's options, so that each is described once."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from gm_worker.commands.signatures import Command, expand
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.loading import load_settings, option_name
from gm_worker.settings.models import ModelSettings
from gm_worker.settings.section import Section
from gm_worker.settings.stream import SourceSettings, StreamSettings
from gm_worker.settings.worker import Settings
from gmcnn.errors import UserError

_PANELS: dict[type[Section], str] = {
    SourceSettings: "Kafka",
    StreamSettings: "Delivery",
    ModelSettings: "Models",
    FeedSettings: "Messages",
    Settings: "Operating",
}
_SYNONYMS = {"text_field": ["--text-column"], "id_field": ["--id-column"]}
_CONFIG = Annotated[
    Path | None, typer.Option(envvar="GM_WORKER_CONFIG", help="A TOML file of these settings.")
]


def with_settings(*, unless_given: str = "", hidden: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Replaces each parameter whose type is a Section with that section's options.

    A parameter typed `Section | None` is None when the option `unless_given` has a value.
    """

    def load(section: type[Section], is_optional: bool, arguments: dict[str, Any]) -> Section | None:
        if is_optional and arguments.get(unless_given):
            return None
        try:
            return load_settings(
                section, {name: arguments.get(name) for name in section.options()}, arguments["config"]
            )
        except UserError as error:
            raise (
                UserError(f"{error} Or give {option_name(unless_given)}.") if is_optional else error
            ) from None

    def decorate(command: Command) -> Command:
        loaders, options = {}, dict[str, Any]()
        for parameter in inspect.signature(command).parameters.values():
            kind, *optional = get_args(parameter.annotation) or [parameter.annotation]
            if isinstance(kind, type) and issubclass(kind, Section):
                loaders[parameter.name] = partial(load, kind, bool(optional))
                options |= {name: _option(kind, name) for name in kind.options() if name not in hidden}
        return expand(command, loaders, options | {"config": _CONFIG})

    return decorate


def _option(section: type[Section], name: str) -> Any:
    """Its default is None, so that a variable or the file can supply the value. pydantic checks it."""
    field = section.options()[name]
    kind: Any = (
        list[str] if get_origin(field.annotation) is list else bool if field.annotation is bool else str
    )
    description = field.description or ""
    if get_origin(field.annotation) is Literal:
        description += f" One of: {', '.join(get_args(field.annotation))}."
    is_number = bool({int, float} & {field.annotation, *get_args(field.annotation)})
    if field.is_required() or field.default:
        description += " Required." if field.is_required() else f" Default: {field.default}."
    option = typer.Option(
        option_name(name),
        *_SYNONYMS.get(name, ()),
        help=description,
        metavar="N" if is_number else "TEXT",
        rich_help_panel=next(panel for owner, panel in _PANELS.items() if name in owner.options()),
    )
    return Annotated[kind | None, option]
