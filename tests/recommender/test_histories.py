from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import egcf
from egcf.errors import DataError, SettingError
from egcf.recommender.asking import history_of
from egcf.recommender.scorers import Unsupported

ANN = "customer-002"


def rows_of(model, user, name):
    return [(name, r["item_id"], r["text"], r["rating"], r["timestamp"]) for r in model.reviews_of(user)]


def assert_same_lists(a, b):
    pd.testing.assert_frame_equal(a.drop(columns="user_id"), b.drop(columns="user_id"), rtol=1e-3, atol=1e-5)


def test_a_newcomer_scores_as_a_known_user_with_those_reviews_and_no_vector_of_their_own(additive):
    graph = getattr(additive.scorer, "graph", additive.scorer)
    if hasattr(graph, "user"):
        bare = replace(graph, user=0 * graph.user)
        additive = replace(additive, scorer=bare if graph is additive.scorer else replace(additive.scorer, graph=bare))
    assert_same_lists(additive.recommend(history=rows_of(additive, ANN, "new")), additive.recommend(ANN))


def test_a_users_own_reviews_as_a_history_change_nothing(additive):
    assert_same_lists(additive.recommend(history=rows_of(additive, ANN, ANN)), additive.recommend(ANN))


def test_a_batch_gives_each_user_the_list_that_they_get_alone(additive):
    history = [*rows_of(additive, "customer-008", "new"), (ANN, "item-150", "Great", 5, 2e9), ("lost", "?", "", 1, 0)]
    users = ["stranger", "new", "customer-009", ANN, "lost"]
    together = additive.recommend(users, history=history)
    alone = [additive.recommend(user, history=[row for row in history if row[0] == user]) for user in users]
    assert_same_lists(together, pd.concat(alone, ignore_index=True))
    assert together["source"].tolist()[::10] == ["popular", "model", "model", "model", "popular"]


def test_a_fresh_review_joins_the_stored_ones_and_shapes_the_list(fitted):
    before = fitted.recommend(ANN)["item_id"].tolist()
    history = [{"user_id": ANN, "item_id": item, "rating": 5} for item in (before[0], "item-149", "item-150")]
    after = fitted.recommend(history=history)["item_id"].tolist()
    assert before[0] not in after
    assert after != fitted.recommend(ANN, deny=[row["item_id"] for row in history])["item_id"].tolist()
    assert fitted.reviews_of(ANN, history)[3:] == fitted.reviews_of(ANN)
    assert fitted.recommend(ANN)["item_id"].tolist() == before


def test_a_second_review_replaces_the_first_unless_it_is_older_or_blank(fitted):
    first = fitted.reviews_of(ANN)[0]

    def after(text, rating, seconds):
        [now, *_] = fitted.reviews_of(ANN, [(ANN, first["item_id"], text, rating, first["timestamp"] + seconds)])
        return now["text"], now["rating"], now["timestamp"] - first["timestamp"]

    assert after("Changed", 1.5, 9) == ("Changed", 1.5, 9)
    assert after("Changed", 1.5, -9) == (first["text"], first["rating"], 0)
    assert after("", None, 9) == (first["text"], first["rating"], 9)


def test_a_basket_finds_its_category_and_unknown_items_are_reported(fitted, caplog):
    basket = ["item-026", "item-031", "gone"]
    found = fitted.recommend(history=basket, k=5)
    assert set(found["item_id"]) <= {f"item-{n:03}" for n in range(26, 51)} - set(basket)
    assert fitted.unknown_items(basket) == ["gone"]
    assert "Skipped 1 item" in caplog.text
    assert_same_lists(found, fitted.recommend(history=pd.Series(basket), k=5))
    assert set(fitted.recommend(history=[])["source"]) == {"popular"}


def test_a_basket_belongs_to_the_one_user_named(fitted):
    assert_same_lists(
        fitted.recommend(ANN, history=["item-150"]), fitted.recommend(history=[(ANN, "item-150", "", None, None)])
    )
    with pytest.raises(SettingError, match="names no user"):
        fitted.recommend([ANN, "bob"], history=["item-150"])


def test_a_table_gives_what_its_plain_rows_give(fitted):
    rows = rows_of(fitted, ANN, "new")
    table = pd.DataFrame(rows, columns=["user", "item", "text", "rating", "timestamp"])
    assert_same_lists(fitted.recommend(history=table), fitted.recommend(history=rows[::-1]))


def test_plain_rows_by_hand():
    when = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)
    reviews = history_of([(7, "b", "old", 1, 5), (7.0, "b", "new", None, when), {"item_id": "a", "rating": np.inf}])
    assert (list(reviews.users), list(reviews.items), list(reviews.text)) == (["", "7"], ["a", "b"], ["", "new"])
    np.testing.assert_array_equal([reviews.rating, reviews.time], [[np.nan, 1], [np.nan, 1e9]])


@pytest.mark.parametrize("row", [{"item": "a"}, {"item_id": "a", "stars": 5}, {"item_id": "a", "rating": "x"}, (1, 2)])
def test_a_bad_row_is_refused(row):
    with pytest.raises(DataError, match="needs an item_id"):
        history_of([row])


def test_a_model_of_vectors_says_what_it_cannot_do(vectors_only):
    for ask in (
        lambda: vectors_only.recommend(history=["item-001"]),
        lambda: vectors_only.recommend(ANN, reasons=True),
        lambda: vectors_only.explain(ANN, "item-001"),
        lambda: vectors_only.update([(ANN, "item-001", "", 5, 0)]),
    ):
        with pytest.raises(Unsupported, match="cannot"):
            ask()
    assert len(vectors_only.similar("item-001")) == 10


def test_warming_up_changes_no_list(of_kind, tmp_path):
    of_kind("dense").save(tmp_path / "m")
    model, history = egcf.load(tmp_path / "m"), rows_of(of_kind("dense"), ANN, "new")
    cold = model.recommend(history=history)
    model.warm_up()
    assert_same_lists(model.recommend(history=history), cold)
