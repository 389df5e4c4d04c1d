import shutil

import pytest

import egcf


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, shop):
    """A model that is quick to fit and to update."""
    path = tmp_path_factory.mktemp("fitted") / "shop.egcf"
    egcf.EASE().fit(shop).save(path)
    return path


@pytest.fixture
def path(fitted, tmp_path):
    return shutil.copy(fitted, tmp_path / "shop.egcf")
