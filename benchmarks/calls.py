"""The median time of one call to a saved model, without a server. Histories are ten of its reviews, text included.

python benchmarks/calls.py steam.egcf
"""

import sys
import time

import numpy as np

import egcf

if __name__ == "__main__":
    model, rng = egcf.load(sys.argv[1], mapped=False), np.random.default_rng(0)
    model.warm_up()
    r = model.reviews

    def history(user: str) -> list[tuple]:
        rows = rng.choice(len(r), 40)
        rows = rng.permutation(rows[np.unique(r.item[rows], return_index=True)[1]])[:10]
        return [(user, r.items.ids[r.item[n]], r.text[n], float(r.rating[n]), float(r.time[n])) for n in rows]

    calls = {
        "a known user": (1, lambda: {"users": r.users.ids[rng.integers(len(r.users))]}),
        "a history": (1, lambda: {"history": history("new")}),
        "a history among 16": (16, lambda: {"history": [row for n in range(16) for row in history(f"new {n}")]}),
    }
    for name, (lists, request) in calls.items():
        seconds = []
        for options in [request() for _ in range(300)]:
            start = time.perf_counter()
            list(model.recommend_blocks(**options))
            seconds.append((time.perf_counter() - start) / lists)
        print(f"{name}: {1e6 * np.median(seconds):,.0f} µs")
