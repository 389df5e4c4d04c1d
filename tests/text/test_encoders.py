import sys
from dataclasses import replace

import numpy as np
import pytest

import egcf
from egcf.errors import DataError, SettingError
from egcf.reviews.strings import Strings
from egcf.text import pretrained
from egcf.text.edges import EdgeEncoder


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EGCF_CACHE", str(tmp_path / "cache"))


def test_a_saved_encoder_gives_the_vectors_it_was_trained_with(shop, tmp_path):
    egcf.EGCFPaper(steps=1).fit(shop).save(tmp_path / "m")
    scorer = egcf.load(tmp_path / "m").scorer.gating
    assert scorer.vectors.shape == (len(shop), 64 + 5)
    again = scorer.encoder.join(scorer.encoder.text.encode(shop), shop.rating)
    np.testing.assert_allclose(again, scorer.vectors, atol=1e-5)


def test_whole_stars_are_one_hot_and_a_missing_rating_is_zero(reviews_of):
    reviews = reviews_of([("a", n, stars) for n, stars in enumerate([1, 2, 3, 5, 4.5, None])], "rating")
    _, vectors = EdgeEncoder.fit("tfidf", reviews, 64, 0)
    assert vectors.tolist() == [*np.eye(5)[[0, 1, 2, 4]].tolist(), [0, 0, 0, 0.5, 0.5], [0] * 5]


def test_reviews_without_spaces_are_near_those_on_their_subject(reviews_of):
    texts = [
        "这个耳机音质很好",
        "耳机的音质不错",
        "音质清晰的耳机",
        "这双鞋子尺码偏小",
        "鞋子尺码合适",
        "尺码标准的鞋子",
    ]
    _, vectors = EdgeEncoder.fit("tfidf", reviews_of([(n, n, text) for n, text in enumerate(texts)], "text"), 4, 0)
    likeness = vectors @ vectors.T
    assert likeness[:3, :3].min() > 0.5 > likeness[:3, 3:].max()


def test_given_vectors_are_reduced_to_their_main_axes(shop):
    with pytest.raises(DataError, match="--vector-col"):
        EdgeEncoder.fit("given", shop, 2, 0)
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(len(shop), 2))
    reviews = replace(shop, vectors=(hidden @ rng.normal(size=(2, 30)) + 5).astype(np.float32))
    vectors = EdgeEncoder.fit("given", reviews, 2, 0)[1][:, :2]
    centred = hidden - hidden.mean(axis=0)
    np.testing.assert_allclose(vectors @ np.linalg.lstsq(vectors, centred)[0], centred, atol=1e-3)


class Interrupted:
    """Stands in for a network, and is stopped after so many batches."""

    def __init__(self, batches):
        self.batches, self.seen = batches, []

    def encode(self, texts, **_):
        if len(self.seen) == self.batches:
            raise KeyboardInterrupt
        self.seen.append(texts)
        return np.array([[len(text), 1] for text in texts], np.float32)


def test_an_interrupted_or_repeated_run_encodes_nothing_twice(monkeypatch, tmp_path):
    lengths = np.random.default_rng(0).permutation(200) % 100 + 1
    texts, network = Strings.of("§" * n for n in lengths), Interrupted(2)
    monkeypatch.setattr(pretrained, "_load", lambda _: network)
    with pytest.raises(KeyboardInterrupt):
        pretrained.embed("a", texts, texts)
    network.batches = None
    for _ in range(2):
        assert pretrained.embed("a", texts, texts)[:, 0].tolist() == lengths.tolist()
    assert [len(text) for batch in network.seen for text in batch] == list(range(100, 0, -1))
    pretrained.embed("b", texts, texts)
    assert sum(map(len, network.seen)) == 200
    assert "§§".encode() not in (tmp_path / "cache" / "vectors.sqlite").read_bytes()


def test_the_cache_keeps_nothing_of_an_erased_user_or_of_a_visitor(monkeypatch, tmp_path, reviews_of):
    def cached(length):
        return np.array([length, 1], np.float32).tobytes() in (tmp_path / "cache" / "vectors.sqlite").read_bytes()

    monkeypatch.setattr(pretrained, "_load", lambda _: Interrupted(None))
    rows = [("ann", "x", "a" * 301), ("bob", "x", "b" * 303), ("bob", "y", "b" * 305)]
    fitted = egcf.EGCFPaper(encoder="lengths", steps=2).fit(reviews_of(rows, "text")).without_text()
    assert fitted.recommend(history=[{"item_id": "x", "text": "v" * 307}])["item_id"].tolist() == ["y"]
    assert [cached(length) for length in (301, 303, 307)] == [True, True, False]
    fitted.update(erase="ann")
    assert [cached(length) for length in (301, 303)] == [False, True]


def test_a_missing_extra_names_the_command(monkeypatch, shop):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SettingError, match=r"pip install .*pretrained"):
        egcf.EGCF(encoder="opinion").fit(shop)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["opinion", "sentence-transformers/all-MiniLM-L6-v2"])
def test_pretrained_models_put_like_reviews_together(name, reviews_of):
    texts = [
        "I love it, excellent!",
        "Excellent, loved it.",
        "Terrible, it broke at once.",
        "Awful, broke on day one.",
        "",
    ]
    _, vectors = EdgeEncoder.fit(name, reviews_of([("a", n, text) for n, text in enumerate(texts)], "text"), 3, 0)
    likeness = vectors @ vectors.T
    assert min(likeness[0, 1], likeness[2, 3]) > 0 > likeness[:2, 2:4].max()
    assert not vectors[4].any()


@pytest.mark.slow
def test_a_model_with_code_of_its_own_is_refused_and_the_code_never_runs(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(SettingError, match="no code of its own"):
        pretrained.embed(str(tmp_path), Strings.of(["text"]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_static_vectors_load_and_a_pickled_layer_does_not(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, StaticEmbedding
    from tokenizers import Tokenizer, models

    words = Tokenizer(models.WordLevel({"?": 0, "good": 1}, "?"))
    network = SentenceTransformer(modules=[StaticEmbedding(words, embedding_dim=4), Dense(4, 3)])
    network.save(str(tmp_path / "safe"))
    assert pretrained.embed(str(tmp_path / "safe"), Strings.of(["good"])).shape == (1, 3)
    network.save(str(tmp_path / "pickled"), safe_serialization=False)
    with pytest.raises(SettingError, match="pickled"):
        pretrained.embed(str(tmp_path / "pickled"), Strings.of(["good"]))
