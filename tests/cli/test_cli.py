import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import egcf
from egcf.cli.configuring import Configuring


def test_fit_then_recommend_gives_the_lists_of_the_python_api(run, tmp_path):
    (tmp_path / "c.toml").write_text("hops = 4\nwidth = 8\nsteps = 25", encoding="utf-8-sig")
    options = ["--model", "egcf-authors", "--config", tmp_path / "c.toml", "--set", "hops=1", "--seed", 3]
    assert "mostpop" in run("fit", "reviews.csv", "--items", "items.csv", "-o", tmp_path / "m", *options).out
    lines = run("recommend", tmp_path / "m", "--user", "customer-002", "--user", "who", "--format", "jsonl")
    expected = egcf.EGCFAuthors(hops=1, width=8, steps=25, seed=3).fit("reviews.csv", "items.csv")
    assert list(map(json.loads, lines.out.splitlines())) == expected.recommend(["customer-002", "who"]).to_dict(
        "records"
    )
    assert "does not know the user 'who'" in lines.err


@pytest.mark.parametrize(
    ("ending", "read"),
    [
        ("csv", pd.read_csv),
        ("parquet", pd.read_parquet),
        ("json", pd.read_json),
        ("jsonl", lambda p: pd.read_json(p, lines=True)),
    ],
)
def test_every_format_holds_the_same_lists(run, tmp_path, ending, read):
    assert run("recommend", "shop.egcf", "--all", "-k", 3, "-o", tmp_path / f"lists.{ending}").out == ""
    pd.testing.assert_frame_equal(read(tmp_path / f"lists.{ending}"), egcf.load("shop.egcf").recommend(k=3))


def test_text_from_files_can_neither_run_in_a_spreadsheet_nor_steer_the_terminal(run, tmp_path, reviews_of):
    egcf.MostPop().fit(reviews_of([("a", "x"), ("b", "=1+1\x1b[2J")])).save(tmp_path / "m")
    asked = "recommend", tmp_path / "m", "--user", "a"
    assert "\x1b" not in run(*asked).out
    assert list(csv.reader(run(*asked, "--format", "csv").out.splitlines()))[1][1] == "'=1+1\x1b[2J"
    assert json.loads(run(*asked, "--format", "json").out)[0]["item_id"] == "=1+1\x1b[2J"


def test_data_too_small_to_hold_out_still_fits_and_says_so(run, tmp_path, caplog):
    (tmp_path / "r.csv").write_text("user,item\nann,x\nann,y\nbob,x\ncy,z\n")
    assert "ndcg" not in run("fit", tmp_path / "r.csv", "-o", tmp_path / "m").out
    assert "accuracy was not checked" in caplog.text
    assert run("recommend", tmp_path / "m", "--user", "bob").out.splitlines()[1].split()[:2] == ["bob", "y"]


def test_evaluate_reports_every_metric(run):
    result = json.loads(run("evaluate", "reviews.csv", "--model", "ease", "-k", 5, "--format", "json").out)
    names = "recall precision hitrate mrr ndcg ar epc efd gini entropy coverage"
    assert list(result["metrics"]) == [f"{name}@5" for name in names.split()]
    assert result["metrics"] == egcf.evaluate(egcf.EASE(), egcf.split(egcf.read_reviews("reviews.csv")), 5).metrics
    assert list(result["seconds"]) == ["encode", "train", "evaluate"]


def test_evaluate_answers_whether_reviews_help(run):
    printed = run("evaluate", "reviews.csv", "--check-text", "--split", "time", "--set", "steps=25").out
    assert [line.split()[0] for line in printed.splitlines()[-4:-1]] == ["text", "shuffled", "none"]


