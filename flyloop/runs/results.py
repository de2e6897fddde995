"""`Run`: reads a run's folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from flyloop.base.arrow import as_numpy, as_pandas
from flyloop.base.clock import DEFAULT_CLOCK, Clock
from flyloop.base.errors import InputError, UnavailableError, unknown

from .folder import read_manifest


class Run:
    """The results of a completed run, as Arrow tables. Those of a run that diverged need `partial=True`."""

    def __init__(self, folder: str | Path, *, partial: bool = False):
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        status = self.manifest["status"]
        if status != "completed" and not (partial and "summary" in self.manifest):
            advice = (
                "Pass partial=True for what it recorded"
                if "summary" in self.manifest
                else f"Try `flyloop resume {folder}`"
            )
            raise UnavailableError(f"{folder} is not finished: its status is {status}. {advice}.")

    @property
    def summary(self) -> dict[str, Any]:
        return self.manifest["summary"]

    @property
    def clock(self) -> Clock:
        """Converts the ticks in its tables to time: `run.clock.tick_s` is the length of one in seconds."""
        return Clock.of(self.manifest["experiment"].get("tick", DEFAULT_CLOCK))

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """`spikes`, `rates`, and for a closed loop `signals`, `commands` and `traces`."""
        return self._file(name).read(columns)

    def arrays(self, name: str, columns: list[str] | None = None) -> dict[str, np.ndarray]:
        """A table's columns as NumPy arrays."""
        table = self.table(name, columns)
        return {column: as_numpy(table[column]) for column in table.column_names}

    def to_pandas(self, name: str = "rates") -> Any:
        return as_pandas(self.table(name))

    def batches(self, name: str) -> Iterator[dict[str, np.ndarray]]:
        """A table of numbers, a piece at a time."""
        file = self._file(name)
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, use_threads=False)
            yield {column: as_numpy(rows[column]) for column in rows.column_names}

    def _file(self, name: str) -> parquet.ParquetFile:
        path = self.folder / f"{name}.parquet"
        if name == "traces" and not path.exists():
            raise InputError(f"{self.folder} has no traces. The experiment's record.traces asks for them.")
        if not path.exists():
            raise unknown("table", name, (file.stem for file in self.folder.glob("*.parquet")))
        try:
            return parquet.ParquetFile(path)
        except pa.ArrowException as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.manifest['status']}>"
