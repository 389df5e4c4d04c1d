"""Each closed-form baseline against its formula in dense NumPy."""

import numpy as np
import pytest

import egcf
from egcf.errors import SettingError
from egcf.recommender.scorers import Histories


@pytest.fixture(scope="module")
def r(shop):
    return shop.matrix().toarray().astype(float)


def scores(model, shop):
    return model.fit(shop).scorer.scores(Histories.of(shop, np.arange(len(shop.users))))


def test_ease(shop, r):
    p = np.linalg.inv(r.T @ r + 30 * np.eye(r.shape[1]))
    b = np.eye(len(p)) - p / np.diag(p)
    np.testing.assert_allclose(scores(egcf.EASE(ridge=30), shop), r @ b, atol=1e-5)
    later = [np.sum((shop.user == user) & (shop.time > time)) for user, time in zip(shop.user, shop.time, strict=True)]
    x = shop.matrix(0.5 ** np.array(later)).toarray()
    np.testing.assert_allclose(scores(egcf.EASE(ridge=30, decay=0.5), shop), x @ b, atol=1e-5)


def test_ease_refuses_what_would_not_fit(shop):
    with pytest.raises(SettingError, match=r"needs about 0\.000\d+ GiB.*itemknn"):
        egcf.EASE(memory_gib=1e-4).fit(shop)


def test_itemknn(shop, r):
    root = np.sqrt(r.sum(axis=0))
    similarity = (r.T @ r) / (np.outer(root, root) + 10) * (1 - np.eye(len(root)))
    np.put_along_axis(similarity, np.argsort(-similarity, axis=1, kind="stable")[:, 7:], 0, axis=1)
    np.testing.assert_allclose(scores(egcf.ItemKNN(neighbours=7, shrink=10), shop), r @ similarity.T, atol=1e-5)


def test_gfcf(shop, r):
    root = np.sqrt(r.sum(axis=0))
    normal = r / np.sqrt(r.sum(axis=1, keepdims=True)) / root
    v = np.linalg.svd(normal)[2][:140].T
    expected = r @ normal.T @ normal + 0.3 * (r / root) @ v @ v.T * root
    np.testing.assert_allclose(scores(egcf.GFCF(factors=140, low_pass=0.3), shop), expected, atol=5e-3)


def test_recent_popularity_follows_what_sells_now(reviews_of):
    rows = [(n, "was", 1_600_000_000 + n) for n in range(12)] + [(n, "is", 1_700_000_000 + n) for n in range(8)]
    reviews = reviews_of([*rows, ("me", "other", 1_500_000_000)], "timestamp")
    assert egcf.MostPop().fit(reviews).recommend("me")["item_id"].tolist() == ["was", "is"]
    assert egcf.MostPop(recency=True).fit(reviews).recommend("me")["item_id"].tolist() == ["is", "was"]
