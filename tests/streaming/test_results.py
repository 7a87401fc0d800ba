"""What a result carries for the pipeline around it."""

import json
import time
from pathlib import Path

import jsonschema
import pytest

from devtools.traffic import create_topic, open_producer, read
from devtools.workers import Worker, records, run, wait_for
from gm_worker.settings.feed import Included
from gm_worker.tagging.results import FileSource, Result, Source
from gm_worker.tagging.tagger import TaskTag
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.details import authors_and_times
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Post
from tests.samples import case_bytes, feed_cases, flat_messages, write_json_lines
from tests.streaming.conftest import Stream

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "result.schema.json").read_text())
EVERYTHING = [f"--include={name}" for name in Included.__args__]
STATUS = {
    "idstr": "31",
    "text": "客服气死我了",
    "user": {"id": 7},
    "created_at": "Tue Mar 05 08:15:02 +0800 2024",
}
LONG_AGO_MS = 1709597702000


def produce(stream, value, **record):
    producer = open_producer(stream.brokers)
    producer.produce(stream.input, json.dumps(value), **record)
    assert not producer.flush(30)


def test_a_result_has_its_inputs_time_and_headers_also_after_a_replay(kafka, client_options):
    stream = Stream(kafka.address, config={"retention.ms": "-1"})
    headers = [("traceparent", b"00-ab-01"), ("hop", b"1"), ("hop", b"2")]
    for value in (STATUS, {"blurb": "lovely"}):
        produce(stream, value, timestamp=LONG_AGO_MS, headers=headers)
    stream.consume(*client_options)
    records("dead-letters", "replay", *stream.options, *client_options, "--text-field", "blurb")
    messages = list(read(stream.brokers, stream.output))
    assert [message.headers() for message in messages] == [headers] * 2
    assert [json.loads(message.value())["source"]["timestamp"] for message in messages] == [LONG_AGO_MS] * 2
    assert all(message.timestamp()[1] > 1000 * (time.time() - 600) for message in messages)
    assert not any("post" in result for result in stream.results())


def test_included_fields_are_alike_for_every_platform_and_fit_the_published_schema(stream, tmp_path):
    tweet = {"id_str": "32", "text": "客服，气死我了!! @a 42", "lang": "zh-CN", "user": {"id_str": "8"}}
    messages = [STATUS, tweet, {"id": 33, "text": "good " * 500}, {"delete": {"status": {"id_str": "32"}}}]
    stream.send([json.dumps(message).encode() for message in messages])
    stream.consume(*EVERYTHING, "--keep", "user.id")
    weibo, twitter, delete, flat = sorted(
        stream.results(), key=lambda result: (result["id"], "deleted" in result)
    )
    assert weibo["post"] == {
        "text": "客服气死我了",
        "author": "7",
        "created_at": "2024-03-05T00:15:02Z",
        "language": "zh",
        "platform": "weibo",
        "copy_key": twitter["post"]["copy_key"],
        "message": STATUS,
    }
    assert [twitter["post"][name] for name in ("author", "created_at", "language")] == ["8", None, "zh-CN"]
    assert len(flat["post"]["text"]) == 2000 and flat["post"]["copy_key"] != weibo["post"]["copy_key"]
    assert {name for name, value in delete["post"].items() if value} == {"platform"}
    from_file = records(
        "predict", "--input", write_json_lines(tmp_path / "posts.jsonl", messages), "--explain", *EVERYTHING
    )
    assert [result["post"] for result in from_file] == [one["post"] for one in (weibo, twitter, flat, delete)]
    for result in (*stream.results(), *from_file):
        jsonschema.validate(result, SCHEMA)


def test_the_published_schema_names_every_field_of_the_code():
    fields, kinds = SCHEMA["properties"], SCHEMA["properties"]["source"]["oneOf"]
    assert set(fields) == set(Result.__struct_fields__)
    assert tuple(fields["tags"]["items"]["properties"]) == TaskTag.__struct_fields__
    assert [tuple(kind["properties"]) for kind in kinds] == [
        Source.__struct_fields__,
        FileSource.__struct_fields__,
    ]
    assert tuple(fields["post"]["properties"]) == Included.__args__


