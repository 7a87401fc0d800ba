"""The library among data tools."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings, strategies
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import gmcnn
from devtools.workers import records
from gmcnn.frames import text_batches
from gmcnn.text.packing import pack
from tests.samples import labelled_posts, varied_posts, write_json_lines

TEXTS = ["I love this 😍", None, "今天太开心了", "", "awful service " * 300]
COLUMNS = {
    "tuple": tuple,
    "generator": iter,
    "numpy": lambda texts: np.array(texts, object),
    "numpy strings": lambda texts: np.array([text or "" for text in texts]),
    "pandas": pandas.Series,
    "pandas objects": lambda texts: pandas.Series([text or np.nan for text in texts], dtype=object),
    "pandas NA": lambda texts: pandas.Series(texts, dtype="string[python]"),
    "pandas categories": lambda texts: pandas.Series(texts, dtype="category"),
    "polars": polars.Series,
    "arrow": lambda texts: pyarrow.array(["cut off", *texts])[1:],
    "arrow chunks": lambda texts: pyarrow.chunked_array([texts[:2], [], texts[2:]], pyarrow.string()),
    "arrow dictionary": lambda texts: pyarrow.array(texts).dictionary_encode(),
}


@pytest.fixture(scope="module")
def starters():
    return gmcnn.load(["twitter-sentiment", "weibo-emotion", "weibo-sentiment", "weibo-offensive"])


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_column_is_tagged_as_a_list_is_and_a_missing_value_gets_no_tag(starters, kind):
    for model in (starters, starters.models[0]):
        tags = model.classify(COLUMNS[kind](TEXTS))
        assert tags == model.classify([text or "" for text in TEXTS])
        assert tags[0] and tags[1] == ()


@given(strategies.lists(strategies.text() | strategies.just("é😀好" * 700), max_size=5))
@settings(max_examples=50)
def test_arrow_text_is_decoded_as_python_decodes_it(texts):
    ((posts, _),), expected = text_batches(pyarrow.array(texts, pyarrow.string())), pack(texts)
    assert np.array_equal(posts.ends, expected.ends)
    assert np.array_equal(posts.codes[: len(expected.codes)], expected.codes)


@pytest.mark.parametrize("make", [pandas.DataFrame, polars.DataFrame, polars.LazyFrame, pyarrow.table, dict])
def test_a_whole_table_is_refused(starters, make):
    with pytest.raises(TypeError, match="one column"):
        starters.models[0].scores(make({"text": ["good", "bad"]}))


def test_a_value_that_is_no_text_is_named(starters):
    for column in (["good", 7], ["good", ["bad"]]):
        with pytest.raises(TypeError, match="Row 1 "):
            starters.classify(column)


def test_a_table_has_the_same_tags_in_the_callers_own_kind_of_frame(starters):
    model, texts = starters.models[0], TEXTS * 500
    rows = [tags[0]._asdict() if tags else {"label": None, "score": None} for tags in model.classify(texts)]
    assert (
        model.table(pyarrow.array(texts)).to_pylist() == model.table(polars.Series(texts)).to_dicts() == rows
    )
    assert model.table(pandas.Series(TEXTS, index=list("abcde"))).label["a"] == "positive"
    assert [len(labels) for labels in model.table(TEXTS, top_k=2)["label"].to_pylist()] == [2, 0, 0, 0, 2]
    assert starters.table([]).num_rows == 0
    for row, tags in zip(starters.table(texts).to_pylist(), starters.classify(texts), strict=True):
        assert {task: (row[task], row[f"{task}_score"]) for task in starters.tasks if row[task]} == {
            tag.task: (tag.label, tag.score) for tag in tags
        }


def test_models_that_share_a_base_give_the_scores_that_each_gives_alone(starters):
    texts = [text for text, _ in labelled_posts(300) if not text.isascii()]
    together = starters.classify(texts, top_k=6)
    for model in starters.models[1::2]:
        own = [tuple((tag.label, tag.score) for tag in tags if tag.task == model.task) for tags in together]
        assert own == model.classify(texts, top_k=6)


def test_a_minimum_score_can_be_given_for_each_task(starters):
    (tags,) = starters.classify(["今天还行吧"], min_score={"emotion": 1, "sentiment": 0})
    assert [tag.task for tag in tags] == ["sentiment", "offensive"]
    with pytest.raises(gmcnn.UserError, match="The tasks are"):
        starters.classify(["x"], min_score={"emotoin": 1})


def test_predict_writes_parquet_with_the_same_columns(starters, tmp_path):
    texts = [text or "" for text in TEXTS]
    posts = write_json_lines(tmp_path / "posts.jsonl", [{"text": text, "user_id": 7} for text in texts])
    models = (
        "--model=twitter-sentiment",
        "--model=weibo-emotion",
        "--model=weibo-sentiment",
        "--model=weibo-offensive",
    )
    records("predict", "--input", posts, "--out", tmp_path / "out.parquet", "--include", "author", *models)
    written, expected = pyarrow.parquet.read_table(tmp_path / "out.parquet"), starters.table(texts)
    assert written.select(expected.column_names).equals(expected)
    assert written["author"].to_pylist() == ["7"] * 5


def test_threads_share_a_model_and_get_the_same_scores(starters):
    batches = [
        [f"{text} zq{'o' * part}ogood 今天{text}很开心" for text in varied_posts(3000, part)]
        for part in range(8)
    ]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(starters.classify, batches)) == list(map(starters.classify, batches))


def test_a_starter_pickles_as_its_name_and_any_model_works_in_another_process(starters, small_model):
    own = gmcnn.load(small_model)
    assert len(pickle.dumps(starters)) < 2000
    assert len(pickle.dumps(own)) < 1.1 * sum(file.stat().st_size for file in small_model.iterdir())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for model in (starters, own):
            assert pool.apply(model.classify, [["lovely soup"]]) == model.classify(["lovely soup"])


def test_the_estimator_works_in_a_pipeline_cross_validation_and_a_grid_search():
    texts, labels = zip(*labelled_posts(150), strict=True)
    frame, numbers = pandas.DataFrame({"text": texts}), [len(label) * 5 for label in labels]
    estimator = gmcnn.TextClassifier(vectors="none", epochs=1, refit=False, network={"dimension": 16})
    pipeline = Pipeline([("text", FunctionTransformer(lambda frame: frame["text"])), ("model", estimator)])
    assert cross_val_score(pipeline, frame, labels, cv=2).mean() > 0.8
    search = GridSearchCV(estimator, {"arch": ["igm-cnn", "gm-cnn"]}, cv=2, scoring="neg_log_loss")
    best = pickle.loads(pickle.dumps(search.fit(list(texts), numbers).best_estimator_))
    assert best.predict(["lovely soup", "furious neighbour"]).tolist() == [20, 25]
    assert best.predict_proba([None]) == pytest.approx(np.full((1, 3), 1 / 3))
