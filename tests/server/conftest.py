import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pyarrow.csv
import pytest
from fastapi.testclient import TestClient

import egcf
from egcf.server.app import create_app
from egcf.server.guard import Keys
from egcf.server.live import Files

ODD_USERS = ["a/b", "Ann Lee", "李明", "50%25 off?#", "x/recommendations", "007"]
ODD_ITEM = "size/10½ é"


@pytest.fixture(scope="session")
def original(tmp_path_factory, shop_tables):
    """A folder with the shop's files, which has some users and an item with awkward ids."""
    folder, (reviews, items) = tmp_path_factory.mktemp("original"), shop_tables
    odd = [
        {"user_id": user, "item_id": item, "rating": 5, "text": "Solid. <script>window.ran = true</script>"}
        for user in ODD_USERS
        for item in (ODD_ITEM, "item-001")
    ]
    pyarrow.csv.write_csv(pyarrow.Table.from_pylist(reviews.to_pylist() + odd), folder / "reviews.csv")
    pyarrow.csv.write_csv(items, folder / "items.csv")
    egcf.EGCF(steps=10).fit(folder / "reviews.csv", folder / "items.csv").save(folder / "shop.egcf")
    return folder


@pytest.fixture(scope="session")
def model(original):
    return egcf.load(original / "shop.egcf")


@pytest.fixture(params=ODD_USERS)
def odd_ids(request):
    return request.param, ODD_ITEM


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original / "shop.egcf", tmp_path / "shop.egcf")


@pytest.fixture
def worker(path):
    """Starts the application in this process. It looks at its files only when the test calls `refresh`."""
    with ExitStack() as stack:

        def start(keys=(), **files):
            app = create_app(Files(path, **files), Keys(*keys))
            live = app.state.service.live
            live.watch = lambda stop: None
            client = stack.enter_context(TestClient(app, "http://127.0.0.1:8000"))
            client.refresh = live.refresh
            return client

        yield start


@pytest.fixture
def client(worker):
    return worker()


@pytest.fixture
def server(path):
    """Starts `egcf serve` on a free port, and returns the process with its `url`."""
    started = []

    def start(*options, **environment):
        command = [sys.executable, "-m", "egcf", "serve", path, "--port", "0", *map(str, options)]
        environment = os.environ | environment
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=path.parent, env=environment)
        started.append(process)
        said = process.stderr.readline()
        assert said.startswith("Serving"), said + process.stderr.read()
        process.url = said.split()[-1]
        return process

    yield start
    for process in started:
        process.terminate()
        process.wait(30)
        process.stderr.close()


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait
