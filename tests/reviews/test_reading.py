import bz2
import csv
import gzip
import io
import json
import unicodedata
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from egcf.errors import DataError
from egcf.reviews.cells import BATCH_ROWS
from egcf.reviews.reading import read_items, read_reviews
from egcf.reviews.sample import synthetic_shop
from egcf.reviews.strings import Vocabulary

CSV = 'user_id,item_id,rating,time,text\n007,a,4.5,10,"Crème, ""très"" bon\n€5"\n7,b,,20,\n'
ROWS = [("7", "b", None, 20, ""), ("007", "a", 4.5, 10, 'Crème, "très" bon\n€5')]
RECORDS = [dict(zip(["user_id", "item_id", "rating", "time", "text"], row, strict=True)) for row in ROWS]
JSONL = "\n".join(map(json.dumps, RECORDS))


def table(names, *records):
    return pa.table(list(map(list, zip(*records, strict=True))), names.split(","))


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


SAME = {
    "csv": CSV,
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "title": "Reviews, March,,,\n\n" + CSV,
    "empty rows": CSV + "\n,,,,\n  \n",
    "backslashes": CSV.replace('""', '\\"'),
    "semicolons": 'User ID;Item-Id;RATING;Time;Text\n007;a;4,5;10;"Crème, ""très"" bon\n€5"\n7;b;n/a;20;',
    "json lines": JSONL,
    "json array": json.dumps(RECORDS, indent=2),
    "json wrapper": json.dumps({"page": 1, "links": [{"next": 2}], "data": {"reviews": RECORDS}}),
    "json pages": "\n".join(json.dumps({"reviews": [record]}) for record in RECORDS),
    "json records on many lines": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "json by column": pd.DataFrame(RECORDS).to_json(),
    "json in utf-16": JSONL.encode("utf-16"),
    "bzip2": bz2.compress(CSV.encode()),
    "zstandard": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "zip": zipped(export=CSV),
    "old mac": CSV.replace("\n", "\r"),
    "accents apart": unicodedata.normalize("NFD", CSV),
    "one byte that is not utf-8": CSV.encode().replace("è".encode(), b"\xe8", 1),
    "spaces after commas": CSV.replace(",a,4.5,10,", ", a, 4.5, 10, "),
    "a space after a quote": CSV.replace('€5"', '€5" '),
    "a separator ends the header": CSV.replace("text\n", "text,\n"),
    "a separator ends a row": CSV.replace("20,\n", "20,,\n"),
    "two header rows": "Customer,Product,Review,,\n" + CSV,
    "sep line": "sep=,\n" + CSV,
    "guarded zeros": CSV.replace("007", '="007"'),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_reads_the_same_however_it_was_saved(file, form, rows):
    reviews = read_reviews(file(SAME[form]))
    assert rows(reviews) == ROWS
    assert (reviews.sources[0].rows, reviews.sources[0].set_aside) == (2, {})


@pytest.mark.parametrize(
    "frame",
    [
        pa.Table.from_pylist(RECORDS),
        pl.DataFrame(RECORDS).with_columns(pl.col("user_id").cast(pl.Categorical)),
        pd.DataFrame(RECORDS).astype({"item_id": "category"}).set_index("user_id"),
    ],
    ids=["arrow", "polars", "pandas"],
)
def test_tables(frame, rows):
    assert rows(read_reviews(frame)) == ROWS


def test_string_views(rows):
    given = pa.table({"user": pa.array(["a", ""], pa.string_view()), "item": [1, 2]})
    assert rows(read_reviews(given)) == [("a", "1", None, None, "")]


def test_parquet_plain_and_gzipped(file, rows):
    pq.write_table(pa.Table.from_pylist(RECORDS), path := file(b""))
    assert rows(read_reviews(path)) == rows(read_reviews(file(gzip.compress(path.read_bytes())))) == ROWS


def test_a_path_means_that_very_file(file, rows):
    file("user,item\nother,file\n", "user_id=9/a1.csv")
    assert rows(read_reviews(file(CSV, "user_id=9/a[1]*.csv"))) == ROWS


def test_quotes_in_a_plain_tsv_are_text(file):
    reviews = read_reviews(file('user\titem\ttext\na\tx\t"Great" buy\nb\tx\t"open\n'))
    assert list(reviews.text) == ['"Great" buy', '"open']
    assert list(read_reviews(file('user\titem\ttext\na\tx\t"open\nb\tx\tsize 5"\n')).text) == ['"open', 'size 5"']


def test_files_joined_with_their_marks_and_headers(file):
    reviews = read_reviews(file("\ufeffuser,item\na,x\n\ufeffuser,item\nb,x\n"))
    assert (list(reviews.users), reviews.sources[0].set_aside) == (["a", "b"], {"repeated header": 1})


def test_texts_cut_inside_a_character_leave_the_rest_of_a_file_as_it_is(file):
    text = "とても良い商品でした"
    content = b"user,item,text\n" + b"".join(b"%d,x,%s\n" % (n, text.encode()[:-1]) for n in range(9))
    assert {found[:9] for found in read_reviews(file(content)).text} == {text[:9]}


@pytest.mark.parametrize(
    "text", ["€5", "№ ¯\\_(ツ)_/¯", "😀😀😀", "<b>a</b> &amp;<br/>", "word " * 250_000 + "end"], ids=len
)
def test_untidy_and_long_text_is_kept(file, text):
    assert read_reviews(file(f"user,item,text\na,b,{text}\n")).text[0] == text
    assert read_reviews(file(json.dumps({"user": "a", "item": "b", "text": text}))).text[0] == text


def test_ids_stay_as_spelled(file, rows):
    users = ["1024.0", '"2.0"', '"007"', "7", '"NA"', '"null"', "98765432109876543210"]
    reviews = read_reviews(file("".join(f'{{"user": {user}, "item": 1}}\n' for user in users)))
    assert list(reviews.users) == ["7", "NA", "007", "2.0", "1024", "null", "98765432109876543210"]
    frame = pd.DataFrame({"user": [10**20, "NA", 3.0], "item": [1024.0, 1e15, 0.5]})
    reviews = read_reviews(frame)
    assert [row[:2] for row in rows(reviews)] == [("3", "0.5"), ("NA", str(10**15)), (str(10**20), "1024")]


def test_unusable_rows_are_counted_by_reason(file):
    reviews = read_reviews(file("user,item\na,x\n,x\nAnonymous,x\nb,\nuser,item\na,x\n"))
    assert (len(reviews), reviews.sources[0].rows) == (1, 6)
    reasons = "no user", "placeholder user", "no item", "repeated header", "repeated user–item pair"
    assert reviews.sources[0].set_aside == dict.fromkeys(reasons, 1)


CELLS = st.sampled_from(["a", "é", "10", "9"]), st.sampled_from("xy"), st.sampled_from([None, 1.0, 5.0])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(*CELLS, st.sampled_from([None, 1, 2]), st.sampled_from(["", "p", "q"])), min_size=1))
def test_a_repeated_pair_keeps_its_latest_values_in_any_order(rows, records):
    expected = {}
    for user, item, *new in sorted(records, key=lambda r: (r[3] or 0, r[4] != "", r[2] or 0, r[4])):
        old = expected.get((user, item), new)
        expected[user, item] = [now or before for now, before in zip(new, old, strict=True)]
    wanted = sorted(((*pair, *cells) for pair, cells in expected.items()), key=lambda r: (len(r[0]), r[:2]))
    for order in records, records[::-1]:
        reviews = read_reviews(table("user,item,rating,time,text", *order))
        assert rows(reviews) == wanted
        assert list(reviews.users) == list(Vocabulary.of(record[0] for record in records))


