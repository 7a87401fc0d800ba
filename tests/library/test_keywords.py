import pickle

import pytest

import gmcnn
from devtools.workers import records

BRANDS = """Label,Term
Nike,nike
Nike,耐克
nike,Air Max
华为,華為
华为,huawei
AT&T,AT&T
Lada,лада
Sony,ソニー
"""


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "brands.csv"
    path.write_text(BRANDS, "utf-8")
    return path


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("ＮＩＫＥ's new shoe, nike again", ["Nike"]),
        ("#Nike vs #HUAWEI", ["Nike", "华为"]),
        ("new air   max", ["Nike"]),
        ("买了耐克和华为手机", ["Nike", "华为"]),
        ("新买的nike鞋", ["Nike"]),
        ("at&amp;t is down", ["AT&T"]),
        ("моя Лада", ["Lada"]),
        ("これはソニーです", ["Sony"]),
        ("nikes moniker airmax шоколада", []),
        ("see http://nike.example/huawei @nike_fan", []),
        ("豪华 为什么", []),
        ("", []),
    ],
)
def test_a_post_gets_every_label_whose_term_it_names(sheet, text, labels):
    tags = gmcnn.load(sheet).classify(["air", text, "max"])
    assert tags[0] == tags[2] == ()
    assert [(tag.task, tag.label, tag.score) for tag in tags[1]] == [("brands", label, 1) for label in labels]


def test_the_fingerprint_follows_the_terms_and_not_their_order(sheet, tmp_path):
    def fingerprint(lines):
        (tmp_path / "brands.csv").write_text("\n".join(lines), "utf-8")
        return gmcnn.load(tmp_path / "brands.csv").models[0].fingerprint

    header, first, *rest = BRANDS.splitlines()
    assert (
        fingerprint([header, first, *rest])
        == fingerprint([header, first, *rest[::-1]])
        != fingerprint([header, *rest])
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("label,term\nNike,@nike\n", "row 2 of list has no word"),
        ("label,term\nNike,nike\nPuma,\n", "row 3 of list has no word"),
        ("label,term\nNike,nike\n,puma\n", "row 3 cannot be used"),
        ("brand,word\nNike,nike\n", "columns 'label' and 'term'"),
        ("label,term\n", "has no terms"),
    ],
)
def test_a_faulty_list_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(gmcnn.UserError, match=cause):
        gmcnn.load(tmp_path / "list.csv")


def test_a_list_serves_beside_a_model_and_pickles(sheet):
    text = "I love my Nike shoes"
    (result,) = records("predict", "--model", "twitter-sentiment", "--model", sheet, "--explain", text)
    models = pickle.loads(pickle.dumps(gmcnn.load(["twitter-sentiment", sheet])))
    assert [tag["label"] for tag in result["tags"]] == ["positive", "Nike"]
    assert [tag._asdict() for tag in models.classify([text])[0]] == result["tags"]


def test_a_list_that_was_copied_with_its_markdown_fence_reads_as_a_clean_one(tmp_path):
    (tmp_path / "brands.csv").write_text("```csv\nlabel,term\nAcme,acme\nZed,zed\n```\n")
    assert gmcnn.load([tmp_path / "brands.csv"]).models[0].labels == ("Acme", "Zed")
