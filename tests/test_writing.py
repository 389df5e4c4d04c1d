import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from egcf.writing import say, table, write_rows

FORMULAS = ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\n=1"]
BLOCK = {"100%": ["é", None], "ok": [True, False], "words": [["a", "b"], []], "score": np.array([-1.5, np.nan])}


def written(tmp_path, block, form):
    write_rows([block], form, path := tmp_path / form)
    if form == "parquet":
        return pq.read_table(path).to_pylist()
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file)) if form == "csv" else json.load(file)


def test_no_csv_cell_can_run_as_a_formula(tmp_path):
    assert written(tmp_path, {"=name": FORMULAS}, "csv") == [{"'=name": f"'{cell}"} for cell in FORMULAS]


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_other_formats_keep_such_cells_exactly(tmp_path, form):
    assert written(tmp_path, {"=name": FORMULAS}, form) == [{"=name": cell} for cell in FORMULAS]


def test_empty_true_and_list_cells(tmp_path):
    first = {"100%": "é", "ok": True, "words": ["a", "b"], "score": -1.5}
    assert written(tmp_path, BLOCK, "json") == [first, {"100%": None, "ok": False, "words": [], "score": None}]
    assert written(tmp_path, BLOCK, "parquet")[0] == first
    cells = [list(row.values()) for row in written(tmp_path, BLOCK, "csv")]
    assert cells == [["é", "True", '["a", "b"]', "-1.5"], ["", "False", "[]", ""]]
    assert table(BLOCK).splitlines()[1:] == ["é     True   a, b   -1.5000", "      False"]


def test_text_cannot_steer_the_terminal(capsys):
    text = "a\x1b[2Jb\x9bc\u202ed\re"
    say(text)
    assert capsys.readouterr().err == "a [2Jb c d e\n"
    assert table({text: [[text]]}) == "a [2Jb c d e\n" * 2


def test_on_a_terminal_a_quote_stands_under_its_row(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    shown = table({"item": ["a", "b"], "quote": ["Kept us dry\x1b all week long.", ""]}, folded=True)
    assert shown.splitlines() == ["item", "a", "    “Kept us dry", "    all week long.”", "b"]
