"""A recommender that reads customer reviews.

Names are imported on first use, so that opening a model and recommending never loads PyTorch.
"""

import os
from pkgutil import resolve_name
from typing import Any

from egcf.models import MODELS

# After each product, OpenBLAS's threads spin on the cores that our kernels need next, which halves the speed of
# listing. NumPy reads this when it is first imported.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

_PUBLIC = {
    path.rpartition(":")[2]: path
    for path in (
        "egcf.errors:EgcfError",
        "egcf.reviews.reading:read_reviews",
        "egcf.reviews.reading:read_items",
        "egcf.reviews.reading:read_ids",
        "egcf.databases:Query",
        "egcf.databases:write_table",
        "egcf.reviews.reviews:Reviews",
        "egcf.reviews.preparation:prepare",
        "egcf.reviews.preparation:statistics",
        "egcf.reviews.splits:Split",
        "egcf.reviews.splits:split",
        "egcf.recommender.recommender:Recommender",
        "egcf.recommender.recommender:load",
        "egcf.experiments.evaluation:evaluate",
        "egcf.experiments.comparison:compare",
        "egcf.experiments.tuning:tune",
        "egcf.experiments.outside:score",
        "egcf.experiments.text_check:check_text",
        "egcf.cluster.cluster:Cluster",
        *MODELS.values(),
    )
}
__all__ = [name for name in _PUBLIC if name != "Cluster"]  # `import *` must not need an extra.


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'egcf' has no attribute {name!r}")
    return resolve_name(_PUBLIC[name])


def __dir__() -> list[str]:
    return list(_PUBLIC)
