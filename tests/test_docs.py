import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

import egcf
from egcf.models import model_class

ROOT = Path(__file__).parent.parent


@pytest.fixture
def _in_a_shop_folder(tmp_path, monkeypatch, shop_tables):
    for name, table in zip(("reviews.csv", "items.csv"), shop_tables, strict=True):
        pyarrow.csv.write_csv(table, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EGCF_CACHE", str(tmp_path / "cache"))


def test_the_settings_page_is_up_to_date(capsys):
    runpy.run_path(ROOT / "docs/settings.py", run_name="__main__")
    assert capsys.readouterr().out.strip() == (ROOT / "docs/settings.md").read_text().strip()


def python_on(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.usefixtures("_in_a_shop_folder")
@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("docs/usage.md", r"customer-002.*model.*stranger.*popular.*ndcg@10.*shuffled"),
        ("docs/experiments.md", r"itemknn.*mostpop.*wilcoxon_p_holm"),
    ],
)
def test_the_python_example_runs(page, printed, capsys):
    [example] = python_on(page)
    exec(example, {})
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)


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
@pytest.mark.parametrize(
    "page", ["../README", "adding-a-model", "evaluation", "experiments", "recommending", "updating"]
)
def test_the_commands_on_a_page_run(page):
    """`tests/server` follows the service's page."""
    Path("rp3beta.py").write_text(*python_on("docs/adding-a-model.md"))
    egcf.EGCF(steps=25).fit("reviews.csv", "items.csv").save("shop.egcf")
    commands = re.findall(r"^\$ (egcf (?!serve|paper).*)", (ROOT / f"docs/{page}.md").read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        subprocess.run([sys.executable, "-m", *shlex.split(command, comments=True)], check=True)
