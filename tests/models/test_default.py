from dataclasses import replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest
import torch

import egcf
from egcf.models.default import FALLBACK_WEIGHTS
from egcf.recommender.blend import Term
from egcf.recommender.scorers import Histories, dense
from egcf.reviews.strings import Strings

DAY = 86_400


def scores(fitted, user):
    found = fitted.scorer.scores(Histories.of(fitted.reviews, fitted.reviews.users.find([user])))[0]
    return dict(zip(fitted.reviews.items, found, strict=True))


@pytest.mark.parametrize("missing", ["text", "rating", "time", "text rating time"])
def test_it_works_without_text_ratings_or_times(shop, missing):
    blank = {"text": Strings.blank(len(shop)), "rating": shop.rating * np.nan, "time": shop.time * np.nan}
    found = egcf.EGCF(steps=25).fit(replace(shop, **{name: blank[name] for name in missing.split()})).held_out
    assert found["model"]["ndcg"] > 1.5 * found["mostpop"]["ndcg"]


def test_past_the_dense_limit_the_hop_is_sparse_and_about_as_good(shop, tmp_path):
    dense, sparse = (egcf.EGCF(dense_limit=limit, without="graph").fit(shop) for limit in (150, 149))
    assert isinstance(dense.scorer.hop, np.ndarray)
    assert sparse.scorer.hop.nnz <= 64 * 150
    assert sparse.held_out["model"]["ndcg"] > 0.95 * dense.held_out["model"]["ndcg"]
    sparse.save(tmp_path / "m")
    assert egcf.load(tmp_path / "m").recommend().equals(sparse.recommend())


def test_the_score_is_linear_in_the_weights(shop):
    blend, users = egcf.EGCF(steps=25).fit(shop).scorer, Histories.of(shop, np.arange(40))
    weights = dict(zip(blend.terms, np.linspace(-1, 2, len(blend.terms)).tolist(), strict=True))
    terms = {term: replace(blend, weights={term: 1}).scores(users) for term in weights}
    assert all(term.any() for term in terms.values())
    expected = sum(weight * terms[term] for term, weight in weights.items())
    np.testing.assert_allclose(replace(blend, weights=weights).scores(users), expected, atol=1e-4)


@pytest.mark.parametrize("dense_limit", [2_500, 0])
def test_the_score_is_its_formula(shop, dense_limit):
    blend = egcf.EGCF(steps=5, dense_limit=dense_limit, weights=dict.fromkeys(get_args(Term), 0.5)).fit(shop).scorer
    everyone = Histories.of(shop, np.arange(len(shop.users)))
    x = {name: shop.matrix(weight).toarray() for name, weight in blend.review_weights(everyone).items()}
    b, f, t = map(dense, (blend.hop, blend.following, blend.together))
    expected = (x["all"] + x["recent"] + x["fresh"] + x["disliked"] + x["recent"] @ f) @ b + x["recent"] @ (f + t)
    expected += x["usual"] @ b * sum(blend.lifts.values()) + blend.graph.scores(everyone) + sum(blend.biases.values())
    expected += (
        blend.graph.scores(everyone)
        - blend.graph.weights[0] * np.hstack(blend.graph.user.swapaxes(0, 1)) @ blend.graph.item.T
    )
    for users in ([7], [9, 3, 4], range(len(shop.users))):
        np.testing.assert_allclose(blend.scores(Histories.of(shop, np.array(users))), expected[users] / 2, atol=1e-4)


