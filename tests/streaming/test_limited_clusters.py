"""Old brokers, no idempotence and a lost leader. These are staged on librdkafka's mock broker."""

import pytest
from confluent_kafka import KafkaError

from devtools.services.mock import INIT_PRODUCER_ID, TXN_OFFSET_COMMIT, MockKafka
from devtools.workers import Worker, run
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.confluent.config import producer_config, shared_config
from gm_worker.kafka.contract import Limits
from gm_worker.settings.stream import ConnectionSettings
from tests.samples import flat_messages
from tests.streaming.conftest import Stream


@pytest.fixture
def mock(service):
    return service(MockKafka)


@pytest.fixture
def stream(mock):
    stream = Stream(mock.address, existing="posts")
    for topic in (stream.input, stream.output, stream.dead_letters):
        mock.create_topic(topic, 3)
    stream.send(flat_messages(300))
    return stream


def test_exactly_once_is_refused_on_a_broker_that_cannot_fence_it(mock, stream):
    mock.limit_version(TXN_OFFSET_COMMIT, 2)
    for command in ("consume", "doctor"):
        done = run(command, *stream.options, "--until-end")
        said = done.stdout + done.stderr
        assert (done.returncode, "Kafka 2.5" in said, "--delivery at-least-once" in said) == (1, True, True)
    stream.consume("--delivery", "at-least-once")
    assert stream.result_ids() == list(range(300))


def test_at_least_once_goes_on_without_idempotence_where_it_is_refused(mock, stream):
    mock.refuse(INIT_PRODUCER_ID, KafkaError.CLUSTER_AUTHORIZATION_FAILED, times=100)
    assert "without idempotence" in stream.consume("--delivery", "at-least-once")
    assert stream.result_ids() == list(range(300))


def test_without_idempotence_one_request_is_in_flight():
    settings = ConnectionSettings(brokers="b", kafka=["enable.idempotence=false", "max.in.flight=5"])
    config = producer_config(shared_config(kafka_config(settings)), Limits(), None)
    assert (config["enable.idempotence"], config["max.in.flight.requests.per.connection"]) == (False, 1)


@pytest.mark.parametrize("ending", [(), ("--until-end",)], ids=["for ever", "until the end"])
def test_a_leaderless_partition_holds_up_only_itself(mock, stream, ending):
    mock.set_leader(stream.input, 1, has_one=False)
    # The mock drops a transaction's offsets, and makes a new member wait out the last one's session.
    options = ("--delivery", "at-least-once", "--kafka", "session.timeout.ms=3000", *ending)
    with Worker(*stream.options, *options) as worker:
        assert worker.wait_for_metric("posts_total", 200) == 200
        worker.wait_for_metric("lag_seconds", 1)
        mock.set_leader(stream.input, 1, has_one=True)
        if ending:
            assert worker.process.wait(60) == 0
        else:
            worker.wait_for_metric("posts_total", 300)
    assert stream.result_ids() == list(range(300))
