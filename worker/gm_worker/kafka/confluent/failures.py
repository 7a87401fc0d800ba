"""What librdkafka's errors mean for the loop."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from gm_worker.kafka.contract import Aborted, Disconnected
from gm_worker.kafka.errors import access_refused, wrong_setting

DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}
# A connection has dropped, or a leader or coordinator is moving or has yet to be chosen.
PASSING = {
    KafkaError._TRANSPORT,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
}
_MEMBERSHIP_CHANGED = {
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError._ASSIGNMENT_LOST,
}


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() in DENIED:
            raise access_refused(error.str()) from None
        if not error.fatal() and (error.txn_requires_abort() or error.code() in _MEMBERSHIP_CHANGED):
            raise Aborted(error.str()) from None
        raise Disconnected(f"Kafka failed: {error.str()}.") from None


@contextmanager
def checking_settings() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        if "No provider for SASL mechanism GSSAPI" in (cause := error.args[0].str()):
            cause = "this client has no Kerberos; set another sasl.mechanism, or give --client kafka-python"
        raise wrong_setting(cause) from None


def checked(places: list[TopicPartition]) -> list[TopicPartition]:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return places


def within(seconds: float, call: Callable[[], object]) -> None:
    """Gives up on a call that may never return, and leaves it behind on its own thread."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        raise Disconnected(f"Kafka did not answer within {seconds:.0f} s.") from None
