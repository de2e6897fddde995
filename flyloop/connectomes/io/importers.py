"""How each file format becomes a Connectome."""

from collections.abc import Mapping
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyloop.base.arrow import as_numpy, distinct
from flyloop.base.errors import InputError, blame
from flyloop.connectomes.graph import MALECNS_W_SYN_MV, Connectome, require_within_limits
from flyloop.connectomes.signs import RULES, transmitter_name
from flyloop.connectomes.tables.reading import ID_COLUMNS, Table, column_key, estimated_rows, read_table

from .edge_columns import chemical_rows, is_text, signed_counts
from .formats import Files
from .neurons import Neurons, Options, read_annotations, tidied

_PRE = ("pre_root_id", "pre_pt_root_id", "bodyId_pre", "body_pre", "Presynaptic_ID", "pre_id")
_POST = ("post_root_id", "post_pt_root_id", "bodyId_post", "body_post", "Postsynaptic_ID", "post_id")
_EDGES = {
    "pre": ("pre", "source", *_PRE, "from"),
    "post": ("post", "target", *_POST, "to"),
    "synapses": ("synapses", "Excitatory x Connectivity", "syn_count", "weight", "count"),
}
_SHIU_HEADING = "excitatoryxconnectivity"
_CODEX_SCORES = ("da", "ser", "gaba", "glut", "ach", "oct")


def _read_edges(path: Path) -> Table:
    n_rows = estimated_rows(path)
    with blame(f"{path}, by its size"):
        require_within_limits(0, n_rows)
    return read_table(path, _EDGES)


def _add_users_table(neurons: Neurons, files: Files) -> None:
    if "extra" in files:
        neurons.annotate(read_annotations(files["extra"]))


def _add_codex(neurons: Neurons, files: Files, *, only_known: bool) -> None:
    for role in ("neurons", "classification", "cell_types"):
        if role in files:
            neurons.annotate(read_annotations(files[role]), only_known=only_known)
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
    listed, edges = read_annotations(files["neurons"]), _read_edges(files["edges"])
    neurons = Neurons(np.unique(listed.ids("id")), files["neurons"].name)
    _add_codex(neurons, files, only_known=False)
    if options.signs is None and "sign" not in neurons.columns and signed_counts(edges) is None:
        # Codex's titled exports are of BANC, MANC and MaleCNS, whose predictions include histamine.
        is_titled = column_key(listed.headings.get("transmitter", "")) == "predictednttype"
        options = attrs.evolve(options, signs=RULES["malecns" if is_titled else "flywire"])
    return _from_edge_table(neurons, edges, options)


def shiu(files: Files, options: Options) -> Connectome:
    listed = read_table(files["listed"], {"id": ("", "Unnamed: 0", *ID_COLUMNS), "completed": ("Completed",)})
    neurons = Neurons(listed.ids("id"), files["listed"].name)  # their order is the neurons' index
    _add_codex(neurons, files, only_known=False)
    return _from_edge_table(neurons, _read_edges(files["edges"]), options)


def edge_list(files: Files, options: Options, *, unlisted: bool = False) -> Connectome:
    edges = _read_edges(files["edges"])
    if role := next((role for role in ("neurons", "extra") if role in files), None):
        more = _ids_in(edges) if unlisted else None
        neurons = Neurons.listed_in(read_annotations(files[role]), more)
        _add_users_table(neurons, files if role == "neurons" else {})
    else:
        neurons = Neurons(_ids_in(edges), str(files["edges"]))
    return _from_edge_table(neurons, edges, options)


def _ids_in(edges: Table) -> np.ndarray:
    return np.union1d(distinct(edges.ids("pre"))[0], distinct(edges.ids("post"))[0])


def banc(files: Files, options: Options) -> Connectome:
    return edge_list(files, options, unlisted=True)


def _from_edge_table(neurons: Neurons, edges: Table, options: Options) -> Connectome:
    edges, notes = chemical_rows(edges, omit_electrical=options.omit_electrical)
    pre, post, counts = neurons.indices(edges, "pre"), neurons.indices(edges, "post"), edges.integers("synapses")
    signed = None if options.signs else _signed(neurons, edges)
    if signed is not None and "sign" in neurons.columns:
        clashes = np.flatnonzero(np.abs(counts) * neurons.signs(None)[0][pre] != signed)
        if len(clashes):
            raise edges.error(clashes[0], "its sign is not that of its source in the neuron table. Give only one.")
    graph = neurons.graph(pre, post, counts, options, signed)
    return graph.derived(notes=(*graph.notes, *notes))


def _signed(neurons: Neurons, edges: Table) -> np.ndarray | None:
    """The counts with their signs, if it is the edge list that gives those."""
    counts, heading = edges.integers("synapses"), column_key(edges.headings["synapses"])
    if heading == _SHIU_HEADING:
        return counts
    if (signed := signed_counts(edges)) is not None:
        return signed
    if (counts < 0).any():
        return counts
    # A column of `synapses` is signed, unless none is negative and the neuron table knows better.
    if heading != "synapses" or "sign" in neurons.columns or "transmitter" in neurons.columns:
        return None
    _refuse_unread_transmitters(neurons.columns | {name: edges.data[name] for name in edges.other_columns})
    return counts


def _refuse_unread_transmitters(columns: Mapping[str, pa.ChunkedArray]) -> None:
    for name, column in columns.items():
        if is_text(column.type):
            words = {transmitter_name(word) for word in pc.unique(column).to_pylist()}
            if words & {"gaba", "glutamate", "inhibitory", "inh"}:
                raise InputError(
                    f"no count is negative, but the column {name} names inhibitory cells. Give a table of neurons with "
                    "a column named transmitter or sign; or signs='excitatory' if every edge excites."
                )


def malecns(files: Files, options: Options) -> Connectome:
    """The weights file holds every fragment, so it is filtered a batch at a time."""
    table = read_annotations(files["neurons"])
    if "super_class" not in table.data.column_names:
        raise InputError(f"{table.path} has no superclass column, which says which bodies are neurons.")
    is_neuron = as_numpy(tidied("super_class", table.data["super_class"]).is_valid())
    neurons = Neurons(np.unique(table.ids("id")[is_neuron]), table.path.name)
    neurons.annotate(table, only_known=False)
    transmitters = read_annotations(files["transmitters"])
    neurons.annotate(attrs.evolve(transmitters, data=transmitters.data.select(["id", "transmitter"])), only_known=False)
    _add_users_table(neurons, files)

    pre, post, counts, total = _edges_among(files["edges"], pa.array(neurons.ids))
    graph = neurons.graph(pre, post, counts, attrs.evolve(options, w_syn_mv=options.w_syn_mv or MALECNS_W_SYN_MV))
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
