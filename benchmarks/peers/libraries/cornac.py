"""Cornac's EASE."""

import numpy as np
import pandas as pd
from cornac.data import Dataset
from cornac.models import EASE

from peers.job import Job
from peers.libraries import base


def read(job: Job) -> Dataset:
    table = pd.read_parquet(job.file("train.parquet"), columns=["user_id", "item_id"])
    return Dataset.from_uir([(*pair, 1.0) for pair in zip(table.user_id.tolist(), table.item_id.tolist(), strict=True)])


class Peer(base.Peer):
    def __init__(self, rows: Dataset, **settings: float) -> None:
        self.rows, self.model = rows, EASE(verbose=False, **settings)
        self.users, self.items = np.array(rows.user_ids), np.array(rows.item_ids)

    def train(self, epochs: int) -> None:
        self.model.fit(self.rows)

    def top_k(self, k: int) -> np.ndarray:
        """Cornac ranks one user at a time."""
        lists = (self.model.recommend(user, k, remove_seen=True, train_set=self.rows) for user in self.rows.user_ids)
        return np.array([[self.rows.iid_map[item] for item in items] for items in lists])


def main(job: Job) -> None:
    base.run(job, read, Peer)
