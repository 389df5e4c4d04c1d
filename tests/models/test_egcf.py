import numpy as np
import pytest

import egcf
from egcf.experiments.text_check import shuffled_text
from egcf.models import model_class
from egcf.models.base import Task
from egcf.recommender.scorers import Histories
from egcf.training.loop import train


@pytest.mark.parametrize("name", ["egcf-paper", "egcf-authors", "lightgcn"])
@pytest.mark.parametrize("kernels", ["fused", "reference"])
def test_the_frozen_form_scores_as_the_network_does(name, kernels, shop):
    model = model_class(name)(steps=10, kernels=kernels)
    network = model.network(Task(shop, None, None), model.settings)
    train(network, model.settings, len(shop), None)
    users = Histories.of(shop, np.arange(len(shop.users))[::-3])
    np.testing.assert_allclose(network.finished().scores(users), network.scorer().scores(users), atol=1e-4)


def tasting_club(seed, reviews_of):
    """Everyone tastes four items of each of three kinds, and likes one kind. Most go on to have more of it.

    The users who are tested have not yet, so nothing but their words says which kind is theirs.
    """
    rng, parts = np.random.default_rng(seed), ([], [], [])
    for user in range(600):
        taste, part = user % 3, max(user // 3 % 8 - 5, 0)
        for kind in range(3):
            items = rng.permutation(30) + 30 * kind
            words = ["loved it", "wonderful"] if kind == taste else ["hated it", "awful"]
            parts[0].extend(
                (user, item, rng.choice(words)) for item in items[: 20 if kind == taste and not part else 4]
            )
            if kind == taste and part:
                parts[part].append((user, items[-1], ""))
    return [reviews_of(rows, "text") for rows in parts]


def test_the_gate_with_true_text_clearly_beats_the_gate_with_shuffled_text(reviews_of):
    # The gate can only act on words once the hops have smoothed away each node's own vector: hence many hops,
    # and a penalty that makes remembering each user dear.
    runs = []
    for seed in range(10, 14):
        reviews, *held_out = tasting_club(seed, reviews_of)
        model = egcf.EGCFPaper(hops=8, l2=0.2, learning_rate=0.03, steps=250, patience=250, seed=seed)
        splits = (egcf.Split(rows, *held_out) for rows in (reviews, shuffled_text(reviews, seed)))
        runs.append([egcf.evaluate(model, split).metrics["ndcg@10"] for split in splits])
    true, shuffled = np.transpose(runs)
    assert (true > shuffled).sum() >= 3
    assert true.mean() > 1.25 * shuffled.mean()
