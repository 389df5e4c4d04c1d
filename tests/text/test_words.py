import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from egcf.reviews.strings import Strings
from egcf.text import counts
from egcf.text.lexicon import Lexicon
from egcf.text.words import split_words


@pytest.mark.parametrize(
    ("text", "expected"),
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
def test_words_in_any_script(text, expected):
    assert split_words(text) == expected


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


def test_a_few_texts_weigh_as_they_do_among_many(shop):
    lexicon, weights = Lexicon.fit(shop.text)
    np.testing.assert_array_equal(lexicon.weigh(shop.text.take(slice(5, 25))).toarray(), weights[5:25].toarray())


def test_a_word_that_only_one_user_wrote_is_not_kept():
    texts = Strings.of(["zorba fine", "zorba", "fine", "", "one", "two", "three"])
    assert list(Lexicon.fit(texts, np.array([0, 0, 1, 1, 2, 2, 2]))[0].words) == ["fine"]


def test_each_text_is_split_once_and_other_rows_change_no_lexicon(shop, monkeypatch):
    texts, sizes, count = Strings.of(shop.text), [], counts.count
    monkeypatch.setattr(counts, "count", lambda some: sizes.append(len(some)) or count(some))
    (before, first), _, (after, again) = (Lexicon.fit(texts.take(slice(n, None))) for n in (3_000, 0, 3_000))
    assert sum(sizes) == texts.filled.sum()
    assert list(before.words) == list(after.words)
    np.testing.assert_array_equal(first.toarray(), again.toarray())


def test_the_size_of_blocks_changes_no_lexicon_and_no_weight(shop, monkeypatch):
    texts = [*shop.text, "selfish " * 300, *[""] * 700, "selfish", "selfish"]
    writer = np.append(shop.user, np.full(703, 999))
    whole, weights = Lexicon.fit(Strings.of(texts), writer)
    monkeypatch.setattr(counts, "_TEXTS_A_BLOCK", 500)
    in_blocks, again = Lexicon.fit(Strings.of(texts), writer)
    assert list(whole.words) == list(in_blocks.words)
    assert "selfish" not in list(whole.words)
    np.testing.assert_array_equal(weights.toarray(), again.toarray())
    assert "selfish" in list(Lexicon.fit(Strings.of(texts), np.append(writer[:-2], [1000, 1000]))[0].words)
