"""The whole fault suite: `python -m tests.faults`. It prints a table, and fails if any run does."""

import argparse
import sys
import tempfile
import time
from dataclasses import astuple
from functools import partial
from pathlib import Path

from devtools.services.kafka import Kafka
from devtools.services.redis import Redis
from tests.faults.catalogue import faults_for, inflict
from tests.faults.rig import Rig


def every_fault(rig, rounds, *, starting_with=("",)):
    names = [name for name in faults_for(rig.delivery, rig.client) if name.startswith(starting_with)] * rounds
    rig.chance.shuffle(names)
    for name in names:
        started = time.monotonic()
        inflict(rig, name)
        print(f"  {name}: {time.monotonic() - started:.1f} s, {rig.load.sent:,} posts", file=sys.stderr)
    return len(names), ""


def lost_leaders(rig, rounds):
    for _ in range(rounds):
        inflict(rig, "broker killed")
    return rounds, ""


def deaths_on_default_settings(rig, rounds):
    """No replacement starts until the survivor has taken over."""
    waits = []
    for step in ("after send", "before offsets", "after offsets") * rounds:
        worker = rig.busy_worker()
        rig.arm(worker, step)
        died_at = time.monotonic()
        rig.load.send(60)
        rig.wait_for_results()
        waits.append(time.monotonic() - died_at)
        rig.replace_dead(worker)
        rig.settle()
    assert max(waits) < 20, waits
    return len(waits), f"results again after {min(waits):.1f} to {max(waits):.1f} s"


LINKS_AND_TOPICS = ("slow", "black", "requests", "answers", "connections", "input created", "partitions")
QUICK_SWEEP = {"overrides": {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 500}}
RUNS = {
    "exactly-once": (every_fault, 2, QUICK_SWEEP, {"rate": 1000}),
    "at-least-once": (every_fault, 1, QUICK_SWEEP, {"rate": 1000, "delivery": "at-least-once"}),
    "kafka-python": (
        every_fault,
        1,
        QUICK_SWEEP,
        {"rate": 500, "delivery": "at-least-once", "client": "kafka-python"},
    ),
    "links-and-topics": (
        partial(every_fault, starting_with=LINKS_AND_TOPICS),
        11,
        QUICK_SWEEP,
        {"rate": 300},
    ),
    "second-opinion": (
        partial(every_fault, starting_with="SIGKILL"),
        1,
        QUICK_SWEEP,
        {"rate": 300, "second_opinion": 0.25},
    ),
    "routes": (
        partial(every_fault, starting_with=("SIGKILL", "worker frozen", "broker frozen")),
        2,
        QUICK_SWEEP,
        {"rate": 500, "routed": ("negative", "positive")},
    ),
    "three-nodes": (lost_leaders, 4, {"nodes": 3}, {"rate": 1000, "settings": ()}),
    "leaderless": (lost_leaders, 2, {"nodes": 3}, {"rate": 1000, "settings": (), "input_replicas": 1}),
    "defaults": (deaths_on_default_settings, 2, {}, {"rate": 1000, "settings": ()}),
}


def with_model(rig_options, folder):
    if "second_opinion" not in rig_options:
        return rig_options
    from tests.teachers import train_with_kept_teacher

    return rig_options | {"model": train_with_kept_teacher(folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", action="append", choices=RUNS, help="only this run; repeat for several")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, help="how often to inflict each fault; each run has a default")
    options = parser.parse_args()
    print(
        "| Run | Faults | Posts | Lost | Twice | Unexpected | Out of order "
        "| Wrong tags | Readers differ | Routed | Misrouted | Note |"
    )
    print("|---" * 12 + "|")
    has_failed = False
    for name in options.run or RUNS:
        scenario, rounds, cluster, rig_options = RUNS[name]
        with (
            tempfile.TemporaryDirectory() as scratch,
            Kafka(**cluster) as kafka,
            Redis() as redis,
            Rig(kafka, redis, seed=options.seed, **with_model(rig_options, Path(scratch))) as rig,
        ):
            faults, note = scenario(rig.start(), options.rounds or rounds)
            verdict = rig.finish()
        has_failed |= not verdict.holds(rig.delivery)
        print(
            f"| {name} | {faults} | {' | '.join(f'{count:,}' for count in astuple(verdict))} | {note} |",
            flush=True,
        )
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
