import numpy as np
import pytest

from egcf.ranking.metrics import list_metrics, user_metrics

# The worked example, whose values agree with Elliot's.
EXPECTED = {
    "recall": [1, 1, 0],
    "precision": [0.666667, 0.333333, 0],
    "hitrate": [1, 1, 0],
    "mrr": [1, 0.5, 0],
    "ndcg": [0.919721, 0.630930, 0],
    "ar": [0.666667, 0.666667, 0],
    "epc": [0.469279, 0.098694, 0],
    "efd": [1.976148, 0.535125, 0],
}


@pytest.fixture(scope="module")
def example(reviews_of):
    train = reviews_of([("A", 0), ("A", 1), ("B", 2), ("B", 4), ("B", 5), ("C", 0), ("C", 3)])
    return reviews_of([("A", 2), ("A", 4), ("B", 0), ("C", 5)]).indexed_by(train.users, train.items), train


def test_the_worked_example(example):
    lists = np.array([[2, 3, 4], [1, 0, 3], [2, 1, 4]])
    found = user_metrics(lists, 3, *example)
    assert found.keys() == EXPECTED.keys()
    for name, expected in EXPECTED.items():
        assert found[name] == pytest.approx(expected, abs=1e-6), name
    spread = {"gini": 0.711111, "entropy": 2.281036, "coverage": 5}
    assert list_metrics(lists, example[1]) == pytest.approx(spread, abs=1e-6)


def test_short_lists_are_judged_on_what_they_hold(example):
    found = user_metrics(np.array([[2, -1, -1], [-1, -1, -1], [-1, -1, -1]]), 3, *example)
    assert found["precision"] == pytest.approx([1 / 3, 0, 0])
    assert found["ar"] == pytest.approx([1 / 2, 0, 0])
    assert found["epc"] == pytest.approx([2 / 3, 0, 0])
