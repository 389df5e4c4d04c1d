import re

import pytest

from egcf.errors import SettingError
from egcf.server import running
from egcf.server.guard import Keys
from egcf.server.live import Files

LISTS = {
    "GET /v1/users/{user}/recommendations",
    "POST /v1/recommendations",
    "GET /v1/items/{item}/similar",
    "GET /v1/items",
}


def statuses(client, **headers):
    """What every route under /v1 answers."""
    paths = client.app.openapi()["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path] if path.startswith("/v1")]
    return {
        f"{method} {path}": client.request(method, re.sub(r"{\w+}", "nobody", path), headers=headers).status_code
        for method, path in routes
    }


def test_a_key_closes_every_route_and_the_read_key_opens_only_item_lists(worker):
    client = worker(keys=["full", "read"])
    for wrong in ({}, {"Authorization": "Bearer ful"}, {"Authorization": "full"}, {"Authorization": "Bearer "}):
        assert set(statuses(client, **wrong).values()) == {401}
    read = {"Authorization": "Bearer read"}
    assert {route for route, status in statuses(client, **read).items() if status != 403} == LISTS
    assert not {401, 403} & set(statuses(client, Authorization="bearer full").values())
    for path in ("/", "/healthz", "/metrics", "/openapi.json", "/page/main.js"):
        assert client.get(path).status_code == 200

    quotes = "/v1/users/customer-002/recommendations?reasons=true"
    assert "quote" in client.get(quotes, headers={"Authorization": "Bearer full"}).text
    assert client.get(quotes, headers=read).status_code == 403
    assert client.post("/v1/recommendations", json={"users": ["a"], "reasons": True}, headers=read).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example:8000", "Origin": "http://other.example:8000", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_another_sites_page_is_refused(client, headers):
    assert set(statuses(client, **headers).values()) == {403}


def test_its_own_page_is_let_in_and_cannot_be_framed(client, worker):
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        assert client.get("/v1/model", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200
    followed_link = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert followed_link.status_code == 200
    assert "frame-ancestors 'none'" in followed_link.headers["Content-Security-Policy"]
    named = {"Host": "shop.example", "Authorization": "Bearer full"}
    assert worker(keys=["full"]).get("/v1/model", headers=named).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "shop.example"])
def test_any_address_but_loopback_needs_a_key(path, host, monkeypatch):
    monkeypatch.setenv("EGCF_API_KEY", " ")
    monkeypatch.setattr(running, "_listening", lambda *_: pytest.fail("It would have listened."))
    with pytest.raises(SettingError, match="Set EGCF_API_KEY"):
        running.serve(Files(path), host, 0, 1)


@pytest.mark.parametrize(("full", "read"), [("", "read"), ("same", "same"), ("clé", "")])
def test_keys_that_would_not_guard_are_refused(full, read, monkeypatch):
    monkeypatch.setenv("EGCF_API_KEY", full)
    monkeypatch.setenv("EGCF_READ_KEY", read)
    with pytest.raises(SettingError, match="EGCF_READ_KEY"):
        Keys.from_environment()


def test_ids_stay_out_of_metrics_and_of_the_log_even_when_a_request_fails(client, capsys, monkeypatch):
    client.get("/v1/users/customer-002/recommendations")
    client.get("/v1/customer-002")
    monkeypatch.setattr("egcf.server.served.Served.explain", lambda self, person, item: {}[person.id])
    assert client.get("/v1/users/customer-002/explanations/item-001").status_code == 500
    metrics, logged = client.get("/metrics").text, capsys.readouterr().err
    assert 'count{route="GET /v1/users/{user}/recommendations",status="200"} 1.0' in metrics
    assert "KeyError" in logged
    assert "customer-002" not in metrics + logged
