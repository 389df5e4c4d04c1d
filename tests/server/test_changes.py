import shutil

import pytest

import egcf
from egcf.reviews.strings import digest
from egcf.shop.model_file import ModelFile

REVIEW = {"user_id": "newcomer", "item_id": "item-026", "text": "Easy to pack.", "rating": 5, "timestamp": 1.8e9}


def listed(client, user, column="item_id", query=""):
    return [row[column] for row in client.get(f"/v1/users/{user}/recommendations?{query}").json()["items"]]


def holders(folder, *markers):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {file.name for file in files if any(marker.encode() in file.read_bytes() for marker in markers)}


@pytest.mark.parametrize("user", ["newcomer", "customer-002"])
def test_a_posted_review_shapes_the_next_list_of_every_worker(worker, model, user):
    first, second, review = worker(), worker(), REVIEW | {"user_id": user}
    before = listed(second, user)
    reply = first.post("/v1/reviews", json=[review, review | {"item_id": "just-in"}]).json()
    assert reply == {"stored": 2, "of_erased_users": 0, "unknown_items": ["just-in"]}
    expected = list(model.recommend(history=[review]).item_id)
    assert listed(first, user) == listed(second, user) == listed(worker(), user) == expected != before
    assert second.get(f"/v1/users/{user}/reviews").json()["reviews"][0]["text"] == review["text"]
    assert second.get(f"/v1/users?q={user}").json()["users"][0]["user_id"] == user


@pytest.mark.parametrize("timestamp", [1_800_000_000, 1_800_000_000_000, "2027-01-15T09:00+01:00", "2027-01-15 08:00"])
def test_a_review_posted_again_replaces_the_first(client, timestamp):
    client.post("/v1/reviews", json=[REVIEW])
    client.post("/v1/reviews", json=[REVIEW | {"text": "Changed my mind.", "rating": 2, "timestamp": timestamp}])
    [review] = client.get("/v1/users/newcomer/reviews").json()["reviews"]
    assert (review["text"], review["rating"], review["timestamp"]) == ("Changed my mind.", 2, 1.8e9)


@pytest.mark.parametrize(
    "fault",
    [
        {"user_id": " "},
        {"user_id": "Anonymous"},
        {"rating": 80},
        {"timestamp": "3/4/25"},
        {"stars": 5},
        {"text": "a" * 100_001},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_one_bad_review_stores_none(client, fault):
    reply = client.post("/v1/reviews", json=[REVIEW, REVIEW | fault])
    assert reply.status_code == 422
    assert f"1.{next(iter(fault))}" in reply.json()["detail"]
    assert set(listed(client, "newcomer", "source")) == {"popular"}


def test_posted_reviews_feed_an_update_and_outlive_a_swap_to_an_older_model(client, path, original):
    client.post("/v1/reviews", json=[REVIEW])
    overlaid = listed(client, "newcomer")
    assert ModelFile(path).update().posted == 1
    client.refresh()
    assert listed(client, "newcomer", "score") == pytest.approx(list(egcf.load(path).recommend("newcomer").score))
    shutil.copy(original / "shop.egcf", path)
    client.refresh()
    assert listed(client, "newcomer") == overlaid


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"broken"), lambda path: path.unlink()])
def test_a_broken_model_is_refused_while_the_old_one_serves(worker, path, model, damage, capsys):
    client = worker(cache_bytes=0)
    before = listed(client, "customer-002")
    damage(path)
    client.refresh()
    assert listed(client, "customer-002") == before
    assert "Refused the new" in capsys.readouterr().err
    assert 'egcf_reloads_total{outcome="refused"} 1.0' in client.get("/metrics").text
    model.update(retire=before[0]).save(path)
    client.refresh()
    assert listed(client, "customer-002")[:9] == before[1:]


def test_the_item_file_is_read_again_and_outlasts_a_new_model(worker, path, model):
    (items := path.with_name("stock.csv")).write_text("item_id,in_stock\nitem-003,yes\nitem-004,no\n")
    client = worker(items=items)
    for stock, expected in [(None, "item-003"), ("item_id,in_stock\nitem-004,yes\n", "item-004"), ("", "item-004")]:
        if stock is not None:
            items.write_text(stock)
        client.refresh()
        assert listed(client, "stranger", query="where=in_stock=yes") == [expected]
    model.save(path)
    client.refresh()
    assert listed(client, "stranger", query="where=in_stock=yes") == ["item-004"]


def test_an_erased_user_leaves_every_file_and_worker_and_never_returns(worker, path):
    user, markers = "erin@example.com", ["erin@", "zanzibarq", "quixotefj"]
    first, second = worker(), worker()
    reviews = [REVIEW | {"user_id": user, "item_id": f"item-00{n}", "text": "So zanzibarq. " * 400} for n in (1, 2, 3)]
    first.post("/v1/reviews", json=reviews)
    ModelFile(path).update()
    first.post("/v1/reviews", json=[REVIEW, REVIEW | {"user_id": user, "text": "So quixotefj."}])
    older = path.read_bytes()
    path.with_name("shop.egcf.checkpoint").write_text(user)
    (draft := path.with_name(".killed.egcf-draft")).mkdir()
    (draft / "draft").write_bytes(older)
    second.refresh()
    assert set(listed(second, user, "source")) == {"model"}
    assert holders(path.parent, *markers) >= {"shop.egcf", "shop.egcf.checkpoint", "draft"}
    assert any("posted" in name for name in holders(path.parent, "quixotefj"))

    def check_gone():
        assert set(listed(second, user, "source")) == {"popular"}
        assert second.get("/v1/users?q=erin").json() == {"users": []}
        assert second.get(f"/v1/users/{user}/reviews").status_code == 404
        assert second.get(f"/v1/users/{user}/explanations/item-020").status_code == 404
        assert not holders(path.parent, *markers)

    assert first.delete(f"/v1/users/{user}").json() == {"reviews": 4, "finished": True}
    check_gone()
    assert first.post("/v1/reviews", json=reviews).json()["of_erased_users"] == 3
    path.write_bytes(older)
    second.refresh()
    check_gone()
    assert set(listed(second, "newcomer", "source")) == {"model"}


def test_an_erasure_during_an_update_hides_the_user_at_once_and_finishes_later(client, path, monkeypatch):
    monkeypatch.setattr("egcf.server.routes._SECONDS_FOR_A_BUSY_FILE", 0)
    with ModelFile(path).locked():
        assert client.delete("/v1/users/customer-002").status_code == 202
        client.refresh()
        assert set(listed(client, "customer-002", "source")) == {"popular"}
        assert holders(path.parent, "customer-002") == {"shop.egcf"}
    client.refresh()
    assert not holders(path.parent, "customer-002")
    assert egcf.load(path).erased == (digest("customer-002"),)