def test_authors_and_times_read_in_one_pass_equal_those_read_path_by_path():
    odd = [
        {"text": "x", "user": user, "time": 1709597702.5}
        for user in ({"id": 0}, "a", {"id": {"$oid": "b"}}, None)
    ]
    messages = [
        *map(case_bytes, feed_cases()),
        *(json.dumps(one).encode() for one in [*odd, {"text": "x", "user.id": 5}]),
    ]
    reader = Reader(ReadOptions())
    posts = [
        post for message in messages for _ in range(2) for post in reader.read(message) if type(post) is Post
    ]
    authors, times = authors_and_times(posts)
    assert [authors_and_times([post]) for post in posts] == [
        ([one], [other]) for one, other in zip(authors, times, strict=True)
    ]
    assert authors == [post.author for post in posts] and any(authors)
    assert times == [post.created_at and post.created_at.isoformat().replace("+00:00", "Z") for post in posts]


def test_in_a_large_page_each_post_gets_its_own_part_as_its_message(tmp_path):
    pages = [{"statuses": [STATUS] * count} for count in (2, 101)]
    results = records(
        "predict", "--input", write_json_lines(tmp_path / "pages.jsonl", pages), "--include=message"
    )
    assert [result["post"]["message"] for result in results] == [pages[0]] * 2 + [STATUS] * 101


def test_routes_copy_matching_results_once_and_scores_have_a_floor_for_each_task(
    stream, small_model, tmp_path
):
    (tmp_path / "things.csv").write_text("label,term\nsoup,soup\n")
    bad, soup = f"{stream.input}-bad", f"{stream.input}-soup"
    stream.send(flat_messages(300), keyed=True)
    routes = (f"mood:cross={bad}", f"mood:scared={bad}", f"things:soup={bad}", f"things:soup={soup}")
    models = (f"--model={small_model}", f"--model={tmp_path}/things.csv", "--model=weibo-emotion")
    stream.consume(
        *models, *(f"--route={route}" for route in routes), "--min-score=emotion=0.9", "--min-score=0.1"
    )
    results = {message.key(): message.value() for message in read(stream.brokers, stream.output)}
    for topic, labels in ((bad, (b'"cross"', b'"scared"', b'"soup"')), (soup, (b'"soup"',))):
        expected = sorted(
            (key, value) for key, value in results.items() if any(label in value for label in labels)
        )
        assert sorted((one.key(), one.value()) for one in read(stream.brokers, topic)) == expected
        assert 0 < len(expected) < 300
    scores = [
        tag["score"] for result in stream.results() for tag in result["tags"] if tag["task"] == "emotion"
    ]
    assert min(scores) >= 0.9


def test_a_result_that_a_routed_topic_would_refuse_becomes_a_dead_letter(stream):
    small = create_topic(stream.brokers, config={"max.message.bytes": "3000"})
    for text in ("I hate this", "I love this"):
        produce(stream, {"id": text, "text": text}, headers=[("padding", b"x" * 4000)])
    stream.consume("--route", f"sentiment:negative={small}")
    assert [result["id"] for result in stream.results()] == ["I love this"]
    assert small.encode() in dict(stream.letters()[0].headers())["gm-reason"]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--route=sentiment=x", "TASK:LABEL=TOPIC"),
        ("--route=mood:glad=x", "The tasks are"),
        ("--route=sentiment:bad=x", "Its labels are"),
        ("--route=sentiment:negative=in", "other than the input"),
        ("--min-score=mood=0.5", "The tasks are"),
        ("--min-score=80", "from 0 to 1"),
        ("--include=body", "'copy_key'"),
    ],
)
def test_an_option_that_matches_nothing_is_refused(option, cause):
    options = ("--brokers=127.0.0.1:1", "--input-topic=in", "--output-topic=out", "--model=twitter-sentiment")
    assert cause in run("consume", *options, option).stderr


def test_a_list_of_terms_is_swapped_when_its_file_changes_unless_a_route_would_stop(stream, tmp_path):
    sheet = tmp_path / "brands.csv"
    sheet.write_text("label,term\nAcme,acme\n")
    with Worker(*stream.options, "--model", sheet, "--route", f"brands:Acme={stream.input}-acme") as worker:
        worker.wait_until_ready()
        sheet.write_text("label,term\nZenith,zenith\n")
        worker.wait_for_metric("model_load_failures_total")
        sheet.write_text("label,term\nAcme,acme\nZenith,zenith\n")
        worker.wait_for_metric("model_swaps_total")
        produce(stream, {"text": "acme or zenith"})
        (result,) = wait_for(stream.results)
    assert [tag["label"] for tag in result["tags"]] == ["Acme", "Zenith"]
