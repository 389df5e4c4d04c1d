import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from typer.testing import CliRunner

from egcf.cli.main import app
from egcf.recommender.scorers import Vectors
from egcf.server.batching import Batcher
from egcf.server.served import Cache, Person, Question, answer

HISTORY = [
    {"item_id": "item-026", "text": "Light and easy to pack.", "rating": 5, "timestamp": 1_750_000_000},
    {"item_id": "item-080", "text": "Heavy and bulky.", "rating": 1, "timestamp": 1_750_100_000},
]


def rounded(rows):
    return [row | {"score": pytest.approx(row["score"], abs=1e-5)} for row in rows]


def command(*arguments):
    printed = CliRunner().invoke(app, [*map(str, arguments), "--format", "json"], catch_exceptions=False)
    return json.loads(printed.stdout)


@pytest.mark.parametrize(
    ("options", "flags", "query"),
    [
        ({}, "", ""),
        ({"k": 3, "reasons": True}, "-k 3 --reasons", "k=3&reasons=true"),
        (
            {"one_per": "category", "include_seen": True},
            "--one-per category --include-seen",
            "one_per=category&include_seen=1",
        ),
        (
            {"where": {"category": ["Music", "Baking"]}},
            "--where category=Music --where category=Baking",
            "where=category=Music&where=category=Baking",
        ),
        ({"diversity": 0.5}, "--diversity 0.5", "diversity=0.5"),
        (
            {"allow": ["item-003", "item-004"], "deny": ["item-004"]},
            "--allow allow --deny deny",
            "allow=item-003&allow=item-004&deny=item-004",
        ),
    ],
)
@pytest.mark.parametrize("user", ["customer-002", "stranger"])
def test_python_the_command_line_and_http_agree(client, model, path, monkeypatch, user, options, flags, query):
    monkeypatch.chdir(path.parent)
    for name in ("allow", "deny"):
        path.with_name(name).write_text("\n".join(options.get(name, [])))
    expected = rounded(model.recommend(user, **options).to_dict("records"))
    assert expected
    assert command("recommend", path, "--user", user, *flags.split()) == expected
    for _ in ("scored", "cached"):
        assert client.get(f"/v1/users/{user}/recommendations?{query}").json()["items"] == expected
    assert client.post("/v1/recommendations", json={"users": [user], **options}).json()["items"] == expected


@pytest.mark.parametrize("user", ["customer-002", "newcomer"])
def test_they_agree_on_a_history_which_is_not_kept(client, model, path, user):
    rows = [row | {"user_id": user} for row in HISTORY]
    (file := path.with_name("history.json")).write_text(json.dumps(rows))
    expected = rounded(model.recommend(history=rows).to_dict("records"))
    assert command("recommend", path, "--history", file) == expected
    for body in ({"history": rows}, {"users": [user], "history": HISTORY}):
        assert client.post("/v1/recommendations", json=body).json() == {"items": expected, "unknown_items": []}
    after = client.get(f"/v1/users/{user}/recommendations").json()["items"]
    assert after == rounded(model.recommend(user).to_dict("records")) != expected


def test_they_agree_on_similar_items_and_explanations(client, model, path):
    expected = rounded(model.similar("item-001", 4).to_dict("records"))
    assert client.get("/v1/items/item-001/similar?k=4").json()["items"] == expected
    assert command("similar", path, "--item", "item-001", "-k", 4) == expected
    expected = model.explain("customer-002", "item-020").to_dict()
    assert client.get("/v1/users/customer-002/explanations/item-020").json() == expected
    assert command("explain", path, "--user", "customer-002", "--item", "item-020") == expected
    expected = model.explain(None, "item-020", history=HISTORY).to_dict()
    assert client.post("/v1/explanations", json={"item_id": "item-020", "history": HISTORY}).json() == expected


def test_a_basket_is_scored_and_its_unknown_items_reported(client, model):
    reply = client.post("/v1/recommendations", json={"history": ["item-026", "gone", 7]}).json()
    expected = rounded(model.recommend(history=["item-026"]).to_dict("records"))
    assert reply == {"items": expected, "unknown_items": ["gone", "7"]}


def test_awkward_ids_work_in_every_route(client, odd_ids):
    user, item = (quote(name, safe="") for name in odd_ids)
    for sent in (user, quote(odd_ids[0])):
        [best] = client.get(f"/v1/users/{sent}/recommendations?k=1").json()["items"]
        assert (best["user_id"], best["source"]) == (odd_ids[0], "model")
    assert client.get(f"/v1/items/{item}/similar").json()["items"][0]["item_id"] == "item-001"
    explained = client.get(f"/v1/users/{user}/explanations/{item}").json()
    assert (explained["user_id"], explained["item_id"]) == odd_ids
    assert client.delete(f"/v1/users/{user}").json() == {"reviews": 2, "finished": True}
    assert client.get(f"/v1/users/{user}/reviews").status_code == 404


