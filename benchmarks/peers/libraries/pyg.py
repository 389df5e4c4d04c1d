"""PyTorch Geometric's LightGCN, trained as its own example trains it.

The example hands it a list of edges, which it normalises again at every hop. A sparse matrix that is normalised
once spares it that work, so it gets that.
"""

from itertools import islice

import numpy as np
import torch
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from peers.job import Job
from peers.libraries import base
from peers.libraries.masking import unseen_top_k


class Peer(base.Peer):
    def __init__(self, rows: base.Rows, layers: int, batch_size: int, penalty: float, learning_rate: float) -> None:
        torch.manual_seed(0)
        self.matrix, self.users, self.items, self.batch_size = rows.matrix, rows.users, rows.items, batch_size
        self.nodes, (user, item) = sum(rows.matrix.shape), rows.matrix.nonzero()
        self.pairs = torch.as_tensor(np.stack([user, item + len(self.users)])).long()
        edges = torch.cat([self.pairs, self.pairs.flip(0)], dim=1)
        self.graph = to_torch_csr_tensor(*gcn_norm(edges, None, self.nodes, add_self_loops=False), self.nodes)
        self.model, self.penalty = LightGCN(self.nodes, 64, layers, normalize=False), penalty
        self.optimiser = torch.optim.Adam(self.model.parameters(), lr=learning_rate)

    def train(self, epochs: int) -> None:
        for _ in range(epochs):
            self.steps(self.pairs.shape[1])

    def steps(self, count: int) -> int:
        batches = torch.randperm(self.pairs.shape[1]).split(self.batch_size)
        for batch in islice(batches, count):
            had = self.pairs[:, batch]
            both = torch.cat([had, torch.stack([had[0], torch.randint(len(self.users), self.nodes, batch.shape)])], 1)
            self.optimiser.zero_grad()
            self.model.recommendation_loss(
                *self.model(self.graph, both).chunk(2), both.unique(), self.penalty
            ).backward()
            self.optimiser.step()
        return len(batches)

    def top_k(self, k: int) -> np.ndarray:
        with torch.no_grad():
            user, item = self.model.get_embedding(self.graph).split(self.matrix.shape)
        return unseen_top_k(lambda users: user[users] @ item.T, self.matrix, k)


def main(job: Job) -> None:
    base.run(job, base.Rows, Peer)
