"""`load_connectome`: from a name, a folder or a file to a graph."""

from pathlib import Path
from typing import Any

from ..errors import InputError, MissingFileError, blame, unknown
from ..fields import Positive, description, unstructure
from ..paths import user_path
from . import datasets, store
from .formats import Files, recognise
from .graph import Connectome
from .signs import sign_rule


@description
class Source:
    """The arguments of `load_connectome`, as an experiment holds them."""

    source: Any
    neurons: Path | None = None
    signs: Any = None
    w_syn_mv: Positive | None = None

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
        if self.source == "demo" or (path / store.INDEX).exists():
            if self.neurons or self.signs or self.w_syn_mv:
                raise InputError(f"{path.name} takes no import options. Use edits, or the model's w_syn_mv.")
            from .demo import demo

            return demo() if self.source == "demo" else store.open_stored(path)
        dataset = datasets.DATASETS.get(self.source)
        if not dataset and not path.exists():
            hint = "" if path.suffix else f" As a name: {unknown('dataset', path.name, ['demo', *datasets.DATASETS])}"
            raise MissingFileError(f"there is no file or folder {path}.{hint}")
        importer, files = recognise(dataset.fetch(verify=False) if dataset else path)
        if self.neurons:
            if not self.neurons.is_file():
                raise MissingFileError(f"neurons: there is no file {self.neurons}.")
            files["extra"] = self.neurons
        return store.compiled(unstructure(self), files.values(), lambda: self._import(importer, files))

    def _import(self, importer: str, files: Files) -> Connectome:
        from . import importers

        dataset = datasets.DATASETS.get(self.source)
        if dataset:
            dataset.fetch()
        options = importers.Options(
            Path(self.source).name, self.signs, self.w_syn_mv or (dataset.w_syn_mv if dataset else None)
        )
        graph = getattr(importers, importer)(files, options)
        return dataset.checked(graph) if dataset else graph


def load_connectome(
    source: Any = "demo", *, neurons: Any = None, signs: Any = None, w_syn_mv: float | None = None
) -> Connectome:
    """Load `"demo"`, a dataset such as `"flywire-783"`, a folder in a known format, or an edge list.

    `neurons` is a table of ids with annotations, a `sign` or a `transmitter`. Either may be a file or a DataFrame.
    `signs` is `"flywire"`, `"malecns"`, `"excitatory"`, or a mapping from transmitter to -1, 0 or 1.
    """
    return Source(source=_as_file(source), neurons=_as_file(neurons), signs=signs, w_syn_mv=w_syn_mv).load()


def _as_file(given: Any) -> Any:
    return store.keep_table(given) if hasattr(given, "columns") else given
