"""A command never harms its input, leaves posts behind, or ignores what it was given."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from devtools.workers import PROGRAM, run, wait_for
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.swapping import ModelWatcher
from gm_worker.tagging.tagger import Tagger
from gmcnn.bundle import Bundle
from tests.samples import flat_messages, labelled_posts, write_labelled


@pytest.mark.parametrize(
    "command",
    [
        "predict --input {data} --out {link}",
        "predict --input - --out {data}",
        "evaluate {data} --model weibo-emotion --report {link}",
        "sweep {data} --out {data}",
    ],
)
def test_no_command_overwrites_its_own_input(tmp_path, command):
    data = write_labelled(tmp_path / "data.jsonl", labelled_posts(9))
    before, link = data.read_bytes(), tmp_path / "link.jsonl"
    link.symlink_to(data)
    with data.open("rb") as stdin:
        arguments = command.format(data=data, link=link).split()
        done = subprocess.run([*PROGRAM, *arguments], stdin=stdin, capture_output=True, text=True)
    assert (done.returncode, "overwrite the input" in done.stderr, data.read_bytes()) == (1, True, before)


@pytest.mark.parametrize(("name", "ending"), [("out.csv", signal.SIGKILL), ("out.xlsx", signal.SIGTERM)])
def test_a_stopped_export_leaves_no_post_behind(tmp_path, monkeypatch, name, ending):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*PROGRAM, "predict", "--input", "-", "--out", tmp_path / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"\n".join(flat_messages(9000)))
        process.stdin.flush()

        def has_written():
            files = Path(f"/proc/{process.pid}/fd").iterdir()
            return any(file.readlink().is_relative_to(tmp_path) and file.stat().st_size for file in files)

        wait_for(has_written, 120)
        process.send_signal(ending)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        "predict --min-score 0.1 --min-score=0.2 good",
        "peek --input a.csv --text-column a --text-field b",
        "dead-letters show --brokers a --brokers b",
    ],
)
def test_an_option_given_twice_is_an_error(command):
    done = run(*command.split())
    assert (done.returncode, "was given 2 times" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "mistake",
    ["--kafka sasl.password s3cret", "--kafka sasl.password= s3cret", "--kafak sasl.password=s3cret"],
)
def test_a_mistyped_option_never_repeats_a_password(mistake):
    done = run("consume", *mistake.split())
    assert (done.returncode > 0, "--kafka" in done.stderr, "s3cret" in done.stderr) == (True, True, False)


def test_a_variable_that_is_no_setting_is_reported():
    done = run("--version", env={"GM_WORKER_MIN_SCOER": "0.5", "GM_WORKER_TOP_K": "2"})
    (warning,) = done.stderr.splitlines()
    assert (done.returncode, "Did you mean GM_WORKER_MIN_SCORE?" in warning) == (0, True)


def test_a_swap_to_a_model_of_another_task_is_refused(small_model, tmp_path, caplog):
    folder, events = shutil.copytree(small_model, tmp_path / "model"), []
    tagger = Tagger(ModelSettings(model=[str(folder)], device="cpu"))
    watcher = ModelWatcher(tagger, lambda *_: None, events.append)
    for model in ("weibo-emotion", small_model):
        Bundle.load(model).save(folder)
        watcher.check()
        watcher.check()  # It acts once a folder has stopped changing.
        assert tagger.models[0].task == "mood"
    assert (events, "--task mood" in caplog.text) == (["model_load_failures", "model_swaps"], True)
