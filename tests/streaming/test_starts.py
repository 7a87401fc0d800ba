"""Where a group with no offsets starts."""

import time
from datetime import UTC, datetime

import pytest

from devtools.traffic import administer, open_producer, send
from devtools.workers import Worker, run, wait_for
from gm_worker.settings.loading import load_settings
from gm_worker.settings.since import since_ms
from gm_worker.settings.stream import LoopSettings
from gmcnn import UserError
from tests.samples import flat_messages
from tests.streaming.conftest import Stream

NOON_MS = int(1000 * datetime(2024, 3, 5, 12, tzinfo=UTC).timestamp())


def test_a_group_that_has_lost_its_offsets_stops_and_names_its_choices(stream, client_options):
    messages = flat_messages(40)
    stream.send(messages[:30])
    stream.consume(*client_options)
    administer(stream.brokers, "delete_consumer_groups", [stream.group])  # As expiry does.
    done = run("consume", *stream.options, "--until-end", *client_options)
    assert (done.returncode, "--since latest" in done.stderr, "--since earliest" in done.stderr) == (
        1,
        True,
        True,
    )
    stream.consume("--since", "latest", *client_options)
    stream.send(messages[30:])
    stream.consume("--since", "latest", *client_options)  # The group has offsets again, and they win.
    assert stream.result_ids() == list(range(40))


def test_results_from_another_input_do_not_stop_a_new_group(stream):
    other = Stream(stream.brokers)
    other.send(flat_messages(3))
    stream.send(flat_messages(3))
    stream.consume()
    send(stream.brokers, stream.output, [b"not ours", None])
    options = ("--input-topic", other.input, "--output-topic", stream.output, "--group", other.group)
    assert run("consume", "--brokers", stream.brokers, *options, "--until-end").returncode == 0


def test_an_age_skips_older_posts(stream, client_options):
    producer = open_producer(stream.brokers)
    for message, partition, hours in zip(flat_messages(4), (0, 0, 0, 1), (5, 3, 1, 4), strict=True):
        written_ms = int(1000 * (time.time() - 3600 * hours))
        producer.produce(stream.input, message, partition=partition, timestamp=written_ms)
    producer.flush(30)
    stream.consume("--since", "200m", *client_options)
    assert stream.result_ids() == [1, 2]


def test_starting_at_the_end_does_not_turn_off_the_check_of_a_new_groups_fields(stream):
    stream.send(flat_messages(3))
    stream.consume("--since", "latest")
    stream.send(flat_messages(1500))
    with Worker(*stream.options, "--text-field", "blurb") as worker:
        assert wait_for(worker.process.poll) == 1
        assert "--allow-unreadable-start" in worker.log
    assert stream.letters() == []


@pytest.mark.parametrize(
    ("when", "expected_ms"),
    [
        ("90m", NOON_MS - 5_400_000),
        ("7d", NOON_MS - 604_800_000),
        ("2024-03-05T20:00+08:00", NOON_MS),
        ("2024-03-05T12:00:00Z", NOON_MS),
        ("2024-03-05", NOON_MS - 43_200_000),
        ("99999w", 0),
    ],
)
def test_a_time_or_an_age_is_read(when, expected_ms):
    assert since_ms(load_settings(LoopSettings, {"since": when}).since, NOON_MS / 1000) == expected_ms


@pytest.mark.parametrize("when", ["yesterday", "90", "-5m", "7 d", "2024-13-01"])
def test_any_other_since_is_refused(when):
    with pytest.raises(UserError, match=r"--since .*90m"):
        load_settings(LoopSettings, {"since": when})
