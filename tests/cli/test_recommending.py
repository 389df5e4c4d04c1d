import json

import pytest

import egcf

ANN = "customer-002"


@pytest.fixture(scope="module")
def model(folder):
    return egcf.load(folder / "shop.egcf")


@pytest.fixture
def here(tmp_path):
    (tmp_path / "allow.txt").write_text("".join(f"item-{n:03}\r\n" for n in range(1, 120)))
    (tmp_path / "deny.txt").write_text("item-030\ngone\n")
    (tmp_path / "new.csv").write_text(f"user,item,rating,text\nzoe,item-026,5,Solid tent\n{ANN},item-150,4,Good\n")
    (tmp_path / "stock.csv").write_text("item_id,title,in stock\nitem-007,Seven,yes\nitem-008,Eight,no\n")
    return tmp_path


def records(run, command, here):
    return json.loads(run(*command.format(here).split(), "--format", "json").out)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (f"--user {ANN} --user nobody --reasons", {"users": [ANN, "nobody"], "reasons": True}),
        ("--all -k 2 --include-seen --diversity 0.5", {"k": 2, "include_seen": True, "diversity": 0.5}),
        ("--history {}/new.csv --one-per category", {"history": "new.csv", "one_per": "category"}),
        ("--history {}/deny.txt", {"history": ["item-030"]}),
        (
            "--user nobody --allow {0}/allow.txt --deny {0}/deny.txt --where category=camping --where Category=Garden",
            {
                "users": "nobody",
                "allow": [f"item-{n:03}" for n in range(1, 120)],
                "deny": "item-030",
                "where": {"category": ["Camping", "Garden"]},
            },
        ),
    ],
)
def test_the_command_gives_pythons_lists(run, model, here, arguments, options):
    options = options | {"history": here / "new.csv"} if options.get("history") == "new.csv" else options
    expected = model.recommend(**options).to_dict("records")
    assert expected
    assert records(run, f"recommend shop.egcf {arguments}", here) == expected


def test_similar_and_explain_give_what_python_gives(run, model, here):
    expected = model.similar("item-026", 4, deny="item-030").to_dict("records")
    assert records(run, "similar shop.egcf --item item-026 -k 4 --deny {}/deny.txt", here) == expected
    found = model.explain("zoe", "item-027", history=here / "new.csv")
    command = "explain shop.egcf --user zoe --item item-027 --history {}/new.csv"
    assert records(run, command, here) == found.to_dict()
    assert "  Solid tent\n" in run(*command.format(here).split()).out


def test_another_item_file_filters_the_list(run, here):
    [row] = records(run, "recommend shop.egcf --user nobody --items {}/stock.csv --where in_stock=true", here)
    assert row["title"] == "Seven"


def test_what_is_skipped_or_matches_nothing_is_said(run, here):
    assert "'gone'" in run("recommend", "shop.egcf", "--history", here / "deny.txt").err
    assert "No item has category=Toys" in run("recommend", "shop.egcf", "--all", "--where", "category=Toys").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recommend shop.egcf --all --where category", "FIELD=VALUE"),
        ("recommend shop.egcf --all --where category!=Music", "FIELD=VALUE"),
        ("recommend shop.egcf --all --one-per colour", "no field 'colour'"),
        ("similar shop.egcf", "--item ID"),
        ("similar shop.egcf --item gone", "'gone'"),
        ("explain shop.egcf --item item-001", "--user ID"),
        ("explain shop.egcf --user nobody --item item-001", "'nobody'"),
    ],
)
def test_a_wrong_request_names_its_cause(run, command, message):
    assert message in run(*command.split(), status=2).err


def test_export_names_its_files_and_what_the_vectors_lose(run, tmp_path):
    printed = run("export", "shop.egcf", "-o", tmp_path / "out", "--format", "csv", "-k", 2)
    assert sorted(printed.out.split()) == sorted(map(str, (tmp_path / "out").glob("*.csv")))
    assert "vectors" in printed.err
