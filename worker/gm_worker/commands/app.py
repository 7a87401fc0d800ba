"""The `gm-worker` program."""

import logging
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from gm_worker.process.logs import configure_logging
from gm_worker.process.resources import limit_libraries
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
    "Train": {
        "check": "Look for faults in labelled data.",
        "train": "Train a model on labelled posts.",
        "evaluate": "Score a model on labelled posts.",
        "compare": "Train several models and baselines side by side.",
        "sweep": "Vary IGM-CNN's chunk count.",
        "concepts": "Build CCR-CNN's concept file from WordNet.",
    },
}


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
                app.add_typer(command, name=name)
            else:
                app.command(name, short_help=summary, rich_help_panel=panel)(command or (lambda: None))
    return app


def main() -> None:
    configure_logging()
    chosen = next((argument for argument in sys.argv[1:] if not argument.startswith("-")), None)
    if chosen != "consume":  # Which first divides the cores among its processes.
        limit_libraries()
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
