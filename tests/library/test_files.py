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
from gmcnn.posts.dataset import collect, load_dataset
from gmcnn.posts.formats import MAX_RECORD_CHARACTERS
from gmcnn.posts.records import read_rows
from gmcnn.posts.rows import Row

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


def rows_of(path, labelled=True, **options):
    return list(read_rows(path, ReadOptions(**options), labelled=labelled))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_the_same_rows_are_read_however_they_were_saved(tmp_path, name, zipped):
    path = write(tmp_path, name + ".gz" * zipped, gzip.compress(FILES[name]) if zipped else FILES[name])
    assert [(row.id, row.text, *row.labels) for row in rows_of(path)] == ROWS


def test_western_excels_encoding_is_read(tmp_path):
    text = "It’s the best café in town – “really”"
    assert rows_of(write(tmp_path, "a.csv", f"text,label\n{text},glad\n".encode("cp1252")))[0].text == text


def test_fasttext_lines_may_have_several_labels(tmp_path):
    rows = rows_of(write(tmp_path, "a.txt", "__label__a __label__b good soup\n\n__label__a 很好\n"))
    assert [(row.text, row.labels) for row in rows] == [("good soup", ("a", "b")), ("很好", ("a",))]


def test_a_stray_quote_swallows_no_rows(tmp_path):
    rows = rows_of(write(tmp_path, "a.tsv", 'text\tlabel\n"so good\ta\nplain\tb\n"quoted" start\ta\n'))
    assert [row.text for row in rows] == ['"so good', "plain", '"quoted" start']


def test_two_stray_quotes_swallow_no_rows_either(tmp_path):
    rows = rows_of(write(tmp_path, "a.tsv", 'text\tlabel\n"great\ta\nbad\tb\n6 feet 2"\ta\nText\tLabel\n'))
    assert [row.text for row in rows] == ['"great', "bad", '6 feet 2"']


def test_numbers_in_a_sheet_keep_their_digits(tmp_path):
    (row,) = rows_of(write(tmp_path, "a.xlsx", xlsx([HEADER, (5900000000000301, 666, 1)])))
    assert (row.id, row.text, row.labels) == ("5900000000000301", "666", ("1",))


def test_a_file_with_no_header_is_read_by_column_numbers(tmp_path):
    rows = rows_of(write(tmp_path, "a.tsv", "1\tgood\n2\t1\n"), text_column="2", label_column="1")
    assert [(row.text, *row.labels) for row in rows] == [("good", "1"), ("1", "2")]


def test_lines_of_plain_text_are_posts(tmp_path):
    posts = ["[泪] 好难过, 真的", "like, comment, subscribe", "{笑}, third", "text"]
    assert [row.text for row in rows_of(write(tmp_path, "a.txt", "\n".join(posts)), labelled=False)] == posts


def test_rows_left_out_are_counted_with_their_reasons(tmp_path):
    content = "text,label\ngood,Glad\nfine, glad \nsuper,glad。\nnone,\n,glad\nan, unquoted,glad\nbad,cross\n"
    data = load_dataset(write(tmp_path, "a.csv", content))
    assert (data.label_counts, data.unlabelled) == ({"glad": 3, "cross": 1}, ["none"])
    assert sorted(data.left_out.values()) == [[5], [6], [7]]


def test_one_cut_character_does_not_change_the_encoding_of_the_rest(tmp_path):
    good = "it’s fine,glad\n".encode() * 50
    rows = rows_of(write(tmp_path, "a.csv", b"text,label\n" + good + b"cut \xe2\x80,glad\n" + good))
    assert [row.text for row in rows if not row.problem] == ["it’s fine"] * 100


def test_a_split_keeps_every_label_in_training_and_shares_no_text():
    pairs = [*((f"post {number}", "ab"[number % 2]) for number in range(20)), ("post 0", {"rare"})]
    data = collect("data", (Row.of(number, *pair) for number, pair in enumerate(pairs)))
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
        b"x" * 3 * MAX_RECORD_CHARACTERS + b"\n",
    ]
    rows = rows_of(write(tmp_path, "a.jsonl", good + good.join(bad) + good))
    assert [row.text if not row.problem else None for row in rows] == ["很好", None] * 4 + ["很好"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "words,mood\nfine,a\n", "'words', 'mood'.*--text-column and --label-column"),
        ("a.csv", "text,content,label\nfine,also,a\n", "'text' and 'content'.*--text-column"),
        ("a.csv", 'text,label\nx,a\ny,b\nz,"a,b"\n', "--label-separator ','"),
        ("a.xlsx", xlsx([HEADER, *ROWS], [HEADER, *ROWS]), "--sheet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "cannot be opened"),
        ("a.csv.gz", gzip.compress(FILES["plain.csv"])[:-20], "cut short"),
        ("a.json", '[{"text": "fine", "label": "a"}, {"text": ', "Item 2"),
        ("a.json", '[{"text": ' + "[" * 200_000, "nested too deeply"),
        ("a.csv", "", "no rows"),
    ],
    ids=range(9),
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
        assert sum(1 for _ in read_rows(path, ReadOptions(), labelled=False)) == count
        return (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0]

    assert peak(30_000) < 1.5 * peak(3000)
