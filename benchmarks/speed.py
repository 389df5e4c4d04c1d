"""The fused kernels against the plain PyTorch reference, on Baby with 4 hops, as ratios within one run.

python benchmarks/speed.py
"""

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

HOPS = 4


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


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
    print(
        f"Hops, forward and backward: fused {fused * 1e3:.1f} ms, reference {plain * 1e3:.1f} ms: {plain / fused:.1f}×"
    )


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
    print(f"{torch.get_num_threads()} threads")
    hops(data_sets.load("baby", 0))
    whole_run(data_sets.load("baby", 0))
