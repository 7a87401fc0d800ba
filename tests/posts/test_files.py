import csv
import gzip
import io
import json
import tracemalloc

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import xlwt

from gmcnn import UserError
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.dataset import dataset_of_pairs, load_dataset
from gmcnn.posts.reader import Reader
from gmcnn.posts.rows import read_rows
from tests.posts.messages import NOTICES, encoded, read
from tests.samples import FIXTURES, case_bytes, feed_cases

HEADER = ("id", "正文", "标签")
ROWS = [
    ("5900000000000301", '楼下的馄饨,真的很鲜;老板说"明天再来"', "开心"),
    ("5900000000000302", "排队两个小时\n结果卖完了😡", "生气"),
    ("007", "NA", "null"),
    ("4", "=1+1 不是公式", "开心"),
]


def delimited(rows, delimiter=","):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def as_dicts():
    return [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def xlsx(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("posts")
    for number, row in enumerate([HEADER, *ROWS]):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(as_dicts()), buffer := io.BytesIO())
    return buffer.getvalue()


UNTIDY = [("一月的标注",), (), HEADER, ROWS[0], ("", "", ""), ROWS[1], HEADER, *ROWS[2:], ()]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in as_dicts())
FILES = {
    "plain.csv": delimited([HEADER, *ROWS]).encode(),
    "bom.csv": delimited([HEADER, *ROWS]).encode("utf-8-sig"),
    "gb.csv": delimited([HEADER, *ROWS]).encode("gb18030"),
    "unicode.txt": delimited([HEADER, *ROWS], "\t").encode("utf-16"),
    "big-endian.txt": ("\ufeff" + delimited([HEADER, *ROWS], "\t")).encode("utf-16-be"),
    "semicolons.csv": delimited([HEADER, *ROWS], ";").encode(),
    "untidy.csv": delimited(UNTIDY).encode(),
    "untidy.xlsx": xlsx([("notes",)], UNTIDY),
    "old.xls": xls(),
    "lines.jsonl": JSON_LINES.encode(),
    "lines.json": JSON_LINES.encode("gb18030"),
    "array.jsonl": json.dumps(as_dicts()).encode(),
    "array.json": json.dumps(as_dicts()).encode(),
    "indented.json": json.dumps(as_dicts(), indent=2).encode("utf-8-sig"),
    "table.parquet": parquet(),
}


