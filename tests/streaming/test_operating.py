import os
import shutil
import signal
import sys

import psutil
import pytest

from devtools.workers import Worker, run, wait_for
from gm_worker.process.resources import cpu_quota
from gm_worker.process.supervisor import spread_devices
from gm_worker.streaming.pace import BatchSize
from gmcnn.bundle import DEFAULT_STARTERS, WEIGHTS, Bundle
from tests.faults.in_workers import save_with_labels_reversed
from tests.samples import flat_messages
from tests.streaming.conftest import Stream


def test_metrics_count_what_was_committed(stream):
    stream.send(
        [*flat_messages(100), b"bad", None, b'{"delete": {"status": {"id": 1}}}', b'{"text": "goooooood"}']
    )
    with Worker(*stream.options) as worker:
        assert worker.wait_for_metric("posts_total", 104) == 104
        worker.wait_for_metric("vocabulary_lookups_total")
        assert [
            worker.metric("posts_total", outcome=outcome) for outcome in ("post", "delete", "skip", "reject")
        ] == [101, 1, 1, 1]
        assert worker.metric("tags_total") == sum(len(result["tags"]) for result in stream.results())
        assert worker.metric("batch_size_sum") == 104
        assert 0 < worker.metric("unknown_words_total") < worker.metric("words_total")
        assert (worker.metric("model"), worker.metric("partitions")) == (len(DEFAULT_STARTERS), 3)
        worker.wait_for_metric("stage_seconds_total", 1e-6, stage="commit")
        wait_for(lambda: not worker.metric("lag_records"))
        with pytest.raises(LookupError):
            worker.metric("lag")


def test_an_idle_worker_is_alive_and_a_wedged_one_is_not(stream, tmp_path):
    program = (sys.executable, "-m", "tests.faults.rigged_worker")
    with Worker(
        *stream.options, "--stall-limit-s", 3, program=program, env={"FAULTS": str(tmp_path)}
    ) as worker:
        first = worker.wait_until_ready().metric("last_progress_timestamp_seconds")
        wait_for(lambda: worker.metric("last_progress_timestamp_seconds") > first + 4)
        assert worker.get("/healthz")[0] == 200
        (tmp_path / str(worker.process.pid)).mkdir()
        (tmp_path / str(worker.process.pid) / "slow batch").touch()
        stream.send(flat_messages(1))
        wait_for(lambda: worker.get("/healthz")[0] == 503)
        wait_for(lambda: worker.get("/healthz")[0] == 200)


def children(worker):
    return [
        child
        for child in psutil.Process(worker.process.pid).children()
        if "spawn_main" in " ".join(child.cmdline())
    ]


def have_ended(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_supervisor_restarts_a_worker_and_leaves_none_behind(kafka, ending):
    stream = Stream(kafka.address, partitions=1)  # So one of the two idles.
    with Worker(*stream.options, "--processes", 2, "--kafka", "session.timeout.ms=3000") as worker:
        worker.wait_until_ready()
        stream.send(flat_messages(50))
        wait_for(lambda: worker.metric("posts_total") == 50)
        victim = children(worker)[0]
        victim.kill()
        wait_for(lambda: worker.get("/readyz")[0] == 503)
        worker.wait_until_ready()
        stream.send(flat_messages(50))
        wait_for(lambda: worker.metric("posts_total") == 100)
        workers = children(worker)
        assert (len(workers), victim in workers, worker.get("/healthz")[0]) == (2, False, 200)
        worker.process.send_signal(ending)
        assert worker.process.wait(60) == (0 if ending == signal.SIGTERM else -ending)
        wait_for(lambda: have_ended(workers))
    assert len(stream.results()) == 100


def test_supervised_workers_stop_at_the_end_and_on_a_wrong_setting(stream):
    stream.send(flat_messages(500))
    assert run("consume", *stream.options, "--processes", 2, "--until-end").returncode == 0
    assert len(stream.results()) == 500
    done = run("consume", *stream.options, "--processes", 2, "--model", "absent")
    assert (done.returncode, "no model folder at absent" in done.stderr) == (1, True)


def test_batches_grow_while_the_model_is_quick_and_shrink_when_it_is_slow():
    size, sizes = BatchSize(3000), []
    for seconds in (0.01, 0.01, 0.01, 0.01, 0.5, 6.0, 0.01):
        size.learn(size.wanted, seconds)
        sizes.append(size.wanted)
    assert sizes == [1000, 2000, 3000, 3000, 3000, 250, 500]


def test_workers_are_spread_over_the_gpus():
    assert spread_devices("auto", 3, gpus=2) == ["auto:0", "auto:1", "auto:0"]
    assert spread_devices("cuda:1", 2, gpus=2) == ["cuda:1", "cuda:1"]
    assert spread_devices("auto", 2, gpus=0) == ["auto", "auto"]


@pytest.mark.parametrize(("limit", "cores"), [("250000 100000", 3), ("max 100000", 64)])
def test_threads_follow_the_containers_quota(tmp_path, monkeypatch, limit, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu.max").write_text(limit)
    assert cpu_quota(tmp_path) == cores


def test_a_damaged_model_leaves_the_old_one_serving_until_a_sound_one_arrives(stream, small_model, tmp_path):
    folder = shutil.copytree(small_model, tmp_path / "model")
    with Worker(*stream.options, "--model", folder) as worker:
        worker.wait_until_ready()
        (folder / WEIGHTS).write_bytes(b"damaged")
        wait_for(lambda: worker.metric("model_load_failures_total"))
        stream.send(flat_messages(1))
        worker.wait_for_metric("tags_total", task="mood")
        old, new = stream.results()[0]["tags"][0]["model"], save_with_labels_reversed(small_model, folder)
        worker.wait_for_metric("model", fingerprint=Bundle.load(new).fingerprint[:8])
        assert (worker.metric("model", fingerprint=old), worker.metric("model_swaps_total")) == (0, 1)
