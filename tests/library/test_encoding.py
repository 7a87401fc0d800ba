import json

import msgspec
import pytest

from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.encoding import encode_results
from gm_worker.tagging.results import Source, assemble
from gm_worker.tagging.tagger import Tagger
from gmcnn.posts.batches import BatchReader
from gmcnn.posts.columns import ReadOptions
from tests.samples import varied_posts

TEXTS = [*varied_posts(200), "", "Le train est en retard", "好" * 2500, 'Acme and "Zed"\nare lovely']


@pytest.mark.parametrize("included", [(), ("text", "message", "language")])
@pytest.mark.parametrize("keep", [(), ("user",)])
def test_woven_results_are_the_bytes_that_msgspec_writes(tmp_path, included, keep):
    terms = tmp_path / "品牌.csv"
    terms.write_text('label,term\nAcme,acme\n"Z ""ed""\\",zed\n', "utf-8")
    tagger = Tagger(ModelSettings(model=["weibo-emotion", "twitter-sentiment", str(terms)], top_k=2))
    posts = [{"id": f'"{row}\n', "text": text, "user": {"a": [1]}} for row, text in enumerate(TEXTS)]
    posts += [{"delete": {"status": {"id_str": "9"}}}, {"text": "No id, and lovely"}]
    messages, count = [json.dumps(post, indent=1).encode() for post in posts], len(posts)
    records = ([3] * count, [2**40 + row for row in range(count)], [None, *range(count - 1)])
    woven, assembled = (BatchReader(ReadOptions(keep=keep)).read(messages) for _ in range(2))
    tagged = tagger.submit(woven.texts)()
    sources = map(Source, ["posts"] * count, *records)
    expected = list(map(msgspec.json.encode, assemble(assembled, tagged, sources, included)))
    assert encode_results(woven, tagged, "posts", records, included) == expected
    assert all(
        any(key in result for result in expected) for key in (b'"deleted"', b'"reason"', b'"truncated"')
    )
