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
