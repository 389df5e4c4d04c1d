import os
import sys
from unittest.mock import patch

import pyarrow.csv
import pytest

import egcf
from egcf.cli.main import main


@pytest.fixture(scope="session")
def folder(tmp_path_factory, shop_tables):
    folder = tmp_path_factory.mktemp("shop")
    for name, table in zip(("reviews.csv", "items.csv"), shop_tables, strict=True):
        pyarrow.csv.write_csv(table, folder / name)
    (folder / "empty.csv").touch()
    (folder / "no_user.csv").write_text("item,rating\nx,5\n")
    (folder / "bad.toml").write_text("hops = = 2")
    egcf.EGCF(steps=25).fit(folder / "reviews.csv", folder / "items.csv").save(folder / "shop.egcf")
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.delenv("EGCF_DATABASE", raising=False)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["egcf", *map(str, arguments)])
        # A command may set thread limits for its process, and Numba refuses to compile once they have changed.
        with patch.dict(os.environ), pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run
