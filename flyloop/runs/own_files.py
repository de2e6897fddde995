"""Tells flyloop's own files from the user's, so that only its own are ever removed or replaced."""

import itertools
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from .tables import csv_bytes

_REPORT_MARK = " · flyloop</title>".encode()


def is_report(path: Path) -> bool:
    """Whether flyloop wrote the page at `path`."""
    with suppress(OSError), path.open("rb") as file:
        return _REPORT_MARK in file.read(4096)
    return False


def clear_results(folder: Path, *, had_baseline: bool) -> list[str]:
    """Make way for a sweep's new tables and report, and return a note for each file of the user's that was moved.

    Args:
        folder: The sweep's.
        had_baseline: Whether the earlier sweep had one, without which it wrote no differences.
    """
    is_ours = {folder / "report.html": is_report(folder / "report.html")}
    for name in ("results", "differences"):
        csv_file = folder / f"{name}.csv"
        parquet_file = folder / f"{name}.parquet"
        table = _sweep_table(parquet_file) if name == "results" or had_baseline else None
        # A table that was saved from a spreadsheet, with the user's own columns, is no longer flyloop's.
        is_ours[csv_file] = table is not None and csv_file.is_file() and csv_file.read_bytes() == csv_bytes(table)
        is_ours[parquet_file] = table is not None
    notes = []
    for path, ours in is_ours.items():
        if ours:
            path.unlink()
        elif path.exists():
            names = (path.with_stem(f"{path.stem}-yours-{number}") for number in itertools.count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            notes.append(f"{path.name} was not as flyloop had written it, so it is kept as {kept.name}.")
    return notes


def _sweep_table(path: Path) -> pa.Table | None:
    """The table at `path`, unless it cannot be read or pandas wrote it, which flyloop never has it do."""
    with suppress(OSError, pa.ArrowException):
        table = parquet.ParquetFile(path).read()
        return None if table.schema.pandas_metadata else table
    return None
