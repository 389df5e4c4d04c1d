"""Workbooks, several files, folders, pipes, lists of ids and histories."""

import gzip
import io
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from egcf.errors import DataError
from egcf.reviews.reading import read_history, read_ids, read_items, read_reviews, read_table
from egcf.writing import write_rows

NAMES = "Customer ID", "SKU", "Stars", "Date", "Review"


def test_a_workbook_keeps_ids_times_and_row_numbers(workbook, rows):
    table = [("007", 1024, 4.5, datetime(1970, 1, 2, 0, 0, 1), "Two\nlines"), (), ("9" * 20, "NA", 3), (None, "x")]
    reviews = read_reviews(workbook(Sheet=[("Reviews",), (), *((None, *row) for row in [NAMES, *table])]))
    assert rows(reviews) == [("007", "1024", 4.5, 86_401, "Two\nlines"), ("9" * 20, "NA", 3, None, "")]
    assert reviews.sources[0].lines["no user"].tolist() == [7]


def test_a_long_id_that_a_spreadsheet_has_rounded_is_refused(workbook):
    with pytest.raises(DataError, match="lost digits"):
        read_reviews(workbook(Sheet=[NAMES, (76561198000000001, "x")]))


def test_each_reader_finds_its_sheets(workbook):
    reviews = {name: [NAMES, (name, "x")] for name in ("jan", "feb", "hidden")}
    path = workbook(notes=[("Read me",)], items=[("SKU", "Title"), ("x", "Hat")], **reviews)
    found = read_reviews(path)
    assert list(found.users) == ["feb", "jan"]
    assert "sheet 'notes', sheet 'items'" in found.sources[0].notes[0]
    assert list(read_items(path).title) == ["Hat"]


def test_files_of_different_layouts_merge_as_one(file, rows):
    old = file("user,item,rating,time,text\na,x,2,10,meh\nb,x,5,10,good\n", "old")
    new = file('{"reviewerID": "a", "asin": "x", "overall": 4, "unixReviewTime": 20}', "new")
    for paths in [old, new, file("user,item\n", "none")], [new, old]:
        assert rows(read_reviews(paths)) == [("a", "x", 4, 20, "meh"), ("b", "x", 5, 10, "good")]
    assert [source.set_aside for source in read_reviews([old, new]).sources] == [{"repeated user–item pair": 1}, {}]


def test_files_with_different_user_keys_are_refused(file):
    with pytest.raises(DataError, match="different user ids"):
        read_reviews([file("user_id,item\n1042,x\n", "a"), file("email,item\nann@example.com,x\n", "b")])


def test_a_folder_is_its_data_files_with_the_columns_in_their_folders_names(file, tmp_path, rows):
    pq.write_table(pa.table({"user": ["a"], "item": ["x"]}), file(b"", "rating=5/part-0.parquet"))
    file(gzip.compress(b"user,item\nb,y\n"), "more.CSV.gz")
    for name in "_SUCCESS", ".hidden/c.csv", "~$open.xlsx", "README.md":
        file("not data", name)
    reviews = read_reviews(tmp_path)
    assert rows(reviews) == [("a", "x", 5, None, ""), ("b", "y", None, None, "")]
    assert reviews.sources[0].notes == ["Not read, for their endings: README.md."]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"user,item\na,x\n"))))
    reviews = read_reviews("-")
    assert (list(reviews.users), reviews.sources[0].name) == (["a"], "standard input")


IDS = ["007", "1024", "book", "café, large", "-x"]
LISTS = {
    "plain": "\n".join(IDS),
    "windows": "\r\n".join(["", *IDS, " ", ""]).encode("cp1252"),
    "unicode text": "\r\n".join(IDS).encode("utf-16"),
    "header": "\n".join(["Product ID", *IDS]).encode("utf-8-sig"),
    "title": "\n".join(["In stock", "item_id", *IDS]),
    "spreadsheet": '007,,\n1024,,\nbook,,\n"café, large",,\n\'-x,,\n,,\n',
    "table": "title;sku\n" + "".join(f"A thing;{name}\n" for name in IDS),
    "json": '["007", 1024, "book", "café, large", "-x"]',
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_of_ids_reads_the_same_however_it_was_saved(file, form):
    assert read_ids(file(LISTS[form])) == IDS


def test_lists_in_workbooks_and_of_users(file, workbook):
    assert read_ids(workbook(Sheet=[("007",), (1024,)])) == ["007", "1024"]
    assert read_ids(workbook(notes=[("Read me",)], list=[("sku",), (1024,)])) == ["1024"]
    assert read_ids(file("product_id,email\nx,a@example.com\n"), "user") == ["a@example.com"]
    assert read_ids(file("")) == read_ids(file("item_id\n")) == read_ids(file("[]")) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [("a,b,c\n", "several cells"), ("1.23457E+11\n", "lost digits"), ("sku,title\na,b\nc\nd,e\n", "line 3")],
)
def test_a_doubtful_list_is_refused(file, content, message):
    with pytest.raises(DataError, match=message):
        read_ids(file(content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\ny\n", [("", "x", None, None, ""), ("", "y", None, None, "")]),
        ("sku\nx\n", [("", "x", None, None, "")]),
        ("item;rating;text\nx;1;bad\n", [("", "x", 1, None, "bad")]),
        ("user,item,rating\na,x,1\n", [("a", "x", 1, None, "")]),
        ("a,x,1,1700000000\n", [("a", "x", 1, 17e8, "")]),
    ],
)
def test_a_history_need_not_name_its_user(file, rows, content, expected):
    assert rows(read_history(file(content))) == expected


def test_a_fault_in_a_history_does_not_make_it_a_basket(file):
    with pytest.raises(DataError, match="ambiguous"):
        read_history(file("user,item,date\na,x,01/02/2024\n"))


def test_a_plain_table_keeps_its_order_and_its_numbers(file):
    table = read_table(file("User;Item;Score\nb;007;0,123456789012\nb;'-x;2\nTotal;;1\n"), ["rank", "score"])
    assert table.to_pydict() == {"user_id": ["b", "b"], "item_id": ["007", "-x"], "score": [0.123456789012, 2]}


def test_a_folder_includes_the_folders_that_it_links_to_once(tmp_path):
    for name in "export/2024", "elsewhere":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "part.csv").write_text(f"user,item\n{name[-4:]},x\n")
    (tmp_path / "export/2025").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "export/2024/loop").symlink_to(tmp_path / "export")
    reviews = read_reviews(tmp_path / "export")
    assert (list(reviews.users), len(reviews.sources)) == (["2024", "here"], 2)


def test_ids_that_our_own_csv_guards_from_spreadsheets_read_back_as_they_were(tmp_path):
    users = ["-5", "@ann", "'tis", "=1+1"]
    write_rows([{"user_id": users, "item_id": ["+x"] * 4}], "csv", tmp_path / "part.csv")
    reviews = read_reviews(tmp_path / "part.csv")
    assert (set(reviews.users), list(reviews.items)) == (set(users), ["+x"])
