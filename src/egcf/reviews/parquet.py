"""Parquet, read in batches."""

from __future__ import annotations

import io
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.reviews.cells import BATCH_ROWS, Cells, checked
from egcf.reviews.columns import Wanted
from egcf.reviews.streams import ALWAYS_ALLOWED, check_expansion


def read_parquet(file: IO[bytes], groups: range | None, wanted: Wanted) -> Cells:
    from pyarrow.parquet import ParquetFile

    packed, whole = file.seek(0, io.SEEK_END), ParquetFile(file)
    sizes = [whole.metadata.row_group(n) for n in range(whole.num_row_groups)]
    names, groups = whole.schema_arrow.names, groups or range(len(sizes))
    before, rows = (sum(sizes[n].num_rows for n in some) for some in (range(groups.start), groups))
    kept = [name for name in names if wanted.keeps(name)]
    stored = sum(group.total_byte_size for group in sizes)
    check_expansion(max(stored, 8 * rows), packed)
    # A long text that is stored once can stand for gigabytes, so a small file is measured before it is spelled out.
    coded = [each.name for each in whole.schema if each.path in kept and stored < ALWAYS_ALLOWED // 8]
    batches, unpacked = [], 0
    for batch in ParquetFile(file, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False).iter_batches(
        8 * BATCH_ROWS, groups, columns=kept
    ):
        unpacked += sum(map(_spelled_size, batch.columns))
        check_expansion(unpacked, packed)
        columns = [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in batch]
        batches.append(checked(pa.table(columns, batch.schema.names)))
    table = pa.concat_tables(batches) if batches and kept else pa.table([pa.nulls(rows)] * len(kept), kept)
    columns = iter(table.columns)
    table = pa.table([next(columns) if name in kept else pa.nulls(rows) for name in names], names)
    return Cells(table, np.arange(before + 1, before + rows + 1))


def _spelled_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return cells.nbytes
