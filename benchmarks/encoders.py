"""Cost and accuracy of each encoder on Musical Instruments. It needs the `pretrained` extra.

    python benchmarks/encoders.py

Pretrained models are timed on 256 reviews with an empty cache. Accuracy needs all the reviews encoded once.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import data_sets
import egcf
from egcf.reviews.reviews import Reviews
from egcf.text.edges import EdgeEncoder
from egcf.text.pretrained import embed

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def reviews_a_second(name: str, reviews: Reviews) -> float:
    rows = np.arange(len(reviews))
    if name in (MINILM, "opinion"):
        rows = rows[:: len(rows) // 256]
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, EGCF_CACHE=empty):
        EdgeEncoder.fit(name, reviews.take(np.arange(1, 9)), 64, 0)  # Imports and downloads are not timed.
        start = time.perf_counter()
        EdgeEncoder.fit(name, reviews.take(rows), 64, 0)
        return len(rows) / (time.perf_counter() - start)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    reviews = data_sets.read("reviews/musical_instruments.json.gz")
    reviews = replace(reviews, vectors=embed(MINILM, reviews.text, reviews.users.ids.take(reviews.user)))
    print("| Encoder | Reviews a second | `egcf` nDCG@10 | `egcf-paper` nDCG@10 |\n|---|---|---|---|")
    for name in ("none", "tfidf", MINILM, "given", "opinion"):
        accuracy = [
            [egcf.evaluate(kind(encoder=name, seed=seed), egcf.split(reviews, seed=seed)) for seed in range(3)]
            for kind in (egcf.EGCF, egcf.EGCFPaper)
        ]
        figures = " | ".join(f"{np.mean([run.metrics['ndcg@10'] for run in runs]):.4f}" for runs in accuracy)
        rate = "" if name == "none" else f"{reviews_a_second(name, reviews):,.0f}"
        print(f"| `{name}` | {rate} | {figures} |", flush=True)
