from dataclasses import replace
from functools import cache
from typing import get_args

import pytest

import egcf
from egcf.recommender.blend import Term
from egcf.recommender.scorers import Vectors

EVERY_TERM = {"steps": 25, "weights": dict.fromkeys(get_args(Term), 0.3), "text_weight": 30, "ridge": 100}
KINDS = {
    "dense": lambda: egcf.EGCF(**EVERY_TERM),
    "sparse": lambda: egcf.EGCF(**EVERY_TERM, dense_limit=0),
    "paper": lambda: egcf.EGCFPaper(steps=25),
    "authors": lambda: egcf.EGCFAuthors(steps=25),
    "lightgcn": lambda: egcf.LightGCN(steps=25),
    "ease": lambda: egcf.EASE(recency=True),
    "itemknn": lambda: egcf.ItemKNN(),
    "gfcf": lambda: egcf.GFCF(factors=16, low_pass=0.3),
    "mostpop": lambda: egcf.MostPop(),
}


@pytest.fixture(scope="session")
def of_kind(shop, shop_items):
    return cache(lambda kind: KINDS[kind]().fit(shop, shop_items))


@pytest.fixture(params=KINDS)
def additive(request, of_kind):
    """Each kind of model whose score is a sum over the user's reviews."""
    return of_kind(request.param)


@pytest.fixture(scope="session")
def fitted(shop, shop_items):
    return egcf.EGCF(steps=25).fit(shop, shop_items)


@pytest.fixture(scope="session")
def vectors_only(of_kind):
    model = of_kind("lightgcn")
    return replace(model, scorer=Vectors(model.scorer.user[:, 0], model.scorer.item))
