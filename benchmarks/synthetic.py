"""Seeded synthetic reviews of any size, with one user to 10 rows and one item to 50.

python benchmarks/synthetic.py 1000000 reviews.parquet

Each item has a topic and a quality, and each user two topics that they favour. Degrees are heavy-tailed. A review's
words follow Zipf's law, in three kinds: common ones, those of the item's topic and those of the rating.
"""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FEWEST_ROWS = 5_000  # With fewer, the items are too few for the keenest users.
_TOPICS = 40
_COMMON_WORDS, _TOPIC_WORDS, _RATING_WORDS = 30_000, 500, 100
_WORDS_A_REVIEW = 33
_ROWS_A_CHUNK = 100_000
_FIRST_DAY, _SPAN = 1_420_070_400, 8 * 365 * 86_400


def synthetic_reviews(rows: int, seed: int = 0, text: bool = True) -> pa.Table:
    """`user_id`, `item_id`, `rating`, `timestamp` (Unix seconds) and `text`, in time order, with distinct pairs."""
    if rows < FEWEST_ROWS:
        raise ValueError(f"Ask for at least {FEWEST_ROWS:,} rows.")
    rng, users, items = np.random.default_rng(seed), rows // 10, rows // 50
    topics = min(_TOPICS, items // 25)
    topic, tastes = np.arange(items) * topics // items, rng.integers(topics, size=(users, 2))
    user, item = _pairs(rng, rows, topic, tastes)

    # A user is active from a day of their own, for a year or so.
    when = (rng.random(users)[user] * 0.85 + rng.random(rows) * 0.15) * _SPAN
    order = np.argsort(when)
    user, item, timestamp = user[order], item[order], _FIRST_DAY + when[order].astype(np.int64)
    suits = (tastes[user, 0] == topic[item]) | (tastes[user, 1] == topic[item])
    opinion = 3.4 + suits + rng.normal(0, 0.5, items)[item] + rng.normal(0, 0.4, users)[user] + rng.normal(size=rows)
    rating = opinion.round().clip(1, 5).astype(np.int8)
    return pa.table(
        {
            "user_id": _ids(rng, "u", users).take(user),
            "item_id": _ids(rng, "i", items).take(item),
            "rating": rating,
            "timestamp": timestamp,
        }
        | ({"text": _texts(rng, topic[item], rating)} if text else {})
    )


def _pairs(rng: np.random.Generator, rows: int, topic: np.ndarray, tastes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs that name every user and item. A topic's items are adjacent, so each is a run of `appeal`."""
    users, items = len(tastes), len(topic)
    keenness = np.minimum(rng.lognormal(0, 1.1, users), items / 20)
    appeal = np.append(0, np.cumsum(rng.permutation((np.arange(items) + 10.0) ** -0.8)))
    edges = appeal[np.searchsorted(topic, np.arange(topic[-1] + 2))]

    def choose(user: np.ndarray) -> np.ndarray:
        mood = rng.random(len(user))
        taste = tastes[user, (mood > 0.55).astype(int)]
        low, high = np.where(mood < 0.8, edges[taste], 0), np.where(mood < 0.8, edges[taste + 1], appeal[-1])
        return user * items + (np.searchsorted(appeal, rng.uniform(low, high), "right") - 1).clip(0, items - 1)

    pairs = np.union1d(choose(np.arange(users)), rng.integers(users, size=items) * items + np.arange(items))
    while len(pairs) < rows:
        more = choose(np.repeat(np.arange(users), rng.multinomial(rows - len(pairs), keenness / keenness.sum())))
        pairs = np.sort(np.concatenate([pairs, np.sort(more)]), kind="stable")  # Merges the two sorted runs.
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    return np.divmod(pairs, items)


def _ids(rng: np.random.Generator, prefix: str, count: int) -> pa.Array:
    """Shuffled, so that the order of the ids tells nothing."""
    return pc.binary_join_element_wise(prefix, pa.array(rng.permutation(count)).cast(pa.string()), "")


def _texts(rng: np.random.Generator, topic: np.ndarray, rating: np.ndarray) -> pa.ChunkedArray:
    # One draw from this table gives a word's kind and its rank: 60% common, 25% of the topic, 15% of the rating.
    sizes, shares = (_COMMON_WORDS, _TOPIC_WORDS, _RATING_WORDS), (0.6, 0.25, 0.15)
    chance = np.concatenate([share * _zipf(size) for size, share in zip(sizes, shares, strict=True)])
    table = np.searchsorted(np.cumsum(chance), (np.arange(2**20) + 0.5) / 2**20).astype(np.int32)
    first_rating_word = _COMMON_WORDS + _TOPICS * _TOPIC_WORDS
    words = _words(first_rating_word + 5 * _RATING_WORDS)
    chunks = []
    for first in range(0, len(topic), _ROWS_A_CHUNK):
        about, stars = (column[first : first + _ROWS_A_CHUNK].astype(np.int32) for column in (topic, rating))
        length = np.ceil(rng.gamma(2, _WORDS_A_REVIEW / 2, len(about))).astype(np.int32)
        word = table[rng.integers(len(table), size=length.sum(), dtype=np.int32)]
        to_rating = (_TOPICS - 1 - about) * _TOPIC_WORDS + (stars - 1) * _RATING_WORDS
        topical = (word >= _COMMON_WORDS) * np.repeat(about * _TOPIC_WORDS, length)
        word += topical + (word >= _COMMON_WORDS + _TOPIC_WORDS) * np.repeat(to_rating, length)
        starts = np.append(0, np.cumsum(length)).astype(np.int32)
        chunks.append(pc.binary_join(pa.ListArray.from_arrays(starts, words.take(word)), " "))
    return pa.chunked_array(chunks)


def _zipf(size: int) -> np.ndarray:
    chance = 1 / np.arange(1, size + 1)
    return chance / chance.sum()


def _words(count: int) -> pa.Array:
    """Distinct words made of syllables, the commonest being the shortest."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    two = [first + second for first in syllables for second in syllables]
    return pa.array([*two, *(first + second for first in syllables for second in two)][:count])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes synthetic reviews as Parquet.")
    parser.add_argument("rows", type=int)
    parser.add_argument("output")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.rows < FEWEST_ROWS:
        parser.error(f"rows must be at least {FEWEST_ROWS:,}")
    pq.write_table(synthetic_reviews(given.rows, given.seed), given.output, row_group_size=_ROWS_A_CHUNK)