def write(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def rows_of(path, **options):
    return [row.reading for row in read_rows(path, Reader(ReadOptions(**options)))]


def pairs_of(path, **options):
    data = load_dataset(path, ReadOptions(**options))
    return [(text, *labels) for text, labels in zip(data.texts, data.labels, strict=True)]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_the_same_rows_are_read_however_they_were_saved(tmp_path, name, zipped):
    path = write(tmp_path, name + ".gz" * zipped, gzip.compress(FILES[name]) if zipped else FILES[name])
    assert [(row.id, *pair) for row, pair in zip(rows_of(path), pairs_of(path), strict=True)] == ROWS


def test_western_excels_encoding_is_read(tmp_path):
    text = "It’s the best café in town – “really”"
    assert rows_of(write(tmp_path, "a.csv", f"text,label\n{text},glad\n".encode("cp1252")))[0].text == text


def test_fasttext_lines_may_have_several_labels(tmp_path):
    pairs = pairs_of(write(tmp_path, "a.txt", "__label__a __label__b good soup\n\n__label__a 很好\n"))
    assert pairs == [("good soup", "a", "b"), ("很好", "a")]


def test_a_stray_quote_swallows_no_rows(tmp_path):
    rows = rows_of(write(tmp_path, "a.tsv", 'text\tlabel\n"so good\ta\nplain\tb\n"quoted" start\ta\n'))
    assert [row.text for row in rows] == ['"so good', "plain", '"quoted" start']


def test_two_stray_quotes_swallow_no_rows_either(tmp_path):
    rows = rows_of(write(tmp_path, "a.tsv", 'text\tlabel\n"great\ta\nbad\tb\n6 feet 2"\ta\nText\tLabel\n'))
    assert [row.text for row in rows] == ['"great', "bad", '6 feet 2"']


def test_numbers_in_a_sheet_keep_their_digits(tmp_path):
    path = write(tmp_path, "a.xlsx", xlsx([HEADER, (5900000000000301, 666, 1)]))
    assert (rows_of(path)[0].id, pairs_of(path)) == ("5900000000000301", [("666", "1")])


def test_a_file_with_no_header_is_read_by_column_numbers(tmp_path):
    for header in ("", "mood\ttext\n"):
        path = write(tmp_path, "a.tsv", header + "1\tgood\n2\t1\n")
        assert pairs_of(path, text_field="2", label_fields=("1",)) == [("good", "1"), ("1", "2")]


def test_a_last_column_of_text_keeps_its_unquoted_commas(tmp_path):
    for content, options in (
        ("1,fine\n2,tired, cold\n", {"text_field": "2"}),
        ("text\nfine\ntired, cold\n", {}),
    ):
        assert [row.text for row in rows_of(write(tmp_path, "a.csv", content), **options)] == [
            "fine",
            "tired, cold",
        ]


def test_lines_of_plain_text_are_posts(tmp_path):
    posts = ["[泪] 好难过, 真的", "like, comment, subscribe", "{笑}, third", "text", "a\0b"]
    assert [row.text for row in rows_of(write(tmp_path, "a.txt", "\n".join(posts)))] == posts


def test_rows_left_out_are_counted_with_their_reasons(tmp_path):
    content = "text,label\ngood,Glad\nfine, glad \nsuper,glad。\nnone,\n,glad\nan, unquoted,glad\nbad,cross\n"
    data = load_dataset(write(tmp_path, "a.csv", content))
    assert (data.label_counts, data.unlabelled) == ({"glad": 3, "cross": 1}, ["none"])
    assert sorted(data.left_out.values()) == [[5], [6], [7]]


def test_one_cut_character_never_garbles_the_other_rows(tmp_path):
    good = "it’s fine,glad\n".encode() * 50
    path = write(tmp_path, "a.csv", b"text,label\n" + good + b"cut \xe2\x80,glad\n" + good)
    with pytest.raises(UserError, match="--encoding utf-8"):
        rows_of(path)
    assert [row.text for row in rows_of(path, encoding="utf-8") if row.outcome == "post"] == [
        "it’s fine"
    ] * 100
    good = "楼下的馄饨真的很鲜，老板说明天再来,开心\n".encode() * 50
    rows = rows_of(write(tmp_path, "b.csv", b"text,label,id\n" + good + b"\xe6\xa5,a,7\n" + good))
    assert [(row.id, row.outcome) for row in rows if not row.text.startswith("楼下")] == [("7", "reject")]


def test_a_split_keeps_every_label_in_training_and_shares_no_text():
    pairs = [*((f"post {number}", "ab"[number % 2]) for number in range(20)), ("post 0", {"rare"})]
    data = dataset_of_pairs("data", pairs)
    for seed in range(20):
        train, held = data.split(0.5, seed=seed)
        assert train.label_names == ("a", "b", "rare")
        assert set(train.texts).isdisjoint(held.texts)


def test_one_bad_line_costs_only_itself(tmp_path):
    good = '{"text": "很好", "label": "a"}\n'.encode()
    bad = [
        b"{broken\n",
        b'{"text": "\xff\xfe", "label": "a"}\n',
        b"[" * 100_000 + b"\n",
        b"x" * 3_000_000 + b"\n",
    ]
    rows = rows_of(write(tmp_path, "a.jsonl", good + good.join(bad) + good))
    assert [row.text or row.outcome for row in rows] == ["很好", "reject"] * 4 + ["很好"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "words,mood\nfine,a\n", "'words', 'mood'.*--text-column"),
        ("a.csv", "text,mood\nfine,a\n", "'text', 'mood'.*--label-column"),
        ("a.csv", "text,Text,label\nfine,also,a\n", "--text-column"),
        ("a.csv", "text,label,label\nfine,a,b\n", "Two columns"),
        ("a.csv", "text,emotion,emotion score,mine\nfine,a,0.9,b\n", "written by `predict`"),
        ("a.csv", "text,sentiment,my label\nfine,a,b\n", "'sentiment' and 'my label'"),
        ("a.jsonl", '{"text": "a", "label": [0, 1, 0]}', "zeros and ones"),
        ("a.jsonl", '{"text": "a", "label": [[0, 1, "name"]]}', "spans"),
        ("a.csv", "text,content,label\nfine,also,a\n", "'text' and 'content'.*--text-column"),
        ("a.csv", 'text,label\nx,a\ny,b\nz,"a,b"\n', "--label-separator ','"),
        ("a.xlsx", xlsx([HEADER, *ROWS], [HEADER, *ROWS]), "--sheet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "cannot be opened"),
        ("a.csv.gz", gzip.compress(FILES["plain.csv"])[:-20], "cut short"),
        ("a.json", '[{"text": "fine", "label": "a"}, {"text": ', "Item 2"),
        ("a.json", '[{"text": ' + "[" * 200_000, "nested too deeply"),
        ("a.csv", "", "no rows"),
    ],
    ids=range(16),
)
def test_an_ambiguous_or_damaged_file_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        load_dataset(write(tmp_path, name, content))


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_memory_is_flat_on_a_file_ten_times_larger(tmp_path, name):
    def peak(count):
        texts = ["a long post " * 100] * count
        path = write(
            tmp_path,
            name,
            "\n".join(["text", *texts])
            if name == "a.csv"
            else json.dumps([{"text": text} for text in texts]),
        )
        tracemalloc.start()
        assert sum(1 for _ in read_rows(path, Reader(ReadOptions()))) == count
        return (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0]

    assert peak(30_000) < 1.5 * peak(3000)


