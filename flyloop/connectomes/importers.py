"""The file formats: how each is recognised, and how it becomes a Connectome."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, blame
from .formats import Files
from .graph import DEFAULT_W_SYN_MV, Connectome
from .signs import RULES, sign_rule, signs_of, transmitter_name
from .tables import ID_COLUMNS, Table, as_numpy, column_key, read_table

MALECNS_W_SYN_MV = 0.275 / 1.43
_COMMON = {
    "id": ID_COLUMNS,
    "cell_type": ("cell_type", "primary_type", "type"),
    "side": ("side", "somaSide", "hemisphere"),
    "super_class": ("super_class",),
    "cell_class": ("cell_class", "class"),
    "transmitter": ("transmitter", "nt_type", "consensus_nt", "neurotransmitter_predicted", "neurotransmitter"),
    "sign": ("sign",),
}
_EDGES = {
    "pre": (
        "pre",
        "source",
        "pre_root_id",
        "pre_pt_root_id",
        "bodyId_pre",
        "body_pre",
        "Presynaptic_ID",
        "pre_id",
        "from",
    ),
    "post": (
        "post",
        "target",
        "post_root_id",
        "post_pt_root_id",
        "bodyId_post",
        "body_post",
        "Postsynaptic_ID",
        "post_id",
        "to",
    ),
    "synapses": ("synapses", "Excitatory x Connectivity", "syn_count", "weight", "count"),
}
_SIGNED_HEADINGS = ("synapses", "excitatoryxconnectivity")
_SIDES = {"l": "left", "r": "right", "m": "center", "midline": "center", "na": None, "": None}
_CODEX_SCORES = ("da", "ser", "gaba", "glut", "ach", "oct")


@attrs.frozen
class Options:
    name: str
    signs: Any
    w_syn_mv: float | None


class Neurons:
    """Ids, and annotations that further tables can add to."""

    def __init__(self, ids: np.ndarray, described_as: str):
        if not len(ids):
            raise InputError(f"{described_as} lists no neurons.")
        self.ids, self.columns = ids, dict[str, pa.ChunkedArray]()
        self._lookup = Connectome.from_edges([], [], [], ids=ids, name=described_as)

    @classmethod
    def listed_in(cls, table: Table, more_ids: np.ndarray | None = None) -> "Neurons":
        ids = table.ids("id")
        neurons = cls(np.unique(ids if more_ids is None else np.r_[ids, more_ids]), table.path.name)
        neurons.annotate(table, only_known=False)
        return neurons

    def annotate(self, table: Table, *, only_known: bool = True) -> None:
        """Add a table's columns. Where two tables have a column, the later wins unless its cell is empty."""
        ids = table.ids("id")
        first = np.unique(ids, return_index=True)[1]
        if len(first) < len(ids):
            again = np.delete(np.arange(len(ids)), first)[0]
            raise table.error(again, f"the id {ids[again]} is listed twice.")
        if only_known:
            self.indices(table, "id")
        rows = pc.index_in(pa.array(self.ids), pa.array(ids))
        for name in filter(None, table.data.drop_columns("id").column_names):
            column = _tidied(name, table.data[name]).take(rows)
            earlier = self.columns.get(name)
            self.columns[name] = pc.coalesce(column, earlier) if earlier and earlier.type == column.type else column

    def indices(self, table: Table, role: str) -> np.ndarray:
        ids = table.integers(role)
        with blame(str(table.path)):
            return self._lookup.indices_of(ids, table.rows)

    def signs(self, rule: Any) -> tuple[np.ndarray, str]:
        if "sign" in self.columns and rule is None:
            values = [(text or "").strip().lstrip("+") for text in self.columns["sign"].cast(pa.string()).to_pylist()]
            for cell, value in zip(self.ids, values, strict=True):
                if value not in ("1", "0", "-1", "1.0", "0.0", "-1.0"):
                    raise InputError(f"the neuron {cell} has the sign {value!r}, not -1, 0 or 1.")
            return np.array(values, float).astype(np.int8), "Signs come from the neuron table."
        if "transmitter" not in self.columns:
            raise InputError(
                "the counts have no signs, and none are guessed. Give a table of id and sign, or id and "
                "transmitter, as neurons=FILE; or signs='excitatory' if every edge excites."
            )
        return signs_of(np.array(self.columns["transmitter"].to_pylist(), object), sign_rule(rule or "malecns"))

    def graph(
        self, pre: np.ndarray, post: np.ndarray, counts: np.ndarray, options: Options, *, signed: bool
    ) -> Connectome:
        if options.signs == "excitatory":
            synapses, note = np.abs(counts), "Every edge excites, as asked."
        elif signed and options.signs is None:
            synapses, note = counts, "Signs come from the edge list."
        else:
            signs, note = self.signs(options.signs)
            synapses = np.abs(counts) * signs[pre]
        graph = Connectome.from_edges(
            pre,
            post,
            synapses,
            counts=None if signed and options.signs is None else np.abs(counts),
            ids=self.ids,
            annotations=self.columns or None,
            name=options.name,
            w_syn_mv=options.w_syn_mv or DEFAULT_W_SYN_MV,
        )
        return graph.derived(notes=(note,))


