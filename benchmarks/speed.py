"""The fused kernels against the plain PyTorch reference and against the memory's speed, as ratios within one run.

python benchmarks/speed.py [--rows N]
"""

import argparse
import math
import time
from collections.abc import Callable
from statistics import median
from types import ModuleType

import numpy as np
import torch

import data_sets
import egcf
from egcf.graph import cpu, reference
from egcf.graph.graph import Gate, Graph, hop_weights
from egcf.models.egcf import EGCFNetwork
from egcf.reviews.splits import Split
from egcf.text.edges import EdgeEncoder
from egcf.training.loop import train
from synthetic import synthetic_reviews

HOPS = 4


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def hop_traffic(name: str, graph: Graph, module: ModuleType, clock: Callable[..., float], device: str) -> None:
    """A plain hop reads a row, an index and a weight for each slot, and reads and writes a row for each node.

    Rows that are still in a cache count too, so a graph that fits there can outrun the memory.
    """
    x, block = torch.randn(graph.nodes, 64, device=device), torch.ones(2, 2**27, device=device)
    moved, weights = 2 * graph.edges * (256 + 8) + 2 * graph.nodes * 256, hop_weights(HOPS, "mean")
    works = lambda: module.plain_hops(graph, x, weights), block.sum, lambda: block[0].copy_(block[1])
    hop, reading, copying = np.median([[clock(work) for work in works] for _ in range(6)][1:], axis=0)
    ours, memory = HOPS * moved / hop / 1e9, block.nbytes / min(reading, copying) / 1e9
    print(
        f"A plain hop on {name} ({x.nbytes / 1e6:.0f} MB of vectors): {hop / HOPS * 1e3:.1f} ms, {ours:.0f} GB/s. "
        f"The better of reading and copying 1 GiB: {memory:.0f} GB/s. Ratio: {ours / memory:.2f}"
    )


def hops(split: Split) -> None:
    graph = Graph.of(split.train)
    x, d_out = torch.randn(2, graph.nodes, 64, requires_grad=True), torch.randn(2, graph.nodes, 64)
    p = torch.randn(graph.edges, 64, requires_grad=True)

    def both_ways(module: ModuleType) -> float:
        x.grad = p.grad = None
        return seconds(lambda: module.gated_hops(graph, x, p, hop_weights(HOPS, "harmonic"), Gate()).backward(d_out))

    # The two take turns, so that a slow spell of the machine falls on both.
    rounds = [[median(both_ways(module) for _ in range(7)) for module in (cpu, reference)] for _ in range(10)]
    fused, plain = np.median(rounds, axis=0)
    print(f"Baby, both ways: fused {fused * 1e3:.1f} ms, reference {plain * 1e3:.1f} ms: {plain / fused:.1f}×")


def whole_run(split: Split) -> None:
    egcf.evaluate(egcf.EGCFPaper(hops=HOPS, steps=1), split)  # Loads the compiled kernels.
    start = time.perf_counter()
    data_sets.read.cache_clear()
    result = egcf.evaluate(egcf.EGCFPaper(hops=HOPS), data_sets.load("baby", 0))
    ours = time.perf_counter() - start

    settings = egcf.EGCFPaper(hops=HOPS, schedule="paper", kernels="reference", steps=60).settings
    wide = np.random.default_rng(0).normal(size=(len(split.train), 768)).astype(np.float32)
    network = EGCFNetwork(split.train, settings, EdgeEncoder.fit("none", split.train, 1, 0)[0], wide)
    train(network, settings.changed(steps=5), len(split.train), None)
    step = seconds(lambda: train(network, settings, len(split.train), None)) / 60
    steps = 400 * math.ceil(len(split.train) / 256)
    print(f"Whole run, from files to test metrics: {ours:.1f} s, nDCG@10 {result.metrics['ndcg@10']:.4f}")
    print(
        f"Reference at batch 256 with 768-wide vectors: {step * 1e3:.0f} ms a step over 60 steps, extrapolated to "
        f"{step * steps:,.0f} s for 400 epochs ({steps:,} steps, no validation): {step * steps / ours:.0f}×"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the synthetic graph")
    rows = parser.parse_args().rows
    print(f"{torch.get_num_threads()} threads")
    hop_traffic("Gowalla", Graph.of(data_sets.load("gowalla", 0).train), cpu, seconds, "cpu")
    large = Graph.of(egcf.read_reviews(synthetic_reviews(rows, text=False)))
    hop_traffic(f"{rows:,} synthetic edges", large, cpu, seconds, "cpu")
    hops(data_sets.load("baby", 0))
    whole_run(data_sets.load("baby", 0))
