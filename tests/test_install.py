"""egcf as its users get it: built from what git would keep, and installed far from this checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

ROOT = Path(__file__).parent.parent
PINNED = ["--constraint", ROOT / "constraints.txt"]
UNSET = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV", "EGCF_API_KEY", "EGCF_READ_KEY"


class Environment:
    """An empty virtual environment, with a working folder and a cache of its own."""

    def __init__(self, folder):
        venv.create(folder / "venv")
        self.folder, self.bin = folder, folder / "venv/bin"
        [self.packages] = folder.glob("venv/lib/*/site-packages")
        self.variables = {name: value for name, value in os.environ.items() if name not in UNSET}
        self.variables["XDG_CACHE_HOME"] = str(folder / "cache")

    def install(self, requirement):
        pip("--python", self.bin / "python", "install", "--no-compile", *PINNED, requirement)

    def run(self, command, status=0):
        program, *arguments = command.split()
        call = [self.bin / program, *arguments]
        done = subprocess.run(call, cwd=self.folder, env=self.variables, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    yield (folder := tmp_path_factory.mktemp("install"))
    shutil.rmtree(folder)  # Over a gigabyte.


@pytest.fixture(scope="module")
def repository(scratch):
    """A commit of the working tree, so that a file that .gitignore hides is missed."""
    shutil.copytree(ROOT / "src", scratch / "repository/src")
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, scratch / "repository")
    git = ["git", "-C", scratch / "repository", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in "init --quiet", "add .", "commit --quiet --no-gpg-sign --message=test", "clean --quiet -dfx":
        subprocess.run([*git, *step.split()], check=True)
    return scratch / "repository"


@pytest.fixture(scope="module")
def wheel(repository, scratch):
    pip("wheel", "--no-deps", "--wheel-dir", scratch, repository)
    [built] = scratch.glob("egcf-*.whl")
    return built


@pytest.fixture(scope="module")
def bare(wheel, scratch):
    """The wheel with no extras."""
    (environment := Environment(scratch / "bare")).install(wheel)
    return environment


@pytest.fixture(params=["wheel", "git"])
def installed(request, bare, wheel, repository, scratch):
    """egcf's required packages are linked from `bare` instead of unpacked again; egcf itself and its extras are not."""
    environment = Environment(scratch / request.param)
    without_egcf = shutil.ignore_patterns("egcf", "egcf-*")
    shutil.copytree(bare.packages, environment.packages, ignore=without_egcf, copy_function=os.link, dirs_exist_ok=True)
    address = wheel.as_uri() if request.param == "wheel" else f"git+file://localhost{repository}"
    environment.install(f"egcf[report,serve] @ {address}")
    return environment


@pytest.mark.slow
def test_without_extras_the_main_job_runs_and_the_rest_names_its_command(bare):
    bare.run("python -m egcf.reviews.sample .")
    bare.run("egcf fit reviews.csv --model ease -o shop.egcf")
    assert "customer-002" in bare.run("egcf recommend shop.egcf --user customer-002").stdout
    (bare.folder / "q.sql").write_text("SELECT 1")
    commands = {
        "serve": "serve shop.egcf",
        "report": "compare reviews.csv --report r.html",
        "tune": "tune reviews.csv",
        "cluster": "fit reviews.csv -o other.egcf --workers 2",
        "sql": "inspect q.sql --database sqlite://",
        "pretrained": "fit reviews.csv -o other.egcf --encoder owner/model",
    }
    for name, command in commands.items():
        assert f'pip install ".[{name}]"' in bare.run(f"egcf {command}", status=2).stderr


@pytest.mark.slow
def test_the_main_job_the_report_and_the_web_page(installed):
    installed.run("python -m egcf.reviews.sample .")
    installed.run("egcf fit reviews.csv --items items.csv -o shop.egcf --set steps=25")
    listed = json.loads(installed.run("egcf recommend shop.egcf --user customer-002 --reasons --format json").stdout)
    assert [row["source"] for row in listed if row["title"]] == ["model"] * 10

    installed.run("egcf compare reviews.csv --model mostpop --model ease --report r.html")
    assert re.search(r"(?s)ease.*<(svg|img)", (installed.folder / "r.html").read_text())

    call = [installed.bin / "egcf", "serve", "shop.egcf", "--port", "0"]
    with subprocess.Popen(call, cwd=installed.folder, env=installed.variables, stderr=subprocess.PIPE) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line.decode())))

            def get(path):
                with build_opener(ProxyHandler({})).open(f"{address}/{path}", timeout=60) as reply:
                    return reply.read()

            page = ROOT / "src/egcf/server/page"
            assert get("") == (page / "index.html").read_bytes()
            for asset in (path for path in page.iterdir() if path.suffix != ".html"):
                assert get(f"page/{asset.name}") == asset.read_bytes()
            served = json.loads(get("v1/users/customer-002/recommendations"))["items"]
            assert [row["item_id"] for row in served] == [row["item_id"] for row in listed]
        finally:
            server.terminate()