def test_a_review_app_export(file, rows):
    header = "title,body,rating,review_date,source,reviewer_name,reviewer_email,product_id,product_handle"
    reviews = read_reviews(file(f"{header}\nNice,Fits,5,1970-01-02 00:00:01 UTC,web,Ann,a@example.com,12,hat"))
    assert rows(reviews) == [("a@example.com", "12", 5, 86_401, "Nice\nFits")]


def test_a_product_title_is_not_review_text():
    records = [(user, item, f"Product {item}", "fine") for user in "abc" for item in "xy"]
    for name in "title", "product_title":
        assert set(read_reviews(table(f"user,item,{name},text", *records)).text) == {"fine"}


def test_options_name_columns_and_stay_text(file, rows):
    odd = 'it\'s "x"/~); --'
    path = file(json.dumps({odd: "a", "What": "x", "pros": "light", "cons": "dear", "date": "soon"}))
    reviews = read_reviews(path, user_col=odd, item_col="what", text_col=["pros", "cons"], time_col="")
    assert rows(reviews) == [("a", "x", None, None, "light\ndear")]
    assert read_reviews(reviews) is reviews
    with pytest.raises(DataError, match=r"--user-col names 'who'.*'pros'"):
        read_reviews(path, user_col="who")


def test_vectors_follow_their_rows(file):
    records = [("b", "x", 1, [1, 2]), ("a", "x", 1, None), ("b", "x", 2, [3.5, 4]), ("b", "x", 3, None)]
    given = table("user,item,time,embedding", *records)
    for source in given, file(json.dumps(given.to_pylist())):
        reviews = read_reviews(source, interactions=[table("user,item", ("c", "x"), ("b", "x"))])
        assert reviews.vectors.tolist() == [[0, 0], [3.5, 4], [0, 0]]


