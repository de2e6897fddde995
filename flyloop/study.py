"""What closed-loop experiments and activation studies share: a graph, a model, and being read from TOML."""

import functools
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from .clock import Duration
from .connectomes.edits import Edit
from .connectomes.graph import Connectome
from .connectomes.loading import Source
from .errors import InputError, MissingFileError, blame, unknown
from .fields import Plugin, Seed, description, installed, keys_of, kind_of, load_plugin, structure, unstructure
from .measures import Measure
from .paths import paths_from
from .ports import Backend, ModelSpec

if TYPE_CHECKING:
    from .runs.results import Run

BUILT_IN = Path(__file__).parent / "experiments"
_RESULT_COLUMNS = {"spikes", "active_cells", "ignited", "status", "error", "job", "seed", "results_digest"}


def _connectome(value: Any) -> Connectome | Source:
    if isinstance(value, Connectome):
        return value
    with blame("connectome"):
        return structure(value if isinstance(value, Mapping | Source) else {"source": value}, Source)


@description
class Study:
    name: str = "experiment"
    connectome: Any = attrs.field(default="demo", converter=_connectome)  # a Connectome, or what loads one
    edits: tuple[Edit, ...] = ()
    model: ModelSpec = "shiu-lif"  # type: ignore[assignment]
    backend: str = "cpu"
    seed: Seed = 0
    duration: Duration = Duration("1s")
    measures: dict[str, Measure] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        if self.backend not in installed("backends") and ":" not in self.backend:
            raise unknown("backend", self.backend, installed("backends"))
        if not self.duration:
            raise InputError("duration: must be longer than zero.")
        if taken := self.measures.keys() & _RESULT_COLUMNS:
            raise InputError(f"measures: the name {min(taken)} is taken by a column of the results.")

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Self:
        """From the keys that a TOML file would have."""
        return structure(keys, cls)

    @classmethod
    def load(cls, source: str | Path, **changes: Any) -> Self:
        """From a TOML file or a built-in name. `changes` replace its keys."""
        path = find_toml(source)
        with blame(path.name), paths_from(path.parent):
            study = cls.of({"name": path.stem} | read_toml(path))
        return study.with_settings(changes)

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with keys changed, such as `{"seed": 3, "decoders.steering.gain": 0.01}`."""
        if not isinstance(settings, Mapping):
            raise InputError('settings must map keys to values, as in {"seed": 3}.')
        table: Any = self
        for key, value in settings.items():
            table = _assigned(table, key.split("."), value)
        changed = structure(table, type(self))
        if "graph" in vars(self) and (changed.connectome, changed.edits) == (self.connectome, self.edits):
            vars(changed)["graph"] = self.graph
        return changed

    def with_silenced(self, cells: Any) -> Self:
        """A copy in which nobody hears `cells`, a selection or a list of them, from the start."""
        raise NotImplementedError

    @functools.cached_property
    def graph(self) -> Connectome:
        """The connectome, after the edits."""
        with blame("connectome"):
            graph = self.connectome if isinstance(self.connectome, Connectome) else self.connectome.load()
        with blame("edits"):
            return graph.edited(*self.edits)

    @property
    def notes(self) -> list[str]:
        """What a run of it should tell its user."""
        return [*self.graph.notes, *self.model.notes(self.graph)]

    @property
    def backend_class(self) -> Any:
        return load_plugin(installed("backends"), "backend", self.backend)

    def make_brain(self, graph: Connectome, driven: np.ndarray) -> Backend:
        return self.backend_class(graph, self.model, driven=driven)

    def check_measures(self) -> None:
        for name, measure in self.measures.items():
            if measure.cells:
                with blame(f"measures: {name}"):
                    self.graph.select(measure.cells)

    def run(self, out: str | Path | None = None, **options: Any) -> "Run":
        """Run it to its end in the folder `out`, by default a new one under runs/. `report=False` skips the page."""
        from .runs.durable import run

        return run(self, out, **options)

    def to_dict(self, *, only: tuple[str, ...] = (), without: tuple[str, ...] = ()) -> dict[str, Any]:
        """Every key with its value, fit for JSON. A graph that was made in memory goes to the cache."""
        table = {name: getattr(self, name) for name in only or keys_of(type(self)) if name not in without}
        if isinstance(graph := table.get("connectome"), Connectome):
            table["connectome"] = graph.source or {"source": str(graph.stored_in)}
        return json.loads(json.dumps(unstructure(table), default=repr))


def find_toml(source: str | Path) -> Path:
    built_in = {path.stem: path for path in BUILT_IN.glob("*.toml")}
    if not isinstance(source, str | Path):
        raise InputError(f"an experiment is a TOML file or a built-in name, not {source!r}.")
    if source in built_in:
        return built_in[str(source)]
    path = Path(source).expanduser().absolute()
    if path.is_dir() and path.suffix:
        raise InputError(f"{path} is a folder, not a TOML file.")
    if not path.is_file():
        raise (
            MissingFileError(f"there is no file {path}.")
            if path.suffix
            else unknown("experiment", str(source), built_in)
        )
    return path


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'is not valid TOML: {error}. Text and durations go in quotes, as in period = "1ms".'
        ) from None


def _assigned(table: Any, path: list[str], value: Any) -> Any:
    """`table` with `value` at `path`, as plain data along the path, so that it is checked again."""
    if not path:
        return value
    if isinstance(table, tuple | list):
        if not path[0].isdecimal() or int(path[0]) >= len(table):
            raise InputError(f"{path[0]!r} is no position in a list of {len(table)}. Count from 0.")
        return [_assigned(item, path[1:], value) if k == int(path[0]) else item for k, item in enumerate(table)]
    if isinstance(table, Connectome):
        table = table.source or {"source": table.stored_in}
    elif attrs.has(type(table)):
        # Defaults are left out, so that they follow a change of kind.
        kind = {"kind": kind_of(table)} if isinstance(table, Plugin) else {}
        values = ((field, getattr(table, field.name)) for field in attrs.fields(type(table)))
        table = kind | {f.name: v for f, v in values if not (type(v) is type(f.default) and v == f.default)}
    elif isinstance(table, str | Path):
        table = {"source" if path[0] in keys_of(Source) else "kind": table}
    table = dict(table) if isinstance(table, Mapping) else {}
    holds_parts = table and all(isinstance(part, Plugin) for part in table.values())
    if holds_parts and len(path) == 2 and path[0] not in table and path[1] != "kind":  # a new one starts with its kind
        raise unknown("part", path[0], table)
    return table | {path[0]: _assigned(table.get(path[0]), path[1:], value)}
