"""Each trained baseline against its equations, written out with dense matrices."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.nn.functional import elu, leaky_relu, normalize

import egcf
from egcf.errors import SettingError
from egcf.models.baselines.dgcf import distance_correlations


@pytest.fixture(scope="module")
def small(reviews_of):
    rng = np.random.default_rng(0)
    return reviews_of([(user, item) for user in range(9) for item in rng.choice(7, 1 + user % 4, replace=False)])


@pytest.fixture(scope="module")
def adjacency(small):
    r = torch.tensor(small.matrix().toarray())
    return torch.block_diag(r, r.T).roll(len(r), dims=1)


@pytest.fixture(params=["fused", "reference"])
def network(request, small):
    def build(kind, **settings):
        model = kind(kernels=request.param, width=8, **settings)
        return model.network(model.task(small, None), model.settings)

    return build


def assert_equal_with_gradients(net, expected):
    found, probe = net(), torch.randn(expected.shape, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad((z * probe).sum(), list(net.parameters())) for z in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_bprmf(network, small):
    net, users = network(egcf.BPRMF), len(small.users)
    net.bias.data += torch.arange(len(small.items))
    scorer, e = net.scorer(), net.embeddings[0]
    torch.testing.assert_close(torch.tensor(scorer.user @ scorer.item.T), e[:users] @ e[users:].T + net.bias)


def test_ngcf(network, adjacency):
    net, degree = network(egcf.NGCF, dropout=0), adjacency.sum(1)
    a, layers = adjacency / (degree[:, None] * degree).sqrt(), [net.embeddings[0]]
    for w1, w2 in net.W:
        e = layers[-1]
        layers.append(leaky_relu((a + torch.eye(len(a))) @ e @ w1 + (a @ e * e) @ w2, 0.2))
    assert_equal_with_gradients(net, torch.stack([layers[0], *(normalize(e) for e in layers[1:])]))


def test_gat(network, adjacency):
    net = network(egcf.GAT, dropout=0)
    apart = (adjacency + torch.eye(len(adjacency))) == 0

    def head(z, a, c):
        return leaky_relu((z @ a)[:, None] + z @ c, 0.2).masked_fill(apart, -torch.inf).softmax(1) @ z

    hidden = elu(torch.hstack(list(map(head, (net.embeddings[0] @ net.W[0]).chunk(4, 1), *net.attention[0]))))
    assert_equal_with_gradients(net, head(hidden @ net.W[1], *net.attention[1][:, 0])[None])


def test_dgcf(network, adjacency):
    net = network(egcf.DGCF, hops=2, routings=3)
    final = x = net.embeddings[0].view(-1, 4, 2).transpose(0, 1)
    logits = torch.ones(4, *adjacency.shape)
    for _ in range(2):
        for _ in range(3):
            share = logits.softmax(0) * adjacency
            degree = share.sum(2, keepdim=True)
            out = share / (degree * degree.mT).sqrt() @ x
            logits = logits + (out @ x.tanh().mT).detach()
        x, final = out, final + out
    assert_equal_with_gradients(net, final.transpose(0, 1).flatten(1)[None])
    with pytest.raises(SettingError, match="cannot be cut into 3"):
        network(egcf.DGCF, intents=3)


def test_distance_correlation():
    chunks = np.random.default_rng(0).normal(size=(3, 20, 4))
    chunks[2] = 5 * chunks[1] + 1
    centre = np.eye(20) - 1 / 20
    p, q = (centre @ cdist(x, x) @ centre for x in chunks[:2])
    expected = np.sqrt(np.mean(p * q) / np.sqrt(np.mean(p * p) * np.mean(q * q)))
    np.testing.assert_allclose(distance_correlations(torch.tensor(chunks)), [expected, 1], rtol=1e-4)


def test_multivae(small):
    model = egcf.MultiVAE(hidden=6, latent=3, dropout=0, anneal_steps=100)
    net = model.network(model.task(small, None), model.settings)
    r, state = torch.tensor(small.matrix().toarray()), net.generator.get_state()
    mean, log_variance = ((normalize(r) @ net.W1 + net.b1).tanh() @ net.W2 + net.b2).chunk(2, 1)
    z = mean + (log_variance / 2).exp() * net.normal(*mean.shape)
    noisy, scores = ((at @ net.W3 + net.b3).tanh() @ net.W4 + net.b4 for at in (z, mean))
    divergence = torch.distributions.kl_divergence(
        torch.distributions.Normal(mean, (log_variance / 2).exp()), torch.distributions.Normal(0, 1)
    )
    for step, beta in ((7, 0.07), (90, 0.2)):
        net.generator.set_state(state)
        expected = (beta * divergence.sum(1) - (r * noisy.log_softmax(1)).sum(1)).mean()
        assert net.learn_from_batch(step) == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(torch.tensor(net.scorer().user @ net.scorer().item.T), scores)


def test_dropout_drops_its_share_and_keeps_the_mean(network):
    net, ones = network(egcf.NGCF), torch.ones(100_001)
    dropped = net.dropout(ones, 0.3)
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.3, 1), abs=0.01)
    with torch.no_grad():
        assert net.dropout(ones, 0.3) is ones