BAD = {
    "is empty": " \n",
    "only a header": "user,item\n",
    "holds no rows": "[]",
    "no user column.*'who', 'item'.*--user-col": "who,item\na,b\n",
    "'user_id' and 'customer_id'.*--user-col": "user_id,customer_id,item\na,b,c\n",
    "no row has both": "user,item\nAnonymous,x\n",
    "line 3 has more or fewer": "user,item\na,x\nb,y,z\nc,y,z\n",
    "line 2 has an unclosed": 'user,item,text\na,x,"cut\nb,y,z\n',
    "file is cut short": JSONL[:-5],
    "cut short at line 1, column 29": '[{"user": "a", "item": "x"},',
    "damaged, cut short": gzip.compress(CSV.encode())[:-9],
    "damaged.*Parquet": b"PAR1 and no more",
    "not text in a known encoding": "user,item,text\na,x,Działa świetnie i może być".encode("cp1250"),
    "is not text in": "user,item,text\na,x,Výborný přístroj a často ho používám".encode("cp1250"),
    "Save it as UTF-8": "user,item,text\na,x,Очень хороший товар рекомендую всем".encode("cp1251"),
    "line 2 is not text": "user,item,text\na,x,とても良い商品でした".encode("shift_jis"),
    "known encoding": "user,item,text\na,x,非常好的商品我很喜欢".encode("gbk"),
    "lines are empty": "\n" * 60 + CSV,
    "damaged.*zip": b"PK\x03\x04",
    "holds 2 files": zipped(a=CSV, b=CSV),
    "not a workbook": zipped(mimetype="a letter"),
    "is a database": b"SQLite format 3\x00",
    "'old' and 'new' could each": json.dumps({"old": RECORDS, "new": RECORDS}),
    "no user column.*'Kunde'": "Kunde,Artikel,Sterne\n1,2,5\n",
    "'item'.*lists": '{"user": "a", "item": ["x", "y"]}',
    "'item'.*lost digits": "user,item\na,1.23457E+11\n",
    "nested records": '{"user": {"code": 1}, "item": "x"}',
    "differ in length": 'user,item,vector\na,x,"[1,2]"\nb,x,[1]\n',
    "not hold vectors": "user,item,vector\na,x,none yet\n",
    "over 2,000 columns": "user,item" + ",x" * 2000,
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_refused_by_cause(file, message):
    with pytest.raises(DataError, match=f"reviews: .*{message}"):
        read_reviews(file(BAD[message]))


def test_what_is_not_a_file_or_table_is_refused(tmp_path):
    for source, message in (
        (tmp_path, "folder has no data file"),
        ([], "list of files is empty"),
        (tmp_path / "gone", "no such file"),
        (5, "not a table"),
    ):
        with pytest.raises(DataError, match=message):
            read_reviews(source)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("007,a,4.5,1700000000\n7,b,,1700000001\n", [("7", "b", None, 1700000001, ""), ("007", "a", 4.5, 17e8, "")]),
        ("My export\n\nann\tx\t5\t1970-01-02\tFine\n", [("ann", "x", 5, 86_400, "Fine")]),
        ("0,1,2,3\nann,x,5,1700000000\n", [("ann", "x", 5, 17e8, "")]),
        ("ann;x;4,5\n", [("ann", "x", 4.5, None, "")]),
        ("ann,x,1700000000\n", [("ann", "x", None, 17e8, "")]),
        ("u1,i2\n", [("u1", "i2", None, None, "")]),
    ],
)
def test_a_file_without_a_header_is_user_item_rating_time(file, rows, content, expected):
    reviews = read_reviews(path := file(content))
    assert rows(reviews) == expected
    assert "no header" in reviews.sources[0].notes[0]
    assert list(read_reviews(path, user_col="item", item_col="user").items) == list(reviews.users)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text("aé😀 ,;|\t\"'\\\n<>=", max_size=12), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_any_dialect(file, texts, separator, quoting, encoding):
    records = [("user", "item", "text"), *((n, "x", text) for n, text in enumerate(texts))]
    csv.writer(content := io.StringIO(), delimiter=separator, quoting=quoting).writerows(records)
    as_json = json.dumps([dict(zip(records[0], record, strict=True)) for record in records[1:]])
    for text in content.getvalue(), as_json:
        assert list(read_reviews(file(text.encode(encoding))).text) == [text.strip() for text in texts]


