"""Checks the Triton kernels on a CUDA device, then times them against the plain PyTorch reference there.

python benchmarks/gpu.py [--rows N]

The graph is synthetic, the model is `egcf-paper`, and the review vectors are random. The reference needs a device with
tens of GiB at 10 million rows; where it runs out of memory, that is reported.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import torch

import egcf
from egcf.graph import cuda
from egcf.graph.graph import Graph
from egcf.models.egcf import EGCFNetwork
from egcf.reviews.reviews import Reviews
from egcf.text.edges import EdgeEncoder
from egcf.training.loop import train
from speed import hop_traffic, seconds
from synthetic import synthetic_reviews

STEPS = 10


def clock(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    return seconds(lambda: (work(), torch.cuda.synchronize()))


def measure(reviews: Reviews, kernels: str, device: str) -> tuple[float, float, float]:
    """Milliseconds for a whole training step and for its projection and hops alone, and the peak GiB."""
    settings = egcf.EGCFPaper(kernels=kernels, device=device, steps=STEPS).settings
    vectors = np.random.default_rng(0).standard_normal((len(reviews), settings.text_width), np.float32)
    network = EGCFNetwork(reviews, settings, EdgeEncoder.fit("none", reviews, 1, 0)[0], vectors)
    train(network, settings.changed(steps=2), len(reviews), None)  # Compiles the kernels.
    torch.cuda.reset_peak_memory_stats()
    step = clock(lambda: train(network, settings, len(reviews), None)) / STEPS
    peak = torch.cuda.max_memory_allocated() / 2**30
    hops = median(clock(lambda: network().sum().backward()) for _ in range(STEPS))
    return step * 1e3, hops * 1e3, peak


def compare(rows: int, device: str = "cuda") -> None:
    reviews, results = egcf.read_reviews(synthetic_reviews(rows, text=False)), []
    hop_traffic(f"{rows:,} synthetic edges", Graph.of(reviews), cuda, clock, device)
    print("\n| Kernels | A step, ms | Its projection and hops, ms | Peak GiB |\n|---|---|---|---|")
    for kernels in ("fused", "reference"):
        try:
            results.append(measure(reviews, kernels, device))
        except torch.OutOfMemoryError:
            print(f"| {kernels} | out of memory; lower --rows | | |")
        else:
            print(f"| {kernels} |", *(f"{value:.2f} |" for value in results[-1]), flush=True)
    if len(results) == 2:
        print("| Ratio |", *(f"{plain / fused:.1f}× |" for fused, plain in zip(*results, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    given = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device. Without one, `pytest tests/graph` interprets the kernels.")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    tests = [sys.executable, "-m", "pytest", "-q", "tests/graph/test_hops.py", "-k", "triton or cuda"]
    if subprocess.run(tests, cwd=Path(__file__).parents[1]).returncode:
        sys.exit("The kernels' tests did not pass on this device.")
    compare(given.rows)
