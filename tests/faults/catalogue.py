"""Each fault: a function that does it to a running rig, and undoes it."""

import random
import signal
import time
from contextlib import contextmanager
from functools import partial

import redis
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from devtools.traffic import QUIET, open_producer
from devtools.workers import wait_for
from gmcnn.bundle import locate
from tests.faults.load import PARTITIONS
from tests.faults.rig import OUTPUT_MAX_BYTES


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


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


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


def kill_broker(rig):
    """In a cluster, the leader of an input partition; results must flow before it is back."""
    rig.busy_worker()
    admin = AdminClient({"bootstrap.servers": rig.brokers, **QUIET})
    partition = (
        admin.list_topics(rig.input, 30).topics[rig.input].partitions[rig.chance.randrange(PARTITIONS)]
    )
    server = rig.kafka.servers[partition.leader]
    server.kill()
    time.sleep(1)
    if len(rig.kafka.servers) > 1:
        rig.wait_for_results()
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


def fill_producer_queue(rig):
    worker = rig.add_worker("--kafka", "queue.buffering.max.messages=20")
    rig.settle()
    rig.load.send(6000)
    rig.wait_for_results()
    assert worker.metric("batch_size_count") > worker.metric("batch_size_bucket", le="64.0"), (
        "no batch overflowed"
    )
    rig.remove(worker)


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
        rig.wait_for_results()
        for worker in list(rig.workers):
            rig.remove(worker)
        rig.unreadable += rig.load.send(600)
        with rig.load.paused():
            admin = AdminClient({"bootstrap.servers": rig.brokers, **QUIET})
            for deletion in admin.delete_records(
                [TopicPartition(rig.input, partition, OFFSET_END) for partition in range(PARTITIONS)]
            ).values():
                deletion.result()
        rig.load.send(PARTITIONS)
    worker = rig.add_worker()
    wait_for(lambda: worker.metric("missed_records_total") >= 600, what="the gap to be counted")
    # At-least-once may also have left a few published results uncommitted.
    assert worker.metric("missed_records_total") <= (600 if rig.delivery == "exactly-once" else 6000)
    assert "Gap in partition" in worker.log
    rig.add_worker()


@contextmanager
def using_redis(rig):
    wait_for(lambda: all(worker.metric("redis_up") for worker in rig.workers), what="Redis to be in use")
    with redis.Redis.from_url(rig.redis.url) as client:
        wait_for(client.dbsize, what="Redis to hold answers")
        yield client


def redis_down(rig):
    with using_redis(rig):
        rig.redis.servers[0].kill()
    wait_for(lambda: not any(worker.metric("redis_up") for worker in rig.workers), what="Redis to be missed")
    rig.wait_for_results()
    rig.redis.servers[0].start()


def redis_hung(rig):
    with using_redis(rig), frozen(rig.redis.servers[0].process):
        wait_for(
            lambda: not any(worker.metric("redis_up") for worker in rig.workers), what="Redis to be missed"
        )
        rig.wait_for_results()


def redis_flushed(rig):
    with using_redis(rig) as client:
        client.flushall()


def redis_garbage(rig):
    """Fills every slot with another word's answer or with noise."""
    with using_redis(rig) as client:
        keys, noise = client.keys()[:200], random.Random(0)
        values = [*filter(None, client.mget(keys)), *(noise.randbytes(size) for size in range(30))]
        for prefix in {key.rpartition(b":")[0] for key in keys}:
            for start in range(0, 1 << 18, 1 << 12):
                client.mset(
                    {
                        b"%b:%x" % (prefix, slot): noise.choice(values)
                        for slot in range(start, start + (1 << 12))
                    }
                )


def swap_model(rig):
    rig.busy_worker()
    swaps = [worker.metric("model_swaps_total") for worker in rig.workers]
    (other,) = {locate(name) for name in rig.model_names} - {rig.model.readlink()}
    (rig.folder / "next").symlink_to(other)
    (rig.folder / "next").replace(rig.model)
    wait_for(
        lambda: all(
            worker.metric("model_swaps_total") > before
            for worker, before in zip(rig.workers, swaps, strict=True)
        ),
        what="the swap",
    )


TRANSACTION_STEPS = ("after begin", "before offsets", "after offsets", "after commit")

FAULTS = {
    "SIGKILL at random": kill_worker,
    **{
        f"SIGKILL {step}": partial(kill_worker_at, step)
        for step in ("before send", "after send", *TRANSACTION_STEPS)
    },
    "abort": abort,
    "client call hangs": hung_call,
    "scaling 1-3-1": scale_one_three_one,
    "worker frozen": freeze_worker,
    "batch slower than the poll interval": slow_batch,
    "broker killed": kill_broker,
    "broker frozen": freeze_broker,
    "producer queue full": fill_producer_queue,
    "oversize result": oversize_result,
    "only bad records": only_bad_records,
    "aborted input": aborted_input,
    "each codec": compressed_input,
    "input deleted": deleted_input,
    "Redis down": redis_down,
    "Redis hung": redis_hung,
    "Redis flushed": redis_flushed,
    "Redis garbage": redis_garbage,
    "model swap": swap_model,
}


def faults_for(delivery, client):
    left_out = [f"SIGKILL {step}" for step in TRANSACTION_STEPS if delivery != "exactly-once"]
    left_out += ["client call hangs"] * (delivery != "exactly-once")
    left_out += ["producer queue full"] * (client == "kafka-python")  # Its queue has no bound.
    return [name for name in FAULTS if name not in left_out]


def inflict(rig, name):
    FAULTS[name](rig)
    rig.settle()
