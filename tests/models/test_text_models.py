"""ConvMF and RMG on synthetic data in which only the words say what a new item is."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.nn.functional import conv1d

import egcf
from egcf.experiments.text_check import shuffled_text
from egcf.models.baselines.convmf import ridge_rows
from egcf.text.tokens import Ragged, item_documents, review_sentences

KINDS = ["spicy chilli pepper", "sweet honey sugar", "sour lemon vinegar"]
PEOPLE = ["sailor", "baker", "farmer"]


@pytest.fixture(scope="module")
def tastes(reviews_of):
    """User and item `n` are of kind `n % 3`, and each item has one review.

    From 600 to 659 that is three stars from a stranger. A user's latest review says who they are, since RMG
    matches an item's words only against the user's words.
    """
    rng = np.random.default_rng(0)

    def review(user, item, stars):
        return user, item, stars, f"It tastes of {rng.choice(KINDS[item % 3].split())}.", "2020-01-01"

    rows = [review(item // 50, item, 5 if item % 3 == item // 50 % 3 else 1) for item in range(600)]
    rows += [review(item, item, 3) for item in range(600, 660)]
    rows += [(user, 700 + user, 3, f"I am a {PEOPLE[user % 3]}.", "2021-01-01") for user in range(12)]
    return reviews_of(rows, "rating", "text", "date")


@pytest.mark.parametrize(
    "model",
    [
        egcf.ConvMF(steps=6, filters=8, width=8, user_penalty=1, item_penalty=25, learning_rate=0.003),
        egcf.RMG(steps=60, width=16, learning_rate=0.02, weight_decay=0.01, node_reviews=1, batch_size=128),
    ],
    ids=lambda model: model.name,
)
def test_only_the_true_text_tells_which_new_items_a_user_will_like(model, tastes):
    def share_of_own_kind(reviews):
        scorer, _ = model.learn(model.task(reviews, None), model.settings)
        best = np.argsort(-scorer.user[:12] @ scorer.item[600:660].T, axis=1)[:, :20]
        return np.mean(best % 3 == np.arange(12)[:, None] % 3)

    assert share_of_own_kind(tastes) > 0.75
    assert share_of_own_kind(shuffled_text(tastes, 0)) < 0.45  # Chance is a third.


def test_convmf_reads_as_a_full_convolution_does_and_has_its_gradient(tastes):
    model = egcf.ConvMF(filters=5, width=4, dropout=0)
    net = model.network(model.task(tastes, None), model.settings)
    text = net.words[net.documents].mT
    peaks = [conv1d(text, filters.view(5, -1, 64).mT).amax(2) for filters in net.filters]
    expected = (((torch.hstack(peaks) + net.b1).relu() @ net.W2 + net.b2).tanh() @ net.W3 + net.b3).tanh()
    found = net.read(net.documents)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(g.mean(), [net.words, *net.filters]) for g in (found, expected))
    torch.testing.assert_close(*gradients)


def test_convmfs_solve_by_hand():
    ratings, other = csr_array([[4.0, 0], [0, 0]]), np.array([[2.0], [9]])
    solved = ridge_rows(ratings, other, np.array([1.0, 3]), np.array([[2.0], [7]]))
    np.testing.assert_allclose(solved, [[(4 * 2 + 2) / (4 + 1)], [7]])


def test_rmg_reads_packed_sentences_as_it_would_each_alone(tastes):
    model = egcf.RMG(width=8, dropout=0)
    reader = model.network(model.task(tastes, None), model.settings).sentence
    lengths, x = np.array([3, 0, 1, 4]), torch.randn(8, 64, generator=torch.Generator().manual_seed(0))
    expected = torch.zeros(4, 8)
    for n, words in enumerate(x.split(lengths.tolist())):
        if len(words):
            seen = conv1d(words.T, reader.W.view(3, 64, 8).permute(2, 1, 0), reader.b, padding=1).relu().T
            expected[n] = ((seen @ reader.pool.W + reader.pool.b).tanh() @ reader.pool.v).softmax(0).T @ seen
    torch.testing.assert_close(reader(x, lengths), expected)


def test_documents_keep_telling_words_in_order(reviews_of):
    rows = [(0, "a", "the red fish"), (1, "a", "red hat"), (0, "b", "fish"), (0, "c", "blue fish"), (0, "d", "")]
    assert item_documents(reviews_of(rows, "text"), 2, 4).tolist() == [[1, 1, 2, 0], [0] * 4, [0] * 4, [0] * 4]


def test_sentences_are_cut_and_rare_words_share_a_number(reviews_of):
    reviews = reviews_of([(0, "a", "Big red hat. Red! Third one."), (0, "b", "?!")], "text")
    sentences, words = review_sentences(reviews, 10, 2, 2)
    assert (sentences.lengths.tolist(), words.lengths.tolist(), words.values.tolist()) == ([2, 0], [2, 1], [0, 1, 1])
    assert Ragged.of([[1, 2, 3], [], [4]]).take(np.array([2, 0, 1]), 2).values.tolist() == [4, 1, 2]