def test_searches_put_an_exact_match_first_and_then_the_most_reviewed(client, model):
    assert client.get("/v1/users?q=007&k=2").json()["users"] == [
        {"user_id": "007", "reviews": 2},
        {"user_id": "customer-007", "reviews": len(model.reviews_of("customer-007"))},
    ]
    tents = client.get("/v1/items?q=TENT").json()["items"]
    assert [tent["title"].split()[1] for tent in tents] == ["Tent"] * 5
    assert tents == sorted(tents, key=lambda tent: -tent["reviews"])
    assert client.get("/v1/items?k=1").json()["items"][0]["reviews"] == model.reviews.item_degree.max()
    assert client.get("/v1/model").json()["held_out"] == model.held_out


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("users/ann/recommendations?k=0", None, 422, "k: "),
        ("users/ann/recommendations?k=1001", None, 422, "1000"),
        ("users/ann/recommendations?kk=3", None, 422, "kk"),
        ("users/ann/recommendations?where=colour", None, 422, "FIELD=VALUE"),
        ("users/ann/recommendations?where=colour=red", None, 422, "It has: title, category"),
        (f"users/{'a' * 513}/recommendations", None, 422, "512"),
        ("items/gone/similar", None, 404, "gone"),
        ("users/stranger/explanations/item-001", None, 404, "stranger"),
        ("recommendations", {}, 422, "give `users`"),
        ("recommendations", {"users": ["a"] * 1001}, 422, "1000"),
        ("recommendations", {"users": list(range(200)), "k": 1000}, 422, "100,000"),
        ("recommendations", {"users": list(range(201)), "reasons": True}, 422, "2,000"),
        ("recommendations", {"users": ["a", "b"], "history": ["item-001"]}, 422, "user_id"),
        ("recommendations", {"history": ["item-001"] * 10_001}, 422, "10000"),
        ("recommendations", {"users": ["\ud800"]}, 422, "users.0"),
        ("recommendations", {"history": [{"item_id": "a", "rating": float("nan")}]}, 422, "rating"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_its_cause(client, route, body, status, words):
    sent = {"content": json.dumps(body), "headers": {"Content-Type": "application/json"}}
    reply = client.get(f"/v1/{route}") if body is None else client.post(f"/v1/{route}", **sent)
    assert reply.status_code == status
    assert words in reply.json()["detail"]


def test_a_body_that_is_too_large_too_deep_or_not_json_is_refused(client):
    def post(content, kind="application/json"):
        return client.post("/v1/reviews", content=content, headers={"Content-Type": kind})

    assert post(b" " * (8 * 2**20 + 1)).status_code == post(iter([b" " * 2**20] * 9)).status_code == 413
    assert post(b"[" * 100_000).status_code == 400
    assert post(b"[{").status_code == 422
    assert post(b"[]", "text/plain").status_code == 415


def test_a_model_that_cannot_read_a_history_says_so_and_still_lists(worker, path, model):
    worker().post("/v1/reviews", json=[HISTORY[0] | {"user_id": "customer-002"}])
    vectors = (np.ones((len(ids), 2), np.float32) for ids in (model.reviews.users, model.reviews.items))
    replace(model, scorer=Vectors(*vectors)).save(path)
    client = worker()
    assert client.get("/v1/users/customer-002/recommendations").json()["items"][0]["source"] == "model"
    assert client.get("/v1/users/customer-002/explanations/item-001").status_code == 409
    assert client.post("/v1/recommendations", json={"history": HISTORY}).status_code == 409
    assert client.post("/v1/reviews", json=[HISTORY[0] | {"user_id": "ann"}]).status_code == 409
    assert client.delete("/v1/users/customer-002").json()["finished"]


@pytest.mark.parametrize("user", ["", "newcomer", "customer-002"])
def test_requests_in_one_batch_do_not_see_each_others_histories(client, user):
    served = client.app.state.service.live.served
    people = [Person(user, [(user, item, "", None, None)], 0, False) for item in ("item-026", "item-080")]
    questions = [Question(served, [person], {}) for person in (*people, served.person("customer-007"))]
    alone = [rounded(answer([question])[0]) for question in questions]
    assert answer(questions) == alone
    assert alone[0] != alone[1]


def test_waiting_jobs_share_a_batch_and_a_bad_one_fails_alone():
    batches = []

    def invert(jobs):
        batches.append(jobs)
        return [1 / job for job in jobs]

    async def ask():
        batcher = Batcher(invert, ThreadPoolExecutor(1))
        jobs = ("a", 1), ("b", 0), ("a", 2), ("b", 4)
        return await asyncio.gather(*(batcher.run(*job) for job in jobs), return_exceptions=True)

    with ThreadPoolExecutor(1) as own_loop:  # Playwright may have a loop running in this thread.
        one, failed, half, quarter = own_loop.submit(asyncio.run, ask()).result()
    assert (one, type(failed), half, quarter) == (1, ZeroDivisionError, 0.5, 0.25)
    assert batches == [[1, 2], [0, 4], [0], [4]]


def test_the_cache_drops_the_least_recently_used():
    cache, reply = Cache(25_000), b"x" * 10_000
    for key in "abac":
        cache.get(key) or cache.put(key, reply, 1)
    assert [cache.get(key) for key in "abc"] == [reply, None, reply]


def test_a_comparison_in_where_is_refused_and_an_exports_time_is_understood(client):
    assert client.get("/v1/items/item-026/similar", params={"where": "category!=Coffee"}).status_code == 422
    review = {"user_id": "dana", "item_id": "item-026", "timestamp": "1970-01-02 00:00:01 UTC"}
    assert client.post("/v1/reviews", json=[review]).json()["stored"] == 1
    assert client.get("/v1/users/dana/reviews").json()["reviews"][0]["timestamp"] == 86_401
