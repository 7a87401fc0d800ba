"""The docs' commands run, and their references equal the code."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from statistics import mean

import pytest
import typer

from devtools.services.web import ChatService
from devtools.traffic import create_topic, read
from gm_worker.commands.app import build_app
from gm_worker.kafka.config import DEFAULTS, REQUIRED
from gm_worker.process.metrics import Metrics
from gm_worker.settings.loading import option_name
from gm_worker.settings.worker import Settings
from gmcnn.models.registry import ARCHITECTURES

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def options_table():
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.options().items():
        default = (
            "required" if field.is_required() else "off" if field.default is False else field.default or ""
        )
        choices = [choice for choice in getattr(field.annotation, "__args__", ()) if isinstance(choice, str)]
        meaning = field.description + (f" One of: {', '.join(choices)}." if choices else "")
        rows.append(f"| `{option_name(name)}` | {default} | {meaning} |")
    return "\n".join(rows)


def metrics_table():
    rows = ["| Metric | Labels | Meaning |", "|---|---|---|"]
    for metric in Metrics(None, redis_is_up=bool).registry._collector_to_names:
        name = metric._name + "_total" * (metric._type == "counter")
        rows.append(f"| `{name}` | {', '.join(metric._labelnames)} | {metric._documentation} |")
    return "\n".join(rows)


def test_the_references_equal_the_code():
    assert options_table() in page("configuration.md"), options_table()
    assert metrics_table() in page("operating.md"), metrics_table()
    assert all(f"| `{key}` | {value} |" in page("configuration.md") for key, value in DEFAULTS.items())
    assert all(f"`{key}`" in page("configuration.md") for key in REQUIRED)
    assert all(f"`{name}`" in page("models.md") for name in ARCHITECTURES)
    assert Settings.of(**tomllib.loads(blocks(page("configuration.md"), "toml")[0])).service.metrics == "9464"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_commands_parse(path):
    text = path.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = (path.parent / target if target else path).read_text("utf-8")
        assert not anchor or anchor in [
            heading.lower().replace(" ", "-") for heading in re.findall("^#+ (.*)", linked, re.MULTILINE)
        ]
    for block in blocks(text, "(?:ba)?sh"):
        for line in re.findall(r"^(?:\.venv/bin/)?gm-worker (.*)", block.replace("\\\n", ""), re.MULTILINE):
            arguments = shlex.split(line, comments=True)
            command = typer.main.get_command(build_app(arguments[0]))
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context("gm-worker", arguments)


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    return tmp_path


def test_the_tutorial_runs(kafka, checkout):
    """A stand-in labels the posts, as tests download no model."""
    cues = {
        "support": "service help agent chat support call",
        "delivery": "courier transit parcel shipping van deliver driver",
    }

    def label_of(post, _request):
        return next((label for label in cues if any(cue in post for cue in cues[label].split())), "quality")

    topic, steps = create_topic(kafka.address), blocks(page("tutorial.md"), "bash")
    assert steps == blocks(page("tutorial.zh.md"), "bash")
    script = "".join(steps).replace("127.0.0.1:9092", kafka.address).replace("=posts", f"={topic}")
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    with ChatService(label_of) as chat:
        script = re.sub("LABELLER=.*", f"LABELLER={chat.url}", script)
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=checkout,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    tagged, trial, again, complaints = (
        [json.loads(message.value()) for message in read(kafka.address, name)]
        for name in ("tagged", "trial", "last-week", "complaints")
    )
    assert (len(tagged), len(trial), len(again)) == (5001, 5000, 5000) and 0 < len(complaints) < 5000
    assert (
        mean(
            one["tags"][0]["label"] == label_of(one["post"]["text"], None) for one in tagged if "post" in one
        )
        > 0.95
    )
    assert "corrected by corrections.csv" in (checkout / "models" / "topic" / "README.md").read_text()


def test_the_python_examples_run(checkout):
    program = "".join(blocks(page("python.md"), "python"))
    assert subprocess.run([sys.executable, "-c", program], cwd=checkout).returncode == 0
