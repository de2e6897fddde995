"""What closed-loop experiments and activation studies share: a graph, a model, and being read from TOML."""

import inspect
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from .clock import Duration
from .connectomes.edits import Edit
from .connectomes.graph import Connectome
from .connectomes.loading import Source
from .errors import InputError, MissingFileError, UnavailableError, blame, unknown
from .fields import Plugin, Seed, description, installed, keys_of, kind_of, load_plugin, structure, unstructure
from .identity import code_and_files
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
        # A table comes before its keys, or it would replace what they had set.
        for key in sorted(settings, key=lambda key: key.count(".")):
            value, path = settings[key], key.split(".")
            if key == "connectome":
                value = self._connectome_table(value)
            table = _assigned(table, path, value)
        changed = structure(table, type(self))
        if "_edited" in vars(self):
            vars(changed)["_edited"] = vars(self)["_edited"]
        return changed

    def _connectome_table(self, given: Any) -> Any:
        """A bare name or path changes only the source, and keeps the table of neurons and the other options."""
        if not isinstance(given, str | Path):
            return given
        options = unstructure(self.connectome) if isinstance(self.connectome, Source) else {}
        return options | {"source": given}

    def with_silenced(self, cells: Any, *, throughout: bool = False) -> Self:
        """A copy in which some cells transmit no spike, from the start.

        Args:
            cells: A selection, or a list of them.
            throughout: Keep them silent even where the experiment releases cells.
        """
        raise NotImplementedError

    @property
    def unedited_graph(self) -> Connectome:
        """The connectome as its files are now."""
        with blame("connectome"):
            return self.connectome if isinstance(self.connectome, Connectome) else self.connectome.load()

    @property
    def graph(self) -> Connectome:
        """The connectome as its files are now, after the edits."""
        unedited = self.unedited_graph
        if not self.edits:
            return unedited
        recipe = unedited, self.edits, code_and_files(self.edits)
        made_by, graph = vars(self).get("_edited", (None, None))
        if made_by != recipe:
            with blame("edits"):
                graph = unedited.edited(*self.edits)
            vars(self)["_edited"] = recipe, graph
        return graph

    @property
    def cells_graph(self) -> Connectome:
        """A graph with the cells of `graph`. It is quicker to make, since its edges may lack the edits."""
        return self.unedited_graph if all(edit.keeps_cells for edit in self.edits) else self.graph

    def notes(self, graph: Connectome) -> list[str]:
        """What a run of it on `graph` should tell its user."""
        return [*graph.notes, *self.model.notes(graph)]

    @property
    def backend_class(self) -> Any:
        return load_plugin(installed("backends"), "backend", self.backend)

    def make_brain(self, graph: Connectome, driven: np.ndarray, stimulable: ArrayLike = ()) -> Backend:
        """A backend on `graph`. `driven` cells are treated as Shiu et al. do; `stimulable` ones only take input."""
        if not np.size(stimulable):
            return self.backend_class(graph, self.model, driven=driven)
        parameters = inspect.signature(self.backend_class).parameters
        if "stimulable" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            raise UnavailableError(f"stimulable: the backend {self.backend} takes no argument of that name.")
        return self.backend_class(graph, self.model, driven=driven, stimulable=stimulable)

    def check_measures(self, graph: Connectome) -> None:
        for name, measure in self.measures.items():
            if measure.cells:
                with blame(f"measures: {name}"):
                    graph.select(measure.cells)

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


def _is_default(field: attrs.Attribute, value: Any) -> bool:
    return type(value) is type(field.default) and bool(np.all(value == field.default))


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
        table = kind | {
            field.name: own for field, own in values if field.name == path[0] or not _is_default(field, own)
        }
    elif isinstance(table, str | Path):
        table = {"kind": table}
    table = dict(table) if isinstance(table, Mapping) else {}
    holds_parts = table and all(isinstance(part, Plugin) for part in table.values())
    if holds_parts and len(path) == 2 and path[0] not in table and path[1] != "kind":  # a new one starts with its kind
        raise unknown("part", path[0], table)
    return table | {path[0]: _assigned(table.get(path[0]), path[1:], value)}
