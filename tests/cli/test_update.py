import pytest

import egcf
from egcf.files import stamp_of
from egcf.shop.model_file import ModelFile


@pytest.fixture
def path(run, folder, tmp_path, monkeypatch):
    run("fit", "reviews.csv", "--model", "ease", "--items", "items.csv", "-o", tmp_path / "shop.egcf")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "shop.egcf"


def test_an_update_takes_in_a_file_and_the_log_once(run, path):
    path.with_name("new.csv").write_text("user,item,rating\nann,item-001,5\nann,just-in,4\n")
    ModelFile(path).log.add([("bob", "item-002", "Good.", 5, 1.8e9)])
    printed = run("update", "shop.egcf", "new.csv").out
    assert "Took in 1 posted review." in printed
    assert "rows (+3), 602 users (+2), 151 items (+1)" in printed
    stamp = stamp_of(path)
    assert run("update", "shop.egcf", "new.csv").out == "shop.egcf was already up to date.\n"
    assert stamp_of(path) == stamp


def test_much_new_data_brings_the_advice_to_fit(run, path, caplog):
    path.with_name("new.csv").write_text("user,item\n" + "".join(f"u{n},new-{n}\n" for n in range(100)))
    assert "Run `egcf fit`" in run("update", path, "new.csv").err + caplog.text


def test_erased_users_and_retired_items_stay_out_of_updates_and_fits(run, path, folder):
    best = egcf.load(path).recommend("stranger").item_id[0]
    path.with_name("users.txt").write_text("customer-002\nnobody\n")
    path.with_name("items.txt").write_text(f"{best}\n")
    printed = run("update", path, "--erase", "users.txt", "--retire", "items.txt")
    assert "did not hold 1 of the 2 users" in printed.err
    for again in (["update", path], ["fit", "--model", "ease", "-o", path]):
        run(*again, folder / "reviews.csv")
        assert [file.name for file in path.parent.iterdir() if b"customer-002" in file.read_bytes()] == ["users.txt"]
        assert best not in list(egcf.load(path).recommend("stranger").item_id)
    run("update", path, "--restore", "items.txt")
    assert best in list(egcf.load(path).recommend("stranger").item_id)


@pytest.mark.parametrize("command", ["update", "serve --port 0"])
@pytest.mark.parametrize("name", ["missing.egcf", "reviews.csv"])
def test_what_is_no_model_is_named_and_gets_no_files_beside_it(run, folder, command, name):
    assert name in run(*command.split(), name, status=2).err
    assert not list(folder.glob(f"{name}.*"))
