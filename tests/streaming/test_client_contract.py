"""What the loop relies on, for every adapter."""

import time
from contextlib import closing

import pytest

from devtools.traffic import create_topic, read
from devtools.workers import wait_for
from gm_worker.kafka.clients import open_client
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.contract import BY_KEY, Aborted, Bookmark, Disconnected, Outgoing
from gm_worker.settings.stream import ConnectionSettings


class Owner:
    def __init__(self, left_out=()):
        self.partitions, self.left_out = set(), set(left_out)

    def on_assigned(self, partitions):
        self.partitions.update(partitions)
        return dict.fromkeys(set(partitions) - self.left_out, 1)

    def on_revoked(self, partitions, *, may_commit):
        self.partitions.difference_update(partitions)


@pytest.fixture(params=["confluent", "confluent with transactions", "kafka-python"])
def client(request, stream):
    settings = ConnectionSettings(brokers=stream.brokers, client=request.param.split()[0])
    stream.send([b"%d" % number for number in range(30)], keyed=True)
    with closing(open_client(settings, stream.input, stream.input, kafka_config(settings))) as client:
        client.start_producing(
            transactional_id=stream.input if "trans" in request.param else None,
            max_bytes=1 << 20,
            batch_bytes=1 << 16,
            on_progress=lambda: None,
        )
        yield client


def poll_until(client, count):
    found = []

    def has_enough():
        batch = client.poll(5, idle_s=0.1, fill_s=0.01)
        found.extend(zip(batch.values, batch.keys, batch.partitions, batch.offsets, strict=True))
        return len(found) >= count

    wait_for(has_enough)
    return found


def join(client):
    owner = Owner()
    client.join(owner)
    wait_for(lambda: client.poll(1, idle_s=0.1, fill_s=0) and owner.partitions)


def test_topics_are_described_and_created(client, stream):
    cluster = client.cluster
    found = cluster.describe(stream.input).result()
    assert (found.leaders, found.replicas) == ((0, 0, 0), 1)
    cluster.create_topic(stream.output, 2, 1, {}, dry_run=True)
    assert cluster.describe(stream.output).result() is None
    for _ in range(2):
        cluster.create_topic(stream.output, 2, 1, {"max.message.bytes": "5000"})
    assert wait_for(lambda: cluster.describe(stream.output).result()).partitions == range(2)
    assert cluster.topic_config(stream.output)["max.message.bytes"] == "5000"
    settings = ConnectionSettings(brokers=stream.brokers)
    with closing(open_client(settings, stream.input, stream.input, kafka_config(settings))) as default:
        assert default.cluster.describe(stream.input).result() == found
    assert found.id and found.cluster_id


def test_offsets_are_found(client):
    assert client.offset_ranges([0, 2]) == {0: range(10), 2: range(10)}
    assert client.offsets_at([0, 2], 0) == {0: 0, 2: 0}
    assert client.offsets_at([0, 2], int(1000 * time.time()) + 1000) == {}
    assert client.committed([0, 1, 2]) == {}


def test_reading_starts_where_the_listener_says_and_a_seek_goes_back(client):
    client.join(Owner(left_out=[2]))
    rows = poll_until(client, 18)
    assert {partition for _, _, partition, _ in rows} == {0, 1}
    assert [row for row in rows if row[2] == 1] == [
        (b"%d" % (3 * at + 1), b"%d" % (3 * at + 1), 1, at) for at in range(1, 10)
    ]
    assert (client.position(1), client.end(1)) == (10, 10)
    assert client.seek(1, 8)
    assert (client.position(1) or 0) <= 8
    assert [offset for *_, offset in poll_until(client, 2)] == [8, 9]


def test_a_commit_means_that_the_results_have_arrived_where_java_would_put_them(client, stream):
    join(client)
    output = create_topic(stream.brokers, partitions=10)
    # Kafka's own murmur2 gives these keys the hashes -790332482 and 479470107.
    client.send(
        Outgoing(
            output,
            [b"a", b"b", b"c"],
            [b"foobar", b"abc", None],
            [BY_KEY, BY_KEY, 2],
            [[("h", b"1")], [], []],
        )
    )
    client.commit({0: 4}, "a note", lambda: None)
    found = {
        message.value(): (message.partition(), message.headers()) for message in read(stream.brokers, output)
    }
    assert found == {b"a": (6, [("h", b"1")]), b"b": (7, None), b"c": (2, None)}
    assert client.committed([0, 1]) == {0: Bookmark(4, "a note")}


def test_a_result_that_the_broker_refuses_is_never_committed(client, stream):
    join(client)
    output = create_topic(stream.brokers, config={"max.message.bytes": "1000"})
    with pytest.raises((Aborted, Disconnected)):
        client.send(Outgoing(output, [b"x" * 5000], [None], [0]))
        client.commit({0: 4}, "a note", lambda: None)
    assert committed_after_closing(client, stream) == {}


def test_nothing_is_committed_unless_it_is_confirmed(client, stream):
    def refuse():
        raise Disconnected("no")

    join(client)
    with pytest.raises(Disconnected, match=r"^no$"):
        client.commit({0: 4}, "", refuse)
    assert committed_after_closing(client, stream) == {}


def committed_after_closing(client, stream):
    client.close()
    settings = ConnectionSettings(brokers=stream.brokers)
    with closing(open_client(settings, stream.input, stream.input, kafka_config(settings))) as another:
        return another.committed([0])