def test_a_file_and_a_topic_agree_on_every_fixture(tmp_path):
    messages = [case_bytes(case).strip() for case in feed_cases() if case["payload"]]
    messages += map(encoded, [*NOTICES, {"body": "a"}, "words", {"id": 1, "text": None}, [{"text": "a"}, {}]])
    for path in sorted(FIXTURES.glob("files/*.jsonl")):
        messages += path.read_bytes().splitlines()
    on_a_topic = [reading for message in messages for reading in read(message)]
    in_a_file = rows_of(write(tmp_path, "a.jsonl", b"\n".join(messages)))
    assert [(row.outcome, row.id, row.text) for row in in_a_file] == on_a_topic
    assert {reading[0] for reading in on_a_topic} == {"post", "delete", "skip", "reject"}


def test_labelled_raw_messages_give_the_text_that_is_served(tmp_path):
    repost = {
        "idstr": "1",
        "text": "转发微博",
        "retweeted_status": {"text": "太好看了"},
        "review": {"mood": "glad"},
    }
    path = write(tmp_path, "a.jsonl", encoded(repost))
    assert pairs_of(path, label_fields=("review.mood",)) == [("太好看了", "glad")]
    path = write(tmp_path, "a.csv", "id,正文,源微博正文,标签\n1,转发微博,太好看了,glad\n")
    assert pairs_of(path) == [("太好看了", "glad")]


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("a.txt", "<!DOCTYPE html>\n<p>hello</p>\n", {"format": "text"}),
        ("a.txt", "<posts>\n<post>hello</post>\n</posts>\n", {"format": "text"}),
        ("a.txt", "INSERT INTO posts VALUES (1, 'hello');\n", {"format": "text"}),
        ("a.txt", "{'id': 1, 'text': 'hello'}\n", {"format": "text"}),
        (
            "a.json",
            '// Exported\n[{"text": "hello"},\n{"text": "again"}\n]\n\n\nend\nof\nfile',
            {"format": "text"},
        ),
        ("a.txt", "comment\nhello\n", {"text_field": "comment"}),
        ("a.yaml", "- id: 1\n  text: hello\n", {"format": "text"}),
        ("a.txt", "like, comment, subscribe\nTired, cold, and hungry\n", {"format": "text"}),
        ("a.txt", "1,hello\n0,what a day\n", {"text_field": "2"}),
        ("a.txt", "glad\thello\ncross\twhat a day\n", {"text_field": "2"}),
        (
            "a.xlsx",
            xlsx([("words",), ("hello",)], [("more",), ("hello",)]),
            {"sheet": "Sheet1", "text_field": "words"},
        ),
    ],
    ids=range(11),
)
def test_a_file_that_could_be_read_two_ways_is_refused_with_a_remedy_that_works(
    tmp_path, name, content, remedy
):
    path = write(tmp_path, name, content)
    with pytest.raises(UserError, match="--" + next(iter(remedy)).replace("_field", "-column")):
        rows_of(path)
    assert {row.outcome for row in rows_of(path, **remedy)} == {"post"}


@pytest.mark.parametrize(
    "options",
    [{"text_field": "txet"}, {"id_field": "di"}, {"label_fields": ("lable",)}, {"sheet": "Sheet1"}],
    ids=str,
)
@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl"])
def test_an_option_that_matches_nothing_is_an_error(tmp_path, name, options):
    with pytest.raises(UserError, match=r"txet|di\b|lable|--sheet"):
        load_dataset(write(tmp_path, name, FILES[name]), ReadOptions(**options))


