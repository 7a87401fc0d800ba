"""Every fault, by name. Each is a function that does it to a running rig, and undoes it."""

from functools import partial

from tests.faults import in_cluster, in_input, in_redis, in_workers

TRANSACTION_STEPS = ("after begin", "before offsets", "after offsets", "after commit")

FAULTS = {
    "SIGKILL at random": in_workers.kill_worker,
    **{
        f"SIGKILL {step}": partial(in_workers.kill_worker_at, step)
        for step in ("before send", "after send", *TRANSACTION_STEPS)
    },
    "abort": in_workers.abort,
    "client call hangs": in_workers.hung_call,
    "scaling 1-3-1": in_workers.scale_one_three_one,
    "worker frozen": in_workers.freeze_worker,
    "batch slower than the poll interval": in_workers.slow_batch,
    "broker killed": in_cluster.kill_broker,
    "broker frozen": in_cluster.freeze_broker,
    "slow link": in_cluster.slow_link,
    "black hole": partial(in_cluster.block, ["requests", "answers"]),
    "requests lost": partial(in_cluster.block, ["requests"]),
    "answers lost": partial(in_cluster.block, ["answers"]),
    "connections reset": in_cluster.reset_connections,
    "producer queue full": in_workers.fill_producer_queue,
    "oversize result": in_input.oversize_result,
    "only bad records": in_input.only_bad_records,
    "aborted input": in_input.aborted_input,
    "each codec": in_input.compressed_input,
    "input deleted": in_input.deleted_input,
    "input created again": in_input.recreated_input,
    "partitions added": in_input.added_partitions,
    "offsets expired": in_input.expired_offsets,
    "Redis down": in_redis.redis_down,
    "Redis hung": in_redis.redis_hung,
    "Redis flushed": in_redis.redis_flushed,
    "Redis garbage": in_redis.redis_garbage,
    "model swap": in_workers.swap_model,
}


def faults_for(delivery, client):
    left_out = [f"SIGKILL {step}" for step in TRANSACTION_STEPS if delivery != "exactly-once"]
    left_out += ["client call hangs"] * (delivery != "exactly-once")
    left_out += ["producer queue full"] * (client == "kafka-python")  # Its queue has no bound.
    return [name for name in FAULTS if name not in left_out]


def inflict(rig, name):
    FAULTS[name](rig)
    rig.settle()
