"""Writes result tables."""

import csv
import io
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from flyloop.base.state import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_parquet(path: Path, table: pa.Table) -> None:
    """Write `table` to `path` as Parquet, whole or not at all."""
    with replacing(path) as draft:
        parquet.write_table(table, draft, compression="zstd", write_statistics=False)


def write_csv(path: Path, table: pa.Table) -> None:
    """Write `table` to `path` as CSV, whole or not at all."""
    with replacing(path) as draft:
        draft.write_bytes(csv_bytes(table))


def csv_bytes(table: pa.Table) -> bytes:
    """`table` as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value

    text = io.StringIO(newline="")
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    csv.writer(text).writerows(map(inert, row) for row in (table.column_names, *rows))
    return text.getvalue().encode()
