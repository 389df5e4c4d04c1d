"""Text through a pretrained model from the Hugging Face hub or a folder."""

from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from egcf.errors import SettingError
from egcf.extras import extra
from egcf.progress import progress
from egcf.reviews.strings import Strings
from egcf.text.cache import VectorCache

OPINION_MODEL = "nlptown/bert-base-multilingual-uncased-sentiment"
MAX_TOKENS = 256
_BATCH = 32


def embed(model: str, texts: Strings, writers: Strings | None = None) -> np.ndarray:
    """One vector for each text. The model is loaded only if some are not in the cache.

    The cache is used only if the texts' `writers` are named, so that it can forget them. A visitor leaves no trace.
    """
    if not len(texts):
        return np.zeros((0, 0), np.float32)
    model = OPINION_MODEL if model == "opinion" else model
    if writers is None:
        network = _kept_loaded(model, _identity(model))
        return np.asarray(network.encode(list(texts), batch_size=_BATCH, show_progress_bar=False), np.float32)
    with closing(VectorCache(_identity(model))) as cache:
        cache.credit(texts, writers)
        found = {text: cache.get(text) for text in set(texts)}
        # Batches of one length waste no work on padding; the longest go first, so time left only falls.
        missing = sorted((text for text, vector in found.items() if vector is None), key=len, reverse=True)
        if missing:
            network = _load(model)
            with progress("Encoding reviews", len(missing)) as advance:
                for start in range(0, len(missing), _BATCH):
                    batch = missing[start : start + _BATCH]
                    vectors = network.encode(batch, batch_size=_BATCH, show_progress_bar=False)
                    cache.put(batch, vectors)
                    found.update(zip(batch, vectors, strict=True))
                    advance(len(batch))
    return np.array([found[text] for text in texts], np.float32)


def _identity(model: str) -> str:
    """A folder can be overwritten with another model, so its files' sizes and dates are part of its name."""
    files = sorted(path for path in Path(model).rglob("*") if path.is_file())
    return repr((model, MAX_TOKENS, [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]))


@lru_cache(1)
def _kept_loaded(model: str, identity: str) -> Any:
    return _load(model)


def _load(model: str) -> Any:
    with extra("pretrained", f"The encoder {model!r} is none of ours, such as tfidf, and a pretrained model"):
        from sentence_transformers import SentenceTransformer
    try:
        # Remote code and pickled weights can both run anything. The option covers only the transformer itself.
        with patch("torch.load", side_effect=ValueError("some of its weights are pickled")):
            network = SentenceTransformer(model, trust_remote_code=False, model_kwargs={"use_safetensors": True})
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise SettingError(
            f"Cannot load the encoder {model!r}. Give tfidf, opinion, given, none, or the name or folder of a "
            f"sentence-transformers model with safetensors weights and no code of its own. ({cause})"
        ) from error
    with suppress(AttributeError):  # Static word vectors have no limit to set.
        network.max_seq_length = min(network.max_seq_length or MAX_TOKENS, MAX_TOKENS)
    return network
