import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow.csv
import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def _in_a_shop_folder(tmp_path, monkeypatch, shop_tables):
    for name, table in zip(("reviews.csv", "items.csv"), shop_tables, strict=True):
        pyarrow.csv.write_csv(table, tmp_path / name)
    monkeypatch.chdir(tmp_path)


def test_the_settings_page_is_up_to_date(capsys):
    runpy.run_path(ROOT / "docs/settings.py", run_name="__main__")
    assert capsys.readouterr().out.strip() == (ROOT / "docs/settings.md").read_text().strip()


@pytest.mark.usefixtures("_in_a_shop_folder")
def test_the_python_example_runs(capsys):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.DOTALL)
    exec(example, {})
    assert re.search(r"customer-002.*model.*stranger.*popular.*ndcg@10.*shuffled", capsys.readouterr().out, re.DOTALL)


@pytest.mark.slow
@pytest.mark.usefixtures("_in_a_shop_folder")
@pytest.mark.parametrize("page", ["README.md", "docs/evaluation.md"])
def test_the_commands_on_a_page_run(page):
    commands = re.findall(r"^\$ (egcf .*)", (ROOT / page).read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        subprocess.run([sys.executable, "-m", *shlex.split(command, comments=True)], check=True)
