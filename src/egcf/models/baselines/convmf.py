"""ConvMF (Kim et al., 2016): factors that predict ratings, with each item's drawn towards what its reviews say.

L = ½ Σ (y_ui − p_u·q_i)² + (λ_U/2) Σ |p_u|² + (λ_V/2) Σ ω_i |q_i − g(X_i)|²,  ω_i ∝ √d_i

`g` is a convolutional network over the item's reviews `X_i`. A step solves for all `p`, then for all `q`, and then
fits `g` to `q` by RMSprop.
"""

from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import conv1d, embedding

from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.recommender.scorers import Vectors
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.text.tokens import item_documents
from egcf.timing import timed
from egcf.training.network import Network, array
from egcf.training.settings import TrainingSettings

_WINDOWS = (3, 4, 5)
_WORDS, _WORD_WIDTH, _HIDDEN, _PASSES = 8_000, 64, 200, 5
_STRENGTHS = (1, 5, 25, 75, 150)


class ConvMFSettings(TrainingSettings):
    learning_rate: float = setting(0.001, "RMSprop's step size.", gt=0)
    batch_size: int = setting(128, "Items in a batch of RMSprop.", ge=1)
    epochs: int = setting(20, "The most rounds of both solves and five passes of RMSprop; a step is one round.", ge=1)
    width: int = setting(64, "Width of the factors.", ge=1, le=1024)
    user_penalty: float = setting(25, "λ_U.", _STRENGTHS, gt=0)
    item_penalty: float = setting(25, "λ_V, the pull of an item's factors towards its text.", _STRENGTHS, gt=0)
    filters: int = setting(50, "Filters for each window of 3, 4 and 5 words.", (25, 50, 100, 150), ge=1, le=1024)
    dropout: float = setting(0.2, "Share of the text network's hidden layer that is dropped.", (0.1, 0.5), ge=0, lt=1)
    document_words: int = setting(300, "Words read of each item's reviews.", ge=max(_WINDOWS), le=10_000)


class ConvMFNetwork(Network):
    p: Tensor
    q: Tensor
    g: Tensor

    def __init__(self, reviews: Reviews, settings: ConvMFSettings, documents: np.ndarray) -> None:
        super().__init__(settings)
        rated = reviews.take(~np.isnan(reviews.rating))
        self.settings, self.ratings = settings, rated.matrix(rated.rating)
        self.documents = self.tensor(documents[:, : max(np.count_nonzero(documents.any(axis=0)), *_WINDOWS)])
        self.omega = np.sqrt(reviews.item_degree) / np.sqrt(reviews.item_degree).mean()
        self.words = nn.Parameter(0.1 * self.normal(int(documents.max()) + 1, _WORD_WIDTH))
        self.filters = nn.ParameterList(self.xavier(settings.filters, size * _WORD_WIDTH) for size in _WINDOWS)
        self.b1, self.b2, self.b3 = map(self.zeros, (len(_WINDOWS) * settings.filters, _HIDDEN, settings.width))
        self.W2, self.W3 = self.xavier(len(self.b1), _HIDDEN), self.xavier(_HIDDEN, settings.width)
        for n, value in enumerate(list(self.parameters())):
            self.register_buffer(f"square{n}", torch.zeros_like(value))
        self.register_buffer("p", self.tensor(self.rng.random((len(reviews.users), settings.width), np.float32)))
        self.register_buffer("g", self.read_all())
        self.register_buffer("q", self.g.clone())

    def steps_an_epoch(self, settings: TrainingSettings, rows: int) -> int:
        return 1

    def read(self, documents: Tensor) -> Tensor:
        """`g`. Only a filter's best window has a gradient, so the others are looked at without one."""
        with torch.no_grad():
            text = embedding(documents, self.words).mT
        peaks = []
        for size, filters in zip(_WINDOWS, self.filters, strict=True):
            best = conv1d(text, filters.detach().view(-1, size, _WORD_WIDTH).mT).max(2).indices
            window = documents.gather(1, (best[..., None] + torch.arange(size, device=self.device)).flatten(1))
            peaks.append((embedding(window, self.words).view(len(best), *filters.shape) * filters).sum(2))
        hidden = torch.addmm(self.b2, (torch.hstack(peaks) + self.b1).relu(), self.W2).tanh()
        return torch.addmm(self.b3, self.dropout(hidden, self.settings.dropout), self.W3).tanh()

    @torch.no_grad()
    def read_all(self) -> Tensor:
        return torch.cat([self.read(some) for some in self.documents.split(self.settings.batch_size)])

    def learn_from_batch(self, step: int) -> float:
        settings, omega = self.settings, self.tensor(self.omega).float()
        p = ridge_rows(self.ratings, array(self.q), np.full(len(self.p), settings.user_penalty), np.zeros(self.p.shape))
        q = ridge_rows(self.ratings.T.tocsr(), p, settings.item_penalty * self.omega, array(self.g))
        self.p, self.q = self.tensor(p), self.tensor(q)
        for _ in range(_PASSES):
            for items in self.tensor(self.rng.permutation(len(q))).split(settings.batch_size):
                (omega[items, None] * (self.read(self.documents[items]) - self.q[items]) ** 2).mean().backward()
                self._descend()
        self.g = self.read_all()
        user, item = self.ratings.tocoo().coords
        return float(np.sum((self.ratings.data - np.vecdot(p[user], q[item])) ** 2) / max(len(user), 1))

    @torch.no_grad()
    def _descend(self) -> None:
        """One step of RMSprop, whose state is in buffers so that a checkpoint holds it."""
        for n, value in enumerate(self.parameters()):
            assert value.grad is not None
            gradient, value.grad = value.grad + self.settings.weight_decay * value, None
            square = self.get_buffer(f"square{n}").lerp_(gradient**2, 0.1)
            value.addcdiv_(gradient, square.sqrt() + 1e-7, value=-self.settings.learning_rate)

    def scorer(self) -> Vectors:
        return Vectors(array(self.p), array(self.q))


def ridge_rows(ratings: csr_array, other: np.ndarray, penalty: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For each row, the `x` that minimises `Σ (rating − x·other)² + penalty·|x − prior|²`."""
    solved, identity = np.empty(prior.shape, np.float32), np.eye(prior.shape[1])
    for row, span in enumerate(map(slice, ratings.indptr, ratings.indptr[1:])):
        theirs = other[ratings.indices[span]]
        wanted = ratings.data[span] @ theirs + penalty[row] * prior[row]
        solved[row] = np.linalg.solve(theirs.T @ theirs + penalty[row] * identity, wanted)
    return solved


class ConvMF(TrainedModel[ConvMFSettings]):
    name = "convmf"
    Settings = ConvMFSettings
    preset: ClassVar = {"check_every": 1, "patience": 3}
    needs = ("text", "rating")

    def network(self, task: Task, settings: ConvMFSettings) -> ConvMFNetwork:
        with timed("encode"):
            documents = task.once(item_documents, task.reviews, _WORDS, settings.document_words)
        return ConvMFNetwork(task.reviews, settings, documents)
