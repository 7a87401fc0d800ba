"""The settings of each of librdkafka's three handles: the admin client, the consumer and the producer."""

import logging
from collections.abc import Mapping
from typing import Any

from gm_worker.kafka.contract import Limits
from gm_worker.kafka.msk import msk_signer

log = logging.getLogger(__name__)

Config = dict[str, Any]

_TUNING = {
    "api.version.request.timeout.ms": 4000,  # A new connection that hears nothing is soon tried again.
    "fetch.queue.backoff.ms": 10,  # The default stalls a fast consumer for a second at a time.
    "metadata.max.age.ms": 180_000,  # By default it would shrink with the refresh interval.
    # Starting over from the bootstrap brokers, as it would after a reset, can leave a commit hanging
    # (librdkafka's issue 5511). Replacing the whole client does the same job.
    "metadata.recovery.strategy": "none",
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 20_000,
    "queue.buffering.max.kbytes": 65_536,
    "retry.backoff.ms": 10,
    "socket.nagle.disable": True,
}
_LEAST_FETCH_BYTES = 1000  # librdkafka takes no less.


class DebugLog:
    """librdkafka's lines repeat what reaches us as errors, so they show only at the debug level."""

    def log(self, _level: int, message: str, *arguments: object) -> None:
        log.debug(message, *arguments)


def shared_config(config: Mapping[str, str]) -> Config:
    shared: Config = {**_TUNING, **config, "logger": DebugLog()}
    if sign := msk_signer(config):
        shared |= {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": lambda _config: sign()}
    return shared


def _longest_commit_ms(limits: Limits) -> int:
    """Without idempotence a commit takes five times as long, as it has one request in flight, not five."""
    return int(1000 * max(5 * limits.transaction_s, 300))


def consumer_config(shared: Config, limits: Limits, group: str) -> Config:
    fitted = {
        "fetch.max.bytes": max(limits.fetch_bytes, _LEAST_FETCH_BYTES),
        "max.poll.interval.ms": _longest_commit_ms(limits),
        "statistics.interval.ms": 1000,
    }
    # fetch.max.bytes may not be under message.max.bytes, which limits nothing else in a consumer.
    return fitted | shared | {"group.id": group, "message.max.bytes": _LEAST_FETCH_BYTES}


def producer_config(shared: Config, limits: Limits, transactional_id: str | None) -> Config:
    if not transactional_id:
        config = {"message.timeout.ms": _longest_commit_ms(limits), **shared}
        if limits.may_be_idempotent and shared["enable.idempotence"] == "true":
            return config
        # With more in flight, a retried request could land behind a later one.
        return config | {"enable.idempotence": False, "max.in.flight.requests.per.connection": 1}
    # librdkafka fits these two to the transaction's timeout, and refuses the longer ones that clouds advise.
    config = {key: shared[key] for key in shared if key not in ("message.timeout.ms", "socket.timeout.ms")}
    return {
        "transaction.timeout.ms": int(1000 * limits.transaction_s),
        **config,
        "transactional.id": transactional_id,
    }
