import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    if "EGCF_DATA" not in os.environ:
        pytest.skip("needs the real data sets: set EGCF_DATA to their folder")
    return Path(os.environ["EGCF_DATA"])
