import socket
import zlib
from contextlib import closing

import numpy as np
import pytest
import redis

from devtools.services.redis import Redis
from devtools.workers import wait_for
from gm_worker.tagging import vocabulary_cache
from gm_worker.tagging.vocabulary_cache import RedisLink, check_redis
from gmcnn import UserError
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.packing import pack
from gmcnn.text.resolver import ANSWER

WORDS = (*RESERVED_WORDS, "good", "day", "terrible")
TEXT, IDS = "gooooood goodday terribel zxqv", [3, 3, 4, 5, 1]


def encoder_for(words=WORDS):
    return Encoder(words, build_character_rules(), TextSettings())


def work(url, words=WORDS, text=TEXT):
    """One worker's life. Returns the ids, and how many words Redis and the resolver each answered."""
    encoder = encoder_for(words)
    with closing(RedisLink(url, timeout_s=30)) as link:
        link.attach(encoder)
        ids = encoder.encode(pack([text])).ids.tolist()
    assert link.failures == 0
    return ids, encoder.resolver.shared_hits, encoder.resolver.misses


@pytest.fixture
def client(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.flushall()
        yield client


@pytest.mark.parametrize("cluster", [False, True])
def test_a_fresh_worker_starts_with_the_answers_for_its_vocabulary(service, cluster):
    url = service(lambda: Redis(cluster=cluster)).url
    check_redis(url)
    assert work(url) == (IDS, 0, 4)
    assert work(url) == (IDS, 4, 0)
    assert work(url, (*RESERVED_WORDS, "day", "good", "terrible")) == ([4, 4, 3, 5, 1], 0, 4)


def test_running_workers_learn_from_each_other(redis_server, client):
    first, second = encoder_for(), encoder_for()
    with closing(RedisLink(redis_server.url, timeout_s=30)) as link:
        link.attach(first)
        link.attach(second)
        first.encode(pack([TEXT]))
        wait_for(lambda: second.resolver.shared._arrived)
        assert second.encode(pack([TEXT])).ids.tolist() == IDS
    assert (second.resolver.shared_hits, second.resolver.misses) == (4, 0)


def test_wrong_content_changes_no_id(redis_server, client):
    work(redis_server.url)
    (key,) = client.keys()
    ((_, block),) = client.xrange(key)
    answers = np.frombuffer(block[b"answers"], ANSWER).copy()

    def with_only(fields):
        client.delete(key)
        client.xadd(key, fields)
        return work(redis_server.url)

    assert with_only(block) == (IDS, 4, 0)
    answers["ids"][:, 0] = 4
    assert with_only({**block, b"answers": answers.tobytes()}) == (IDS, 0, 4)
    answers["ids"][:, 0] = len(WORDS)
    check = b"%x" % zlib.crc32(answers.tobytes(), zlib.crc32(encoder_for().digest.encode()))
    assert with_only({"answers": answers.tobytes(), "check": check}) == (IDS, 0, 4)
    assert with_only({"something": "else"}) == (IDS, 0, 4)
    client.set(key, "not a stream")
    assert work(redis_server.url) == (IDS, 0, 4)


def test_what_redis_holds_is_capped_and_expires(redis_server, client, monkeypatch):
    monkeypatch.setattr(vocabulary_cache, "ANSWERS_PER_BLOCK", 2)
    monkeypatch.setattr(vocabulary_cache, "BLOCKS_KEPT", 3)
    for letter in "xyz":
        work(redis_server.url, text=" ".join(f"q{letter * count}" for count in range(1, 20)))
    (key,) = client.keys()
    assert client.xlen(key) == 3
    assert client.ttl(key) > 0


def test_a_server_that_never_answers_is_left_alone():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, encoder = f"redis://127.0.0.1:{silent.getsockname()[1]}", encoder_for()
        with closing(RedisLink(url, timeout_s=0.05)) as link:
            link.attach(encoder)
            assert encoder.encode(pack([TEXT])).ids.tolist() == IDS
            wait_for(lambda: link.failures)
            assert not link.is_up
    with pytest.raises(UserError, match="Cannot use Redis"):
        check_redis(url)
