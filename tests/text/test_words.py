import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from egcf.reviews.strings import Strings
from egcf.text.words import Lexicon, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Great STRINGS, a well-made 10/10!", ["great", "strings", "well", "made", "10", "10"]),
        ("Größe cafe\u0301 Ｗｉｄｅ Отлично", ["grösse", "café", "wide", "отлично"]),
        ("音质很好，赞", ["音质", "质很", "很好", "赞"]),
        ("iPhoneケース", ["iphone", "ケー", "ース"]),
        ("ดีมาก", ["ดี", "ีม", "มา", "าก"]),
        ("बहुत अच्छा", ["बहुत", "अच्छा"]),
        ("👍👍", ["👍", "👍"]),
    ],
)
def test_words_in_any_script(text, words):
    assert split_words(text) == words


def test_weights_agree_with_scikit_learn(shop):
    lexicon, weights = Lexicon.fit(shop.text)
    texts = list(shop.text.take(shop.text.filled))
    theirs = TfidfVectorizer(analyzer=split_words, min_df=3, max_df=0.5, sublinear_tf=True)
    expected = theirs.fit_transform(texts).toarray()
    assert set(lexicon.words) == set(theirs.vocabulary_)
    columns = [theirs.vocabulary_[word] for word in lexicon.words]
    np.testing.assert_allclose(weights.toarray()[shop.text.filled], expected[:, columns], atol=1e-6)


def test_unknown_words_weigh_nothing(shop):
    assert Lexicon.fit(shop.text)[0].weigh(Strings.of(["qqqq zzzz", ""])).nnz == 0
