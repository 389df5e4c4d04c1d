"""What several members compute, against one process. They are threads here; `test_ray.py` has real workers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import egcf
from egcf.cluster import chunks
from egcf.cluster.chunks import Chunker
from egcf.cluster.joining import joined, save_part
from egcf.cluster.shares import Shares
from egcf.errors import DataError, SettingError
from egcf.items import neighbours
from egcf.reviews import pieces
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.strings import digest
from egcf.text import counts, pretrained

SMALL = {"width": 8, "negatives": 20}


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("kernels", ["fused", "reference"])
@pytest.mark.parametrize(
    "model",
    [egcf.EGCFPaper(**SMALL), egcf.EGCFAuthors(loss="softmax", **SMALL), egcf.LightGCN(**SMALL)],
    ids=lambda model: model.name,
)
def test_members_give_the_loss_and_gradients_of_one_process(model, kernels, size, shop, together, check_a_step):
    together(size, lambda team: check_a_step(model.changed(kernels=kernels), shop, team))


@pytest.fixture
def shares_of(tmp_path, monkeypatch):
    """Writes tables as Parquet, and does what the tasks on a cluster do, in many small pieces."""
    monkeypatch.setattr(pieces, "_ROWS_A_PIECE", 1_500)
    monkeypatch.setattr(chunks, "_ROWS_A_CHUNK", 700)
    monkeypatch.setattr(neighbours, "_ENTRIES_A_ROUND", 3_000)

    def cut(chunker, name, table, columns):
        if not (tmp_path / name).exists():
            pq.write_table(table, tmp_path / name, row_group_size=500)
        [file] = pieces.pieces_of(tmp_path / name)
        return [chunk for piece in file.split() for chunk in chunker.cut(piece, columns)[0]]

    def make(table, orders=None, encoder="tfidf", erased=()):
        chunker = Chunker(tmp_path, encoder, erased)
        found = cut(chunker, "reviews.parquet", table, {})
        for chunk in found:
            chunker.encode(chunk)
        return Shares(
            chunker, found, [("orders", cut(chunker, "orders.parquet", orders, None))] if orders else [], None
        )

    return make


@pytest.fixture
def fit_together(together, tmp_path):
    def fit(size, model, shares, items=None):
        def work(team):
            fitted = model.fit(shares.of(team)[0], items)
            save_part(fitted, tmp_path / f"part-{team.rank}")
            return fitted.recommend_blocks()

        lists = pd.concat(
            pd.DataFrame(block) for blocks in together(size, work) for block in blocks if len(block["rank"])
        )
        joined([tmp_path / f"part-{rank}" for rank in range(size)], tmp_path).save(tmp_path / "model")
        whole = egcf.load(tmp_path / "model")
        assert_same_lists(whole.recommend(), lists.reset_index(drop=True))
        return whole

    return fit


def assert_same_lists(ours, theirs, tolerance=1e-4):
    assert ours["user_id"].tolist() == theirs["user_id"].tolist()
    np.testing.assert_allclose(ours["score"], theirs["score"], rtol=tolerance, atol=tolerance)
    assert (ours["item_id"] == theirs["item_id"]).mean() > 0.97


@pytest.fixture(scope="module")
def messy(shop_tables):
    """With pairs that repeat across pieces, later and without text or earlier and with other text."""
    rows = shop_tables[0].to_pandas()
    again = (
        rows.iloc[::40].assign(title="", text="", date="2031-01-01"),
        rows.iloc[::30].assign(text="Early", date="2001-01-01"),
    )
    return pa.Table.from_pandas(pd.concat([rows.astype({"date": str}), *again]), preserve_index=False)


@pytest.mark.parametrize(
    "model",
    [
        egcf.EGCF(without=["graph"]),
        egcf.EGCF(without=["graph"], dense_limit=0, ridge=300, text_weight=100),
        egcf.EASE(recency=True),
        egcf.ItemKNN(),
        egcf.MostPop(recency=True),
    ],
    ids=repr,
)
def test_a_model_with_nothing_random_is_that_of_one_process(model, messy, shop_items, shares_of, fit_together):
    orders = pa.table({"user_id": ["a new buyer", "customer-002"], "item_id": ["item-001", "a new item"]})
    ours = fit_together(3, model, shares_of(messy, orders), shop_items)
    theirs = model.fit(egcf.read_reviews(messy, interactions=orders), shop_items)
    assert fingerprint(ours.reviews) == fingerprint(theirs.reviews)
    assert ours.held_out["users"] == theirs.held_out["users"]
    assert ours.held_out["model"] == pytest.approx(theirs.held_out["model"], rel=0.01)
    np.testing.assert_allclose(ours.popular, theirs.popular, rtol=1e-5)
    assert_same_lists(ours.recommend(k=3), theirs.recommend(k=3), 0.02)


@pytest.mark.parametrize("model", [egcf.EGCF(steps=30, width=16), egcf.LightGCN(steps=30, loss="softmax")], ids=repr)
def test_a_trained_model_is_as_accurate_and_can_be_updated(
    model, shop_tables, shop, shares_of, fit_together, monkeypatch
):
    shares, theirs = shares_of(shop_tables[0]), model.fit(shop)
    with monkeypatch.context() as patched:
        patched.setattr(counts, "count", None)  # The chunks have the counts.
        ours = fit_together(2, model, shares)
    assert ours.held_out["model"]["ndcg"] == pytest.approx(theirs.held_out["model"]["ndcg"], rel=0.1)
    updated = ours.update([{"user_id": "zoe", "item_id": "item-026", "text": "Kept us dry."}])
    assert updated.recommend("zoe")["source"].eq("model").all()


@pytest.mark.parametrize("loss", ["bpr", "softmax"])
def test_members_may_have_no_users_or_none_that_are_held_out(loss, shop_tables, shares_of, fit_together):
    rows = shop_tables[0].to_pandas()
    bulk = pd.concat([rows.drop_duplicates("item_id").assign(user_id="bulk")] * 100)  # Its repeats count as rows.
    table = pa.Table.from_pandas(pd.concat([rows, bulk]), preserve_index=False)
    shares = shares_of(table)
    assert shares.cuts(3) == ["bulk", "bulk"]
    fitted = fit_together(3, egcf.EGCF(steps=2, width=8, loss=loss, dense_limit=0, ridge=300), shares)
    assert fingerprint(fitted.reviews) == fingerprint(egcf.read_reviews(table))


def test_members_share_the_rows_evenly_and_leave_out_erased_users(shop_tables, shop, shares_of, together):
    shares = shares_of(shop_tables[0], erased=(digest("customer-002"),))
    parts = together(3, lambda team: shares.of(team)[0])
    assert [user for part in parts for user in part.users] == [user for user in shop.users if user != "customer-002"]
    assert max(map(len, parts)) < 0.36 * len(shop)
    assert not any(b"customer-002" in path.read_bytes() for path in shares.chunker.folder.glob("[0-9a-f]*"))


def test_encoding_goes_on_where_it_stopped(shop_tables, shares_of, fit_together, monkeypatch):
    def embed(model, texts, writers=None):
        if len(done) == limit:
            raise KeyboardInterrupt
        done.append(len(texts))
        return np.array([[len(text), text.count("e"), text.count(" ")] for text in texts], np.float32)

    done, limit = [], 2
    monkeypatch.setattr(pretrained, "embed", embed)
    with pytest.raises(KeyboardInterrupt):
        shares_of(shop_tables[0], encoder="a/model")
    limit = None
    model = egcf.EGCF(encoder="a/model", steps=2, width=8, ridge=300, text_weight=100)
    ours = fit_together(2, model, shares_of(shop_tables[0], encoder="a/model"))
    assert sum(done) == ours.reviews.text.filled.sum()
    np.testing.assert_allclose(ours.said.meaning, model.fit(shop_tables[0]).said.meaning, rtol=1e-2, atol=1e-2)


def test_all_members_refuse_what_one_process_would(shop_tables, shares_of, together):
    def refusal(work, kind):
        def member(team):
            with pytest.raises(kind) as caught:
                work(team)
            return str(caught.value)

        [message] = set(together(2, member))
        return message

    orders = pa.table({"user_id": [f"{n}@example.com" for n in range(50)], "item_id": ["item-001"] * 50})
    assert "different user ids" in refusal(shares_of(shop_tables[0], orders).of, DataError)
    shares = shares_of(shop_tables[0])
    assert "a worker" in refusal(lambda team: egcf.EGCF(memory_gib=1e-4).fit(shares.of(team)[0]), SettingError)


@pytest.mark.parametrize(
    ("model", "said"), [(egcf.GAT(), "fits in one process only"), (egcf.EGCF(device="cuda"), "on their CPUs")]
)
def test_what_workers_cannot_do_is_refused_before_ray_starts(model, said, shop):
    with egcf.Cluster(2) as cluster, pytest.raises(SettingError, match=said):
        cluster.fit(model, shop)


def test_a_folder_that_is_not_ours_is_never_the_work_folder(shop, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with egcf.Cluster(2) as cluster, pytest.raises(SettingError, match="not the work of an earlier fit"):
        cluster.fit(egcf.EGCF(), shop, work=tmp_path)
