"""What the hops read from the host, copied to a device once."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import lru_cache, wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch

from egcf.graph.graph import Graph

K = TypeVar("K")
T = TypeVar("T")


def once_a_graph(make: Callable[[Graph, K], T]) -> Callable[[Graph, K], T]:
    """Keeps the result for as long as its graph lives."""
    made: WeakKeyDictionary[Graph, dict[K, T]] = WeakKeyDictionary()

    @wraps(make)
    def get(graph: Graph, key: K) -> T:
        known = made.setdefault(graph, {})
        if key not in known:
            known[key] = make(graph, key)
        return known[key]

    return get


@lru_cache
def constants(values: tuple[float, ...], device: torch.device, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.tensor(values, dtype=dtype, device=device)


@once_a_graph
def on_device(graph: Graph, device: torch.device) -> Any:
    """The `Graph` with a tensor for each array. `user` and `item` are int64, which PyTorch indexes fastest by."""
    names = (part.name for part in fields(graph) if part.name not in ("users", "team"))
    tensors: dict[str, Any] = {name: torch.as_tensor(getattr(graph, name), device=device) for name in names}
    return replace(graph, **tensors | {end: tensors[end].long() for end in ("user", "item")})
