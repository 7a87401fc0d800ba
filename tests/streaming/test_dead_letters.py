import time
from unittest.mock import ANY

from devtools.traffic import create_topic, open_producer, read
from devtools.workers import records, run
from tests.samples import flat_messages


def show(stream):
    return records("dead-letters", "show", "--brokers", stream.brokers, "--output-topic", stream.output)


def test_a_letter_too_large_for_its_topic_is_cut_flagged_and_not_replayed(stream):
    create_topic(stream.brokers, stream.dead_letters, config={"max.message.bytes": "2000"})
    stream.send([b"x" * 9000, *flat_messages(1)])
    stream.consume()
    (letter,) = show(stream)
    assert letter["truncated"]
    assert letter["source"] == {"topic": stream.input, "partition": 0, "offset": 0}
    assert records("dead-letters", "replay", *stream.options)[0]["too_large"] == 1


def test_a_replay_tags_each_letter_once_under_its_first_source_and_leaves_the_input_alone(stream):
    stream.send([*flat_messages(4), b'{"id": "mended", "blurb": "lovely"}', b"hopeless"], keyed=True)
    stream.consume()
    replay = ("dead-letters", "replay", *stream.options, "--text-field", "blurb")
    counts = [records(*replay, env={"GM_WORKER_SINCE": "latest"})[0] for _ in range(2)]
    assert [(count["replayed"], count["rejected_again"]) for count in counts] == [(1, 1), (0, 1)]
    (result,) = [result for result in stream.results() if result["id"] == "mended"]
    assert result["source"] == {"topic": stream.input, "partition": 1, "offset": 1, "timestamp": ANY}
    assert result["tags"]
    assert len(list(read(stream.brokers, stream.input))) == 6
    source = {"topic": stream.input, "partition": 2, "offset": 1}
    hopeless = [(one["source"], one["replays"]) for one in show(stream) if one["value"] == "hopeless"]
    assert hopeless == [(source, 0), (source, 1), (source, 2)]


def test_letters_older_than_kafkas_memory_of_replays_need_a_choice(stream):
    create_topic(stream.brokers, stream.dead_letters, config={"retention.ms": "-1"})
    create_topic(stream.brokers, stream.output)
    producer = open_producer(stream.brokers)
    for days in (10, 1):
        message, written_ms = (
            b'{"id": "%d", "text": "fine"}' % days,
            int(1000 * (time.time() - days * 86_400)),
        )
        headers = [("gm-topic", stream.input.encode())]
        producer.produce(stream.dead_letters, message, partition=0, timestamp=written_ms, headers=headers)
    producer.flush(30)
    done = run("dead-letters", "replay", *stream.options)
    assert (done.returncode, "--since" in done.stderr) == (1, True)
    records("dead-letters", "replay", *stream.options, "--since", "9d")
    assert [result["id"] for result in stream.results()] == ["1"]