def test_the_hop_is_its_formula(reviews_of):
    rows = [("u", "a", 5, 1), ("u", "b", 1, 2), ("u", "c", 5, 3), ("v", "a", 5, 4), ("v", "b", 5, 4)]
    reviews = reviews_of([(*row, DAY * (15_000 + day)) for *row, day in rows], "rating", "timestamp")
    weight = np.array([[2 * 0.5**0.8 / 3**0.25, 0.5**0.6 / 2**0.25, 2 * 0.5**0.4], [2, 2, 0]])
    r = np.sqrt(5 * weight / weight.sum())
    p = np.linalg.inv(r.T @ r + 3 * np.eye(3))
    expected = (np.eye(3) - p / np.diag(p)) * np.array([[5], [5], [4]]) ** -0.1
    for dense_limit in 3, 0:
        hop = dense(egcf.EGCF(ridge=3, without="graph", dense_limit=dense_limit).fit(reviews).scorer.hop)
        np.testing.assert_allclose(hop / hop.max(), expected / expected.max(), atol=1e-5)


def test_unless_data_says_otherwise_a_dislike_pulls_in_nothing_and_an_order_pulls_like_five_stars(reviews_of):
    rows = [(f"fan{n}", item, 5) for n in range(5) for item in ("tea", "pot")]
    fitted = egcf.EGCF().fit(
        reviews_of([*rows, ("loves", "tea", 5), ("hates", "tea", 1), ("ordered", "tea", None)], "rating")
    )
    assert (fitted.held_out, fitted.settings["weights"]) == (None, FALLBACK_WEIGHTS)
    loves, hates, ordered = (scores(fitted, user)["pot"] for user in ("loves", "hates", "ordered"))
    assert loves == ordered > 5 * hates


