"""Topics that are created, created again, widened or compacted."""

import json

from confluent_kafka import Consumer, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, NewPartitions

from devtools.services.kafka import Kafka
from devtools.traffic import QUIET, administer, create_topic, open_producer, read, recreate_topic
from devtools.workers import Worker, run
from tests.samples import flat_messages
from tests.streaming.conftest import Stream

DAY_MS = 86_400_000


def config_of(stream, topic, *names):
    (entries,) = administer(stream.brokers, "describe_configs", [ConfigResource("topic", topic)])
    return [entries[name].value for name in names]


def test_an_input_created_again_during_a_stall_is_read_from_its_start(stream, proxy, client_options):
    messages = flat_messages(4000)
    stream.send(messages[:1000])
    with Worker("--brokers", proxy.address, *stream.topics, *client_options) as worker:
        worker.wait_for_metric("posts_total", 1000)
        proxy.blocked = {"requests"}
        recreate_topic(stream.brokers, stream.input)
        stream.send(messages[1000:])
        proxy.blocked = set()
        worker.wait_for_metric("posts_total", 4000)
        assert worker.metric("recreated_inputs_total") >= 1
        assert worker.stop() == 0
    ids = stream.result_ids()
    assert (sorted(set(ids)) if client_options else ids) == list(range(4000))


def test_an_input_created_again_between_runs_is_read_from_its_start(stream):
    messages, places = flat_messages(130), [TopicPartition(stream.input, partition) for partition in range(3)]
    stream.send(messages[:30])
    stream.consume()
    recreate_topic(stream.brokers, stream.input)  # The broker drops the group's offsets with it.
    stream.send(messages[30:60])
    stream.consume()
    with Consumer({"bootstrap.servers": stream.brokers, "group.id": stream.group, **QUIET}) as consumer:
        late_commit = consumer.committed(places, 30)
        recreate_topic(stream.brokers, stream.input)
        stream.send(messages[60:])
        consumer.commit(offsets=late_commit, asynchronous=False)
    assert "created again" in stream.consume()
    assert stream.result_ids() == list(range(130))


def test_a_new_partition_is_read_without_a_restart(stream, client_options):
    with Worker(*stream.options, *client_options) as worker:
        worker.wait_for_metric("partitions", 3)
        administer(stream.brokers, "create_partitions", [NewPartitions(stream.input, 5)])
        worker.wait_for_metric("partitions", 5)  # Far sooner than the clients' own five minutes.
        stream.send(flat_messages(10))
        worker.wait_for_metric("posts_total", 10)


def test_dead_letters_are_kept_as_long_as_the_input(kafka):
    stream = Stream(kafka.address, config={"retention.ms": str(90 * DAY_MS)})
    stream.consume()
    assert config_of(stream, stream.dead_letters, "retention.ms") == [str(90 * DAY_MS)]
    kept_for_ever = Stream(kafka.address, config={"cleanup.policy": "compact"})
    create_topic(kafka.address, kept_for_ever.dead_letters)
    assert "Raise its retention.ms" in kept_for_ever.consume()


def test_a_cluster_of_two_gives_outputs_the_inputs_replicas_but_no_transactions(service):
    kafkas_defaults = {
        "default.replication.factor": 1,
        "min.insync.replicas": 1,
        "transaction.state.log.replication.factor": 3,
    }
    brokers = service(lambda: Kafka(nodes=2, overrides=kafkas_defaults)).address
    stream = Stream(brokers, replicas=2, config={"min.insync.replicas": "2"})
    stream.send(flat_messages(5))
    done = run("consume", *stream.options)
    assert (done.returncode, "--delivery at-least-once" in done.stderr) == (1, True)
    stream.consume("--delivery", "at-least-once")
    assert len(stream.results()) == 5
    for name in (stream.output, stream.dead_letters):
        (topic,) = administer(brokers, "describe_topics", TopicCollection([name]))
        assert [len(partition.replicas) for partition in topic.partitions] == [2, 2, 2]
        assert config_of(stream, name, "min.insync.replicas") == ["2"]


def test_a_compacted_output_keeps_every_post_of_a_message_and_forgets_on_a_tombstone(stream, client_options):
    create_topic(stream.brokers, stream.output, config={"cleanup.policy": "compact"})
    page = [{"id": "1", "text": "one"}, {"id": "2", "text": "two"}, {"text": "three"}]
    producer = open_producer(stream.brokers)
    for key, message in [
        ("page", page),
        ("gone", {"id": "4", "text": "four"}),
        ("gone", None),
        ("back", None),
        ("back", {"id": "5", "text": "five"}),
    ]:
        producer.produce(stream.input, message and json.dumps(message).encode(), key, 0)
    producer.flush(30)
    stream.consume(*client_options)
    newest = {message.key(): message.value() for message in read(stream.brokers, stream.output)}
    compacted = {key: json.loads(value)["id"] for key, value in newest.items() if value}
    assert compacted == {b"page/1": "1", b"page/2": "2", b"page/#3": None, b"back": "5"}
