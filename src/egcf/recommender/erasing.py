"""Taking users out of a model. It keeps only a digest of each, by which it drops their rows from later updates."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from egcf.ranking.fallback import popular_scores
from egcf.recommender.blend import Blend, graph_of, with_graph
from egcf.recommender.hops import FrozenHops
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Vocabulary, digest
from egcf.text.cache import forget
from egcf.text.encoders import Tfidf
from egcf.text.said import Said

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender


def without_users(reviews: Reviews, digests: Collection[str]) -> Reviews:
    return _of_users(reviews, _others(reviews, digests)) if digests else reviews


def erased(model: Recommender, digests: Collection[str]) -> Recommender:
    """Without these users' ids, reviews and vectors. Sums over many users, such as the hop, stay until a fit."""
    forget(digests)
    if new := set(digests).difference(model.erased):
        model = replace(model, erased=tuple(sorted([*model.erased, *new])))
    if not new or (users := _others(model.reviews, new)).all():
        return model
    rows = users[model.reviews.user]
    reviews, gone = _of_users(model.reviews, users), model.reviews.take(~rows)
    scorer = model.scorer.keeping(users, rows)
    if graph := graph_of(scorer):
        scorer = with_graph(scorer, _graph_without(graph, gone, reviews))
    if isinstance(scorer, Blend) and scorer.said:
        scorer = replace(scorer, said=_said_without(scorer.said, gone, reviews))
    since_fit = model.since_fit | {"erased_users": model.since_fit.get("erased_users", 0) + int((~users).sum())}
    return replace(model, reviews=reviews, scorer=scorer, popular=popular_scores(reviews), since_fit=since_fit)


def _others(reviews: Reviews, digests: Collection[str]) -> np.ndarray:
    digests = set(digests)
    return np.array([digest(user) not in digests for user in reviews.users], bool)


def _of_users(reviews: Reviews, users: np.ndarray) -> Reviews:
    kept, index = reviews.take(users[reviews.user]), np.cumsum(users, dtype=np.int32) - 1
    return replace(kept, users=Vocabulary(reviews.users.ids.take(users)), user=index[kept.user])


def _texts(*parts: Reviews) -> int:
    return sum(int(part.text.filled.sum()) for part in parts)


def _graph_without(graph: FrozenHops, gone: Reviews, left: Reviews) -> FrozenHops:
    """Clears the vectors of items that only they reviewed, and drops the words that were mostly theirs."""
    if not left.item_degree[gone.item].all():
        had = left.item_degree > 0
        graph = replace(graph, item_layers=graph.item_layers * had[:, None, None], item=graph.item * had[:, None])
    if graph.gating is None or not isinstance(text := graph.gating.encoder.text, Tfidf):
        return graph
    kept = ~text.lexicon.mostly_from(gone.text, _texts(gone, left))
    encoder = replace(graph.gating.encoder, text=Tfidf(text.lexicon.keeping(kept), text.basis[kept]))
    return replace(graph, gating=replace(graph.gating, encoder=encoder))


def _said_without(said: Said, gone: Reviews, left: Reviews) -> Said:
    """Also clears an item that nobody else reviewed, whose sums were theirs alone."""
    said = said.without(gone)
    if not left.item_degree[gone.item].all():
        said = said.reindexed(np.where(left.item_degree > 0, np.arange(len(left.items)), -1))
    kept = ~said.lexicon.mostly_from(gone.text, _texts(gone, left))
    return said if kept.all() else replace(said, lexicon=said.lexicon.keeping(kept), words=said.words[:, kept])