def test_inspect_counts_what_it_set_aside_and_writes_the_lines(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("user,item,rating\na,x,5\nGuest,x,4\nb,x,superb\n")
    Path("b.json").write_text('{"user": "c", "item": "x"}\n\n{"user": "d"}')
    Path("items.csv").write_text("sku,title\n,Lost\nx,Hat\n")
    found = json.loads(run("inspect", "a.csv", "b.json", "--format", "json").out)
    assert (found["rows"], found["interactions"], found["unreadable"]) == (5, 3, {"rating": 1})
    assert found["set_aside"] == {"placeholder user": 1, "no item": 1}
    assert (
        "1: rating (row kept)" in run("inspect", "a.csv", "b.json", "--items", "items.csv", "--set-aside", "aside").out
    )
    assert Path("aside").read_text().splitlines() == [
        "file,line,reason",
        "a.csv,3,placeholder user",
        "a.csv,4,unreadable rating (row kept)",
        "b.json,3,no item",
        "items.csv,2,no item",
    ]


def test_a_history_without_a_user_keeps_its_ratings_and_a_faulty_one_is_refused(run, tmp_path, shop):
    item, path = shop.items.ids[0], tmp_path / "history.csv"
    path.write_text(f"item;rating;text\n{item};1;Broke at once\n")
    found = json.loads(run("recommend", "shop.egcf", "--history", path, "--format", "json").out)
    expected = egcf.load("shop.egcf").recommend(history=[{"item_id": item, "rating": 1, "text": "Broke at once"}])
    assert found == expected.to_dict("records")
    path.write_text(f"user,item,date\na,{item},01/02/2024\n")
    assert "ambiguous" in run("recommend", "shop.egcf", "--history", path, status=2).err


def test_an_allow_list_shorter_than_k_gives_short_lists_and_an_empty_one_none(run, tmp_path, shop):
    for allowed in list(shop.items)[:3], []:
        (tmp_path / "allow.txt").write_text("\r\n".join(allowed), encoding="utf-16")
        found = run("recommend", "shop.egcf", "--user", "who", "--allow", tmp_path / "allow.txt", "--format", "json")
        assert sorted(row["item_id"] for row in json.loads(found.out)) == sorted(allowed)


def test_a_config_table_applies_to_its_model_alone(tmp_path):
    (path := tmp_path / "c.toml").write_text("seed = 3\nhops = 1\n[lightgcn]\nhops = 2\nlearning-rate = 0.5\n")
    built = Configuring(config=path).build(None)
    assert (built.name, built.given) == ("lightgcn", {"seed": 3, "hops": 2, "learning_rate": 0.5})
    assert Configuring(config=path, assignments=["hops=4"]).build("lightgcn").settings.hops == 4
    assert Configuring(config=path).settings() == {"seed": 3, "hops": 1}
    with pytest.raises(egcf.EgcfError, match="settings for lightgcn, but none for ease"):
        Configuring(config=path).build("ease")


def test_fit_can_store_no_text(run, tmp_path):
    for options, stored in ([], True), (["--no-text"], False):
        run("fit", "reviews.csv", "-o", tmp_path / "m", "--model", "ease", *options)
        assert egcf.load(tmp_path / "m").reviews.text.filled.any() == stored
    assert not (tmp_path / "m.checkpoint").exists()


def test_orders_are_shown_with_their_overlap(run, tmp_path):
    (tmp_path / "orders.csv").write_text(
        "customer_id,product_id\n" + f"customer-002,{egcf.read_items('items.csv').ids.ids[0]}\n"
    )
    printed = run("inspect", "reviews.csv", "--interactions", tmp_path / "orders.csv").out
    assert "orders.csv" in printed
    assert "note" in printed


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit missing.csv -o shop.egcf", "missing.csv"),
        ("fit empty.csv -o shop.egcf", "empty"),
        ("fit no_user.csv -o shop.egcf", "--user-col"),
        ("fit reviews.csv -o shop.egcf --text-col nope", "nope"),
        ("fit reviews.csv -o shop.egcf --items missing.csv", "missing.csv"),
        ("fit reviews.csv -o shop.egcf --items no_user.csv", "shares no id"),
        ("fit reviews.csv -o shop.egcf --nope", "nope"),
        ("fit reviews.csv -o shop.egcf --model nope", "lightgcn"),
        ("fit reviews.csv -o shop.egcf --set hop=2", "'hops'"),
        ("fit reviews.csv -o shop.egcf --set hops=many", "hops='many'"),
        ("fit reviews.csv -o shop.egcf --set hops", "KEY=VALUE"),
        ("fit reviews.csv -o shop.egcf --set without=grph", "grph"),
        ("fit reviews.csv -o shop.egcf --config bad.toml", "bad.toml"),
        ("fit reviews.csv -o shop.egcf --config missing.toml", "missing.toml: there is no such file"),
        ("fit reviews.csv -o reviews.csv", "also an input"),
        ("fit reviews.csv -o items.csv", "not an egcf model"),
        ("fit reviews.csv -o nowhere/shop.egcf", "no folder"),
        ("recommend missing.egcf --all", "missing.egcf"),
        ("recommend reviews.csv --all", "not an egcf model"),
        ("recommend shop.egcf", "--user"),
        ("recommend shop.egcf --all -o shop.egcf", "also an input"),
        ("recommend shop.egcf --all --format parquet", "-o"),
        ("evaluate --train reviews.csv", "--test"),
        ("evaluate reviews.csv --min-rating 6", "--min-rating"),
        ("evaluate reviews.csv --model ease --check-text", "does not read reviews"),
    ],
)
def test_bad_input_names_its_cause_and_changes_no_file(run, folder, command, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    printed = run(*command.split(), status=2)
    assert cause in printed.err
    assert printed.out == ""
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("command", ["--help", "recommend shop.egcf --user customer-002"])
def test_help_and_recommend_do_not_import_pytorch(folder, command):
    call = [sys.executable, "-X", "importtime", "-m", "egcf", *command.split()]
    done = subprocess.run(call, cwd=folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "pandas", "sklearn"}


def test_musical_instruments_is_understood_with_no_options(run, data):
    found = json.loads(run("inspect", data / "reviews/musical_instruments.json.gz", "--format", "json").out)
    assert [found[key] for key in ("rows", "interactions", "users", "items", "with_text")] == [
        10261,
        10261,
        1429,
        900,
        10261,
    ]
    assert found["columns"]["text"] == ["summary", "reviewText"]
    assert found["time_range"] == ["2004-09-18T00:00:00Z", "2014-07-22T00:00:00Z"]


@pytest.mark.slow
def test_steam_from_file_to_titled_recommendations(run, data, tmp_path):
    run("fit", data / "reviews/steam.parquet", "--items", data / "reviews/steam_items.csv", "-o", tmp_path / "m")
    lists = json.loads(run("recommend", tmp_path / "m", "--user", "S497792", "--format", "json").out)
    assert [row["source"] for row in lists if row["title"]] == ["model"] * 10
    accuracy = egcf.load(tmp_path / "m").held_out
    assert accuracy["model"]["ndcg"] > 3 * accuracy["mostpop"]["ndcg"]


@pytest.mark.slow
@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_fits(folder, tmp_path, home_is_writable):
    """Files stand where the cache folders would go, which stops even root from writing there."""
    package = shutil.copytree(
        Path(egcf.__file__).parent, tmp_path / "egcf", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if home_is_writable else home.touch()
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    call = [sys.executable, "-m", "egcf", "fit", folder / "reviews.csv", "--model", "lightgcn", "-o", "m"]
    subprocess.run(call, cwd=tmp_path, env=environment, check=True)
    assert egcf.load(tmp_path / "m").model == "lightgcn"
    assert bool(list(tmp_path.rglob("*.nbi"))) == home_is_writable


def test_the_version_is_shown(run):
    assert run("--version").out.startswith("egcf 0.")
