import unicodedata

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from egcf.reviews.strings import Strings
from egcf.text.kernels import CompiledTfidf
from egcf.text.lexicon import Lexicon
from egcf.text.words import _word_pattern, split_words

WORDS = ["Great", "TENT", "10", "a", "don’t", "Größe", "cafe\u0301", "Ｗｉｄｅ", "音质很好", "👍", "x_y", "tent " * 30]
texts = st.lists(st.sampled_from([*WORDS, *" \n\t\x1c\xa0,-…"]) | st.text(max_size=3), max_size=40).map("".join)
LEXICON, _ = Lexicon.fit(Strings.of([" ".join(WORDS)] * 2))
BASIS = np.random.default_rng(0).normal(size=(len(LEXICON.idf), 5)).astype(np.float32)


@given(st.lists(texts, max_size=4))
def test_the_kernel_equals_the_reference(some):
    expected = LEXICON.weigh(Strings.of(some)) @ BASIS
    np.testing.assert_allclose(CompiledTfidf(LEXICON, BASIS).encode(some), expected, atol=1e-5)


@given(texts)
def test_cutting_at_punctuation_first_changes_no_word(text):
    folded = unicodedata.normalize("NFKC", text).casefold()
    assert split_words(text) == [pair or word for pair, word in _word_pattern().findall(folded)]
