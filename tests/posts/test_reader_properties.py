"""What holds for any message, not only for the known shapes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmcnn.posts.batches import BatchReader
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader
from gmcnn.posts.shapes import SIGNATURE_KEYS
from tests.posts.messages import NOTICES, encoded, read
from tests.samples import case_bytes, feed_cases

KEYS = st.sampled_from(sorted(SIGNATURE_KEYS | {"id", "includes", "status", "lang"}))
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(), max_size=8)
    | st.sampled_from(["d", "delete", "1", "{}", "转发微博"])
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)
NEARLY_FLAT = st.builds(
    dict.__or__,
    st.fixed_dictionaries({"id": SCALARS, "text": st.text(max_size=5)}),
    st.dictionaries(KEYS, SCALARS, max_size=1),
)
EXAMPLES = st.sampled_from([value for value in map(case_bytes, feed_cases()) if value])
DAMAGED = st.builds(
    lambda value, at, junk: value[: at % len(value)] + junk + value[at % len(value) + 1 :],
    EXAMPLES,
    st.integers(0, 5000),
    st.binary(max_size=3),
)
MESSAGES = st.binary() | DAMAGED | (VALUES | NEARLY_FLAT).map(lambda value: json.dumps(value).encode())


@settings(max_examples=1500)
@given(
    MESSAGES,
    st.sampled_from(
        [
            {},
            {},
            {"format": "weibo"},
            {"format": "text"},
            {"text_field": "data.text", "id_field": "id", "keep": ("data.id",)},
        ]
    ),
)
def test_any_bytes_give_an_outcome_and_the_same_one_in_a_batch(value, options):
    reader = Reader(ReadOptions(**options))
    readings, batch = reader.read(value), BatchReader(reader.options).read([value])
    results = [reading for reading in readings if reading.outcome in ("post", "delete")]
    assert [(reading.id, reading.text) for reading in results] == list(
        zip(batch.ids, batch.texts, strict=True)
    )
    assert len(results) + batch.skips + len(batch.rejects) == len(readings) > 0


@settings(max_examples=1500)
@given(
    st.sampled_from([{}, *NOTICES]),
    st.dictionaries(
        KEYS,
        VALUES | st.sampled_from([*NOTICES, *(part for notice in NOTICES for part in notice.values())]),
        max_size=3,
    ),
    st.sampled_from(["blurb", "story", "title", "说明"]),
    st.sampled_from([{}, {"text_field": "mistyped"}, {"format": "twitter"}]),
)
def test_an_object_with_an_unknown_text_key_is_never_skipped(notice, more, key, options):
    outcomes = {
        reading[0] for reading in read(notice | more | {key: "The new library is wonderful"}, **options)
    }
    assert outcomes != {"skip"}


@pytest.mark.parametrize(
    "options", [ReadOptions(), ReadOptions(format="weibo"), ReadOptions(text_field="content")], ids=range(3)
)
def test_a_message_reads_the_same_whatever_came_before_it(options):
    examples = [value for value in map(case_bytes, feed_cases()) if value and value.startswith(b'{"')]
    examples += [b'{"id": 1, "text": "a"}', b'{"content": "a", "n": 1}', b'{"post_id": 1, "body": "a"}']
    reader, fresh = Reader(options), Reader(options)
    batches = BatchReader(options)

    def facts(readings):
        return [(type(one), one.id, one.text, one.language, one.format) for one in readings]

    for earlier in examples:
        message = json.loads(earlier)
        lacking_a_key = [{name: message[name] for name in message if name != key} for key in message]
        with_another_key = [message | {key: value} for key in sorted(SIGNATURE_KEYS) for value in (None, "1")]
        for later in (*examples, *map(encoded, lacking_a_key + with_another_key)):
            reader.read(earlier)
            expected = fresh.read_each(later)
            assert facts(reader.read(later)) == facts(expected), later
            batches.read([earlier])
            batch = batches.read([later])
            assert list(zip(batch.ids, batch.texts, strict=True)) == [
                (one.id, one.text) for one in expected if one.outcome in ("post", "delete")
            ]
