"""What the training loop trains, and the losses of models that score by a dot product."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from egcf.errors import SettingError
from egcf.graph.graph import Graph
from egcf.graph.links import FusedLinks, Links
from egcf.recommender.hops import FrozenHops, Gating
from egcf.recommender.scorers import Scorer, Vectors
from egcf.reviews.reviews import Reviews
from egcf.team import ALONE, Team
from egcf.training.sampling import Sampler
from egcf.training.settings import PairSettings, TrainingSettings

_SOFTMAX_GROUPS = 16


class Network(nn.Module, ABC):
    """Everything random must come from `rng`, `normal` or `dropout`, so that a run can be repeated and resumed."""

    def __init__(self, settings: TrainingSettings, team: Team = ALONE) -> None:
        super().__init__()
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise SettingError("PyTorch finds no CUDA device here. Use --device cpu.")
        self.device = "cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu"
        self.team, seed = team, (settings.seed + 0x9E3779B9 * team.rank) % 2**32
        self.rng = np.random.default_rng(seed)
        self.generator = torch.Generator(self.device).manual_seed(seed)

    @abstractmethod
    def learn_from_batch(self, step: int) -> float:
        """Draws the batch of this step (from 1), leaves its gradients on the parameters and returns its loss."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """The present state, in the form that is quickest to rank with."""

    def finished(self) -> Scorer:
        """The present state, in the form that is saved."""
        return self.scorer()

    def shared(self, name: str, value: Tensor) -> Sequence[Tensor]:
        """The parts of a parameter, or of its gradient, that every member of the team has."""
        return [value]

    def learn_together(self, step: int) -> float:
        """`learn_from_batch`, with the loss and the gradients of the whole team's batch."""
        loss = self.learn_from_batch(step)
        for name, value in self.named_parameters():
            for part in () if value.grad is None else self.shared(name, value.grad):
                self.team.add_up(part)
        return self.team.sum(loss)

    def steps_an_epoch(self, settings: TrainingSettings, rows: int) -> int:
        return -(-rows // settings.batch(rows))

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def xavier(self, *shape: int) -> nn.Parameter:
        return nn.Parameter((2 / sum(shape[-2:])) ** 0.5 * self.normal(*shape))

    def zeros(self, *shape: int) -> nn.Parameter:
        return nn.Parameter(torch.zeros(shape, device=self.device))

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        """Does nothing under `torch.no_grad()`. One 64-bit draw decides four values, as drawing is the cost."""
        if not rate or not torch.is_grad_enabled():
            return x
        bits = x.new_empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None, generator=self.generator)
        kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= int(rate * 2**16) - 2**15
        return x * kept.to(x.dtype).mul_(1 / (1 - rate))

    def shuffled(self, count: int, size: int, step: int, seed: int) -> np.ndarray:
        """The batch of this step, when each epoch deals `count` things out in a new order, `size` at a time."""
        epoch, place = divmod(step - 1, -(-count // size))
        return np.sort(np.random.default_rng([seed, epoch]).permutation(count)[place * size :][:size])


class GraphNetwork(Network):
    """A network whose `forward()` gives branches × nodes × width, and whose score is the dot product.

    `hops` is the module of graph operations to call: `graph.cpu`, `graph.cuda` or `graph.reference`. In a team, a
    batch's loss and the gradients of `shared` parameters are this member's part of them.
    """

    def __init__(self, reviews: Reviews, settings: PairSettings, branches: int = 1) -> None:
        super().__init__(settings, reviews.team)
        fused = settings.kernels == "fused" or (settings.kernels, self.device) == ("auto", "cpu")
        self.hops = import_module(f"egcf.graph.{self.device if fused else 'reference'}")
        self.settings, self.graph, self.sampler = settings, Graph.of(reviews), Sampler(reviews, self.rng)
        nodes = self.team.sum(self.graph.users) + len(reviews.items)
        spread = (2 / (nodes + settings.width)) ** 0.5  # Xavier's, for the whole team's table.
        self.embeddings = nn.Parameter(spread * self.normal(branches, self.graph.nodes, settings.width))
        self._batch = self.team.share(settings.batch(reviews.total), len(reviews))

    def shared(self, name: str, value: Tensor) -> Sequence[Tensor]:
        return value[:, self.graph.users :].unbind() if name == "embeddings" else [value]

    def links_of(self, reviews: Reviews, self_loops: bool = False) -> Links:
        fused = self.device == "cpu" and self.settings.kernels != "reference"
        return (FusedLinks if fused else Links)(reviews, self.device, self_loops)

    def penalty(self, z: Tensor) -> Tensor | float:
        """A further term of the loss, from what `forward()` gave."""
        return 0.0

    def learn_from_batch(self, step: int) -> float:
        settings = self.settings
        user, item = self.sampler.pairs(self._batch, by_user=settings.draw == "users")
        if not (pairs := self.team.sum(len(user))):
            return 0.0
        z, item = self(), item + self.graph.users
        losses, used = (self._bpr if settings.loss == "bpr" else self._softmax)(z, user, item)
        loss = losses.sum() / pairs + self.penalty(z)
        loss.backward()
        # The gradient of (l2 / 2)·|layer 0|² over the batch, added in one pass instead of through autograd.
        uses = self.tensor(np.bincount(used, minlength=self.graph.nodes).astype(np.float32))
        assert self.embeddings.grad is not None
        self.embeddings.grad.addcmul_(self.embeddings.detach(), uses[:, None], value=settings.l2 / pairs)
        return loss.item()

    def _bpr(self, z: Tensor, user: np.ndarray, item: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Each pair's `softplus(s_uj − s_ui)`, with `j` an item that the user lacks; and the nodes it used."""
        both = np.concatenate([item, self.sampler.lacked(user) + self.graph.users])
        had, lacked = self.hops.pair_scores(z, self.tensor(np.tile(user, 2)), self.tensor(both)).view(2, len(user))
        return softplus(lacked - had), np.concatenate([user, both])

    def _softmax(self, z: Tensor, user: np.ndarray, item: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """`−log(exp s_ui / (exp s_ui + Σ_j exp s_uj))`, with `j` drawn uniformly for a whole group of users.

        The sum is the same for all of a user's pairs, so it is computed once a user.
        """
        distinct, which = np.unique(user, return_inverse=True)
        groups = np.resize(distinct, _SOFTMAX_GROUPS * -(-len(distinct) // _SOFTMAX_GROUPS))
        drawn = self.rng.choice(self.sampler.items, _SOFTMAX_GROUPS * self.settings.negatives)
        picked = z.index_select(1, self.tensor(np.concatenate([groups, drawn + self.graph.users])))
        left, right = (
            side.reshape(_SOFTMAX_GROUPS, len(side) // _SOFTMAX_GROUPS, z.shape[0] * z.shape[2])
            for side in picked.transpose(0, 1).split([len(groups), len(drawn)])
        )
        rivals = torch.logsumexp(left @ right.mT, dim=2).flatten().index_select(0, self.tensor(which))
        had = self.hops.pair_scores(z, self.tensor(user), self.tensor(item))
        return softplus(rivals - had), np.concatenate([user, item])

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


def biased_vectors(user: Tensor, item: Tensor, bias: Tensor) -> Vectors:
    """The scorer of `user_u · item_i + bias_i`."""
    columns = (user, torch.ones_like(user[:, :1])), (item, bias.expand(len(item))[:, None])
    return Vectors(*(array(torch.hstack(side)) for side in columns))
