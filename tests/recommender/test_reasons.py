import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import egcf
from egcf.recommender.asking import UnknownId
from egcf.text.quotes import quote

items = st.integers(1, 150).map("item-{:03}".format)
reviews = st.tuples(
    items, st.sampled_from(["", "Solid tent.", "Flimsy"]), st.none() | st.integers(1, 5), st.none() | st.floats(0, 2e9)
)


def owed_to_no_review(model, user, item):
    """The item's bias and the user's layer 0, from the stored tables alone."""
    scorer, user, item = model.scorer, model.reviews.users.find([user])[0], model.reviews.items.find([item])[0]
    if model.model == "mostpop":
        return lambda _: scorer.score[item]
    blend = scorer.weights if model.model == "egcf" else {"graph": 1}
    bias = sum(blend[name] * values[item] for name, values in getattr(scorer, "biases", {}).items())
    graph = getattr(scorer, "graph", scorer)
    if user < 0 or not hasattr(graph, "user"):
        return lambda _: bias

    def other(degree):
        own = graph.weights[0] * graph.user[user]
        if graph.gating and graph.gating.gate.self_loops:
            own[1] = graph.user[user, 1] * sum(weight / degree**hop for hop, weight in enumerate(graph.weights))
        return bias + blend["graph"] * own.ravel() @ graph.item[item]

    return other


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 700).map("customer-{:03}".format), items, st.lists(reviews, min_size=1, max_size=6))
def test_contributions_and_what_no_review_owns_sum_to_the_listed_score(additive, user, item, rows):
    history = [(user, *row) for row in rows]
    [score] = additive.recommend(history=history, allow=item, include_seen=True)["score"]
    found = additive.explain(user, item, history=history)
    parts = [reason.contribution for reason in found.reasons]
    assert len(parts) == len(additive.reviews_of(user, history))
    assert parts == sorted(parts, reverse=True)
    assert found.other == pytest.approx(owed_to_no_review(additive, user, item)(len(parts)), abs=1e-4)
    assert sum(parts) + found.other == pytest.approx(score, abs=1e-4)


def test_the_reason_on_a_row_is_the_first_of_its_explanation(fitted):
    lists = fitted.recommend(["customer-002", "stranger", "customer-008"], 3, reasons=True)
    for row in lists.query("source == 'model'").itertuples():
        first = fitted.explain(row.user_id, row.item_id).reasons[0]
        assert (row.reason, row.reason_item_id, row.quote) == (str(first), first.item_id, first.quote)
    assert set(lists.query("source == 'popular'")["reason"]) == {"Popular lately"}


def test_a_reason_quotes_the_sentence_that_shares_words_with_the_items_reviews(fitted):
    text = "It came on Monday. I took it on mountain hikes and nights by the lake! The box was torn."
    found = fitted.explain(None, "item-026", history=[{"item_id": "item-031", "text": text, "rating": 5}])
    [reason] = json.loads(json.dumps(found.to_dict()))["reasons"]
    assert reason["quote"] == "I took it on mountain hikes and nights by the lake!"
    assert {"mountain", "hikes"} <= set(reason["words"]) <= {"mountain", "hikes", "nights", "by", "lake"}


@pytest.mark.parametrize("text", ["word " * 500, "字" * 500, " \n ", "mountain"])
def test_a_quote_is_a_short_unaltered_piece(fitted, text):
    quoted, _ = quote(text, 25, fitted.said)
    assert quoted in text
    assert len(quoted) <= 240
    assert bool(quoted) == bool(text.strip())


@pytest.mark.parametrize(
    ("scale", "opinions"),
    [
        ((1, 2, 3, 4, 5, None), "disliked disliked mixed liked liked reviewed"),
        ((0, 1), "disliked liked"),
        ((-1, 1), "disliked liked"),
        ((2, 4, 9, 10), "disliked disliked liked liked"),
        ((1, 1), "reviewed reviewed"),
        ((1, 2, 2), "reviewed reviewed reviewed"),
    ],
)
def test_only_a_good_rating_is_called_a_like(reviews_of, scale, opinions):
    rows = [("me", n, rating, "Hm.") for n, rating in enumerate(scale)] + [("you", "z", None, "")]
    found = egcf.EASE().fit(reviews_of(rows, "rating", "text")).explain("me", "z").reasons
    assert [reason.opinion for reason in found] == opinions.split()
    assert [str(reason).startswith("You liked") for reason in found] == [o == "liked" for o in opinions.split()]


def test_a_stray_rating_is_given_no_meaning_and_changes_no_others(fitted):
    model = fitted.update([("new", f"item-00{n}", "Hm.", stars, 2e9) for n, stars in enumerate((-9, 2, 5, 50), 1)])
    found = {reason.rating: reason.opinion for reason in model.explain("new", "item-009").reasons}
    assert found == {-9: "reviewed", 2: "disliked", 5: "liked", 50: "reviewed"}


def test_unknown_ids_are_named(fitted):
    for user, item in (("nobody", "item-001"), ("customer-002", "nobody")):
        with pytest.raises(UnknownId, match="'nobody'"):
            fitted.explain(user, item)


def test_a_model_without_text_scores_the_same_and_stores_no_review(fitted, tmp_path):
    posted = [("new", "item-001", "My own secret sentence.", 5, 2e9)]
    fitted.without_text().save(tmp_path / "m")
    bare = egcf.load(tmp_path / "m")
    assert bare.recommend().equals(fitted.recommend())
    assert {reason.quote for reason in bare.explain("customer-002", "item-001").reasons} == {""}
    bare.update(posted).save(tmp_path / "m")
    stored = (tmp_path / "m").read_bytes()
    assert not any(text.encode() in stored for text in [*filter(None, fitted.reviews.text), "secret"])
    np.testing.assert_array_equal(egcf.load(tmp_path / "m").recommend(), fitted.update(posted).recommend())
