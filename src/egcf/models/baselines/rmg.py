"""RMG, "reviews meet graphs" (Wu et al., 2019). Each `pool` is a weighted mean with attention of its own:

sentence = pool(ReLU(conv(words)))     review = pool(ReLU(conv(sentences)))     t_v = pool(reviews of v)
a_v = pool({x_n : n near v})           g_v = pool({x_n ‖ a_n : n near v})       x_v is the id embedding
s_ui = w·((t_u ‖ x_u ‖ g_u) ⊙ (t_i ‖ x_i ‖ g_i)) + b

It learns by the squared error of `ReLU(s_ui)` against the rating, and ranks by `s_ui`. Nothing is padded.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, pad

from egcf.graph.links import softmax_by
from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.recommender.scorers import Vectors
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.text.tokens import Ragged, review_sentences
from egcf.timing import timed
from egcf.training.network import Network, biased_vectors
from egcf.training.settings import TrainingSettings

_WORDS, _WORD_WIDTH = 20_000, 64
_NODES_A_BLOCK = 1_000


class RMGSettings(TrainingSettings):
    learning_rate: float = setting(0.005, "Adam's step size.", (1e-4, 1e-3, 0.01, 0.1), gt=0)
    weight_decay: float = setting(1e-3, "Keeps the ids from learning each rating by heart.", (1e-4, 1e-3, 0.01), ge=0)
    batch_size: int = setting(512, "Ratings a step.", ge=1)
    width: int = setting(100, "Width of the filters, the attention and the id embeddings.", ge=1, le=1024)
    dropout: float = setting(0.2, "Share dropped after the word vectors and each convolution.", ge=0, lt=1)
    node_reviews: int = setting(15, "The latest reviews read of each user and item.", ge=1)
    review_sentences: int = setting(5, "Sentences read of each review.", ge=1)
    sentence_words: int = setting(30, "Words read of each sentence.", ge=1)
    neighbours: int = setting(20, "The latest neighbours that each user and item attends to.", ge=1)


class Pool(nn.Module):
    """`Σ α x` over each list of rows, with `α = softmax(v·tanh(W x + b))`. An empty list gives zero."""

    def __init__(self, network: Network, width: int, attention: int) -> None:
        super().__init__()
        self.W, self.b, self.v = (
            network.xavier(width, attention),
            network.zeros(attention),
            network.xavier(attention, 1),
        )

    def forward(self, x: Tensor, lists: Ragged) -> Tensor:
        rows, lengths, starts = (
            torch.as_tensor(a, device=x.device) for a in (lists.values, lists.lengths, lists.starts)
        )
        logits = (torch.addmm(self.b, x, self.W).tanh() @ self.v).squeeze(1).index_select(0, rows)
        weight = softmax_by(logits, torch.repeat_interleave(lengths), len(lengths))
        return embedding_bag(rows, x, starts, mode="sum", per_sample_weights=weight)


class Reader(nn.Module):
    """`pool(ReLU(conv(x)))` of sequences that lie back to back, with a window of three."""

    def __init__(self, network: Network, given: int, width: int, rate: float) -> None:
        super().__init__()
        self.W, self.b, self.pool = network.xavier(3 * given, width), network.zeros(width), Pool(network, width, width)
        self.drop = lambda x: network.dropout(x, rate)

    def forward(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        # A row of zeros lies between each sequence and the next, so no window reaches across.
        place = np.arange(len(x)) + np.repeat(np.arange(len(lengths)), lengths)
        spaced = x.new_zeros(len(x) + len(lengths), x.shape[1]).index_copy(0, torch.as_tensor(place).to(x.device), x)
        spaced, (before, at, after) = pad(spaced, (0, 0, 1, 1)), self.W.chunk(3)
        seen = torch.addmm(self.b, spaced[1:-1], at).addmm_(spaced[:-2], before).addmm_(spaced[2:], after)
        return self.pool(self.drop(seen.relu_()), Ragged(place, lengths))


class RMGNetwork(Network):
    def __init__(self, reviews: Reviews, settings: RMGSettings, sentences: Ragged, words: Ragged) -> None:
        super().__init__(settings)
        self.settings, self.sentences, self.words, width = settings, sentences, words, settings.width
        self.ends, self.rating = (reviews.user, reviews.item), reviews.rating
        self.rated, sizes = np.flatnonzero(~np.isnan(reviews.rating)), (len(reviews.users), len(reviews.items))
        latest = np.argsort(-np.nan_to_num(reviews.time, nan=-np.inf), kind="stable")

        def by_node(rows: np.ndarray, side: int) -> Ragged:
            node = self.ends[side][rows]
            return Ragged(rows[np.argsort(node, kind="stable")], np.bincount(node, minlength=sizes[side]))

        self.written = [by_node(latest[sentences.lengths[latest] > 0], side) for side in (0, 1)]
        self.edges = [by_node(latest, side) for side in (0, 1)]
        self.vectors = nn.Parameter(self.normal(int(words.values.max(initial=0)) + 1, _WORD_WIDTH))
        self.sentence, self.review = (Reader(self, given, width, settings.dropout) for given in (_WORD_WIDTH, width))
        self.ids = nn.ParameterList(0.03 * self.normal(size, width) for size in sizes)
        self.t, self.a, self.g = (nn.ModuleList(Pool(self, n * width, width) for _ in sizes) for n in (1, 1, 2))
        self.w, self.b = self.xavier(1, 4 * width), self.zeros()
        self.b.data += float(self.rating[self.rated].sum() / max(len(self.rated), 1))

    def read(self, rows: np.ndarray) -> Tensor:
        sentences = self.sentences.take(rows)
        words = self.words.take(sentences.values)
        x = self.dropout(embedding(self.tensor(words.values), self.vectors), self.settings.dropout)
        return self.review(self.sentence(x, words.lengths), sentences.lengths)

    def near(self, side: int, nodes: np.ndarray) -> tuple[np.ndarray, Ragged]:
        """The distinct neighbours of these nodes, and each node's among them."""
        edges = self.edges[side].take(nodes, self.settings.neighbours)
        distinct, which = np.unique(self.ends[1 - side][edges.values], return_inverse=True)
        return distinct, Ragged(which, edges.lengths)

    def own(self, side: int, nodes: np.ndarray) -> Tensor:
        return embedding(self.tensor(nodes), self.ids[side])

    def forward(self, nodes: dict[int, np.ndarray]) -> list[Tensor]:
        """`t ‖ x ‖ g` for some users (side 0) and items (side 1). A review that both have is read once."""
        written = {side: self.written[side].take(some, self.settings.node_reviews) for side, some in nodes.items()}
        rows = np.unique(np.concatenate([lists.values for lists in written.values()]))
        said, found = self.read(rows), []
        for side, some in nodes.items():
            t = self.t[side](said, Ragged(np.searchsorted(rows, written[side].values), written[side].lengths))
            first, among_first = self.near(side, some)
            second, among_second = self.near(1 - side, first)
            a = self.a[1 - side](self.own(side, second), among_second)
            g = self.g[side](torch.hstack([self.own(1 - side, first), a]), among_first)
            found.append(torch.hstack([t, self.own(side, some), g]))
        return found

    def learn_from_batch(self, step: int) -> float:
        if not len(self.rated):
            return 0.0
        rows = self.rated[self.shuffled(len(self.rated), self.settings.batch_size, step, self.settings.seed)]
        user, item = self({side: end[rows] for side, end in enumerate(self.ends)})
        loss = ((((user * item) @ self.w[0] + self.b).relu() - self.tensor(self.rating[rows])) ** 2).mean()
        loss.backward()
        return loss.item()

    @torch.no_grad()
    def scorer(self) -> Vectors:
        def side(n: int) -> Tensor:
            blocks = np.array_split(np.arange(len(self.ids[n])), len(self.ids[n]) // _NODES_A_BLOCK + 1)
            return torch.cat([self({n: block})[0] for block in blocks])

        return biased_vectors(side(0) * self.w, side(1), self.b)


class RMG(TrainedModel[RMGSettings]):
    name = "rmg"
    Settings = RMGSettings
    preset: ClassVar = {"check_every": 5, "patience": 20}
    needs = ("text", "rating")
    paper_rates = (1e-5, 0.1)

    def network(self, task: Task, settings: RMGSettings) -> RMGNetwork:
        with timed("encode"):
            text = task.once(review_sentences, task.reviews, _WORDS, settings.review_sentences, settings.sentence_words)
        return RMGNetwork(task.reviews, settings, *text)
