import os
import re
import runpy
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

import egcf
from egcf.models import model_class

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
PRINTED = {
    "docs/usage.md": r"customer-002.*model.*stranger.*popular.*ndcg@10.*shuffled",
    "docs/experiments.md": r"itemknn.*mostpop.*wilcoxon_p_holm",
}
# By CI, `server/test_process.py`, `cluster/test_ray.py` and the test of the benchmarks below.
RUN_ELSEWHERE = r"^make test|^egcf serve|--cluster|^python benchmarks/"


@pytest.fixture(scope="module")
def shop_model(shop, shop_items):
    return egcf.EGCF(steps=25).fit(shop, shop_items)


@pytest.fixture
def _in_a_shop_folder(tmp_path, monkeypatch, shop_tables):
    for name, table in zip(("reviews.csv", "items.csv"), shop_tables, strict=True):
        pyarrow.csv.write_csv(table, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("user_id,item_id\ncustomer-002,item-001\n")
    Path("this_week.csv").write_text("user_id,item_id,text\nzoe,item-026,Kept us dry.\n")
    Path("items.sql").write_text("SELECT * FROM items")
    with closing(sqlite3.connect("shop.db")) as database:
        for name in "reviews", "items":
            pd.read_csv(f"{name}.csv").to_sql(name, database, index=False)
    monkeypatch.setenv("EGCF_CACHE", str(tmp_path / "cache"))


def test_the_settings_page_is_up_to_date(capsys):
    runpy.run_path(str(ROOT / "docs/settings.py"), run_name="__main__")
    assert capsys.readouterr().out.strip() == (ROOT / "docs/settings.md").read_text().strip()


def blocks_on(page, *kinds):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [code for kind, code in found if kind in kinds]


def python_on(page):
    return blocks_on(page, "python")


def commands_on(page):
    typed = [line[2:] for code in blocks_on(page, "console") for line in re.findall(r"^\$ (?:.*\\\n)*.*", code, re.M)]
    return typed + [line for code in blocks_on(page, "sh") for line in code.replace("\\\n", "").splitlines()]


@pytest.mark.usefixtures("_in_a_shop_folder")
@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.slow] * ("workers" in page)) for page in PAGES if python_on(page)]
)
def test_the_python_on_a_page_runs(page, shop_model, capsys):
    names = {"egcf": egcf, "model": shop_model}
    for example in python_on(page):
        exec(example, names)
    assert re.search(PRINTED.get(page, ""), capsys.readouterr().out, re.DOTALL)


@pytest.mark.usefixtures("_in_a_shop_folder")
def test_the_example_model_is_its_formula_and_beats_popularity(shop, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("rp3beta.py").write_text(*python_on("docs/adding-a-model.md"))
    fitted, r = model_class("rp3beta.py:RP3Beta")(alpha=0.5, beta=0.2).fit(shop), shop.matrix().toarray()
    expected = r @ (r / r.sum(0)).T ** 0.5 @ (r / r.sum(1)[:, None]) ** 0.5 / r.sum(0) ** 0.2
    np.testing.assert_allclose(fitted.recommend(k=1)["score"], (expected * (1 - r)).max(1), rtol=1e-4)
    assert fitted.held_out["model"]["ndcg"] > 1.3 * fitted.held_out["mostpop"]["ndcg"]


@pytest.mark.slow
@pytest.mark.usefixtures("_in_a_shop_folder")
@pytest.mark.parametrize("page", [page for page in PAGES if commands_on(page) and page != "docs/serving.md"])
def test_the_commands_on_a_page_run(page, shop_model):
    Path("rp3beta.py").write_text(*python_on("docs/adding-a-model.md"))
    shop_model.save("shop.egcf")
    script = [command for command in commands_on(page) if not re.search(RUN_ELSEWHERE, command)]
    if page == "docs/paper.md":
        small = "egcf split reviews.csv --top-items 30 --text-col '' -o splits/shop"
        script = [small, *script, "test -s results/report.html"]
    script = [f"make() {{ command make -f '{ROOT}/Makefile' -o .venv/installed BIN='{BIN}' $@; }}", *script]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-e", "-c", "\n".join(script)], check=True, env=environment)


@pytest.mark.slow
def test_every_benchmark_that_the_manual_names_takes_the_options_that_it_is_given():
    """They take over an hour in all, so each is run only as far as its options."""
    text = "".join((ROOT / page).read_text() for page in PAGES).replace("\\\n", "")
    typed = {tuple(shlex.split(command, True)) for command in re.findall(r"python (benchmarks/[^`\n]*)", text)}
    assert {ROOT / words[0] for words in typed} >= set(ROOT.glob("benchmarks/*.py")) - {
        ROOT / "benchmarks/data_sets.py"
    }
    program = """
import argparse, runpy, sys
parse = argparse.ArgumentParser.parse_args
argparse.ArgumentParser.parse_args = lambda parser: sys.exit(not parse(parser))
sys.path.insert(0, "benchmarks")
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
    for words in typed:
        subprocess.run([sys.executable, "-c", program, *words], cwd=ROOT, check=True)


def test_every_link_between_pages_leads_somewhere():
    links = [
        (ROOT / page, link) for page in PAGES for link in re.findall(r"\]\((?!http)(.*?)\)", (ROOT / page).read_text())
    ]
    assert len(links) > 40
    for page, link in links:
        file, _, heading = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], link
