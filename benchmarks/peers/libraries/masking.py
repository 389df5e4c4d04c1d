"""Lists for the PyTorch peers, whose models give scores that still include what a user has."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_matrix

_USERS_A_BLOCK = 128


@torch.no_grad()
def unseen_top_k(scores_of: Callable[[torch.Tensor], torch.Tensor], seen: csr_matrix, k: int) -> np.ndarray:
    best = []
    for users in torch.arange(seen.shape[0]).split(_USERS_A_BLOCK):
        scores = scores_of(users)
        scores.numpy()[seen[users.numpy()].nonzero()] = -np.inf
        best.append(scores.topk(k).indices)
    return torch.cat(best).numpy()
