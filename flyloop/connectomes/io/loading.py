"""`load_connectome`: from a name, a folder or a file to a graph."""

from pathlib import Path
from typing import Any, Literal

from flyloop.base.conversion import unstructure
from flyloop.base.descriptions import Positive, description
from flyloop.base.errors import InputError, MissingFileError, blame, unknown
from flyloop.base.paths import user_path
from flyloop.connectomes import storage
from flyloop.connectomes.graph import Connectome, open_stored
from flyloop.connectomes.signs import sign_rule

from . import cache, datasets
from .formats import Files, recognise


@description
class Source:
    """The arguments of `load_connectome`, as an experiment holds them."""

    source: Any
    neurons: Path | None = None
    signs: Any = None
    w_syn_mv: Positive | None = None
    electrical: Literal["refuse", "omit"] = "refuse"

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.source, str | Path):
            raise InputError(f"must be a name, a folder or a file, not {self.source!r}.")
        if self.source not in ("demo", *datasets.DATASETS):
            object.__setattr__(self, "source", str(user_path(self.source)))
        if self.signs not in (None, "excitatory"):
            with blame("signs"):
                sign_rule(self.signs)

    def load(self) -> Connectome:
        path = Path(self.source)
        if self.source == "demo" or storage.is_whole(path):
            if self.neurons or self.signs or self.w_syn_mv:
                option = next(name for name in ("neurons", "signs", "w_syn_mv") if getattr(self, name))
                raise InputError(
                    f"{path.name} takes no import options, but {option} is given. Remove it, as with "
                    f"--set connectome.{option}=none. Edits and the model's w_syn_mv work on any graph."
                )
            from flyloop.connectomes.demo import demo

            return demo() if self.source == "demo" else open_stored(path)
        dataset = datasets.DATASETS.get(self.source)
        if not dataset and not path.exists():
            hint = "" if path.suffix else f" As a name: {unknown('dataset', path.name, ['demo', *datasets.DATASETS])}"
            raise MissingFileError(f"there is no file or folder {path}.{hint}")
        importer, files = recognise(dataset.fetch(verify=False) if dataset else path)
        if self.neurons:
            if not self.neurons.is_file():
                raise MissingFileError(f"neurons: there is no file {self.neurons}.")
            files["extra"] = self.neurons
        return cache.compiled(unstructure(self), files.values(), lambda: self._import(importer, files))

    def _import(self, importer: str, files: Files) -> Connectome:
        from . import importers

        dataset = datasets.DATASETS.get(self.source)
        if dataset:
            dataset.fetch()
        options = importers.Options(
            name=Path(self.source).name,
            signs=self.signs,
            w_syn_mv=self.w_syn_mv or (dataset.w_syn_mv if dataset else None),
            omit_electrical=self.electrical == "omit",
        )
        graph = getattr(importers, importer)(files, options)
        return dataset.checked(graph) if dataset else graph


def load_connectome(
    source: Any = "demo",
    *,
    neurons: Any = None,
    signs: Any = None,
    w_syn_mv: float | None = None,
    electrical: Literal["refuse", "omit"] = "refuse",
) -> Connectome:
    """Load a graph.

    Args:
        source: `"demo"`, a dataset such as `"flywire-783"`, a folder in a known format, or an edge list as a file
            or a DataFrame.
        neurons: A table of ids with annotations, a `sign` or a `transmitter`, as a file or a DataFrame.
        signs: `"flywire"`, `"malecns"`, `"excitatory"`, or a mapping from transmitter to -1, 0 or 1.
        w_syn_mv: The weight of one synapse, in mV. By default the dataset's, or 0.275.
        electrical: What to do with rows that are marked as electrical synapses.
    """
    files = {"source": _as_file(source), "neurons": _as_file(neurons)}
    return Source(**files, signs=signs, w_syn_mv=w_syn_mv, electrical=electrical).load()


def _as_file(given: Any) -> Any:
    return cache.keep_table(given) if hasattr(given, "columns") else given
