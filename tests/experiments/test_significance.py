import ir_measures
import numpy as np
import pandas as pd
import pytest
from ir_measures import RR, P, R, Success, nDCG

import egcf
from egcf.errors import DataError
from egcf.experiments.significance import all_pairs, holm, margin, paired_tests

A, B = np.array([1, 0.5, 0, 1, 0.25, 0, 1, 0.5]), np.array([0.5, 0.5, 0, 0, 0.5, 0, 0.25, 0])


def test_the_check_values():
    expected = {"difference": 0.3125, "t": 2.017366, "t_p": 0.083454, "w": 1, "wilcoxon_p": 0.078248}
    assert paired_tests(A, B) == pytest.approx(expected, abs=1e-6)
    assert margin(A - B) == pytest.approx(2.364624 * 0.3125 / 2.017366, abs=1e-6)


def test_no_difference_has_p_1_and_one_user_has_no_test():
    [same] = all_pairs({"a": A, "b": A + 1e-16})
    assert [same[name] for name in ("t_p", "wilcoxon_p", "t_p_holm", "wilcoxon_p_holm")] == [1, 1, 1, 1]
    assert paired_tests(A + 1, A)["t_p"] == 0
    assert all_pairs({"a": A[:1], "b": B[:1]}) == []


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("k", [1, 5, 20])
def test_metrics_agree_with_trec_eval_for_each_user(shop, k):
    split, model = egcf.split(shop, "random"), egcf.EASE(ridge=30)
    ours = egcf.evaluate(model, split, k)
    test = split.test.indexed_by(split.train.users, split.train.items)
    wanted = map(ir_measures.Qrel, test.users.ids.take(test.user), test.items.ids.take(test.item), [1] * len(test))
    lists = model.fit(split.train, validation=split.validation).recommend(ours.user_ids, k)
    run = map(ir_measures.ScoredDoc, lists["user_id"], lists["item_id"], -lists["rank"].astype(float))
    names = {R @ k: "recall", P @ k: "precision", Success @ k: "hitrate", RR: "mrr", nDCG @ k: "ndcg"}
    theirs = {(m.measure, m.query_id): m.value for m in ir_measures.pytrec_eval.iter_calc(names, wanted, run)}
    assert test.user_degree.max() > 2
    for measure, name in names.items():
        assert ours.per_user[f"{name}@{k}"] == pytest.approx([theirs[measure, user] for user in ours.user_ids])


@pytest.mark.parametrize("dropped", [[], ["rank"], ["rank", "score"]])
def test_our_own_lists_scored_as_another_tools_give_our_metrics(shop, dropped):
    split, model = egcf.split(shop), egcf.EASE(ridge=30)
    lists = model.fit(split.train, validation=split.validation).recommend(k=11).drop(columns=dropped)
    lists = lists if "score" in dropped else lists.sample(frac=1, random_state=0)
    for masked in (False, True):
        assert egcf.score(lists, split, mask_validation=masked).metrics == pytest.approx(
            egcf.evaluate(model, split, mask_validation=masked).metrics
        )


def test_what_the_protocol_rules_out_of_a_list_is_counted(reviews_of):
    split = egcf.Split(reviews_of([("a", 1), ("b", 2), ("b", 3)]), None, reviews_of([("a", 3), ("b", 1)]))
    found = egcf.score(pd.DataFrame({"user": "a", "item": ["1", "9", "2", "2", "3"]}), split, 2)
    assert found.per_user["mrr@2"].tolist() == [0.5, 0]
    assert found.passed_over == {"unknown_item": 1, "already_had": 1, "repeated": 1, "users_without_list": 1}
    with pytest.raises(DataError, match="Do the ids match"):
        egcf.score(pd.DataFrame({"user": ["z"], "item": ["1"]}), split)
