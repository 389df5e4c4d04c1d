"""One loop for every gradient-trained model: sampling, losses and early stopping."""

import os

# Faulting in small pages takes up to half of a step that makes large tensors. PyTorch reads this at its first one.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
