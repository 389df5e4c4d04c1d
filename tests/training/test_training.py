from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import egcf
from egcf.errors import SettingError
from egcf.models.baselines.lightgcn import LightGCNNetwork
from egcf.training.loop import train
from egcf.training.sampling import Sampler


def test_negatives_are_uniform_over_the_items_a_user_lacks(reviews_of):
    rows = [("all", n) for n in range(6)] + [("some", 0), ("some", 2), ("some", 3), ("one", 5)]
    reviews = reviews_of(rows)
    sampler = Sampler(reviews, np.random.default_rng(0))
    user, _ = sampler.pairs(6_000, by_user=True)
    drawn = Counter(zip(np.array(list(reviews.users))[user].tolist(), sampler.lacked(user).tolist(), strict=True))
    expected = {("some", n): 1_000 for n in (1, 4, 5)} | {("one", n): 600 for n in range(5)}
    assert drawn == pytest.approx(expected, rel=0.15)


def test_the_bpr_step_has_the_gradient_of_the_stated_loss(shop):
    settings = egcf.LightGCN(l2=0.5).settings
    network, twin = LightGCNNetwork(shop, settings), LightGCNNetwork(shop, settings.changed(kernels="reference"))
    network.learn_from_batch(1)
    u, i = twin.sampler.pairs(len(shop), by_user=False)
    i, j = i + len(shop.users), twin.sampler.lacked(u) + len(shop.users)
    z, e = twin()[0], twin.embeddings[0]
    penalty = 0.5 / 2 * sum((e[nodes] ** 2).sum(1) for nodes in (u, i, j))
    (torch.nn.functional.softplus((z[u] * (z[j] - z[i])).sum(1)) + penalty).mean().backward()
    torch.testing.assert_close(network.embeddings.grad, twin.embeddings.grad, atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("loss", ["bpr", "softmax"])
def test_each_loss_learns_and_stops_early(shop, loss):
    fitted = egcf.LightGCN(loss=loss).fit(shop)
    assert fitted.held_out["model"]["ndcg"] > 1.5 * fitted.held_out["mostpop"]["ndcg"]
    assert fitted.settings["steps"] < 1_000


def test_the_paper_schedule_checks_every_twenty_epochs(shop):
    parts = egcf.split(shop)
    settings = egcf.LightGCN(schedule="paper", epochs=40).fit(parts.train, validation=parts.validation).settings
    assert (settings["batch_size"], settings["l2"], settings["learning_rate"]) == (256, 0, 0.001)
    assert settings["steps"] / np.ceil(len(parts.train) / 256) in (20, 40)
    assert egcf.LightGCN(schedule="paper").settings.epochs == 400
    assert (egcf.EGCFPaper(schedule="paper").settings.l2, egcf.EGCF(schedule="paper").settings.learning_rate) == (
        0,
        0.001,
    )


def test_a_diverging_run_stops_with_a_message(shop):
    with pytest.raises(SettingError, match="diverged"):
        egcf.LightGCN(learning_rate=1e30).fit(shop)


def test_averaging_keeps_the_mean_of_the_states_and_leaves_the_steps_as_they_are(shop):
    def trained(held_out=None, **settings):
        model = egcf.LightGCN(width=8, **settings)
        network = model.network(model.task(shop, None), model.settings)
        steps = train(network, model.settings, len(shop), held_out)
        return steps, network.embeddings.detach().numpy()

    states = [trained(steps=steps)[1] for steps in (1, 2, 3)]
    np.testing.assert_allclose(trained(steps=3, averaging=10)[1], np.mean(states, axis=0), atol=1e-6)
    rising = iter(range(3))
    held_out = SimpleNamespace(accuracy=lambda scorer: {"ndcg": next(rising)})
    steps, kept = trained(held_out, steps=3, averaging=10, check_every=1)
    assert steps == 3
    np.testing.assert_allclose(kept, np.mean(states, axis=0), atol=1e-6)
