"""MultiVAE (Liang et al., 2018), a variational autoencoder of each user's row `r_u`:

h = tanh(W₁ dropout(r_u / |r_u|) + b₁),  (μ, log σ²) = W₂h + b₂,  z = μ + σ ⊙ ε,  s_u = W₄ tanh(W₃z + b₃) + b₄
L = −Σ_{i∈I_u} log softmax(s_u)_i + β·KL(z ‖ Normal(0, I))

It scores with `z = μ`.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.recommender.scorers import Vectors
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import Network, biased_vectors
from egcf.training.settings import TrainingSettings


class MultiVAESettings(TrainingSettings):
    learning_rate: float = setting(0.003, "The autoencoder's step size.", (3e-4, 1e-3, 3e-3, 0.01), gt=0)
    batch_size: int = setting(512, "Users a step.", ge=1)
    hidden: int = setting(300, "Width of the hidden layers.", (300, 600), ge=1, le=4_096)
    latent: int = setting(200, "Width of `z`.", (100, 200, 300), ge=1, le=4_096)
    dropout: float = setting(0.5, "Share of a user's items that is hidden from the encoder.", ge=0, lt=1)
    beta: float = setting(0.2, "The most that β, the weight of the KL term, grows to.", ge=0)
    anneal_steps: int = setting(200_000, "β is the step over this.", (200, 2_000, 20_000, 200_000), ge=1)
    weight_decay: float = setting(0, "Penalty on the autoencoder's weights.", (0, 1e-5, 1e-4, 1e-3, 0.01), ge=0)


class MultiVAENetwork(Network):
    def __init__(self, reviews: Reviews, settings: MultiVAESettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.rows = reviews.matrix((reviews.user_degree[reviews.user] ** -0.5).astype(np.float32))
        items, hidden, latent = len(reviews.items), settings.hidden, settings.latent
        self.W1, self.b1 = self.xavier(items, hidden), self.zeros(hidden)
        self.W2, self.b2 = self.xavier(hidden, 2 * latent), self.zeros(2 * latent)
        self.W3, self.b3 = self.xavier(latent, hidden), self.zeros(hidden)
        self.W4, self.b4 = self.xavier(hidden, items), self.zeros(items)

    def steps_an_epoch(self, settings: TrainingSettings, rows: int) -> int:
        return super().steps_an_epoch(settings, self.rows.shape[0])

    def encode(self, users: np.ndarray) -> tuple[Tensor, ...]:
        """μ and log σ²."""
        rows = self.rows[users]
        item, start, x = (self.tensor(part) for part in (rows.indices, rows.indptr[:-1], rows.data))
        h = embedding_bag(item, self.W1, start, mode="sum", per_sample_weights=self.dropout(x, self.settings.dropout))
        return torch.addmm(self.b2, (h + self.b1).tanh(), self.W2).chunk(2, dim=1)

    def decode(self, z: Tensor) -> Tensor:
        return torch.addmm(self.b3, z, self.W3).tanh()

    def learn_from_batch(self, step: int) -> float:
        settings = self.settings
        users = self.shuffled(self.rows.shape[0], settings.batch_size, step, settings.seed)
        mean, log_variance = self.encode(users)
        z = mean + (log_variance / 2).exp() * self.normal(*mean.shape)
        likelihood = torch.addmm(self.b4, self.decode(z), self.W4).log_softmax(1)
        had = likelihood[tuple(self.tensor(axis).long() for axis in self.rows[users].nonzero())]
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        loss = (min(settings.beta, step / settings.anneal_steps) * divergence - had.sum()) / len(users)
        loss.backward()
        return loss.item()

    @torch.no_grad()
    def scorer(self) -> Vectors:
        return biased_vectors(self.decode(self.encode(np.arange(self.rows.shape[0]))[0]), self.W4.T, self.b4)


class MultiVAE(TrainedModel[MultiVAESettings]):
    name = "multivae"
    Settings = MultiVAESettings
    preset: ClassVar = {"patience": 75}
    paper_rates = (1e-5, 1e-2)

    def network(self, task: Task, settings: MultiVAESettings) -> MultiVAENetwork:
        return MultiVAENetwork(task.reviews, settings)
