import json
import time
from unittest.mock import ANY

from confluent_kafka import OFFSET_END, TopicPartition

from devtools.traffic import administer, create_topic, open_producer, read
from devtools.workers import Worker, records, run, wait_for
from tests.samples import case_bytes, feed_cases, flat_messages
from tests.streaming.conftest import Stream


def test_each_post_gives_one_result_under_its_key_with_the_tags_of_predict(stream, client_options):
    messages = flat_messages(3000)
    stream.send(messages, keyed=True)
    stream.consume(*client_options)
    stream.consume(*client_options)
    results = {
        message.key().decode(): json.loads(message.value()) for message in read(stream.brokers, stream.output)
    }
    assert len(stream.results()) == len(results) == 3000
    for number, offline in enumerate(records("predict", "--input", "-", stdin=b"\n".join(messages))):
        source = {"topic": stream.input, "partition": number % 3, "offset": number // 3, "timestamp": ANY}
        assert results[str(number)] == {"id": str(number), "tags": offline["tags"], "source": source}
        assert offline["tags"]


def test_every_shape_is_read_from_one_topic_and_bad_records_keep_their_bytes(stream, client_options):
    cases, bad = (
        feed_cases(),
        [
            b"private words",
            b'{"text": "private \xff"}',
            b'{"private": 1}',
            b'{"text": "' + b"private" * 9000 + b'"}',
        ],
    )
    stream.send([*map(case_bytes, cases), *bad, b'[{"id": 1, "text": "one"}, {"id": 2, "text": "two"}]'])
    log = stream.consume(*client_options, "--max-message-bytes", 50_000, "--keep", "lang")
    outcomes, results = [case["expect"]["outcome"] for case in cases], stream.results()
    assert len(results) == outcomes.count("post") + outcomes.count("delete") + 2
    assert [result["tags"] for result in results if result.get("deleted")] == [[]] * outcomes.count("delete")
    assert {result["fields"]["lang"] for result in results} == {"en", None}
    assert sorted(letter.value() for letter in stream.letters()) == sorted(bad)
    assert all(dict(letter.headers())["gm-reason"] for letter in stream.letters())
    assert "private" not in log
    peeked = records("peek", "--brokers", stream.brokers, "--input-topic", stream.input, *client_options[:2])
    assert [row["outcome"] for row in peeked].count("skip") == outcomes.count("skip")


def test_a_wrong_field_setting_stops_a_new_group_with_nothing_committed(stream):
    stream.send([*flat_messages(30), None, b'{"limit": {"track": 1}}', *flat_messages(1470)])
    done = run("consume", *stream.options, "--text-field", "blurb", "--batch-size", 100)
    assert done.returncode == 1
    assert "--text-field" in done.stderr
    assert "--allow-unreadable-start" in done.stderr
    assert stream.letters() == []
    stream.consume()
    assert len(stream.results()) == 1500
    stream.send(flat_messages(1500))
    stream.consume("--text-field", "blurb")  # A flood later on blocks nothing.
    stream.consume(
        "--text-field", "blurb", "--group", stream.input, "--since", "earliest", "--allow-unreadable-start"
    )
    assert len(stream.letters()) == 1500 + 3000


def test_until_end_passes_transaction_markers_and_an_empty_topic(stream, client_options):
    stream.consume(*client_options)
    producer = open_producer(stream.brokers, **{"transactional.id": stream.input})
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(stream.input, flat_messages(1)[0], partition=0)
        producer.flush(30)
        end(30)
    stream.consume(*client_options)
    assert len(stream.results()) == 1
    assert "is 0 behind" in records("doctor", *stream.options, *client_options)[1]["detail"]


def test_sigterm_drains_so_that_even_at_least_once_repeats_nothing(stream):
    stream.send(flat_messages(60_000))
    options = ("--delivery", "at-least-once")
    with Worker(
        *stream.options, *options, "--batch-size", 1
    ) as worker:  # Slow enough to be busy when the signal comes.
        wait_for(lambda: worker.metric("posts_total"))
        assert worker.stop() == 0
    assert 0 < len(stream.results()) < 60_000
    stream.consume(*options)
    assert len(stream.results()) == 60_000


def test_an_unreachable_broker_or_missing_topic_gives_one_line(stream, client_options):
    cases = [
        ("127.0.0.1:1", stream.input, "Check --brokers"),
        (stream.brokers, "absent", "absent does not exist"),
    ]
    for brokers, topic, message in cases:
        started = time.monotonic()
        done = run(
            "consume", "--brokers", brokers, "--input-topic", topic, "--output-topic", "out", *client_options
        )
        (line,) = [line for line in map(json.loads, done.stderr.splitlines()) if line["level"] != "info"]
        assert (done.returncode, message in line["message"]) == (1, True)
        assert time.monotonic() - started < 60


def test_a_standby_worker_that_takes_over_is_not_stopped_by_a_flood(kafka):
    stream = Stream(kafka.address, partitions=1)
    with Worker(*stream.options) as first:
        wait_for(lambda: first.metric("partitions"))
        with Worker(*stream.options) as standby:
            wait_for(lambda: standby.metric("rebalances_total"))
            stream.send(flat_messages(5))
            wait_for(lambda: first.metric("posts_total") == 5)
            first.stop()
            stream.send([*[b"bad"] * 1500, *flat_messages(1)])
            assert wait_for(lambda: standby.metric("posts_total", outcome="post")) == 1


def test_unusual_but_legal_topics_and_headers_block_nothing(stream, client_options):
    create_topic(
        stream.brokers,
        stream.output,
        config={"cleanup.policy": "compact", "max.message.bytes": str(2**31 - 1)},
    )
    producer = open_producer(stream.brokers)
    for key in (b"key", None):
        producer.produce(stream.input, flat_messages(1)[0], key, headers=[("trace", None)])
    producer.flush(30)
    stream.consume(*client_options)
    (letter,) = stream.letters()
    assert len(stream.results()) == 1
    assert b"compacted" in dict(letter.headers())["gm-reason"]
    assert "trace" in dict(letter.headers())


def test_until_end_reports_a_gap_that_left_nothing_to_read(stream):
    stream.send(flat_messages(3))
    stream.consume()
    stream.send(flat_messages(30))
    administer(stream.brokers, "delete_records", [TopicPartition(stream.input, 0, OFFSET_END)])
    assert "deleted 10 records" in stream.consume()
    assert "deleted" not in stream.consume()
    assert len(stream.results()) == 23
