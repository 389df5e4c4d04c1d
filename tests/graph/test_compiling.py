"""The interpreter runs a kernel as Python, and so cannot tell whether Triton's compiler accepts it."""

import os
import re
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(("capability", "width"), [(80, 64), (90, 64), (90, 5)])
def test_every_triton_kernel_compiles_for_a_device_with_wide_offsets(capability, width, tmp_path):
    pytest.importorskip("triton")
    settings = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, __file__, str(capability), str(width)], env=settings, check=True)


def compile_every_launch(capability, width):
    import torch
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime.jit import JITFunction, mangle_type

    import egcf
    from egcf.graph import cuda, launches
    from egcf.graph.graph import Gate, Graph
    from egcf.reviews.sample import synthetic_shop

    compiled = set()

    def compile_only(kernel, *arguments, grid, warmup, **constants):
        types = dict(zip(kernel.arg_names, map(mangle_type, arguments), strict=False))
        aligned = {(n,): [["tt.divisibility", 16]] for n, kind in enumerate(types.values()) if kind[0] == "*"}
        source = ASTSource(kernel, types | dict.fromkeys(constants, "constexpr"), constants, aligned)
        stages = triton.compile(source, target=GPUTarget("cuda", capability, 32)).asm
        assert stages["cubin"]
        assert not re.search(r"arith\.muli .*i32", stages["ttir"]), f"{kernel} multiplies an offset in 32 bits"
        compiled.add(kernel.__name__)

    JITFunction.run = compile_only
    graph = Graph.of(egcf.read_reviews(synthetic_shop()[0]))
    x, p = (torch.ones(*shape, width, requires_grad=True) for shape in [(2, graph.nodes), (graph.edges,)])
    for reads in ("plain", "correcting"):
        z = cuda.gated_hops(graph, x, p, (1, 1, 1), Gate(reads=reads)) + cuda.plain_hops(graph, x[0], (1, 1))
        cuda.pair_scores(z, torch.arange(4), torch.arange(4)).sum().backward()
    kernels = {name for name, value in vars(launches.kernels).items() if isinstance(value, JITFunction)}
    assert compiled == {name for name in kernels if not name.startswith("_")}


if __name__ == "__main__":
    compile_every_launch(*map(int, sys.argv[1:]))
