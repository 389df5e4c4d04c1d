"""What every model must do. A model gets these tests by being listed in `MODELS`."""

import numpy as np
import pandas as pd
import pytest

import egcf
from egcf import memory
from egcf.errors import DataError, SettingError
from egcf.models import MODELS, model_class

SMALL = {
    "convmf": {"steps": 2, "filters": 4, "width": 8, "document_words": 20},
    "rmg": {"steps": 3, "width": 8, "node_reviews": 3},
    "multivae": {"steps": 50, "hidden": 64, "latent": 16, "learning_rate": 0.01},
    "ngcf": {"steps": 50, "learning_rate": 0.03},
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    kind = model_class(request.param)
    return kind(**SMALL.get(request.param, {"steps": 50} if "steps" in kind.Settings.model_fields else {}))


@pytest.fixture(scope="module")
def fitted(model, shop, shop_items):
    return model.fit(shop, shop_items)


def test_it_learns_from_every_row_and_never_repeats_one(fitted, shop, shop_tables):
    lists = fitted.recommend(k=5)
    assert len(fitted.reviews) == len(shop)
    assert len(lists) == 5 * len(shop.users)
    assert lists.merge(shop_tables[0].to_pandas(), on=["user_id", "item_id"]).empty
    assert lists.groupby("user_id")["score"].is_monotonic_decreasing.all()
    assert set(lists["source"]) == {"model"}


def test_it_beats_popularity(model, fitted):
    if "rating" in model.needs:
        pytest.skip("it predicts ratings, not what people choose; test_text_models.py holds it to that")
    ours, popularity = (fitted.held_out[name]["ndcg"] for name in ("model", "mostpop"))
    assert ours == popularity if fitted.model == "mostpop" else ours > 1.3 * popularity


def test_a_saved_model_gives_the_same_lists(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = egcf.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.recommend(), fitted.recommend())
    assert (loaded.settings, loaded.held_out) == (fitted.settings, fitted.held_out)


def test_neither_the_order_of_rows_nor_a_second_run_changes_a_score(model, fitted, shop_tables):
    reviews, items = (table.take(np.random.default_rng(1).permutation(len(table))) for table in shop_tables)
    pd.testing.assert_frame_equal(model.fit(reviews, items).recommend(), fitted.recommend(), check_exact=True)


def test_the_chosen_settings_give_the_same_model_again(model, fitted, shop, shop_items):
    again = type(model)(**fitted.settings | ({"patience": 10**6} if "patience" in fitted.settings else {}))
    pd.testing.assert_frame_equal(again.fit(shop, shop_items).recommend(), fitted.recommend())


SHAPES = {
    "one row": [("a", "x")],
    "one user": [("a", n) for n in range(5)],
    "one item": [(n, "x") for n in range(50)],
    "one review each": [(n, n % 5) for n in range(50)],
    "nothing shared": [(n // 2, n) for n in range(100)],
    "a user with every item": [("all", n) for n in range(8)] + [(n // 2, n % 7) for n in range(100)],
    "everyone has everything": [(u, i) for u in range(40) for i in range(3)],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("text", [None, "good one"])
def test_awkward_shapes_give_every_unseen_item_and_no_padding(model, shape, text, reviews_of):
    rows = SHAPES[shape]
    reviews = (
        reviews_of([(*row, text, 5, "2020-01-01") for row in rows], "text", "rating", "date")
        if text
        else reviews_of(rows)
    )
    if model.needs and not text:
        with pytest.raises(DataError, match=f"{model.name} needs a text column"):
            model.fit(reviews)
        return
    lists = (model.changed(steps=2) if "steps" in model.given else model).fit(reviews).recommend(k=1_000)
    assert len(lists) == len(reviews.users) * len(reviews.items) - len(reviews)
    assert np.isfinite(lists["score"]).all()


def test_an_unknown_setting_is_named(model):
    with pytest.raises(SettingError, match=r"'sead'.*'seed'"):
        type(model)(sead=1)


def test_every_value_worth_trying_is_allowed(model):
    for name, values in type(model)().search_space().items():
        assert [getattr(type(model)(**{name: value}).settings, name) for value in values] == values


def test_a_fit_that_would_not_fit_in_the_free_memory_is_refused(model, shop, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 100_000)
    with pytest.raises(SettingError, match=rf"Fitting {model.name} on 4,399 rows.* GiB.*itemknn"):
        model.fit(shop)
