"""Faults in the workers themselves."""

import signal
import time
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from devtools.workers import wait_for
from gmcnn.bundle import Bundle


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def kill_worker(rig):
    worker = rig.busy_worker()
    worker.process.kill()
    rig.replace_dead(worker)


def kill_worker_at(step, rig):
    worker = rig.busy_worker()
    rig.arm(worker, step)
    rig.replace_dead(worker)


def abort(rig):
    rig.arm(rig.busy_worker(), "abort")


def hung_call(rig):
    """As librdkafka's send_offsets_to_transaction hangs when the group's coordinator dies."""
    rig.arm(rig.busy_worker(), "hang")


def scale_one_three_one(rig):
    for count in (1, 3, 1, 2):
        while len(rig.workers) > count:
            rig.remove(rig.busy_worker())
        while len(rig.workers) < count:
            rig.add_worker()
        rig.settle()


def freeze_worker(rig):
    with frozen(rig.busy_worker().process):
        time.sleep(1)
        # Either it wakes into a transaction that is still open, or long after the others took over.
        time.sleep(3.5) if rig.chance.random() < 0.5 else rig.wait_for_results()


def slow_batch(rig):
    worker = rig.busy_worker()
    rebalances = worker.metric("rebalances_total")
    rig.arm(worker, "slow batch")
    wait_for(lambda: worker.metric("rebalances_total") > rebalances, what="the slow worker to join again")


def fill_producer_queue(rig):
    worker = rig.add_worker("--kafka", "queue.buffering.max.messages=20")
    rig.settle()
    rig.load.send(6000)
    rig.wait_for_results()
    assert worker.metric("batch_size_count") > worker.metric("batch_size_bucket", le="64.0"), (
        "no batch overflowed"
    )
    rig.remove(worker)


def save_with_labels_reversed(model, folder):
    """Another model for the same task, whose tags differ."""
    bundle = Bundle.load(model)
    scoring = structs.replace(bundle.manifest.scoring, labels=bundle.manifest.scoring.labels[::-1])
    replace(bundle, manifest=structs.replace(bundle.manifest, scoring=scoring, base=None)).save(folder)
    return folder


def swap_model(rig):
    rig.busy_worker()
    swaps = [worker.metric("model_swaps_total") for worker in rig.workers]
    if len(rig.models_served) == 1:
        rig.models_served.append(save_with_labels_reversed(rig.model, rig.folder / "other"))
    (other,) = set(rig.models_served) - {rig.model.readlink()}
    (rig.folder / "next").symlink_to(other)
    (rig.folder / "next").replace(rig.model)
    wait_for(
        lambda: all(
            worker.metric("model_swaps_total") > before
            for worker, before in zip(rig.workers, swaps, strict=True)
        ),
        what="the swap",
    )
