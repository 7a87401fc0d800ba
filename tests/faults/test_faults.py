"""The short, seeded part of the fault suite."""

import pytest

from tests.faults.catalogue import inflict
from tests.faults.rig import Rig

INPUT_FAULTS = ["oversize result", "only bad records", "aborted input", "each codec", "input deleted"]


@pytest.mark.parametrize(
    ("delivery", "client", "faults"),
    [
        (
            "exactly-once",
            "confluent",
            [
                "SIGKILL after offsets",
                "client call hangs",
                "abort",
                "worker frozen",
                "producer queue full",
                "model swap",
                "answers lost",
                "partitions added",
                "input created again",
                "Redis hung",
                *INPUT_FAULTS,
            ],
        ),
        ("at-least-once", "confluent", ["SIGKILL after send", "abort", "connections reset"]),
        ("at-least-once", "kafka-python", ["SIGKILL before send", "abort", *INPUT_FAULTS]),
    ],
    ids=["exactly-once", "at-least-once", "kafka-python"],
)
def test_nothing_is_lost_through_faults(kafka, redis_server, delivery, client, faults):
    routed = ("negative", "positive") if delivery == "exactly-once" else ()
    with Rig(kafka, redis_server, delivery=delivery, client=client, rate=500, routed=routed) as rig:
        rig.start()
        for fault in faults:
            inflict(rig, fault)
        verdict = rig.finish()
    assert verdict.holds(delivery) and bool(verdict.routed) == bool(routed), verdict


@pytest.mark.parametrize(
    ("broken", "fault", "symptom"),
    [
        ("commits_before_producing", "SIGKILL before send", "lost"),
        ("does_not_seek_after_an_abort", "abort", "lost"),
        ("commits_old_offsets", "SIGKILL after commit", "repeated"),
    ],
)
def test_the_checker_fails_a_broken_loop(kafka, broken, fault, symptom):
    with Rig(kafka, broken=broken, rate=500) as rig:
        inflict(rig.start(workers=1), fault)
        verdict = rig.finish()
    assert getattr(verdict, symptom) > 0
    assert not verdict.holds("exactly-once")
