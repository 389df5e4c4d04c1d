import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import egcf
from egcf.errors import DataError
from egcf.recommender.asking import history_of
from egcf.recommender.held_out import HeldOut
from egcf.reviews.strings import Strings, digest

ANN = "customer-002"
NEW = [
    ("new", "item-026", "Solid on mountain hikes.", 5, 2e9),
    ("new", "new item", "Good for nights by the lake.", 4, 2e9),
    (ANN, "item-150", "", None, 2e9),
]


def test_an_update_takes_in_users_items_and_reviews_once(additive, tmp_path):
    additive.update(NEW).save(tmp_path / "m")
    model = egcf.load(tmp_path / "m")
    assert model.settings == additive.settings
    assert model.since_fit == {"rows": 3, "users": 1, "items": 1}
    assert model.reviews_of(ANN) == additive.reviews_of(ANN, NEW)
    assert set(model.recommend("new")["source"]) == {"model"}
    assert np.isfinite(model.recommend(ANN, allow="new item")["score"].item())
    assert model.update(NEW) is model
    bare = model.without_text()
    assert bare.update(NEW) is bare
    assert additive.update(additive.reviews, items=additive.items) is additive


@pytest.mark.parametrize("dense_limit", [2_500, 0])
def test_the_item_side_after_an_update_is_nearly_that_of_a_fit(shop, shop_items, dense_limit):
    learner = egcf.EGCF(weights={"all": 1, "next_hop": 1}, text_weight=30, ridge=100, dense_limit=dense_limit)
    late = np.random.default_rng(0).random(len(shop)) < 0.2
    early = learner.fit(shop.take(~late), shop_items)
    stale, updated, whole = (
        pd.Series(model.recommend(k=150).set_index(["user_id", "item_id"])["score"])
        for model in (early, early.update(shop.take(late)), learner.fit(shop, shop_items))
    )
    assert updated.corr(whole) > 0.995 > stale.corr(whole)


def test_a_graph_model_gains_from_an_update(shop):
    split = egcf.split(shop)
    late = np.random.default_rng(0).random(len(split.train)) < 0.4
    early = egcf.EGCFPaper(steps=50).fit(split.train.take(~late))
    updated, whole = early.update(split.train.take(late)), egcf.EGCFPaper(steps=50).fit(split.train)
    ndcg = [HeldOut.of(m.reviews, split.test).accuracy(m.scorer)["ndcg"] for m in (early, updated, whole)]
    assert ndcg[1] > max(ndcg[0], 0.9 * ndcg[2])


def test_an_edited_review_replaces_its_words(fitted):
    review = fitted.reviews_of(ANN)[0]
    edited = fitted.update([(ANN, review["item_id"], "Sourdough bread!", None, review["timestamp"])])
    assert edited.reviews_of(ANN)[0] == review | {"text": "Sourdough bread!"}
    assert (edited.said.words != fitted.said.words).nnz
    back = edited.update([(ANN, review["item_id"], review["text"], None, review["timestamp"])])
    np.testing.assert_allclose(back.said.words.toarray(), fitted.said.words.toarray(), atol=1e-5)


def test_several_sets_of_reviews_update_as_one(fitted):
    parts = [history_of(rows) for rows in (NEW[:2], NEW[1:], [])]
    assert fitted.update(parts).recommend().equals(fitted.update(NEW).recommend())
    with pytest.raises(DataError, match="needs a user_id"):
        fitted.update(["item-001"])


def test_a_new_item_in_the_item_file_finds_its_like(fitted, shop_tables):
    tent = shop_tables[1].to_pylist()[25] | {"item_id": "new tent"}
    model = fitted.update(items=pa.Table.from_pylist([*shop_tables[1].to_pylist(), tent]))
    assert "Tent" in model.similar("new tent", 1)["title"].item()


def test_a_retired_item_stays_out_through_updates_until_it_is_restored(fitted):
    best = fitted.recommend(ANN, 1)["item_id"].item()
    model = fitted.update(retire=[best, "new item"]).update(NEW)
    assert not {best, "new item"} & set(model.recommend(k=200)["item_id"])
    assert best in set(model.update(restore=best).recommend(ANN)["item_id"])


def test_a_full_fit_is_advised_once_much_is_new(fitted, shop, caplog):
    assert fitted.update(NEW).advice is None
    others = replace(shop, users=type(shop.users).of(f"other-{user}" for user in shop.users))
    half = fitted.update(others.take(np.arange(1_000)))
    assert half.advice is None
    assert "of the rows" in half.update(others.take(np.arange(2_000))).advice
    assert "egcf fit" in caplog.text
    assert "scale" in fitted.update([("new", "item-001", "", 10, 0)]).advice


