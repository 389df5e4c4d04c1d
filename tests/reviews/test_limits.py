import gzip
import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from egcf.errors import DataError
from egcf.reviews.reading import read_reviews
from egcf.reviews.streams import MAX_CELL, MAX_NESTING, MAX_TYPED, read_text

CAPPED = """
import resource, sys, egcf.reviews.reading, pandas, fastexcel, psutil
room = psutil.Process().memory_info().data + (2 << 30)
resource.setrlimit(resource.RLIMIT_DATA, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        egcf.read_reviews(path)
    except egcf.EgcfError as error:
        print(error)
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10)  # ru_maxrss counts the parent.
"""


def test_a_cell_has_a_limit(file):
    long = "word " * (MAX_CELL // 5 + 1)
    for source in (
        file(f"user,item,text\na,x,{long}\nb,x,y\n", "a line"),
        file('user,item,text\na,x,"' + ("word " * 1000 + "\n") * (MAX_CELL // 5000 + 1), "an open quote"),
        file(json.dumps({"user": "a", "item": "x", "text": long})),
        pa.table({"user": ["a"], "item": ["x"], "text": [long]}),
    ):
        with pytest.raises(DataError, match="limit of 16 MiB"):
            read_reviews(source)


def test_settings_and_queries_have_a_limit(file):
    assert len(read_text(file("#" * MAX_TYPED))) == MAX_TYPED
    with pytest.raises(DataError, match="limit of 1 MiB"):
        read_text(file("#" * (MAX_TYPED + 1)))


def test_nesting_has_a_limit(file):
    def nested(levels):
        return file(f'{{"user": "a", "item": "x", "text": {"[" * levels + "]" * levels}}}')

    assert len(read_reviews(nested(MAX_NESTING))) == 1
    for levels in MAX_NESTING + 1, 100_000:
        with pytest.raises(DataError, match="nested more than 64"):
            read_reviews(nested(levels))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_small_files_that_stand_for_gigabytes_are_refused_in_little_memory(file, workbook, tmp_path):
    workbook(Sheet=[("user", "item"), {"XFD": "stray"}, *[()] * 50_000, ("a", "x")]).rename(tmp_path / "far")
    with zipfile.ZipFile(workbook(Sheet=[("user", "item")]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(300 << 20))
    text = pa.DictionaryArray.from_arrays([0] * 20_000, ["word " * 200_000])
    table = pa.table({"user": range(20_000), "item": range(20_000), "text": text})
    pq.write_table(table, tmp_path / "coded", store_schema=False)
    paths = file(gzip.compress(bytes(1 << 24)) * 600, "gz"), tmp_path / "reviews", tmp_path / "coded", tmp_path / "far"
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True)
    *messages, peak = done.stdout.splitlines()
    assert ["which is the limit" in message for message in messages] == [True] * 4
    assert int(peak) < 1024
