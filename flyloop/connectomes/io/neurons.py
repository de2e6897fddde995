"""The neurons of an import: their ids, their annotations in common words, and their signs."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyloop.base.errors import InputError, abridged, blame
from flyloop.connectomes.graph import DEFAULT_W_SYN_MV, Connectome
from flyloop.connectomes.signs import sign_rule, signs_of, transmitter_name
from flyloop.connectomes.tables.columns import COMMON_COLUMNS
from flyloop.connectomes.tables.reading import ID_COLUMNS, Table, read_table

_SIDES = {"l": "left", "r": "right", "m": "center", "midline": "center", "na": None, "": None}


@attrs.frozen
class Options:
    name: str
    signs: Any
    w_syn_mv: float | None
    omit_electrical: bool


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
            column = tidied(name, table.data[name]).take(rows)
            earlier = self.columns.get(name)
            self.columns[name] = pc.coalesce(column, earlier) if earlier and earlier.type == column.type else column

    def fill_gaps(self) -> None:
        """Take missing types and sides from the other columns in which publishers keep them."""
        if "hemibrain_type" in self.columns:  # in Codex's ten-column layout, many types stand only there
            self._fill("cell_type", self.columns["hemibrain_type"])
        if "rootSide" in self.columns:  # sensory cells have no soma in the volume
            self._fill("side", self.columns["rootSide"])
        if "instance" in self.columns and "side" not in self.columns:  # neuPrint's end in _L or _R
            endings = pc.extract_regex(self.columns["instance"].cast(pa.string()), r"_(?P<side>[LR])$")
            if endings.null_count < len(endings):
                self._fill("side", pc.struct_field(endings, "side"))

    def _fill(self, name: str, values: pa.ChunkedArray) -> None:
        values = tidied(name, values)
        self.columns[name] = pc.coalesce(self.columns.get(name, values), values)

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
                "the counts have no signs, and none are guessed. Give a table with the columns id and sign, or id and "
                "transmitter, as neurons=FILE (--set connectome.neurons=FILE); or signs='excitatory' if every edge "
                f"excites. The neurons' columns are: {abridged(self.columns, 24) or 'none'}."
            )
        return signs_of(np.array(self.columns["transmitter"].to_pylist(), object), sign_rule(rule or "malecns"))

    def graph(
        self, pre: np.ndarray, post: np.ndarray, counts: np.ndarray, options: Options, signed: np.ndarray | None = None
    ) -> Connectome:
        """The graph of these neurons.

        Args:
            pre: The index of each row's source.
            post: The index of its target.
            counts: Its number of synapses, of either sign.
            options: Those of the import.
            signed: Its count times its sign, if the edge list gives signs.
        """
        self.fill_gaps()
        if options.signs == "excitatory":
            synapses, note = np.abs(counts), "Every edge excites, as asked."
        elif signed is not None and options.signs is None:
            synapses, note = signed, "Signs come from the edge list."
            note += "" if (signed < 0).any() else " No count is negative, so every edge excites."
        else:
            signs, note = self.signs(options.signs)
            synapses = np.abs(counts) * signs[pre]
        graph = Connectome.from_edges(
            pre,
            post,
            synapses,
            counts=None if synapses is counts else np.abs(counts),
            ids=self.ids,
            annotations={
                name: column if name in COMMON_COLUMNS else _as_numbers(column) for name, column in self.columns.items()
            }
            or None,
            name=options.name,
            w_syn_mv=options.w_syn_mv or DEFAULT_W_SYN_MV,
        )
        return graph.derived(notes=(note,))


def tidied(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Common annotations as trimmed text in common words. Others keep their values."""
    if name not in COMMON_COLUMNS:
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


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text as numbers, if all of it is. Leading zeros and ids, which a float would round, stay text."""
    if pa.types.is_string(column.type):
        values = pc.unique(column)
        for kind, decimals in ((pa.int64(), ""), (pa.float64(), r"(\.\d+)?([eE][-+]\d\d?)?")):
            if pc.all(pc.match_substring_regex(values, rf"^-?(0|[1-9]\d{{0,14}}){decimals}$")).as_py():
                return column.cast(kind)
    return column


def read_annotations(path: Path) -> Table:
    """A table of neurons. That of any release of BANC is keyed on the ids of that release."""
    release = re.match(r"banc_\d+", path.name)
    columns = COMMON_COLUMNS | {"id": (f"{release[0]}_id", *ID_COLUMNS)} if release else COMMON_COLUMNS
    return read_table(path, columns, optional=list(COMMON_COLUMNS)[1:])
