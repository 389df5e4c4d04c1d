import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

import egcf
from egcf.errors import DatabaseError

PASSWORD = "hunter2-marker"
SELECT = "SELECT * FROM reviews"


@pytest.fixture(scope="module")
def postgres():
    """A server of the tests' own, which asks for a password. It refuses to run as root."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("needs PostgreSQL")
    owner = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        Path(home, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(home, owner)

        def call(program, *arguments):
            program = Path(found).resolve().with_name(program)
            subprocess.run([program, "-D", "data", *arguments], cwd=home, user=owner, check=True)

        call("initdb", "--username=shop", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-sync")
        call("pg_ctl", "start", "--wait", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path, shop_tables):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else f"sqlite:///{tmp_path}/shop.db"
    if request.param == "postgres":
        sql(url, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    for name, table in zip(("reviews", "items"), shop_tables, strict=True):
        egcf.write_table(table, url, name)
    return url


def sql(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        results = [connection.execute(sa.text(statement)) for statement in statements]
        return pd.DataFrame(results[-1].all()) if results[-1].returns_rows else None


def test_from_a_query_to_a_table_gives_the_lists_of_the_files(run, url, tmp_path, shop, shop_items):
    (tmp_path / "items.sql").write_text("-- The catalogue\nSELECT * FROM items;", encoding="utf-16")
    model, options = tmp_path / "m", ["--items", tmp_path / "items.sql", "--model", "ease", "--database", url]
    printed = run("fit", SELECT, "-o", model, *options)
    for _ in range(2):
        run("recommend", model, "--all", "-k", 3, "--table", "lists", "--to-database", url)
    expected = egcf.EASE().fit(shop, shop_items).recommend(k=3)
    pd.testing.assert_frame_equal(sql(url, "SELECT * FROM lists ORDER BY user_id, rank"), expected, check_dtype=False)
    assert PASSWORD not in printed.out + printed.err
    assert PASSWORD.encode() not in model.read_bytes()


def test_every_command_that_reads_reviews_takes_a_query(run, url, tmp_path, monkeypatch, shop):
    monkeypatch.setenv("EGCF_DATABASE", url)
    (fresh := tmp_path / "fresh.sql").write_text(
        f"SELECT 'customer-new-1' AS user_id, '{shop.items.ids[0]}' AS item_id"
    )
    assert json.loads(run("inspect", SELECT, "--interactions", fresh, "--format", "json").out)["users"] == 601
    run("evaluate", SELECT, "--model", "mostpop", "--table", "scores")
    assert sql(url, "SELECT model FROM scores")["model"].tolist() == ["mostpop"]
    egcf.EASE().fit(shop).save(model := tmp_path / "m")
    asked = run("recommend", model, "--history", fresh, "--format", "json").out
    assert {(row["user_id"], row["source"]) for row in json.loads(asked)} == {("customer-new-1", "model")}
    run("update", model, fresh)
    assert "customer-new-1" in list(egcf.load(model).reviews.users)


@pytest.mark.slow
def test_a_comparison_keeps_no_password(run, postgres, tmp_path, shop_tables):
    egcf.write_table(shop_tables[0], postgres, "compared")
    files = ["--report", tmp_path / "r.html", "--work", tmp_path / "work", "-o", tmp_path / "r.json"]
    run("compare", "SELECT * FROM compared", f"--database={postgres}", "--model", "mostpop", "--model", "ease", *files)
    assert "SELECT * FROM compared" in (tmp_path / "r.json").read_text()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]


def test_typed_columns_and_the_query_stay_as_written(url):
    sql(
        url,
        "CREATE TABLE typed (customer_id BIGINT, sku NUMERIC(9, 2), stars REAL, created_at TIMESTAMP, body TEXT)",
        "INSERT INTO typed VALUES (76561198000000001, 1024, 4.5, '1970-01-02 00:00:01', '100% a\\:b')",
        "INSERT INTO typed VALUES (1, 2, 1, NULL, '')",
    )
    for query in (
        egcf.Query("SELECT * FROM typed WHERE body LIKE '100%:b' AND body <> ' :x'", url),
        egcf.Query(
            "SELECT * FROM typed WHERE body = :body", sa.create_engine(url, poolclass=sa.NullPool), {"body": "100% a:b"}
        ),
    ):
        found = egcf.read_reviews(query)
        assert [*found.users, *found.items, *found.text] == ["76561198000000001", "1024", "100% a:b"]
        assert (found.rating[0], found.time[0]) == (4.5, 86_401)
        assert PASSWORD not in repr(query)


def test_names_and_cells_stay_text(url):
    name, cell = 'x"; DROP TABLE reviews; --', "'); DROP TABLE reviews; --"
    egcf.write_table({"a b": [cell, None], "n": [1.5, float("nan")], "ok": [True, False], "l": [["w"], []]}, url, name)
    found = sql(url, 'SELECT * FROM "x""; DROP TABLE reviews; --"')
    assert (found["a b"][0], found["n"].isna().tolist(), found["ok"].tolist()) == (cell, [False, True], [True, False])
    assert len(sql(url, SELECT))


def test_a_failed_write_leaves_the_old_table_and_readers_see_it_meanwhile(url):
    sql(url, "CREATE TABLE lists (n INTEGER CHECK (n < 9))", "CREATE VIEW shown AS SELECT * FROM lists")
    egcf.write_table({"n": [1]}, url, "lists")

    def interrupted():
        yield {"n": [2]}
        yield {"n": [3]}
        assert sql(url, "SELECT * FROM shown")["n"].tolist() == [1]
        raise KeyboardInterrupt

    for name in "lists", "unborn":
        with pytest.raises(KeyboardInterrupt):
            egcf.write_table(interrupted(), url, name)
    with pytest.raises(DatabaseError, match=r"(?i)check constraint.*No table was changed"):
        egcf.write_table([{"n": [2]}, {"n": [10]}], url, "lists")
    assert sql(url, "SELECT * FROM shown")["n"].tolist() == [1]
    assert not sa.inspect(sa.create_engine(url, poolclass=sa.NullPool)).has_table("unborn")


def test_neither_a_query_nor_a_mistyped_table_destroys_the_reviews(run, url, shop):
    assert (
        "no column 'rank'"
        in run("recommend", "shop.egcf", "--all", "--table", "reviews", "--to-database", url, status=2).err
    )
    with pytest.raises(DatabaseError):
        egcf.read_reviews(egcf.Query("DROP TABLE reviews", url))
    assert len(sql(url, SELECT)) == len(shop)


def test_a_bad_query_is_named(run, url):
    assert "missing" in run("inspect", "SELECT * FROM missing", "--database", url, status=2).err
    assert "no rows" in run("inspect", f"{SELECT} WHERE 1 = 0", "--database", url, status=2).err


@pytest.mark.slow
def test_a_wrong_password_is_not_shown(run, postgres):
    printed = run("inspect", SELECT, "--database", postgres.replace(PASSWORD, f"{PASSWORD}x"), status=2).err
    assert "authentication failed" in printed
    assert PASSWORD not in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect", SELECT], "--database"),
        (["inspect", SELECT, "--database", "sqlite:///gone.db"], "no database file"),
        (["inspect", SELECT, "--database", f"shop:{PASSWORD}@127.0.0.1"], "not understood"),
        (["inspect", SELECT, "--database", f"nosuch://shop:{PASSWORD}@/name"], "not understood"),
        (["inspect", SELECT, "--database", f"sqlite://shop:a@{PASSWORD}@/name"], "%40"),
        (["inspect", f"postgresql://shop:{PASSWORD}@127.0.0.1/name"], "--database"),
        (["recommend", "shop.egcf", "--all", "-o", f"postgresql://shop:{PASSWORD}@127.0.0.1/name"], "--table"),
        (["recommend", "shop.egcf", "--all", "--table", "lists"], "--to-database"),
        (["recommend", "shop.egcf", "--all", "--to-database", "sqlite:///new.db"], "--table"),
        (["inspect", "reviews.csv", "--items", SELECT, "--database", "sqlite://"], ".sql"),
    ],
)
def test_a_wrong_option_is_named_without_the_password(run, folder, arguments, cause):
    printed = run(*arguments, status=2).err
    assert cause in printed
    assert PASSWORD not in printed
    assert not list(folder.glob("*.db"))


def test_the_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    assert 'pip install ".[sql]"' in run("inspect", SELECT, "--database", "sqlite://", status=2).err
