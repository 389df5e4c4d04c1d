"""What the training loop trains, and the losses of models that score by a dot product."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from egcf.errors import SettingError
from egcf.graph import cpu, reference
from egcf.graph.graph import Graph
from egcf.recommender.hops import FrozenHops, Gating
from egcf.recommender.scorers import Scorer, Vectors
from egcf.reviews.reviews import Reviews
from egcf.training.sampling import Sampler
from egcf.training.settings import GraphSettings

_SOFTMAX_GROUPS = 16


class Network(nn.Module, ABC):
    @abstractmethod
    def learn_from_batch(self) -> float:
        """Draws a batch, leaves its gradients on the parameters and returns its loss."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """The present state, in the form that is quickest to rank with."""

    def finished(self) -> Scorer:
        """The present state, in the form that is saved."""
        return self.scorer()


class GraphNetwork(Network):
    """A network whose `forward()` gives branches × nodes × width, and whose score is the dot product.

    `hops` is the module of graph operations to call: `graph.cpu` or `graph.reference`.
    """

    def __init__(self, reviews: Reviews, settings: GraphSettings, branches: int) -> None:
        super().__init__()
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise SettingError("PyTorch finds no CUDA device here. Use --device cpu.")
        self.device = "cuda" if settings.device == "cuda" else "cpu"
        self.hops = cpu if (settings.kernels, self.device) == ("fused", "cpu") else reference
        self.settings, self.graph, self.sampler = settings, Graph.of(reviews), Sampler(reviews, settings.seed)
        self.generator = torch.Generator().manual_seed(settings.seed)
        self.embeddings = self.xavier(branches, self.graph.nodes, settings.width)

    def xavier(self, *shape: int) -> nn.Parameter:
        spread = (2 / sum(shape[-2:])) ** 0.5
        return nn.Parameter((spread * torch.randn(shape, generator=self.generator)).to(self.device))

    def learn_from_batch(self) -> float:
        settings = self.settings
        user, item = self.sampler.pairs(settings.batch(self.graph.edges), by_user=settings.schedule == "paper")
        if not len(user):
            return 0.0
        item = item + self.graph.users
        loss, used = (self._bpr if settings.loss == "bpr" else self._softmax)(self(), user, item)
        loss.backward()
        # The gradient of (l2 / 2)·|layer 0|² over the batch, added in one pass instead of through autograd.
        uses = self._tensor(np.bincount(used, minlength=self.graph.nodes).astype(np.float32))
        assert self.embeddings.grad is not None
        self.embeddings.grad.addcmul_(self.embeddings.detach(), uses[:, None], value=settings.l2 / len(user))
        return loss.item()

    def _bpr(self, z: Tensor, user: np.ndarray, item: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """`softplus(s_uj − s_ui)`, with `j` an item that the user lacks. Also returns the nodes it used."""
        both = np.concatenate([item, self.sampler.lacked(user) + self.graph.users])
        had, lacked = self.hops.pair_scores(z, self._tensor(np.tile(user, 2)), self._tensor(both)).view(2, -1)
        return softplus(lacked - had).mean(), np.concatenate([user, both])

    def _softmax(self, z: Tensor, user: np.ndarray, item: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """`−log(exp s_ui / (exp s_ui + Σ_j exp s_uj))`, with `j` drawn uniformly for a whole group of users.

        The sum is the same for all of a user's pairs, so it is computed once a user.
        """
        distinct, which = np.unique(user, return_inverse=True)
        groups = np.resize(distinct, _SOFTMAX_GROUPS * -(-len(distinct) // _SOFTMAX_GROUPS))
        drawn = self.sampler.rng.choice(self.sampler.items, _SOFTMAX_GROUPS * self.settings.negatives)
        picked = z.index_select(1, self._tensor(np.concatenate([groups, drawn + self.graph.users])))
        left, right = (
            side.reshape(_SOFTMAX_GROUPS, -1, z.shape[0] * z.shape[2])
            for side in picked.transpose(0, 1).split([len(groups), len(drawn)])
        )
        rivals = torch.logsumexp(left @ right.mT, dim=2).flatten().index_select(0, self._tensor(which))
        had = self.hops.pair_scores(z, self._tensor(user), self._tensor(item))
        return softplus(rivals - had).mean(), np.concatenate([user, item])

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def scorer(self) -> Vectors:
        with torch.no_grad():
            vectors = array(self().transpose(0, 1).flatten(1))
        return Vectors(vectors[: self.graph.users], vectors[self.graph.users :])

    def freeze(self, layers: Tensor, weights: tuple[float, ...], gating: Gating | None = None) -> FrozenHops:
        """From layers 0 to L: layers × branches × nodes × width."""
        by_node, users = layers.transpose(1, 2), self.graph.users
        item = torch.tensordot(layers.new_tensor(weights), by_node[:, users:], dims=1).flatten(1)
        return FrozenHops(weights, array(by_node[0, :users]), array(by_node[:-1, users:]), array(item), gating)


def array(tensor: Tensor) -> np.ndarray:
    """A copy, so that it keeps no larger tensor alive."""
    return np.array(tensor.detach().cpu().numpy(), order="C")
