"""The `gm-worker` program."""

import logging
import os
import signal
import sys
from collections import Counter
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from gm_worker.process.logs import configure_logging
from gm_worker.process.resources import collect_less_often, limit_libraries
from gmcnn.errors import UserError

# Each lives in the module of its name, as `command`.
COMMANDS = {
    "Serve": {
        "demo": "Tag sample posts through an in-process broker.",
        "consume": "Tag the posts on a Kafka topic.",
        "predict": "Tag texts, or the rows of a file.",
        "peek": "Show what would be read from a topic or file.",
        "doctor": "Check everything that consume needs.",
        "dead-letters": "Show or replay the messages that could not be read.",
        "bench": "Measure the worker with your model and posts.",
    },
    "Label and train": {
        "sample": "Choose posts to label, from a topic or a file.",
        "label": "Have a model fill in a sheet's labels.",
        "check": "Look for faults in labelled data.",
        "train": "Train a model on labelled posts.",
        "evaluate": "Score models on labelled posts, and compare them.",
    },
    "Research": {
        "compare": "Train several models and baselines side by side.",
        "sweep": "Vary IGM-CNN's chunk count.",
        "concepts": "Build CCR-CNN's concept file from WordNet.",
    },
}


class _PlainHelp:
    """Typer's help names Python's types. This names what to type."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for one in parameters:
            one.display_type_rich = partial(_placeholder, one)
        return parameters

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)  # type: ignore[misc]
        return [piece.upper().replace("{", "").replace("}", "") for piece in pieces]


def _placeholder(parameter: Any, ctx: Any) -> str | None:
    if parameter.param_type_name == "argument" or parameter.is_flag:
        return None
    kind = type(parameter).display_type_rich(parameter, ctx).lower()
    is_number = kind.startswith(("<int", "<float", "<list[int"))
    return parameter.metavar or ("N" if is_number else "PATH" if "path" in kind else "TEXT")


class _Group(_PlainHelp, TyperGroup):
    pass


class _Strict(_PlainHelp, TyperCommand):
    """Typer would take the last of a repeated option in silence, and would repeat a stray password."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, unexpected, given = self.make_parser(ctx).parse_args(args=list(args))
        if unexpected and any(option.name == "kafka" for option in self.params):
            raise UserError(
                "An argument belongs to no option. It is not shown, as it may be part of a password. "
                "Write --kafka KEY=VALUE with no space, and put quotes around any value that has one."
            )
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                raise UserError(
                    f"{' or '.join(option.opts)} was given {count} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"gm-worker {version('gm-worker')}")
        raise typer.Exit


def _overview(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tag Weibo and Twitter posts in real time, Kafka to Kafka. Start with `gm-worker demo`."""


def build_app(chosen: str | None) -> typer.Typer:
    """Only the chosen command is imported; the others appear in the help alone."""
    app = typer.Typer(
        cls=_Group,
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in COMMANDS.items():
        for name, summary in commands.items():
            command = (
                import_module(f"gm_worker.commands.{name.replace('-', '_')}").command
                if name == chosen
                else None
            )
            if isinstance(command, typer.Typer):
                for inner in command.registered_commands:
                    inner.cls = _Strict
                app.add_typer(command, name=name, cls=_Group, rich_help_panel=panel)
            else:
                app.command(name, cls=_Strict, short_help=summary, rich_help_panel=panel)(
                    command or (lambda: None)
                )
    return app


def main() -> None:
    collect_less_often()
    configure_logging()
    chosen = next((argument for argument in sys.argv[1:] if not argument.startswith("-")), None)
    if chosen != "consume":  # Which first divides the cores among its processes.
        limit_libraries()
    if any(name.upper().startswith("GM_WORKER_") for name in os.environ):
        from gm_worker.settings.loading import warn_of_unknown_variables

        warn_of_unknown_variables()
    # Leaving by an exception lets every command remove its unfinished files.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:  # nohup ignores SIGHUP.
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        build_app(chosen)(prog_name="gm-worker")
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.strerror or error}: {error.filename}. Check the path, its rights and free space.")


def _fail(message: str) -> None:
    logging.getLogger("gm_worker").error("%s", " ".join(message.split()))
    sys.exit(1)