def test_keys_inside_a_json_record_serve_when_they_make_a_known_name(file, rows):
    record = {"id": 1, "body": "Cut \ud83d", "product_external_id": 12, "reviewer": {"email": "a@example.com"}}
    assert rows(read_reviews(file(json.dumps({"reviews": [record]})))) == [("a@example.com", "12", None, None, "Cut ?")]


def test_parent_asin_and_ids_are_preferred():
    found = read_reviews(table("asin,parent_asin,user_name,user_id", ("child", "parent", "Ann", "1")))
    assert (list(found.users), list(found.items)) == (["1"], ["parent"])


def test_a_number_is_one_id_in_every_kind_of_file(file, workbook):
    pq.write_table(table("user,item", ("a", 1024.0)), parquet := file(b"", "a.parquet"))
    texts = "user,item\nb,1024\n", "user,item\nc,1024.0\nd,\n", 'user,item\ne,"1,024"\n', '{"user": "f", "item": 1024}'
    sources = [parquet, workbook(Sheet=[("user", "item"), ("g", 1024)])]
    reviews = read_reviews(sources + [file(text, str(n)) for n, text in enumerate(texts)])
    assert (list(reviews.items), len(reviews)) == (["1024"], 6)


def test_batches_of_any_size_give_the_same_reviews(shop, shop_tables, file, rows):
    twice = pa.concat_tables([shop_tables[0]] * 2)
    assert len(twice) > 2 * BATCH_ROWS
    pyarrow.csv.write_csv(twice, path := file(b""))
    for source in path, file("\n".join(json.dumps(row, default=str) for row in twice.to_pylist()), "json"):
        assert rows(read_reviews(source)) == rows(shop)


def test_orders_join_as_edges_without_text(rows):
    reviews = table("user,item,rating,time,text", ("b", "x", 2, 10, "meh"))
    orders = table("Customer,SKU,score,order date,comment", ("b", "x", 5, 30, "gift"), ("a", "x", None, 5, "-"))
    clicks = read_reviews(table("who,item,text", ("b", "w", "seen")), user_col="who")
    joined = read_reviews(reviews, interactions=[orders, clicks])
    assert rows(joined) == [("a", "x", None, 5, ""), ("b", "w", None, None, ""), ("b", "x", 2, 30, "meh")]
    assert joined.sources[1].notes == ["1 of its 2 users and 1 of its 1 items are also in the reviews."]
    assert joined.sources[1].set_aside == {"pair already in an earlier file": 1}


def test_orders_with_other_ids_are_refused():
    reviews = table("user,item", *[("ann@example.com", str(n)) for n in range(30)])
    with pytest.raises(DataError, match=r"different user ids.*'1042'.*'ann@example\.com'"):
        read_reviews(reviews, interactions=[table("user,item", (1042, 1))])
    with pytest.raises(DataError, match=r"different item ids.*'915'.*'15'"):
        read_reviews(reviews, interactions=[table("user,item", *[("b@example.com", 900 + n) for n in range(30)])])
    assert len(read_reviews(reviews, interactions=[table("user,item", ("b@example.com", 1))])) == 31


