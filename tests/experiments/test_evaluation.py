from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import egcf
from egcf.errors import DataError
from egcf.experiments.significance import paired_difference
from egcf.models import model_class
from egcf.recommender.scorers import Histories
from egcf.reviews.strings import Strings


def paper_split(data, name):
    parts = ("train", "validation", "test")
    return egcf.Split(*(egcf.read_reviews(data / "paper" / name / f"{part}.tsv.gz") for part in parts))


@pytest.mark.parametrize(
    ("name", "published"),
    [("baby", [0.0940, 0.0520, 0.0627]), ("boys_girls", [0.1195, 0.0647, 0.0776]), ("men", [0.0702, 0.0590, 0.0672])],
)
def test_mostpop_reproduces_the_paper(data, name, published):
    metrics = egcf.evaluate(egcf.MostPop(), paper_split(data, name)).metrics
    assert [round(metrics[f"{metric}@10"], 4) for metric in ("recall", "ndcg", "ar")] == published


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "hops", "published"), [("baby", 4, 0.1402), ("boys_girls", 4, 0.1792), ("men", 2, 0.1703)]
)
def test_egcf_comes_within_four_percent_of_the_paper(data, name, hops, published):
    assert egcf.evaluate(egcf.EGCFPaper(hops=hops), paper_split(data, name)).metrics["ndcg@10"] > 0.96 * published


@pytest.mark.parametrize("name", ["egcf", "egcf-paper"])
def test_nothing_about_the_test_rows_changes_any_score(name, shop, shop_items, monkeypatch):
    """The whole file is changed and split again, so a leak anywhere on the way from the file would show."""
    kind, scores = model_class(name), []

    def fit(self, *arguments, fit=kind.fit, **options):
        fitted = fit(self, *arguments, **options)
        scores.append(fitted.scorer.scores(Histories.of(fitted.reviews, np.arange(len(fitted.reviews.users)))))
        return fitted

    monkeypatch.setattr(kind, "fit", fit)
    tested = shop.time >= egcf.split(shop, "time").test.time.min()
    table = {
        "user": np.array(list(shop.users))[shop.user],
        "item": np.where(tested, [f"other-{n}" for n in range(len(shop))], np.array(list(shop.items))[shop.item]),
        "rating": np.where(tested, 10 - shop.rating, shop.rating),
        "timestamp": shop.time,
        "text": np.where(tested, "entirely different words", list(shop.text)),
    }
    table["item"][np.flatnonzero(tested)[::2]] = np.array(list(shop.items))[shop.item[tested][::2]]
    for reviews in (shop, egcf.read_reviews(pa.table(table))):
        egcf.evaluate(kind(steps=25), egcf.split(reviews, "time"), items=shop_items)
    np.testing.assert_array_equal(*scores)


def test_rows_that_cannot_be_scored_are_counted(reviews_of):
    train = reviews_of([("a", "x"), ("b", "x"), ("b", "y"), ("c", "z")])
    test = reviews_of([("a", "y", 5), ("c", "x", 2), ("b", "y", 4), ("new", "x", 5), ("a", "new", 5)], "rating")
    result = egcf.evaluate(egcf.MostPop(), egcf.Split(train, None, test), k=1)
    assert result.test_rows == {"all": 5, "low_rating": 0, "new_user": 1, "new_item": 1, "also_in_training": 1}
    assert (result.user_ids, result.per_user["recall@1"].tolist()) == (["a", "b", "c"], [1, 0, 1])
    liked = egcf.evaluate(egcf.MostPop(), egcf.Split(train, None, test), k=1, min_rating=4)
    assert (liked.user_ids, liked.test_rows["low_rating"]) == (["a", "b"], 1)
    with pytest.raises(DataError, match="Do the ids match"):
        egcf.evaluate(egcf.MostPop(), egcf.Split(train, None, reviews_of([("q", "r")])))


def test_the_validation_item_competes_unless_it_is_masked(reviews_of):
    train = reviews_of([("a", "w"), ("b", "x"), ("c", "x"), ("b", "y")])
    split = egcf.Split(train, reviews_of([("a", "x")]), reviews_of([("a", "y")]))
    assert egcf.evaluate(egcf.MostPop(), split, k=1).metrics["recall@1"] == 0
    assert egcf.evaluate(egcf.MostPop(), split, k=1, mask_validation=True).metrics["recall@1"] == 1


def test_the_interval_is_that_of_the_normal_approximation():
    gaps = np.random.default_rng(0).normal(0.1, 1, 2_500)
    found = paired_difference(gaps + 3, np.full(2_500, 3.0))
    assert [found.low, found.mean, found.high] == pytest.approx(gaps.mean() + np.array([-0.0392, 0, 0.0392]), abs=0.004)


def test_the_text_check_tells_telling_reviews_from_empty_praise(reviews_of):
    # Items are so many that few are ever shared; only their reviews say which belong together.
    rng = np.random.default_rng(0)
    picks = [(user, user % 30 + 30 * n) for user in range(600) for n in rng.choice(30, 4, replace=False)]
    reviews = reviews_of([(user, item, f"about topic{item % 30}") for user, item in picks], "text")
    found = egcf.check_text(egcf.EGCF(steps=25), egcf.split(reviews)).text_check
    assert min(found["shuffled"]["gain"]["low"], found["none"]["gain"]["low"]) > 0
    praise = replace(reviews, text=Strings.of(rng.choice(["very good", "quite nice", "love it"], len(reviews))))
    assert egcf.check_text(egcf.EGCF(steps=25), egcf.split(praise)).text_check["shuffled"]["gain"]["low"] <= 0
