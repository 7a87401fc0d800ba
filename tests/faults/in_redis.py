"""Faults in the shared vocabulary cache."""

import random
from contextlib import contextmanager

import redis

from devtools.workers import wait_for
from tests.faults.in_workers import frozen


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
    """Appends noise, and answers under the checksums of others."""
    with using_redis(rig) as client:
        noise = random.Random(0)
        for key in client.scan_iter():
            for _, block in client.xrange(key, count=20):
                client.xadd(key, {**block, b"answers": noise.randbytes(len(block[b"answers"]))})
                client.xadd(key, {"answers": noise.randbytes(noise.randrange(100))})