def test_an_orders_file_is_not_told_to_use_options_that_miss_it():
    with pytest.raises(DataError, match=r"no user column.*rename this file's column"):
        read_reviews(table("user,item", ("a", "x")), interactions=[table("who,item", ("a", "x"))])


def test_items(file):
    path = file("ID;Name;Description;Brand\n10;Old;;\n9;Hat;Warm;Acme\n;Lost;;\n10;Cap;;Zed\n")
    items = read_items(path, item_col="asin")
    assert (list(items.ids), list(items.title)) == (["9", "10"], ["Hat", "Cap"])
    assert list(items.text) == ["Hat\nWarm", "Cap"]
    assert {name: list(cells) for name, cells in items.fields.items()} == {"Brand": ["Acme", "Zed"]}
    assert read_items(items) is items
    listed = read_items(file('{"parent_asin": "a", "description": ["Warm.", "Red."], "categories": []}'))
    assert (listed.text[0], listed.fields["categories"][0]) == ("Warm., Red.", "")
    items = read_items(table("code,tags,price", (7, ["a", "b"], 2.5)), item_col="code")
    assert (items.ids.ids[0], items.text[0], items.fields["tags"][0]) == ("7", "", "a, b")


def test_the_synthetic_shop(tmp_path, rows):
    reviews, items = synthetic_shop()
    assert reviews == synthetic_shop(0)[0] != synthetic_shop(1)[0]
    pyarrow.csv.write_csv(reviews, tmp_path / "reviews.csv")
    read = read_reviews(tmp_path / "reviews.csv")
    assert rows(read) == rows(read_reviews(reviews))
    assert (len(read.users), len(read_items(items).ids), len(read)) == (600, 150, len(reviews))
    assert 0.2 < np.mean(read.user_degree == 1) < 0.3
    seen = read.matrix().toarray()
    users = np.flatnonzero(read.user_degree > 1)
    held_out = np.array([np.random.default_rng(user).choice(np.flatnonzero(seen[user])) for user in users])
    seen[users, held_out] = 0

    def hit_rate(scores):
        top = np.argsort(seen[users] * 1e9 - scores)[:, :10]
        return (top == held_out[:, None]).any(axis=1).mean()

    assert hit_rate(seen[users] @ (seen.T @ seen)) > 1.5 * hit_rate(seen.sum(axis=0))


def test_musical_instruments(data):
    reviews = read_reviews(data / "reviews/musical_instruments.json.gz")
    (source,) = reviews.sources
    assert source.rows == len(reviews) == reviews.text.filled.sum() == 10_261
    assert (len(reviews.users), len(reviews.items)) == (1429, 900)
    assert source.columns == {
        "user": "reviewerID",
        "item": "asin",
        "text": ["summary", "reviewText"],
        "rating": "overall",
        "time": "unixReviewTime",
    }
    assert datetime.fromtimestamp(reviews.time.min(), UTC) == datetime(2004, 9, 18, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "counts", "text"),
    [
        ("reviews/steam.parquet", (60_940, 7463, 1074), ["text"]),
        ("paper/men/train.tsv.gz", (54_311, 3218, 7605), []),
        ("formats/amazon2018_gift_cards.json", (300, 224, 15), ["summary", "reviewText"]),
        ("formats/amazon2023_subscription_boxes.jsonl", (2, 2, 2), ["title", "text"]),
        ("formats/amazon_fine_food.csv", (199, 198, 59), ["Summary", "Text"]),
        ("formats/yelp_review.json", (300, 300, 278), ["text"]),
        ("formats/ml-100k.inter", (300, 153, 232), []),
    ],
)
def test_public_layouts_need_no_options(data, name, counts, text):
    reviews = read_reviews(data / name)
    assert (reviews.sources[0].rows, len(reviews.users), len(reviews.items)) == counts
    assert reviews.sources[0].columns["text"] == text
    assert np.isfinite(reviews.rating).all()
    assert 8e8 < reviews.time.min() < reviews.time.max() < 1.7e9
