"""Faults in the input topic and its records."""

from contextlib import suppress

from confluent_kafka import OFFSET_END, KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions

from devtools.traffic import administer, open_producer, recreate_topic
from devtools.workers import wait_for
from tests.faults.load import PARTITIONS
from tests.faults.rig import OUTPUT_MAX_BYTES


def oversize_result(rig):
    rig.busy_worker()
    rig.bad += rig.load.send(
        2, lambda number: b'{"id": "%d%b", "text": "fine"}' % (number, b"x" * OUTPUT_MAX_BYTES)
    )
    rig.load.send(PARTITIONS)


def only_bad_records(rig):
    rig.busy_worker()
    rig.bad += rig.load.send(5000, lambda number: b"\xff broken %d" % number)
    rig.load.send(PARTITIONS)


def aborted_input(rig):
    producer = open_producer(rig.brokers, **{"transactional.id": f"{rig.input}-feeder"})
    producer.init_transactions(60)
    rig.busy_worker()
    with rig.load.paused():
        for end in (producer.abort_transaction, producer.commit_transaction, producer.abort_transaction):
            producer.begin_transaction()
            numbers = rig.load.send(600, producer=producer)
            assert producer.flush(60) == 0
            end(60)
            rig.unreadable += numbers if end == producer.abort_transaction else ()
        rig.load.send(PARTITIONS)


def compressed_input(rig):
    rig.busy_worker()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = open_producer(rig.brokers, **{"compression.type": codec})
        with rig.load.paused():
            rig.load.send(600, producer=producer)
            assert producer.flush(60) == 0


def deleted_input(rig):
    with rig.load.paused():
        rig.stop_when_caught_up()
        rig.unreadable += rig.load.send(600)
        with rig.load.paused():
            ends = [TopicPartition(rig.input, partition, OFFSET_END) for partition in range(PARTITIONS)]
            administer(rig.brokers, "delete_records", ends)
        rig.load.send(PARTITIONS)
    worker = rig.add_worker()
    worker.wait_for_metric("missed_records_total", 600)
    # At-least-once may also have left a few published results uncommitted.
    assert worker.metric("missed_records_total") <= (600 if rig.delivery == "exactly-once" else 6000)
    assert "Gap in partition" in worker.log
    rig.add_worker()


def recreated_input(rig):
    """The second time, the new topic grows past the workers' offsets while they hear nothing."""
    with rig.load.paused():
        rig.wait_until_committed()  # A post that is deleted unread is not the worker's loss.
        for count in (600, 1800):
            rig.proxy.blocked = {"requests"}
            recreate_topic(rig.brokers, rig.input, partitions=PARTITIONS)
            rig.input_partitions = PARTITIONS
            rig.load.reconnect()
            with rig.load.paused():
                numbers = rig.load.send(count)
            rig.unordered += numbers if rig.delivery == "at-least-once" else ()
            rig.proxy.blocked = set()
            rig.wait_until_committed()


def added_partitions(rig):
    first = rig.input_partitions
    rig.input_partitions += PARTITIONS
    rig.busy_worker()
    administer(rig.brokers, "create_partitions", [NewPartitions(rig.input, rig.input_partitions)])
    wait_for(lambda: sum(worker.metric("partitions") for worker in rig.workers) == rig.input_partitions)
    # Two input partitions now feed each output partition, so they take turns to keep the order checkable.
    with rig.load.paused():
        rig.wait_for_results()
        rig.load.reconnect()
        with rig.load.paused():
            rig.load.send(600, first_partition=first)
        rig.wait_for_results()


def _delete_group(rig):
    """It is refused until the session of any worker killed earlier has run out."""
    with suppress(KafkaException):
        return administer(rig.brokers, "delete_consumer_groups", [rig.group])


def expired_offsets(rig):
    with rig.load.paused():
        rig.stop_when_caught_up()
        wait_for(lambda: _delete_group(rig), what="the group to be empty")
        refused = rig.launch()
        assert (refused.process.wait(120), "--since" in refused.log) == (1, True)
        rig.add_worker("--since", "latest").wait_for_metric("partitions")
    rig.add_worker()