def test_an_erased_user_leaves_the_file_and_never_returns(additive, tmp_path):
    rows = [("secret-id", f"item-{n:03}", "xyzzy marker", 5, 2e9) for n in range(1, 6)]
    known = additive.update(rows)
    known.update(erase="secret-id").save(tmp_path / "m")
    model, stored = egcf.load(tmp_path / "m"), (tmp_path / "m").read_bytes()
    assert b"secret-id" not in stored
    assert b"xyzzy" not in stored
    assert model.erased == (digest("secret-id"),)
    assert set(model.recommend("secret-id")["source"]) == {"popular"}
    assert model.update(rows) is model
    assert list(model.update(rows + NEW).reviews.users) == list(additive.update(NEW).reviews.users)
    assert known.update(erase_digests=model.erased).recommend().equals(model.recommend())


def test_erasing_leaves_the_others_their_lists_and_takes_the_users_vectors(of_kind, vectors_only, tmp_path):
    for model in (of_kind("dense"), of_kind("gfcf"), vectors_only):
        erased = model.update(erase=ANN)
        users = list(erased.reviews.users)
        before, after = (each.recommend(users, 1) for each in (model, erased))
        assert (before["item_id"] == after["item_id"]).mean() > 0.95
    graph, row = of_kind("dense").scorer.graph, of_kind("dense").reviews.user_start[1]
    of_kind("dense").update(erase=ANN).save(tmp_path / "m")
    assert graph.user[1].tobytes() not in (tmp_path / "m").read_bytes()
    assert len(egcf.load(tmp_path / "m").scorer.graph.gating.vectors[row:]) < len(graph.gating.vectors[row:])


@pytest.mark.parametrize("writers", ["a a a", "a b a b"])
def test_a_word_that_only_erased_users_wrote_leaves_the_lexicon(shop, tmp_path, writers):
    users = {"a": 1, "b": 7}
    rows = [shop.user_start[users[name]] + n // 2 + n % 2 * 2 for n, name in enumerate(writers.split())]
    marked = replace(shop, text=Strings.of(f"{text} xyzzy" if n in rows else text for n, text in enumerate(shop.text)))
    model = egcf.EGCF(steps=2, weights={"all": 1, "graph": 1}, text_weight=30, ridge=100).fit(marked)
    model.update(erase=[shop.users.ids[user] for user in users.values()]).save(tmp_path / "m")
    assert b"xyzzy" not in (tmp_path / "m").read_bytes()
    assert len(egcf.load(tmp_path / "m").update(NEW).recommend(history=[{"item_id": "item-001", "text": "tent"}]))


def test_an_item_that_only_an_erased_user_reviewed_keeps_no_trace_of_them(of_kind):
    model = of_kind("dense").update(NEW)
    [item], erased = model.reviews.items.find(["new item"]), model.update(erase="new").scorer
    for scorer, has in ((model.scorer, True), (erased, False)):
        assert scorer.graph.item[item].any() == scorer.graph.item_layers[:, item].any() == has
        assert bool(scorer.said.words[[item]].nnz) == has


def test_the_last_user_can_be_erased(reviews_of, tmp_path):
    model = egcf.EGCF(weights={"all": 1, "graph": 1}).fit(reviews_of([("a", "x", 5), ("a", "y", 1)], "rating"))
    model.update(erase="a").save(tmp_path / "m")
    assert egcf.load(tmp_path / "m").recommend(history=["x"])["item_id"].tolist() == ["y"]


def test_asking_retiring_and_erasing_need_no_pytorch(of_kind, tmp_path):
    of_kind("dense").save(tmp_path / "m")
    program = f"""import sys, egcf
model = egcf.load(sys.argv[1]).update(erase={ANN!r}, retire="item-001")
list(model.recommend_blocks(history={NEW!r}, reasons=True, diversity=0.5))
sys.exit(bool({{"torch", "numba", "pandas", "duckdb"}} & set(sys.modules)))"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "m"], check=True)


def test_models_of_every_released_format_explain_update_and_erase(request):
    for path in (request.path.parent / "formats").glob("*.egcf"):
        model = egcf.load(path)
        item = model.recommend(ANN, 1)["item_id"].item()
        assert any(reason.quote for reason in model.explain(ANN, item).reasons) == model.stores_text
        changed = model.update([("new", item, "Solid.", 5, 2e9)], erase=ANN)
        assert changed.recommend(["new", ANN], 1)["source"].tolist() == ["model", "popular"]
