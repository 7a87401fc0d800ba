"""Slow, silent and breaking links, through a proxy; and backlogs that unpack to gigabytes."""

import time

import pytest

from benchmarks.measuring import peak_memory_mb
from devtools.traffic import create_topic, open_producer
from devtools.workers import Worker, wait_for
from gm_worker.kafka.contract import Fetches
from gm_worker.streaming.link import Link
from tests.samples import flat_messages
from tests.streaming.conftest import Stream


def test_a_wide_topic_is_committed_over_a_slow_link(kafka, proxy):
    stream = Stream(kafka.address, partitions=2)
    create_topic(kafka.address, stream.output, partitions=160)
    stream.send(flat_messages(3000), keyed=True)
    proxy.round_trip_s = 0.25
    with Worker("--brokers", proxy.address, *stream.topics) as worker:
        worker.wait_for_metric("posts_total", 3000)
        assert worker.metric("reconnects_total") == 0
    assert stream.result_ids() == list(range(3000))


def test_an_outage_on_an_idle_topic_shows_in_readiness_and_lag(stream, proxy, client_options):
    with Worker("--brokers", proxy.address, *stream.topics, *client_options) as worker:
        worker.wait_for_metric("partitions")
        proxy.blocked = {"requests", "answers"}
        wait_for(lambda: worker.get("/readyz")[0] == 503, 25, "readiness to fail")
        assert worker.metric("lag_seconds") > 4
        assert worker.get("/healthz")[0] == 200
        proxy.blocked = set()
        stream.send(flat_messages(5))
        worker.wait_for_metric("posts_total", 5)
        wait_for(lambda: worker.get("/readyz")[0] == 200 and not worker.metric("lag_seconds"))


def test_connection_resets_cost_no_new_client(stream, proxy):
    messages, producer = flat_messages(600), open_producer(stream.brokers)
    with Worker("--brokers", proxy.address, *stream.topics) as worker:
        worker.wait_for_metric("partitions")
        for number, message in enumerate(messages):
            producer.produce(stream.input, message)
            time.sleep(0.01)
            if number % 100 == 50:
                assert proxy.reset()
        assert producer.flush(30) == 0
        worker.wait_for_metric("posts_total", 600)
        assert worker.metric("reconnects_total") == 0
    assert stream.result_ids() == list(range(600))


def test_a_backlog_that_unpacks_to_a_gigabyte_takes_little_memory(kafka, client_options):
    stream = Stream(kafka.address, partitions=16)
    message = b'{"id": "%d", "text": "fine", "padding": "' + b"a" * 900_000 + b'"}'
    config = {"compression.type": "zstd", "queue.buffering.max.kbytes": 2 << 20}
    stream.send((message % number for number in range(1200)), **config)
    with Worker(*stream.options, *client_options) as worker:
        worker.wait_for_metric("posts_total", 1200)
        assert peak_memory_mb(worker.process.pid) < 500


def fitted(link, round_trip_s, partitions=6):
    return link.fit(round_trip_s=round_trip_s, output_partitions=partitions, input_brokers=1)


def test_a_near_cluster_keeps_its_short_transactions_even_after_an_outage():
    link = Link()
    assert fitted(link, 0.002, 512).transaction_s == 7
    for now in (100, 200):
        link.committed(now)
        link.committed(now + 60)
        link.failed(open_s=10)
        assert fitted(link, 0.002, 512).transaction_s == 7
    link.committed(300)
    link.failed(open_s=10)
    assert fitted(link, 0.002, 512).transaction_s == 14


@pytest.mark.parametrize(("compression", "fetch_bytes"), [(1, 8 << 20), (64, 128 << 10), (5000, 8 << 10)])
def test_fetches_grow_on_a_far_link_only_as_far_as_is_safe_to_unpack(compression, fetch_bytes):
    link = Link()
    fitted(link, 0.25)
    small = Fetches(mean_bytes=16_000, compression=compression)
    assert not link.resize_fetches(small, has_backlog=False, now=1)
    link.resize_fetches(small, has_backlog=True, now=2)
    assert fitted(link, 0.25).fetch_bytes == fetch_bytes
    link.resize_fetches(small._replace(compression=5000), has_backlog=False, now=3)
    assert fitted(link, 0.25).fetch_bytes == 8 << 10


@pytest.mark.parametrize(("mean_bytes", "fetch_bytes"), [(16_000, 1 << 20), (500_000, 8 << 10)])
def test_fetches_grow_on_a_near_link_only_for_a_lasting_backlog_of_small_batches(mean_bytes, fetch_bytes):
    link, fetches = Link(), Fetches(mean_bytes, compression=1)
    fitted(link, 0.001)
    assert not link.resize_fetches(fetches, has_backlog=True, now=1)
    link.resize_fetches(fetches, has_backlog=True, now=2.5)
    assert fitted(link, 0.001).fetch_bytes == fetch_bytes
