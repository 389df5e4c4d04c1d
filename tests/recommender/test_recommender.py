import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import egcf
from egcf.errors import ModelFileError, SettingError
from egcf.recommender import scorers


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "shop.egcf")
    return tmp_path / "shop.egcf"


def test_unknown_users_get_popular_items_marked_so_in_the_order_asked(fitted):
    lists = fitted.recommend(["nobody", "customer-002", "nobody"], k=3)
    assert lists.columns.tolist() == ["user_id", "item_id", "rank", "score", "source", "title"]
    assert lists["user_id"].tolist() == ["nobody"] * 3 + ["customer-002"] * 3
    assert lists["source"].tolist() == ["popular"] * 3 + ["model"] * 3
    assert lists["rank"].tolist() == [1, 2, 3] * 2
    assert fitted.recommend([]).empty


def test_a_number_is_the_id_with_its_digits(reviews_of):
    fitted = egcf.MostPop().fit(reviews_of([("7", "x"), ("007", "y")]))
    for user in (7, 7.0, np.int64(7), "7", pd.Series([7])):
        assert fitted.recommend(user)[["user_id", "item_id", "source"]].values.tolist() == [["7", "y", "model"]]


@pytest.mark.parametrize("k", [0, -1, 2.5])
def test_a_bad_k_is_refused(fitted, k):
    with pytest.raises(SettingError, match="k must"):
        fitted.recommend(k=k)


def test_the_size_of_blocks_changes_no_list(fitted, monkeypatch):
    whole = fitted.recommend()
    monkeypatch.setattr("egcf.recommender.lists._ROWS_A_BLOCK", 1_000)
    monkeypatch.setattr(scorers, "_SCORES_A_BLOCK", 1)
    assert max(len(block["rank"]) for block in fitted.recommend_blocks()) == 1_000
    pd.testing.assert_frame_equal(fitted.recommend(), whole, rtol=1e-4)


def test_writing_over_a_file_does_not_reach_the_model_that_was_loaded_from_it(saved, fitted):
    loaded = egcf.load(saved)
    with saved.open("rb+") as file:
        file.write(bytes(saved.stat().st_size))
    pd.testing.assert_frame_equal(loaded.recommend(), fitted.recommend())


def test_a_mapped_file_keeps_the_reviews_and_item_fields(saved, shop, shop_items):
    loaded = egcf.load(saved, mapped=True)
    assert not loaded.scorer.hop.flags.writeable
    assert list(loaded.reviews.text) == list(shop.text)
    np.testing.assert_array_equal(loaded.reviews.time, shop.time)
    assert list(loaded.items.fields["category"]) == list(shop_items.fields["category"])


def test_text_of_rows_that_were_not_learned_from_stays_out_of_the_file(reviews_of, tmp_path):
    reviews = reviews_of([("a", "x", "kept words"), ("b", "y", "secret words")], "text")
    egcf.MostPop().fit(reviews.take(np.array([0]))).save(tmp_path / "m")
    assert b"kept" in (tmp_path / "m").read_bytes()
    assert b"secret" not in (tmp_path / "m").read_bytes()


DAMAGE = {
    "empty": lambda data: b"",
    "text": lambda data: b"user,item\na,b\n",
    "cut in the header": lambda data: data[:300],
    "cut at the end": lambda data: data[:-1],
    "a changed byte": lambda data: data[:-5000] + bytes([data[-5000] ^ 1]) + data[-4999:],
    "a changed setting": lambda data: data.replace(b"tfidf", b"given"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_is_refused_by_name(saved, damage):
    saved.write_bytes(DAMAGE[damage](saved.read_bytes()))
    with pytest.raises(ModelFileError, match=r"shop\.egcf is damaged"):
        egcf.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"version":"3"', b'"version":"9"'))
    with pytest.raises(ModelFileError, match="newer egcf"):
        egcf.load(saved)


def test_a_failed_save_leaves_the_old_model_and_no_draft(fitted, saved, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        replace(fitted, model="other").save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_over_an_open_model_keeps_it_working_and_keeps_the_permissions(saved, fitted, reviews_of):
    saved.chmod(0o640)
    loaded = egcf.load(saved, mapped=True)
    egcf.MostPop().fit(reviews_of([("a", "x")])).save(saved)
    pd.testing.assert_frame_equal(loaded.recommend(), fitted.recommend())
    assert saved.stat().st_mode & 0o777 == 0o640


def test_models_saved_in_every_released_format_still_give_their_lists(request):
    folder = request.path.parent / "formats"
    expected = json.loads((folder / "lists.json").read_text())
    assert sorted(expected) == sorted(path.name for path in folder.glob("*.egcf"))
    for name, lists in expected.items():
        found = egcf.load(folder / name).recommend(list(dict.fromkeys(lists["user_id"])), k=3)
        pd.testing.assert_frame_equal(found, pd.DataFrame(lists), rtol=1e-4)
