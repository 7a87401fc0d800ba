"""Lets one parameter of a command stand for a group of options."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

Command = Callable[..., None]


def expand(
    command: Command, replaced: Mapping[str, Callable[[dict[str, Any]], Any]], options: Mapping[str, Any]
) -> Command:
    """Typer sees `options`, annotations by name, each None by default, in place of the `replaced` parameters.

    Each of those is then made by its function, from all the arguments.
    """

    @wraps(command)
    def run(**arguments: Any) -> None:
        made = {name: make(arguments) for name, make in replaced.items()}
        command(**{name: value for name, value in arguments.items() if name not in options}, **made)

    by_keyword = inspect.Parameter.KEYWORD_ONLY
    own = inspect.signature(command).parameters.values()
    parameters = [parameter.replace(kind=by_keyword) for parameter in own if parameter.name not in replaced]
    parameters += [
        inspect.Parameter(name, by_keyword, default=None, annotation=kind) for name, kind in options.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
