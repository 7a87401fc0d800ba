"""The resolver's answers in Redis, so that a word is worked out once for the whole fleet.

Asking for one word takes longer than working it out, so answers travel in blocks, on a thread of their
own, through one capped stream for each vocabulary. Tags never depend on them: a block whose checksum
does not fit its stream is ignored, and the loop never waits for Redis.
"""

import logging
import threading
import time
import weakref
import zlib
from collections import deque
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from gm_worker.settings.secrets import hide
from gmcnn.errors import UserError
from gmcnn.text.encoder import Encoder
from gmcnn.text.resolver import ANSWER

log = logging.getLogger(__name__)

ANSWERS_PER_BLOCK, BLOCKS_KEPT = 2048, 192
TTL_S = 7 * 24 * 3600

_TIMEOUT_S = 1.0
_SHORTEST_REST_S, _RETRY_AFTER_S = 1.0, 5.0
_REST_PER_CPU_SECOND = 250  # However many new words there are, the thread takes at most 0.4% of a core.
_SMALL_BLOCK, _SMALL_BLOCK_EVERY_S = 512, 10.0  # Small blocks would push full ones out of the stream.


def _open(url: str, timeout_s: float, kind: Any = redis.Redis) -> Any:
    options = {"socket_timeout": timeout_s, "socket_connect_timeout": 2, "retry": Retry(NoBackoff(), 0)}
    return kind.from_url(url, **options)


def _check_url(url: str) -> None:
    """Also keeps the URL's passwords out of the logs."""
    try:
        parts = urlsplit(url)
        query = parse_qs(parts.query)
        for secret in (
            unquote(parts.password or ""),
            *query.get("password", ()),
            *query.get("ssl_password", ()),
        ):
            hide(secret)
        pool = _open(url, _TIMEOUT_S).connection_pool
        pool.connection_class(**pool.connection_kwargs)  # Checks the options.
    except (ValueError, TypeError, redis.RedisError):
        raise UserError(
            "--redis is not a Redis URL. Give redis://[:PASSWORD@]HOST:PORT, or rediss:// for TLS, "
            "with special characters in the password percent-encoded."
        ) from None


def _connect(url: str, timeout_s: float) -> Any:
    """A client that has been answered, for one server or for the cluster that the server belongs to."""
    client = _open(url, timeout_s)
    client.ping()
    with suppress(redis.exceptions.NoPermissionError):
        if client.info("cluster").get("cluster_enabled"):
            client.close()
            return _open(url, timeout_s, redis.RedisCluster)
    return client


def check_redis(url: str) -> None:
    """Raises UserError unless a worker could read answers from there."""
    _check_url(url)
    try:
        with _connect(url, timeout_s=2) as client:
            client.xrevrange("gm-worker:check", count=1)
    except (redis.RedisError, redis.exceptions.RedisClusterException, OSError) as error:
        raise UserError(
            f"Cannot use Redis ({error}). Check the host, port and password in --redis; TLS needs rediss://."
        ) from None


class RedisLink:
    """Keeps each attached encoder in step with Redis, until it is closed."""

    def __init__(self, url: str, *, timeout_s: float = _TIMEOUT_S) -> None:
        _check_url(url)
        self._url, self._timeout_s = url, timeout_s
        self._client: Any = None
        self._caches: list[weakref.ref[VocabularyCache]] = []  # A model that was swapped out drops away.
        self._lock, self._tried, self._closed = threading.Lock(), threading.Event(), threading.Event()
        self.failures = 0
        threading.Thread(target=self._keep_in_step, name="redis", daemon=True).start()
        self._tried.wait(timeout_s / 2)

    @property
    def is_up(self) -> bool:
        return self._client is not None

    def attach(self, encoder: Encoder) -> None:
        """Gives the encoder all that Redis holds for it. Call it before the encoder is in use."""
        cache = VocabularyCache(encoder.digest)
        self._caches = [*(other for other in self._caches if other()), weakref.ref(cache)]
        if self.is_up:
            self._sync()
        encoder.resolver.share(cache)

    def close(self) -> None:
        self._closed.set()
        if self.is_up:
            self._sync()
        if client := self._client:
            client.close()

    def _keep_in_step(self) -> None:
        rest_s = 0.0
        while not self._closed.wait(rest_s):
            started = time.thread_time()
            self._sync()
            self._tried.set()
            busy_s = time.thread_time() - started
            rest_s = max(_SHORTEST_REST_S, busy_s * _REST_PER_CPU_SECOND) if self.is_up else _RETRY_AFTER_S

    def _sync(self) -> None:
        with self._lock:
            try:
                if not self.is_up:
                    self._client = _connect(self._url, self._timeout_s)
                    log.info("Using Redis for the vocabulary cache")
                self._client.ping()
                for cache in filter(None, [held() for held in self._caches]):
                    cache.sync(self._client, is_last=self._closed.is_set())
            except Exception as error:  # Whatever answers on that port, tagging goes on.
                if self.is_up or not self.failures:
                    log.warning("Cannot use Redis (%s); going on without it. Check --redis.", error)
                self._client = None
                self.failures += 1


class VocabularyCache:
    """One vocabulary's answers. The loop calls `give` and `take`, and the link's thread `sync`."""

    def __init__(self, digest: str) -> None:
        self._key, self._seed = f"gm-worker:{digest[:32]}", zlib.crc32(digest.encode())
        self._unwritten: deque[np.ndarray] = deque(maxlen=BLOCKS_KEPT)
        self._arrived: deque[np.ndarray] = deque()
        self._newest, self._written_at = b"-", -_SMALL_BLOCK_EVERY_S

    def give(self, worked_out: np.ndarray) -> None:
        if len(worked_out):
            self._unwritten.append(worked_out.copy())

    def take(self) -> list[np.ndarray]:
        return _drain(self._arrived)

    def sync(self, client: Any, *, is_last: bool) -> None:
        # A full or read-only Redis refuses writes, and a key may hold something else. Neither is an outage.
        with suppress(redis.ResponseError):
            if not self._arrived and not is_last:  # An encoder that is idle needs no more.
                self._read(client)
            is_due = is_last or time.monotonic() - self._written_at >= _SMALL_BLOCK_EVERY_S
            if sum(map(len, self._unwritten.copy())) >= (1 if is_due else _SMALL_BLOCK):
                self._write(client)

    def _read(self, client: Any) -> None:
        for name, block in reversed(client.xrevrange(self._key, min=self._newest, count=BLOCKS_KEPT)):
            answers, self._newest = block.get(b"answers", b""), b"(" + name
            if block.get(b"check") == self._check(answers) and not len(answers) % ANSWER.itemsize:
                self._arrived.append(np.frombuffer(answers, ANSWER))

    def _write(self, client: Any) -> None:
        answers = np.concatenate(_drain(self._unwritten))[-ANSWERS_PER_BLOCK * BLOCKS_KEPT :]
        self._written_at = time.monotonic()
        for start in range(0, len(answers), ANSWERS_PER_BLOCK):
            block = answers[start : start + ANSWERS_PER_BLOCK].tobytes()
            fields = {"answers": block, "check": self._check(block)}
            # Its own blocks need not be read back.
            self._newest = b"(" + client.xadd(self._key, fields, maxlen=BLOCKS_KEPT, approximate=False)
        client.expire(self._key, TTL_S)

    def _check(self, block: bytes) -> bytes:
        return b"%x" % zlib.crc32(block, self._seed)


def _drain(queue: deque[np.ndarray]) -> list[np.ndarray]:
    """Safe while another thread appends."""
    return [queue.popleft() for _ in range(len(queue))]
