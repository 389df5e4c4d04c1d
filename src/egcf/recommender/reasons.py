"""A score taken apart into what each of the user's own reviews contributes to it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from egcf.recommender.asking import Audience, UnknownId, known_items
from egcf.recommender.blend import Blend, gating_of
from egcf.recommender.histories import Histories
from egcf.recommender.scorers import Additive, Unsupported
from egcf.reviews.reviews import Reviews
from egcf.text.encoders import NoText
from egcf.text.quotes import quote
from egcf.text.said import Said, fit_lexicon

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender

Opinion = Literal["liked", "mixed", "disliked", "reviewed", "had"]
_STRAY = 0.002
_SENTENCES: dict[Opinion, str] = {
    "liked": "You liked {}",
    "mixed": "You had mixed feelings about {}",
    "disliked": "Related to {}, which you disliked",
    "reviewed": "You reviewed {}",
    "had": "You had {}",
}


@dataclass(frozen=True)
class Reason:
    """One of the user's reviews. `share` is its part of the score, and `words` are shared with the item's reviews.

    Only a rating makes the `opinion` liked, mixed or disliked; without one, it is reviewed, or had if there is no text.
    """

    item_id: str
    title: str
    contribution: float
    share: float
    rating: float | None
    opinion: Opinion
    quote: str
    words: list[str]

    def __str__(self) -> str:
        return _SENTENCES[self.opinion].format(self.title or self.item_id)


@dataclass(frozen=True)
class Explanation:
    """`reasons` come largest first, and with `other` they sum to `score`.

    `other` is owed to no single review: the item's popularity, or a vector that training gave this user.
    """

    user_id: str
    item_id: str
    title: str
    score: float
    reasons: list[Reason]
    other: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def explain(model: Recommender, audience: Audience, item_id: str) -> Explanation:
    scorer, items = additive(model, "explain a score"), known_items(model.reviews, [item_id])
    if not audience.has_reviews().all():
        raise UnknownId(
            f"The model knows no review by the user {audience.ids[0]!r}, who gets popular items. "
            "Give their reviews as a history."
        )
    histories, item = audience.histories(np.arange(1)), int(items[0])
    score, parts = scorer.scores(histories, items).item(), scorer.scores(histories, items, apart=True)[:, 0].tolist()
    order = np.argsort(np.negative(parts), kind="stable")
    reasons = [_reason(model, histories, review, item, parts[review], score) for review in order]
    return Explanation(audience.ids[0], item_id, title(model, item), score, reasons, score - sum(parts))


def top_reasons(
    model: Recommender, audience: Audience, first: int, best: np.ndarray, personal: np.ndarray
) -> dict[str, np.ndarray]:
    """Columns for the lists of the users from `first` on. They are empty where no review raised the score."""
    scorer, rows = additive(model, "give reasons"), []
    for member, (items, has_reviews) in enumerate(zip(best, personal, strict=True), first):
        items = items[items >= 0]
        if not (has_reviews and len(items)):
            rows += [("Popular lately" * bool(model.popular[item] > 0), "", "") for item in items]
            continue
        histories = audience.histories(np.array([member]))
        for item, parts in zip(items, scorer.scores(histories, items, apart=True).T, strict=True):
            reason = _reason(model, histories, parts.argmax(), item, parts.max(), 0)
            rows.append((str(reason), reason.item_id, reason.quote) if reason.contribution > 0 else ("", "", ""))
    return dict(zip(("reason", "reason_item_id", "quote"), np.array(rows, object).reshape(-1, 3).T, strict=True))


def listed(model: Recommender, histories: Histories) -> list[dict[str, Any]]:
    """One user's reviews, newest first."""
    return [
        {
            "item_id": model.reviews.items.ids[histories.item[review]],
            "title": title(model, histories.item[review]),
            "text": histories.text(review),
            "rating": _number(histories.rating[review]),
            "timestamp": _number(histories.time[review]),
        }
        for review in np.argsort(-histories.time, kind="stable")
    ]


def said_in(model: Recommender) -> Said:
    """What is said of each item: as the model stores it, or else summed from its reviews."""
    if isinstance(model.scorer, Blend) and model.scorer.said is not None:
        return model.scorer.said
    reviews, gating = model.reviews, gating_of(model.scorer)
    encoded = (gating.encoder.text, gating.text_vectors) if gating else NoText.fit("none", reviews, 0, 0)
    return Said.of(reviews, *fit_lexicon(reviews, model.settings.get("encoder")), *encoded)


def additive(model: Recommender, job: str) -> Additive:
    if not isinstance(model.scorer, Additive):
        raise Unsupported.job(job)
    return model.scorer


def title(model: Recommender, item: int) -> str:
    return "" if model.items is None else model.items.title[item]


def rating_scale(reviews: Reviews) -> tuple[float, float] | None:
    """Its ends, which a few stray ratings do not move. None if in doubt: all ones, or stars that stop short of five."""
    rated = reviews.rating[~np.isnan(reviews.rating)]
    if not len(rated):
        return None
    lowest, highest = np.quantile(rated, [_STRAY, 1 - _STRAY], method="nearest").tolist()
    lowest, highest = min(lowest, 1), max(highest, 1)
    return None if lowest == highest or 1 < highest < 5 else (lowest, highest)


def _reason(model: Recommender, histories: Histories, review: int, item: int, part: float, score: float) -> Reason:
    own, text, rating = histories.item[review], histories.text(review), float(histories.rating[review])
    opinion: Opinion = "reviewed" if text else "had"
    if (scale := model.rating_scale) and scale[0] <= rating <= scale[1]:
        middle = sum(scale) / 2
        opinion = "liked" if rating > middle else "mixed" if rating == middle else "disliked"
    quoted, words = quote(text, item, model.said) if text else ("", [])
    share, shown = part / abs(score) if score else 0.0, _number(rating)
    return Reason(model.reviews.items.ids[own], title(model, own), part, share, shown, opinion, quoted, words)


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
