"""The resolver's answers in Redis, shared by the fleet.

Tags never depend on it. Each value carries a check that binds it to its word and model, so a wrong
or garbled one is a miss; and while Redis is down or slow, it is simply not asked.
"""

import hashlib
import logging
import struct
import threading
import zlib
from collections.abc import Sequence
from urllib.parse import parse_qs, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from gm_worker.settings.secrets import hide
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

SLOTS_PER_MODEL = 1 << 18  # Words share this many keys, which bounds what Redis holds.
TTL_S = 7 * 24 * 3600

_TIMEOUT_S = 0.05
_RETRY_AFTER_S = 5.0
_MAX_WORDS_PER_BATCH = 1000
_CHECK_BYTES = 8


def open_redis(url: str, *, timeout_s: float) -> redis.Redis:
    try:
        parts = urlsplit(url)
        query = parse_qs(parts.query)
        for secret in (
            unquote(parts.password or ""),
            *query.get("password", ()),
            *query.get("ssl_password", ()),
        ):
            hide(secret)
        client = redis.Redis.from_url(
            url, socket_timeout=timeout_s, socket_connect_timeout=2, retry=Retry(NoBackoff(), 0)
        )
        client.connection_pool.connection_class(
            **client.connection_pool.connection_kwargs
        )  # Checks the options.
    except (ValueError, TypeError, redis.RedisError):
        raise UserError(
            "--redis is not a Redis URL. Give redis://[:PASSWORD@]HOST:PORT, or rediss:// for TLS, "
            "with special characters in the password percent-encoded."
        ) from None
    return client


class RedisLink:
    """A circuit breaker. Connecting, which may wait on DNS, happens off the loop's thread."""

    def __init__(self, url: str, *, timeout_s: float = _TIMEOUT_S) -> None:
        self.client = open_redis(url, timeout_s=timeout_s)
        self._closed = threading.Event()
        self.is_up = False
        self.failures = 0
        self._reconnect(after_s=0).join(0.5)

    def cache_for(self, fingerprint: str) -> "VocabularyCache":
        return VocabularyCache(self, fingerprint)

    def close(self) -> None:
        self._closed.set()
        self.client.close()

    def fail(self, error: Exception) -> None:
        self.is_up = False
        self.failures += 1
        log.warning("Redis failed (%s); going on without it", error)
        self._reconnect(after_s=_RETRY_AFTER_S)

    def _reconnect(self, *, after_s: float) -> threading.Thread:
        def probe() -> None:
            wait_s = after_s
            while not self.is_up and not self._closed.wait(wait_s):
                try:
                    self.is_up = bool(self.client.ping())
                    log.info("Using Redis for the vocabulary cache")
                except Exception as error:
                    if not self.failures:
                        log.warning("Cannot use Redis (%s); going on without it. Check --redis.", error)
                    self.failures += 1
                    wait_s = _RETRY_AFTER_S

        thread = threading.Thread(target=probe, name="redis-probe", daemon=True)
        thread.start()
        return thread


class VocabularyCache:
    """One model's answers. A batch makes one round trip, which also carries the last batch's writes."""

    def __init__(self, link: RedisLink, fingerprint: str) -> None:
        self._link = link
        self._prefix = f"gm-worker:{fingerprint[:16]}:".encode()
        self._check_key = bytes.fromhex(fingerprint)
        self._unwritten: dict[bytes, bytes] = {}

    def get(self, words: Sequence[str]) -> list[tuple[int, ...] | None]:
        values: list[bytes | None] = []
        if self._link.is_up:
            values = self._exchange([self._key(word) for word in words[:_MAX_WORDS_PER_BATCH]])
        answers = [self._open(word, value) for word, value in zip(words, values, strict=False)]
        return answers + [None] * (len(words) - len(answers))

    def put(self, word: str, ids: tuple[int, ...]) -> None:
        if self._link.is_up and len(self._unwritten) < _MAX_WORDS_PER_BATCH:
            packed = struct.pack(f"<{len(ids)}I", *ids)
            self._unwritten[self._key(word)] = self._check(word, packed) + packed

    def _exchange(self, keys: list[bytes]) -> list[bytes | None]:
        pipeline = self._link.client.pipeline(transaction=False)
        for key, value in self._unwritten.items():
            pipeline.execute_command("SET", key, value, "EX", TTL_S)
        self._unwritten = {}
        pipeline.mget(keys)
        try:
            # A full or read-only Redis refuses the writes, but can still be read.
            values = pipeline.execute(raise_on_error=False)[-1]
            if isinstance(values, Exception):
                raise values
            return list(values)
        except Exception as error:  # Whatever answers on that port, tagging goes on.
            self._link.fail(error)
            return []

    def _key(self, word: str) -> bytes:
        return b"%b%x" % (self._prefix, zlib.crc32(word.encode()) % SLOTS_PER_MODEL)

    def _check(self, word: str, packed: bytes) -> bytes:
        return hashlib.blake2b(
            word.encode() + b"\0" + packed, digest_size=_CHECK_BYTES, key=self._check_key
        ).digest()

    def _open(self, word: str, value: object) -> tuple[int, ...] | None:
        if not isinstance(value, bytes) or value[:_CHECK_BYTES] != self._check(word, value[_CHECK_BYTES:]):
            return None
        return struct.unpack_from(f"<{(len(value) - _CHECK_BYTES) // 4}I", value, _CHECK_BYTES)
