"""`Sweep`: reads a sweep's folder."""

import json
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa
from pyarrow import parquet

from flyloop.base.arrow import as_pandas
from flyloop.base.errors import InputError, MissingFileError, unknown

INDEX = "sweep.json"


@attrs.frozen
class Sweep:
    """The results of the sweep in `folder`, as Arrow tables."""

    folder: Path = attrs.field(converter=Path)

    @property
    def results(self) -> pa.Table:
        """A row for each job, with its point of the grid, its status and its measures."""
        return parquet.ParquetFile(self.folder / "results.parquet").read()

    @property
    def differences(self) -> pa.Table:
        """A row for each condition and measure, with the mean difference from the baseline and its 95% interval."""
        if not (self.folder / "differences.parquet").exists():
            raise InputError(f"the sweep in {self.folder} has no baseline.")
        return parquet.ParquetFile(self.folder / "differences.parquet").read()

    def to_pandas(self, name: str = "results") -> Any:
        """The table `name`, which is `results` or `differences`, as a pandas data frame."""
        if name not in ("results", "differences"):
            raise unknown("table", name, ("results", "differences"))
        return as_pandas(self.results if name == "results" else self.differences)

    @property
    def index(self) -> dict[str, Any]:
        """The content of its sweep.json."""
        try:
            return json.loads((self.folder / INDEX).read_text("utf-8"))
        except FileNotFoundError:
            raise MissingFileError(f"{self.folder} is no sweep: it has no {INDEX}.") from None

    @property
    def reused(self) -> int:
        """How many of its jobs were already there when it was last started."""
        return self.index.get("reused", 0)

    @property
    def notes(self) -> list[str]:
        """What its jobs have to tell, such as that the graph is synthetic, and in how many activity ignited."""
        jobs = self.results.to_pylist()
        notes = self.index.get("notes", [])
        ignited = [job for job in jobs if job.get("ignited")]
        if ignited:
            notes.append(
                f"Activity ignited in {len(ignited)} of {len(jobs)} jobs, whose rates say little about the stimulus."
            )
        return notes
