"""The wiring: who connects to whom, by how many synapses, and what is known of each cell."""

import functools
import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from flyloop.base import upward
from flyloop.base.arrow import as_array, as_pandas, as_table, distinct
from flyloop.base.conversion import structure
from flyloop.base.errors import InputError, UnknownNameError, abridged, unknown
from flyloop.base.events import as_integers
from flyloop.base.plugins import Plugin
from flyloop.base.state import digest
from flyloop.base.values import Value

from . import storage
from .labels import by_labels, in_order_of
from .selection import Selection, SelectionLike
from .storage import ARRAYS
from .tables.columns import common_name
from .tables.ids import describe_missing

DEFAULT_W_SYN_MV = 0.275  # fitted to FlyWire by Shiu et al.
MALECNS_W_SYN_MV = DEFAULT_W_SYN_MV / 1.43
MAX_NEURONS, MAX_EDGES, MAX_SYNAPSES = 10_000_000, 200_000_000, 2**31 - 1
_BYTES_PER_NEURON, _BYTES_PER_EDGE = 200, 110  # about, at the peak of an import or a run
_NOT_IDS = " pre and post are indices, not ids: load_connectome takes a table of ids."


@attrs.frozen(eq=False, slots=False, kw_only=True, repr=False)
class Connectome(Value):
    """A graph that never changes. Make one with `from_edges`, `from_matrix` or `load_connectome`.

    Edges are ordered by (source, target); those of source i are `offsets[i]:offsets[i + 1]`.
    """

    ids: np.ndarray  # int64, per neuron
    offsets: np.ndarray  # int64
    targets: np.ndarray  # int32, per edge
    counts: np.ndarray  # int32, per edge: the raw number of synapses
    synapses: np.ndarray  # per edge: count × sign as int32, or as float64 once scaled
    annotations: pa.Table  # a row per neuron
    name: str = "custom"
    w_syn_mv: float = DEFAULT_W_SYN_MV
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # choices that were made in importing it
    source: dict[str, Any] | None = None  # what `load_connectome` takes to load it again

    def __attrs_post_init__(self) -> None:
        for name in ARRAYS:
            getattr(self, name).flags.writeable = False
        if not 0 < self.w_syn_mv < np.inf:
            raise InputError(f"w_syn_mv must be positive, not {self.w_syn_mv}.")

    @classmethod
    def from_edges(
        cls,
        pre: ArrayLike,
        post: ArrayLike,
        synapses: ArrayLike,
        *,
        n_neurons: int | None = None,
        ids: ArrayLike | None = None,
        annotations: pa.Table | Mapping[str, ArrayLike] | None = None,
        counts: ArrayLike | None = None,
        name: str = "custom",
        w_syn_mv: float = DEFAULT_W_SYN_MV,
    ) -> "Connectome":
        """From neuron indices and signed counts in any order. Rows for one pair are summed.

        `ids` default to the indices. `counts` are the raw counts, where they are not `abs(synapses)`.
        """
        pre, post = as_integers(pre, "pre"), as_integers(post, "post")
        values = [as_integers(synapses, "synapses")]
        values += [] if counts is None else [as_integers(counts, "counts")]
        if any(len(column) != len(pre) for column in (post, *values)):
            raise InputError("pre, post and synapses must be of one length.")
        highest = int(max(pre.max(initial=-1), post.max(initial=-1)))
        n = n_neurons if n_neurons is not None else highest + 1 if ids is None else np.size(ids)
        if n < 1:
            raise InputError("a graph needs at least one neuron.")
        require_within_limits(n, len(pre), advice=_NOT_IDS * (n > MAX_NEURONS))
        if highest >= n or min(pre.min(initial=0), post.min(initial=0)) < 0:
            raise InputError(f"pre and post must be neuron indices from 0 to {n - 1}.{_NOT_IDS}")
        ids = np.arange(n) if ids is None else as_integers(ids, "ids").copy()
        if len(ids) != n or np.any(np.diff(np.sort(ids)) == 0):
            raise InputError(f"ids must be {n:,} different numbers, one for each neuron.")
        table = (
            pa.table(in_order_of(ids, annotations)) if annotations is not None else pa.Table.from_arrays([], names=[])
        )
        if table.num_columns and table.num_rows != n:
            raise InputError(f"annotations have {table.num_rows:,} rows for {n:,} neurons.")

        pairs = pre * n + post
        del pre, post  # for a large graph, these are hundreds of MB
        pairs, values = _sum_repeats(pairs, values)
        if any(np.abs(column).max(initial=0) > MAX_SYNAPSES for column in values):
            raise InputError(f"an edge has more than {MAX_SYNAPSES:,} synapses.")
        return cls(
            ids=ids,
            offsets=np.searchsorted(pairs, np.arange(n + 1) * n),
            targets=(pairs % n).astype(np.int32),
            counts=np.abs(values[-1].astype(np.int32)),
            synapses=values[0].astype(np.int32),
            annotations=table,
            name=name,
            w_syn_mv=w_syn_mv,
        )

    @classmethod
    def from_matrix(cls, matrix: Any, **details: Any) -> "Connectome":
        """From a square matrix of signed counts, with sources as rows.

        Args:
            matrix: A NumPy or SciPy array, or a DataFrame. A DataFrame's labels say which cell each row and column
                is. Whole numbers become the ids, and other labels the annotation `name`.
            details: Any of `ids`, `annotations`, `name` and `w_syn_mv`, as for `from_edges`.
        """
        from scipy import sparse

        if np.ndim(matrix) != 2 or len(set(np.shape(matrix))) != 1:
            raise InputError(f"the matrix must be square, not of shape {np.shape(matrix)}.")
        if hasattr(matrix, "columns") and hasattr(matrix, "index"):
            matrix, details = by_labels(matrix, details)
        edges = sparse.coo_array(matrix)
        return cls.from_edges(edges.row, edges.col, edges.data, n_neurons=edges.shape[0], **details)

    @property
    def n_neurons(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        return len(self.targets)

    @cached_property
    def n_synapses(self) -> int:
        return int(self.counts.sum(dtype=np.int64))

    @cached_property
    def in_degrees(self) -> np.ndarray:
        degrees = np.zeros(self.n_neurons, np.int64)
        np.add.at(degrees, self.targets, 1)  # unlike bincount, this makes no int64 copy of the edges
        return degrees

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the ids, the ordered edges and w_syn."""
        return digest({name: getattr(self, name) for name in (*ARRAYS, "w_syn_mv")})

    @cached_property
    def annotations_digest(self) -> str:
        return hashlib.sha256(storage.feather_bytes(self.annotations)).hexdigest()

    def sources(self) -> np.ndarray:
        """The source of each edge."""
        return np.repeat(np.arange(self.n_neurons, dtype=np.int32), np.diff(self.offsets))

    def select(self, selection: "SelectionLike | None" = None, /, **conditions: Any) -> np.ndarray:
        """Ascending indices of the cells that meet every condition, such as `cell_type="LC10a"`.

        A value may be a list or hold the wildcards `*` and `?`. `ids=` takes ids, and `file=` a list of
        them on disk. A selection that matches nothing is an error.
        """
        if selection is not None and conditions:
            raise InputError("give either a selection or conditions, not both.")
        chosen = Selection.of(conditions if selection is None else selection)
        if chosen not in self._selected:
            self._selected[chosen] = chosen.resolve(self)
        return self._selected[chosen].copy()

    def indices_of(self, ids: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The index of each id. An error names the missing ids, with their `rows` in a file."""
        (order, ascending), (wanted, places) = self._by_id, distinct(as_integers(ids, "ids"))
        found = order[np.searchsorted(ascending, wanted).clip(max=self.n_neurons - 1)]
        if (is_missing := self.ids[found] != wanted).any():
            raise UnknownNameError(describe_missing(ids, np.flatnonzero(is_missing[places]), rows, self.ids, self.name))
        return found[places]

    def labels(self, column: str) -> tuple[list[str], np.ndarray]:
        """The distinct values of an annotation as text ("" for none), and each cell's place among them."""
        if column not in self._labels:
            if column not in self.annotations.column_names:
                if (name := common_name(column)) in self.annotations.column_names:
                    raise UnknownNameError(f"unknown annotation {column!r}. Did you mean {name!r}, its common name?")
                raise unknown(f"annotation of {self.name}", column, self.annotations.column_names)
            try:
                text = self.annotations[column].cast(pa.string()).combine_chunks()
            except pa.ArrowNotImplementedError:
                raise InputError(f"the annotation {column} holds lists, not names or numbers.") from None
            coded = text.dictionary_encode(null_encoding="encode")
            names = [name or "" for name in coded.dictionary.to_pylist()]
            self._labels[column] = names, np.from_dlpack(coded.indices)
        return self._labels[column]

    def annotation(self, column: str) -> np.ndarray:
        """One annotation as text, per neuron."""
        names, places = self.labels(column)
        return np.array(names, object)[places]

    def to_pandas(self) -> Any:
        """A row for each neuron, in order, with its `neuron_id` and annotations."""
        return as_pandas(self.annotated(as_table({"neuron_id": self.ids})))

    def annotated(self, table: pa.Table, cells: np.ndarray | None = None) -> pa.Table:
        """`table`, whose rows are these cells or all, with their annotations as further columns."""
        for name in self.annotations.column_names:
            column = self.annotations[name] if cells is None else self.annotations[name].take(as_array(cells))
            table = table.append_column(f"annotation_{name}" if name in table.column_names else name, column)
        return table

    def edited(self, *edits: Any) -> "Connectome":
        """A new graph, after each of `edits` in turn, such as `Threshold(min_synapses=10)`."""
        return functools.reduce(lambda graph, edit: structure(edit, Edit).apply(graph), edits, self)

    def derived(self, **changes: Any) -> "Connectome":
        """A graph like this one but for `changes`, which no longer stands for its source."""
        return attrs.evolve(self, source=None, **changes)

    @cached_property
    def stored_in(self) -> Path:
        """The cache folder from which other processes can map this graph. Written on first use."""
        return storage.keep(self)

    def to_plain(self) -> dict[str, Any]:
        """The arguments with which `load_connectome` gives this graph. One that was made in memory is stored first."""
        return self.source or {"source": str(self.stored_in)}

    @cached_property
    def _by_id(self) -> tuple[np.ndarray, np.ndarray]:
        return (order := np.argsort(self.ids)), self.ids[order]

    @cached_property
    def _selected(self) -> dict[Selection, np.ndarray]:
        return {}

    @cached_property
    def _labels(self) -> dict[str, tuple[list[str], np.ndarray]]:
        return {}

    def __deepcopy__(self, memo: dict) -> "Connectome":
        return self

    def __reduce__(self) -> tuple:
        """It is pickled by its place in the cache if it has one, and else whole."""
        if self.source or "stored_in" in vars(self):
            return _reopened, (vars(self).get("stored_in"), self.source, self.digest)
        return functools.partial(Connectome, **attrs.asdict(self, recurse=False)), ()

    def __repr__(self) -> str:
        columns = abridged(self.annotations.column_names) or "no annotations"
        kind = " (synthetic)" if self.synthetic else ""
        return f"<Connectome {self.name}{kind}: {self.n_neurons:,} neurons, {self.n_edges:,} edges; {columns}>"


class Edit(Plugin):
    """The base class of the ways to make one graph from another."""

    group = "edits"
    keeps_cells: ClassVar[bool] = False  # whether it changes only edges

    def apply(self, graph: Connectome) -> Connectome:
        """A new graph made from `graph`, for example by `graph.derived`."""
        raise NotImplementedError


@functools.lru_cache(4)
def open_stored(folder: Path) -> Connectome:
    """The compiled graph in `folder`, mapped into memory."""
    fields, known = storage.read(folder)
    graph = Connectome(**fields)
    vars(graph).update(known, stored_in=folder)
    return graph


def _reopened(folder: Path | None, source: Any, digest: str) -> Connectome:
    is_stored = folder is not None and storage.is_whole(folder)
    graph = open_stored(folder) if is_stored or not source else upward.load_connectome(source)
    if graph.digest != digest:
        raise InputError(f"the graph {graph.name} has changed since it was pickled.")
    return graph


def require_within_limits(n_neurons: int, n_edges: int, advice: str = "") -> None:
    if n_neurons > MAX_NEURONS or n_edges > MAX_EDGES:
        size = f"{n_neurons:,} neurons and " * (n_neurons > 0) + f"{n_edges:,} edges"
        raise InputError(
            f"{size} would need about {(n_neurons * _BYTES_PER_NEURON + n_edges * _BYTES_PER_EDGE) / 1e9:,.0f} GB. "
            f"The limits are {MAX_NEURONS:,} neurons and {MAX_EDGES:,} edges.{advice}"
        )


def _sum_repeats(keys: np.ndarray, columns: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Sort by key and add up the rows that share one."""
    if np.all(keys[1:] > keys[:-1]):
        return keys, columns
    order = np.argsort(keys)
    keys = keys[order]
    firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    return keys[firsts], [np.add.reduceat(column[order], firsts) for column in columns]