def _tidied(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Common annotations as trimmed text in common words. Others stay as they are."""
    if name not in _COMMON:
        return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    spellings: Mapping[str, Callable[[str], str | None]] = {
        "side": lambda side: _SIDES.get(word := side.casefold().rstrip("."), word),
        "transmitter": lambda text: transmitter_name(text) if text else None,
    }
    coded = pc.utf8_trim_whitespace(column.cast(pa.string())).combine_chunks().dictionary_encode()
    words = [
        spellings.get(name, lambda text: text or None)(normalize("NFC", word)) for word in coded.dictionary.to_pylist()
    ]
    return pa.chunked_array([pa.array(words, pa.string()).take(coded.indices)])


def _annotations(path: Path) -> Table:
    return read_table(path, _COMMON, optional=list(_COMMON)[1:])


def _add_users_table(neurons: Neurons, files: Files) -> None:
    if "extra" in files:
        neurons.annotate(_annotations(files["extra"]))


def _add_codex(neurons: Neurons, files: Files, *, only_known: bool) -> None:
    for role in ("neurons", "classification", "cell_types"):
        if role in files:
            neurons.annotate(_annotations(files[role]), only_known=only_known)
    if "neurons" in files and all(f"{name}_avg" in neurons.columns for name in _CODEX_SCORES):
        # Where Codex states no transmitter, the first of the highest scores stands in.
        scores = [neurons.columns[f"{name}_avg"].cast(pa.float64()).fill_null(-1) for name in _CODEX_SCORES]
        best = np.argmax([as_numpy(score) for score in scores], axis=0)
        likely = pa.array(list(map(transmitter_name, _CODEX_SCORES))).take(pa.array(best, mask=as_numpy(scores[0]) < 0))
        neurons.columns["transmitter"] = pc.coalesce(neurons.columns.get("transmitter", likely), likely)
    _add_users_table(neurons, files)


def codex(files: Files, options: Options) -> Connectome:
    if "princeton" in files["edges"].name and options.w_syn_mv is None:
        raise InputError(
            f"{files['edges'].name} counts about 1.5 times the synapses of the table on which 0.275 mV was "
            "fitted. Give w_syn_mv; 0.18 keeps the total weight about the same."
        )
    neurons = Neurons(np.unique(_annotations(files["neurons"]).ids("id")), files["neurons"].name)
    _add_codex(neurons, files, only_known=False)
    options = attrs.evolve(options, signs=options.signs or (None if "sign" in neurons.columns else RULES["flywire"]))
    return _from_edge_table(neurons, read_table(files["edges"], _EDGES), options)


def shiu(files: Files, options: Options) -> Connectome:
    listed = read_table(files["listed"], {"id": ("", "Unnamed: 0", *ID_COLUMNS), "completed": ("Completed",)})
    neurons = Neurons(listed.ids("id"), files["listed"].name)  # their order is the neurons' index
    _add_codex(neurons, files, only_known=False)
    return _from_edge_table(neurons, read_table(files["edges"], _EDGES), options)


def edge_list(files: Files, options: Options, *, unlisted: bool = False) -> Connectome:
    edges = read_table(files["edges"], _EDGES)
    if role := next((role for role in ("neurons", "extra") if role in files), None):
        more = np.unique(np.r_[edges.ids("pre"), edges.ids("post")]) if unlisted else None
        neurons = Neurons.listed_in(_annotations(files[role]), more)
        _add_users_table(neurons, files if role == "neurons" else {})
    else:
        neurons = Neurons(np.unique(np.r_[edges.ids("pre"), edges.ids("post")]), str(files["edges"]))
    return _from_edge_table(neurons, edges, options)


def banc(files: Files, options: Options) -> Connectome:
    return edge_list(files, options, unlisted=True)


def _from_edge_table(neurons: Neurons, edges: Table, options: Options) -> Connectome:
    pre, post, counts = neurons.indices(edges, "pre"), neurons.indices(edges, "post"), edges.integers("synapses")
    own_signs = "sign" in neurons.columns or "transmitter" in neurons.columns
    if "sign" in neurons.columns and options.signs is None and (counts < 0).any():
        clashes = np.flatnonzero(np.abs(counts) * neurons.signs(None)[0][pre] != counts)
        if len(clashes):
            raise edges.error(clashes[0], "its sign is not that of its source in the neuron table. Give only one.")
    heading = column_key(edges.headings["synapses"])
    # A column of `synapses` is signed, unless none is negative and the neuron table knows better.
    signed = bool((counts < 0).any()) or (heading in _SIGNED_HEADINGS and not own_signs)
    return neurons.graph(pre, post, counts, options, signed=signed or heading == _SIGNED_HEADINGS[1])


def malecns(files: Files, options: Options) -> Connectome:
    """The weights file holds every fragment, so it is filtered a batch at a time."""
    table = _annotations(files["neurons"])
    if "super_class" not in table.data.column_names:
        raise InputError(f"{table.path} has no superclass column, which says which bodies are neurons.")
    is_neuron = as_numpy(_tidied("super_class", table.data["super_class"]).is_valid().cast(pa.uint8())) > 0
    neurons = Neurons(np.unique(table.ids("id")[is_neuron]), table.path.name)
    neurons.annotate(table, only_known=False)
    if "rootSide" in neurons.columns:  # sensory cells have no soma in the volume
        neurons.columns["side"] = pc.coalesce(neurons.columns["side"], _tidied("side", neurons.columns["rootSide"]))
    transmitters = _annotations(files["transmitters"])
    neurons.annotate(attrs.evolve(transmitters, data=transmitters.data.select(["id", "transmitter"])), only_known=False)
    _add_users_table(neurons, files)

    pre, post, counts, total = _edges_among(files["edges"], pa.array(neurons.ids))
    graph = neurons.graph(
        pre, post, counts, attrs.evolve(options, w_syn_mv=options.w_syn_mv or MALECNS_W_SYN_MV), signed=False
    )
    left_out = f"{total - len(pre):,} rows that touch a body without a superclass are left out."
    return graph.derived(notes=(*graph.notes, left_out))


def _edges_among(path: Path, ids: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Indices and counts of the rows with both ends among `ids`, and how many rows there were."""
    parts, total = [], 0
    try:
        with pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file)
            n_batches = reader.num_record_batches
            for first in range(0, n_batches, 32):  # each look-up hashes all the ids anew
                rows = pa.Table.from_batches(map(reader.get_batch, range(first, min(first + 32, n_batches))))
                ends = [pc.index_in(rows[name].cast(pa.int64()), ids) for name in ("body_pre", "body_post")]
                kept = pa.table([*ends, rows["weight"].cast(pa.int32())], ["pre", "post", "count"]).drop_null()
                parts.append(np.stack([as_numpy(column) for column in kept.columns]))
                total += rows.num_rows
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    pre, post, counts = np.concatenate([np.zeros((3, 0), np.int32), *parts], axis=1)
    pa.default_memory_pool().release_unused()
    return pre, post, counts, total
