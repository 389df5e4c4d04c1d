import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import settings

import egcf
from egcf.reviews.sample import synthetic_shop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if "EGCF_DATA" not in os.environ:
        pytest.skip("needs the real data sets: set EGCF_DATA to their folder")
    return Path(os.environ["EGCF_DATA"])


@pytest.fixture(scope="session")
def shop_tables():
    return synthetic_shop()


@pytest.fixture(scope="session")
def shop(shop_tables):
    return egcf.read_reviews(shop_tables[0])


@pytest.fixture(scope="session")
def shop_items(shop_tables):
    return egcf.read_items(shop_tables[1])


@pytest.fixture(scope="session")
def reviews_of():
    """Builds reviews from (user, item, ...) tuples, whose further columns are named after the rows."""

    def build(rows, *more):
        rows = [(str(user), str(item), *rest) for user, item, *rest in rows]
        columns = zip(("user", "item", *more), zip(*rows, strict=True), strict=True)
        return egcf.read_reviews(pa.table({name: list(values) for name, values in columns}))

    return build


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)
