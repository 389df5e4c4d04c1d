"""RecBole's LightGCN and EASE, on its own files, loaders and trainer; and its full-ranking evaluation."""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.dataloader import FullSortEvalDataLoader, TrainDataLoader
from recbole.data.interaction import Interaction
from recbole.sampler import Sampler
from recbole.trainer import Trainer
from recbole.utils import get_model, init_seed

from peers.job import Job
from peers.libraries import base
from peers.libraries.masking import unseen_top_k


def configure(job: Job, parts: tuple[str, ...] = ("train",), **settings: Any) -> Config:
    files = {"data_path": str(job.file("")), "benchmark_filename": list(parts)}
    return Config(job.model, "rows", config_dict=files | {"use_gpu": False, "topk": [job.k]} | settings)


def read(job: Job) -> Any:
    return create_dataset(configure(job)).build()[0]


class Peer(base.Peer):
    def __init__(self, job: Job, rows: Any, **settings: Any) -> None:
        config = configure(job, **settings)
        init_seed(config["seed"], config["reproducibility"])
        self.users, self.items = (rows.field2id_token[name][1:] for name in ("user_id", "item_id"))  # 0 is padding.
        self.seen, self.model = rows.inter_matrix("csr")[1:, 1:], get_model(job.model)(config, rows)
        if job.model != "EASE":  # EASE is solved as it is made.
            self.loader = TrainDataLoader(config, rows, Sampler(["train"], [rows]).set_phase("train"), shuffle=True)
            self.trainer = Trainer(config, self.model)

    def train(self, epochs: int) -> None:
        for epoch in range(epochs if hasattr(self, "trainer") else 0):
            self.trainer._train_epoch(self.loader, epoch)

    def steps(self, count: int) -> int:
        self.trainer._train_epoch(islice(self.loader, count), 0)
        return len(self.loader)

    def top_k(self, k: int) -> np.ndarray:
        def scores(users: torch.Tensor) -> torch.Tensor:
            return self.model.full_sort_predict(Interaction({"user_id": users + 1})).view(len(users), -1)[:, 1:]

        return unseen_top_k(scores, self.seen, k)


def rank(job: Job) -> None:
    """Evaluates given vectors, at the better of two batch sizes. Its default would be a single user here."""
    parts = "train", "test"
    config = configure(job, parts)
    train, test = create_dataset(config).build()
    sampler, loaders = Sampler(list(parts), [train, test]).set_phase("test"), []
    for users in (32, 128):
        config["eval_batch_size"] = users * train.item_num
        loaders.append(FullSortEvalDataLoader(config, test, sampler))
    model = get_model(job.model)(config, train)
    trainer = Trainer(config, model)
    for kind in ("trained", "unit"):
        vectors = np.load(job.file(f"{kind}.npz"))
        for side, table in (("user", model.user_embedding), ("item", model.item_embedding)):
            table.weight.data[train.token2id(f"{side}_id", vectors[f"{side}s"])] = torch.as_tensor(vectors[side])
        rounds = [job.time(partial(trainer.evaluate, each, load_best_model=False), repeats=1) for each in loaders]
        seconds, metrics = min(rounds, key=lambda each: each[0])
        job.say(vectors=kind, evaluation=seconds, ndcg=float(metrics[f"ndcg@{job.k}"]))


def main(job: Job) -> None:
    if job.task == "rank":
        rank(job)
    else:
        base.run(job, read, partial(Peer, job))
