"""Recordings go to disk in whole numbered parts, since one open Parquet file would not survive a kill."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import parquet

from flyloop.base.arrow import as_table
from flyloop.base.state import State, nested, read_archive, replacing, unnested, write_archive

Columns = Mapping[str, np.ndarray]
_VALUES_IN_A_GROUP = 500_000


class Parts:
    """Each part holds some rows of every stream, such as `spikes` and `signals`."""

    def __init__(self, folder: Path):
        self._folder, self.path = folder, folder / "parts"

    def numbers(self) -> list[int]:
        return sorted(int(file.stem) for file in self.path.glob("*.npz") if re.fullmatch(r"[0-9]{6,}", file.stem))

    def _file(self, number: int) -> Path:
        return self.path / f"{number:06}.npz"

    def write(self, number: int, streams: Mapping[str, Columns]) -> None:
        self.path.mkdir(exist_ok=True)
        write_archive(
            self._file(number), {k: v for name, rows in streams.items() for k, v in nested(name, rows).items()}
        )

    def read(self, number: int, stream: str) -> State:
        return unnested(stream, read_archive(self._file(number), f"{stream}/"))

    def drop_from(self, first: int) -> None:
        for number in self.numbers():
            if number >= first:
                self._file(number).unlink()

    def merge(self, streams: tuple[str, ...]) -> str:
        """Write each stream as one Parquet file. Its bytes and the returned digest do not depend on the parts."""
        total = hashlib.sha256()
        for stream in streams:
            with replacing(self._folder / f"{stream}.parquet") as draft:
                writer, digests = None, dict[str, Any]()
                for columns in self._row_groups(stream):
                    table = as_table(columns)
                    writer = writer or parquet.ParquetWriter(
                        draft, table.schema, use_dictionary=["neuron_id", "trial"], compression="zstd"
                    )
                    writer.write_table(table)
                    for name, values in columns.items():
                        digests.setdefault(name, hashlib.sha256(name.encode())).update(values.data)
                assert writer, "every stream has a last group"
                writer.close()
            total.update(b"".join(digest.digest() for digest in digests.values()))
        return total.hexdigest()

    def _row_groups(self, stream: str) -> Iterator[Columns]:
        """The stream's rows in groups of one size, and a last one that may be empty."""
        left: Columns = {}
        for number in self.numbers():
            part = self.read(number, stream)
            left = {name: np.concatenate([left[name], part[name]]) for name in part} if left else part
            size = _VALUES_IN_A_GROUP // len(left) + 1
            while len(left["tick"]) >= size:
                yield {name: values[:size] for name, values in left.items()}
                left = {name: values[size:] for name, values in left.items()}
        yield left

    def remove(self) -> None:
        self.drop_from(0)
        with suppress(OSError):  # it is gone, or holds something of the user's
            self.path.rmdir()
