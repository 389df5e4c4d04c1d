"""The Numba kernel that encodes a request's reviews in a server, where splitting them in Python is most of the work."""

from collections.abc import Iterable
from functools import partial

import numba
import numpy as np

from egcf.simd import compiled, fixed
from egcf.text.lexicon import Lexicon
from egcf.text.words import ASCII_GAPS, split_words

Array = np.ndarray
_FOLDED = np.frombuffer(ASCII_GAPS.lower(), np.uint8)
_SPACE = ord(" ")
# Words are found by their 64-bit FNV-1a hash. Two of them agree about once in 10¹⁴ look-ups.
_OFFSET, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_serial = partial(compiled, fastmath=True)  # One request is too little work to wake threads for.


class CompiledTfidf:
    def __init__(self, lexicon: Lexicon, basis: Array) -> None:
        slots, words = 4 << len(lexicon.idf).bit_length(), lexicon.words.ids
        self._table = np.zeros(slots, np.uint64), np.zeros(slots, np.int32)
        self._weights = fixed(lexicon.idf), fixed(basis)
        _index(fixed(words.data), fixed(words.starts), fixed(words.ends), *self._table)

    def encode(self, texts: Iterable[str]) -> Array:
        """Must equal `lexicon.weigh(texts) @ basis`."""
        plain = [(text if text.isascii() else _spaced(text)).encode() for text in texts]
        data, sizes = np.frombuffer(b" ".join([*plain, b""]), np.uint8), np.array(list(map(len, plain)), np.int64)
        vectors = np.zeros((len(plain), self._weights[1].shape[1]), np.float32)
        _encode(data, sizes, *self._table, *self._weights, vectors)
        return vectors


def _spaced(text: str) -> str:
    """The kernel splits ASCII only, so each other stretch between spaces is split here."""
    data, pieces, done = text.encode(), [], 0
    other = np.flatnonzero(np.frombuffer(data, np.uint8) > 127)
    if len(other) > len(data) / 20:
        return " ".join(split_words(text))
    for at in other.tolist():
        if at >= done:
            first, end = data.rfind(b" ", 0, at) + 1, data.find(b" ", at) % (len(data) + 1)
            pieces += [data[done:first].decode(), *split_words(data[first:end].decode())]
            done = end
    return " ".join([*pieces, data[done:].decode()])


@numba.njit(inline="always")
def _slot(key: Array, code: np.uint64) -> int:
    """Where `code` is in the table, or would go."""
    slot = np.int64(code >> np.uint64(32)) & (len(key) - 1)
    while key[slot] != 0 and key[slot] != code:
        slot = (slot + 1) & (len(key) - 1)
    return int(slot)


@_serial
def _index(data: Array, starts: Array, ends: Array, key: Array, column: Array) -> None:
    for word in range(len(starts)):
        code = _OFFSET
        for byte in data[starts[word] : ends[word]]:
            code = (code ^ np.uint64(byte)) * _PRIME
        slot = _slot(key, code)
        key[slot], column[slot] = code, word


@_serial
def _encode(data: Array, sizes: Array, key: Array, column: Array, idf: Array, basis: Array, vectors: Array) -> None:
    """`data` is texts of these `sizes`, each followed by a space."""
    count, found, end = np.zeros(len(idf), np.int32), np.empty(len(idf) + 1, np.int32), 0
    for n in range(len(sizes)):
        code, size, start, end = _OFFSET, 0, end, end + sizes[n] + 1
        for raw in data[start:end]:
            byte = _FOLDED[raw]
            if byte != _SPACE:
                code = (code ^ np.uint64(byte)) * _PRIME
                continue
            slot, code = _slot(key, code), _OFFSET
            if key[slot] != 0:
                found[size] = column[slot]
                size += count[column[slot]] == 0
                count[column[slot]] += 1
        vector, square = vectors[n], np.float32(0)
        for word in found[:size]:
            weight = idf[word] * (np.float32(1) + np.log(np.float32(count[word])))
            square, count[word] = square + weight * weight, 0
            for d in range(len(vector)):
                vector[d] += weight * basis[word, d]
        vector /= max(np.sqrt(square), np.float32(1e-12))
