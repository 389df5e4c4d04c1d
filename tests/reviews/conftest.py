import io

import numpy as np
import openpyxl
import pytest


@pytest.fixture
def file(tmp_path):
    def write(content, name="reviews"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def workbook(file):
    """Saves sheets, given as name=rows; a row may also be a dict of cells by column letter."""

    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(content := io.BytesIO())
        return file(content.getvalue())

    return write


@pytest.fixture(scope="session")
def rows():
    """Reviews as (user, item, rating, time, text) tuples."""

    def listed(reviews):
        columns = reviews.user, reviews.item, reviews.text, reviews.rating, reviews.time
        return [
            (reviews.users.ids[user], reviews.items.ids[item], *(None if np.isnan(x) else x for x in xs), text)
            for user, item, text, *xs in zip(*columns, strict=True)
        ]

    return listed