def test_the_kind_of_file_and_its_columns_are_named(tmp_path, caplog):
    caplog.set_level("INFO")
    load_dataset(write(tmp_path, "a.csv", FILES["gb.csv"]), ReadOptions(label_separator=";"))
    rows_of(write(tmp_path, "a.jsonl", JSON_LINES), keep=("absent",))
    for words in (
        "table with ','",
        "gb18030",
        "text from '正文', ids from 'id'",
        "labels from '标签'",
        "';' is in no label",
        "--keep absent",
    ):
        assert words in caplog.text
    assert "rounded" not in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n1.9E+18,a\n",
        "id,text\n1900000000000120000,a\n",
        xlsx([("id", "text"), *((5.9e15 + 10 * n, "a") for n in range(3))]),
    ],
    ids=range(3),
)
def test_ids_that_excel_has_rounded_are_warned_of(tmp_path, caplog, content):
    rows_of(write(tmp_path, "a.csv", content))
    assert "rounded" in caplog.text


def test_parquet_may_have_binary_text_and_nanosecond_times(tmp_path):
    time = pyarrow.array([1709626502123456789], pyarrow.timestamp("ns", "UTC"))
    table = {
        "text": ["很好".encode()],
        "picture": [b"\xff\xd8"],
        "created_at": time,
        "user": pyarrow.StructArray.from_arrays([time], ["seen"]),
    }
    pyarrow.parquet.write_table(pyarrow.table(table), tmp_path / "a.parquet")
    (post,) = rows_of(tmp_path / "a.parquet")
    assert (post.text, post.created_at.hour) == ("很好", 8)


def test_in_one_large_json_value_a_bad_post_costs_only_itself(tmp_path):
    posts = [{"id": number, "bid": "b", "text": "散步" * 500 if number else None} for number in range(4000)]
    for indent in (None, 1):
        path = write(tmp_path, "a.json", json.dumps({"user": {"id": 1}, "weibo": posts}, indent=indent))
        assert [(row.id, row.outcome) for row in rows_of(path)] == [
            ("0", "reject"),
            *((str(number), "post") for number in range(1, 4000)),
        ]


@pytest.mark.parametrize(
    "cell", ["['a', 'b']", "['a' 'b']", '["a","b"]', "('a', 'b')", '{"choices": ["a", "b"]}']
)
def test_a_list_of_labels_is_read_however_it_was_printed(tmp_path, cell):
    path = write(
        tmp_path, "a.csv", delimited([("text", "label"), ("one", cell), ("two", "[泪]"), ("three", "[]")])
    )
    assert pairs_of(path) == [("one", "a", "b"), ("two", "[泪]")]


def test_with_a_column_for_each_label_a_row_of_zeros_is_a_labelled_post(tmp_path):
    path = write(tmp_path, "a.csv", "text,rude,spam\none,0,0\ntwo,TRUE,\nthree,,\nfour,0.4,1\n")
    data = load_dataset(path, ReadOptions(label_fields=("rude", "spam")))
    assert (data.labels, data.unlabelled, data.is_multi_label) == ([(), ("rude",)], ["three"], True)
    assert sorted(data.left_out.values()) == [[4], [5]]


def test_label_studios_cancelled_disputed_and_predicted_answers_are_no_labels(tmp_path):
    def answer(choice, question="mood", **more):
        return {"result": [{"from_name": question, "value": {"choices": [choice]}}], **more}

    tasks = [
        {"annotations": [answer("a", was_cancelled=True), answer("b")]},
        {"annotations": [answer("a"), answer("b")]},
        {"annotations": [], "predictions": [answer("a")]},
    ]
    tasks = [
        {"id": number, "data": {"text": f"post {number}", "label": "old"}} | task
        for number, task in enumerate(tasks)
    ]
    assert pairs_of(write(tmp_path, "a.json", json.dumps(tasks))) == [("post 0", "b")]
    tasks[2]["annotations"] = [answer("c", "topic")]
    path = write(tmp_path, "a.json", json.dumps(tasks))
    with pytest.raises(UserError, match=r"'mood', 'topic'.*--label-column"):
        pairs_of(path)
    assert pairs_of(path, label_fields=("topic",)) == [("post 2", "c")]


def test_a_file_whose_first_megabyte_is_ascii_goes_on_as_utf_8(tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("text,label\n" + "plain words only,a\n" * 60_000 + "今天真开心,b\n", "utf-8")
    assert load_dataset(path).texts[-1] == "今天真开心"
