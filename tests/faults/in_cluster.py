"""Faults in the brokers, and in the link to them."""

import time

from devtools.traffic import open_admin
from devtools.workers import wait_for
from tests.faults.in_workers import frozen
from tests.faults.load import PARTITIONS


def kill_broker(rig):
    """In a cluster, the leader of an input partition; those with another replica must flow meanwhile."""
    rig.busy_worker()
    admin = open_admin(rig.brokers)
    partitions = admin.list_topics(rig.input, 30).topics[rig.input].partitions
    victim = partitions[rig.chance.randrange(PARTITIONS)].leader
    server = rig.kafka.servers[victim]
    server.kill()
    time.sleep(1)
    if surviving := [number for number, one in partitions.items() if one.replicas != [victim]]:
        rig.wait_for_results(surviving)
        if len(surviving) < PARTITIONS:  # A worker that starts now must get by as well.
            rig.remove(rig.workers[0])
            rig.add_worker()
            rig.wait_for_results(surviving)
    server.start()
    server.wait_until_listening()

    def is_whole():
        topics = admin.list_topics(timeout=30).topics.values()
        return all(
            len(one.isrs) == len(one.replicas) for topic in topics for one in topic.partitions.values()
        )

    wait_for(is_whole, 120, "the replicas to catch up")


def freeze_broker(rig):
    rig.busy_worker()
    with frozen(rig.kafka.servers[0].process):
        time.sleep(rig.chance.uniform(4, 12))


def slow_link(rig):
    rig.busy_worker()
    rig.proxy.round_trip_s = rig.chance.choice([0.05, 0.15, 0.3])
    time.sleep(4)
    rig.proxy.round_trip_s = 0


def block(directions, rig):
    """Afterwards, what was held up either arrives late or is lost with its connection."""
    rig.busy_worker()
    rig.proxy.blocked = set(directions)
    time.sleep(rig.chance.choice([1, 2, 4, 8]))
    if rig.chance.random() < 0.5:
        assert rig.proxy.reset()
    rig.proxy.blocked = set()


def reset_connections(rig):
    for _ in range(3):
        rig.busy_worker()
        assert rig.proxy.reset()