@pytest.mark.parametrize("returns", [False, True])
def test_the_data_decides_what_a_dislike_pulls_in(reviews_of, returns):
    """Each user likes one kind and dislikes another, then has more of the first, or of either."""
    rng, rows = np.random.default_rng(0), []
    for user in range(900):
        liked, disliked = (rng.permutation(12) + 12 * kind for kind in rng.choice(8, 2, replace=False))
        rows += [(user, item, stars, DAY * 15_000) for kind, stars in ((liked, 5), (disliked, 1)) for item in kind[:3]]
        if user >= 20:
            rows.append((user, (disliked if returns and user % 2 else liked)[3], 5, DAY * 15_001))
    fitted = egcf.EGCF().fit(reviews_of(rows, "rating", "timestamp"))
    means = []
    for user in range(20):
        found, own = scores(fitted, str(user)), {item: stars for who, item, stars, _ in rows if who == user}
        stars = {item // 12: stars for item, stars in own.items()}
        unseen = [(stars.get(item // 12), found[str(item)]) for item in range(96) if item not in own]
        means.append([np.mean([score for kind, score in unseen if kind == wanted]) for wanted in (5, 1, None)])
    like, dislike, neither = np.mean(means, axis=0)
    pull = (dislike - neither) / (like - neither)
    assert pull > 0.2 if returns else pull < 0.1


def test_rows_with_the_same_time_weigh_the_same(reviews_of):
    rows = [(f"{item}{n}", name, DAY * 15_000) for item in "abc" for n in range(4) for name in (item, f"with {item}")]
    rows += [("me", "a", DAY * 15_000), ("me", "b", DAY * 15_000), ("me", "c", DAY * 14_000)]
    found = scores(egcf.EGCF().fit(reviews_of(rows, "timestamp")), "me")
    assert found["with a"] == pytest.approx(found["with b"], rel=1e-5)
    assert found["with a"] > 1.1 * found["with c"]


@pytest.mark.parametrize("dense_limit", [2_500, 0])
def test_items_known_only_from_the_item_file_rank_well_above_chance(shop, shop_items, dense_limit):
    split = egcf.split(shop)
    split = replace(split, train=split.train.take(split.train.item % 5 > 0))
    found = egcf.evaluate(egcf.EGCF(steps=25, dense_limit=dense_limit), split, 5, items=shop_items).new_items
    assert found["recall_among_new"] > 2 * found["chance_among_new"]


def test_a_new_item_reaches_the_list_of_a_user_who_has_its_like(reviews_of):
    titles = {"t1": "green tea", "t2": "black tea", "t3": "white tea", "s1": "wool socks", "s2": "silk socks"}
    titles |= {"h1": "straw hat", "h2": "felt hat", "untitled": ""}
    items = pa.table({"item_id": list(titles), "title": list(titles.values())})
    fitted = egcf.EGCF().fit(reviews_of([("ann", "t1"), ("ann", "t2"), ("bob", "s1")]), items)
    assert fitted.recommend(["ann", "bob"], k=1)["title"].tolist() == ["white tea", "silk socks"]
    assert set(fitted.recommend("stranger", k=3)["item_id"]) == {"t1", "t2", "s1"}


def test_orders_beside_reviews_beat_the_reviews_alone(shop):
    split = egcf.split(shop)
    reviewed = np.random.default_rng(0).random(len(split.train)) < 0.3
    reviews, orders = split.train.take(reviewed), split.train.take(~reviewed)
    orders = replace(orders, text=Strings.blank(len(orders)), rating=orders.rating * np.nan)
    alone, both = (
        egcf.evaluate(egcf.EGCF(steps=25), replace(split, train=train)).metrics["ndcg@10"]
        for train in (reviews, egcf.read_reviews(reviews, interactions=[orders]))
    )
    assert both > 1.1 * alone


@pytest.mark.parametrize("dense_limit", [2_500, 0])
def test_given_vectors_tell_which_items_are_alike(reviews_of, dense_limit):
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(30, 16))
    picks = [(user, user % 30 + 30 * n) for user in range(600) for n in rng.choice(30, 4, replace=False)]
    split = egcf.split(reviews_of([(u, i, list(topics[i % 30] + rng.normal(0, 0.3, 16))) for u, i in picks], "vector"))
    given, none = (
        egcf.evaluate(egcf.EGCF(encoder=name, without="graph", dense_limit=dense_limit), split).metrics["recall@10"]
        for name in ("given", "none")
    )
    assert given > 1.5 * none


def test_graph_reviews_is_the_graph_term_less_what_no_review_owns(shop):
    whole, part = (egcf.EGCF(steps=5, weights={term: 1}).fit(shop) for term in ("graph", "graph_reviews"))
    whole, part = (fitted.explain("customer-002", "item-013") for fitted in (whole, part))
    assert abs(whole.other) > 0.01
    assert (part.score, part.other) == pytest.approx((whole.score - whole.other, 0), abs=1e-5)


def test_a_fit_of_many_rows_keeps_narrow_vectors_and_loses_nothing_by_it(shop, monkeypatch, tmp_path):
    model = egcf.EGCFPaper(steps=40, width=16)
    wide = model.fit(shop)
    monkeypatch.setattr("egcf.text.edges.NARROW_ROWS", 1_000)
    model.fit(shop).save(tmp_path / "model")
    narrow = egcf.load(tmp_path / "model").update([{"user_id": "zoe", "item_id": "item-026", "text": "Kept us dry."}])
    assert narrow.scorer.gating.vectors.dtype == np.float16
    assert narrow.held_out["model"] == pytest.approx(wide.held_out["model"], rel=0.02)
    assert narrow.recommend("zoe", reasons=True)["quote"].iloc[0] == "Kept us dry."


def test_many_users_scores_through_a_sparse_hop_are_those_of_one_at_a_time(shop, monkeypatch):
    weights = {"all": 1, "trending": 1, "next_hop": 1, "next": 1, "together": 1}
    fitted = egcf.EGCF(dense_limit=0, ridge=300, text_weight=100, weights=weights).fit(shop)
    monkeypatch.setattr("egcf.recommender.tally.suits_kernel", lambda scores: True)
    alone = [fitted.recommend(user, k=1)["score"].item() for user in list(shop.users)[:40]]
    np.testing.assert_allclose(fitted.recommend(k=1)["score"][:40], alone, rtol=1e-4)


def test_a_gpu_that_runs_out_of_memory_gets_advice(shop, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("egcf.models.egcf.EGCFNetwork.forward", fail)
    with pytest.raises(egcf.EgcfError, match="--device cpu"):
        egcf.EGCFPaper().fit(shop)
