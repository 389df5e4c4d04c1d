import json

import pytest

from egcf.errors import DataError
from egcf.reviews.catalogue import items_and_sources
from egcf.reviews.reading import read_reviews

GOOD = "".join(f"u{n},x,5,2024-01-02,fine\n" for n in range(40))
HEADER = "user,item,rating,date,text\n"


def lines_of(source):
    return {reason: lines.tolist() for reason, lines in source.lines.items()}


def test_each_fault_is_counted_with_its_line_in_the_file(file, rows, caplog):
    faults = [
        'a,x,4,2024-01-01,"two\nlines"\n',  # Lines 3 and 4.
        "\n",
        "a,x,5,2024-01-02,later\n",
        ",x,5,2024-01-02,\n",
        "Anonymous,x,5,2024-01-02,\n",
        "b,,total,,\n",
        "c,x,superb,2024-01-02,kept\n",
        "d,x,3,2024-02-30,kept\n",
        "e,x,3,2024-01-02,one, too many\n",
        HEADER,
    ]
    reviews = read_reviews(file("Export\n" + HEADER + "".join(faults) + GOOD))
    [source] = reviews.sources
    assert lines_of(source) == {
        "repeated user–item pair": [3],
        "no user": [7],
        "placeholder user": [8],
        "no item": [9],
        "unreadable rating (row kept)": [10],
        "unreadable time (row kept)": [11],
        "more or fewer cells than the header": [12],
        "repeated header": [13],
    }
    assert source.rows - sum(source.set_aside.values()) == len(reviews) == 43
    assert source.unreadable == {"rating": 1, "time": 1}
    assert rows(reviews)[1:3] == [("c", "x", None, 1704153600, "kept"), ("d", "x", 3, None, "kept")]
    assert "no user, 1" in caplog.text


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,x,superb,2024-01-02,\n", r"'superb' on line 42 is not a rating \(3 such.*--rating-col"),
        ("a,x,5,2 gennaio 2024,\n", "'2 gennaio 2024' on line 42 is not a time.*--time-col"),
        ("a,x,5\n", "line 42 has more or fewer cells"),
    ],
)
def test_many_faults_mean_a_misunderstood_file(file, row, message):
    assert len(read_reviews(file(HEADER + GOOD + row * 2))) >= 40
    with pytest.raises(DataError, match=message):
        read_reviews(file(HEADER + GOOD + row * 3))


def test_a_broken_json_line_is_set_aside(file):
    first, last = (json.dumps({"user": user, "item": "x"}) for user in "ab")
    reviews = read_reviews(file(f'{first}\n\n{{"user": "c", "it\n{last}\n{last}\n'))
    assert lines_of(reviews.sources[0]) == {"not a JSON record": [3], "repeated user–item pair": [4]}
    assert list(reviews.users) == ["a", "b"]


@pytest.mark.parametrize("name", ["0", "NULL"])
def test_an_id_that_all_guests_share_is_not_one_giant_user(reviews_of, name):
    others = [(f"u{n}", n % 3) for n in range(9)]
    guests = reviews_of(others + [(name, n % 3) for n in range(30)])
    assert (guests.sources[0].set_aside, len(guests.users)) == ({"placeholder user": 30}, 9)
    assert len(reviews_of(others + [(name, n) for n in range(30)])) == 39


def test_heavily_repeated_rows(reviews_of):
    reviews = reviews_of([(f"u{n % 183 // 3}", n % 183 % 3, n) for n in range(2277)], "text")
    assert (len(reviews), reviews.sources[0].set_aside) == (183, {"repeated user–item pair": 2094})


def test_ids_that_differ_only_in_case_stay_apart_and_are_noted(reviews_of):
    reviews = reviews_of([("Ann@example.com", "x"), ("ann@example.com", "x")])
    assert len(reviews.users) == 2
    assert "only in letter case" in reviews.sources[0].notes[0]


def test_rows_of_the_item_file(file, caplog):
    items, [source] = items_and_sources(file("sku,title\n1,Old\n,Lost\n1,New\n2,Cap\nTotal,\n"))
    assert (list(items.title), source.rows) == (["New", "Cap"], 5)
    assert lines_of(source) == {"no item": [3, 6], "repeated item": [2]}
    assert "repeated item, 1" in caplog.text
