import csv
import tracemalloc
from itertools import product

import openpyxl
import pytest

import gmcnn
from devtools.traffic import create_topic, open_admin, send
from devtools.workers import records, run
from gmcnn.labelling.choosing import choose_at_random, choose_to_learn_from
from gmcnn.labelling.pool import Candidate, draw, keys_of
from gmcnn.posts.dataset import load_dataset
from tests.samples import flat_messages, varied_posts, write_json_lines

SPAM = "Win a brand new phone today just follow us and share this lovely post with your friend"


def candidates(texts):
    return [Candidate(str(number), text) for number, text in enumerate(texts)]


def test_texts_that_differ_only_in_links_mentions_numbers_emoji_or_punctuation_share_a_key():
    alike = [
        "客服气死我了 so bad",
        "@甲 客服，气死我了!! SO BAD 42 😡[怒] http://t.cn/A6x",
        "客服气死我了3 so... bad7",
    ]
    assert len(set(keys_of(alike))) == 1
    assert len(set(keys_of([alike[0], "客服气死我 so bad", "客服气死我了 so sad"]))) == 3


def test_copies_and_spam_from_one_template_are_folded():
    spam = [
        f"{SPAM} {name} {number}" for name, number in product(("anna", "bert", "cleo", "dirk"), range(200))
    ]
    chosen = [post.text for post in choose_to_learn_from(candidates(spam + varied_posts(60)), 500)]
    assert sum(text.startswith(SPAM) for text in chosen) == 1
    assert len(chosen) > 55


def test_a_random_sample_keeps_the_share_of_copies_and_follows_its_seed():
    posts = candidates([SPAM] * 3000 + varied_posts(7000))
    chosen = choose_at_random(posts, 1000)
    assert 250 < sum(post.text == SPAM for post in chosen) < 350
    assert chosen == choose_at_random(posts, 1000) != choose_at_random(posts, 1000, seed=1)


@pytest.mark.parametrize("choose", [choose_at_random, choose_to_learn_from])
def test_excluded_posts_and_their_copies_are_left_out(choose):
    texts = varied_posts(50)
    assert len(choose_at_random(candidates(["👍", "😡"]), 2, excluded=["👍"])) == 1
    chosen = choose(candidates(texts), 50, excluded=[f"@someone {text}!" for text in texts[:30]])
    assert {post.text for post in chosen} == set(texts[30:])


def test_memory_does_not_grow_with_the_input():
    def peak(copies):
        texts = varied_posts(2000)
        posts = (Candidate(None, f"{text} {'x' * copy}") for copy in range(copies) for text in texts)
        tracemalloc.start()
        draw(posts, 100, excluded=[], seed=0, fold_copies=True)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(20) < 1.5 * peak(2)


def test_a_model_gets_the_posts_that_it_is_unsure_of():
    model, texts = gmcnn.load("twitter-sentiment"), varied_posts(2000)
    chosen = [post.text for post in choose_to_learn_from(candidates(texts), 30, model=model)]
    assert model.scores(chosen).max(axis=1).mean() < model.scores(texts).max(axis=1).mean() - 0.1


def test_a_workbook_has_a_drop_down_and_a_guess_that_is_never_the_label(tmp_path):
    posts = write_json_lines(tmp_path / "posts.jsonl", [{"text": f"={text}"} for text in varied_posts(40)])
    out = tmp_path / "sheet.xlsx"
    records("sample", "--input", posts, "--out", out, "--count", 10, "--model", "twitter-sentiment")
    book = openpyxl.load_workbook(out)
    sheet = book.active
    assert [cell.value for cell in sheet[1]] == ["id", "text", "label", "guess", "guess score"]
    assert (sheet.max_row, sheet["B2"].data_type, sheet["C2"].value) == (11, "s", None)
    assert str(sheet.data_validations.dataValidation[0].sqref) == "C2:C11"
    assert [row[0].value for row in book["choices"]] == ["negative", "neutral", "positive"]
    with pytest.raises(gmcnn.UserError, match="no labelled posts"):
        load_dataset(out)
    sheet["C2"] = "mine"
    book.save(out)
    assert load_dataset(out).labels == [("mine",)]
    assert "that a person gave" in run("sample", "--input", posts, "--out", out).stderr


def test_a_topic_is_sampled_since_a_time_and_nothing_is_committed(kafka, tmp_path):
    topic, out = create_topic(kafka.address), tmp_path / "sheet.csv"
    send(kafka.address, topic, [*flat_messages(90), b"not JSON"])
    options = ("sample", "--brokers", kafka.address, "--input-topic", topic, "--out", out, "--count", 25)
    assert "1 messages could not be read" in run(*options, "--since", "1h").stderr
    assert len(list(csv.reader(out.read_text("utf-8-sig").splitlines()))) == 26
    assert "no post to choose" in run(*options, "--since", "2999-01-01").stderr
    admin = open_admin(kafka.address)
    assert "gm-worker.peek" not in [group.group_id for group in admin.list_consumer_groups().result().valid]
