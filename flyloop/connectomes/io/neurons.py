"""The neurons of an import: their ids, their annotations in common words, and their signs."""

import re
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
# Without leading zeros, and with no more digits than a float keeps.
_SHORT_INTEGER = r"-?(0|[1-9]\d{0,14})"
_SHORT_NUMBER = _SHORT_INTEGER + r"(\.\d+)?([eE][-+]\d\d?)?"


@attrs.frozen
class Options:
    """What the user has asked of an import.

    Args:
        name: The graph's.
        signs: A sign rule, `"excitatory"`, or None to go by the files.
        w_syn_mv: The weight of one synapse in mV, or None for the format's usual one.
        omit_electrical: Whether rows of electrical synapses are left out, and not refused.
    """

    name: str
    signs: Any
    w_syn_mv: float | None
    omit_electrical: bool


class Neurons:
    """Ids, and annotations that further tables can add to.

    Args:
        ids: In the order that the graph will have.
        described_as: What messages call the place that lists them.
    """

    def __init__(self, ids: np.ndarray, described_as: str):
        if not len(ids):
            raise InputError(f"{described_as} lists no neurons.")
        self.ids = ids
        self.columns: dict[str, pa.ChunkedArray] = {}
        self._lookup = Connectome.from_edges([], [], [], ids=ids, name=described_as)  # it turns ids into indices

    @classmethod
    def listed_in(cls, table: Table, more_ids: np.ndarray | None = None) -> "Neurons":
        """The neurons of `table` with its annotations, and any of `more_ids` without, by ascending id."""
        ids = table.ids("id")
        if more_ids is not None:
            ids = np.r_[ids, more_ids]
        neurons = cls(np.unique(ids), table.path.name)
        neurons.annotate(table, only_known=False)
        return neurons

    def annotate(self, table: Table, *, only_known: bool = True) -> None:
        """Add the columns of `table`. Where two tables have a column, the later wins unless its cell is empty.

        With `only_known`, a row for any other neuron is an error. Without, it is passed over.
        """
        ids = table.ids("id")
        _, first_rows = np.unique(ids, return_index=True)
        if len(first_rows) < len(ids):
            repeat = np.delete(np.arange(len(ids)), first_rows)[0]
            raise table.error(repeat, f"the id {ids[repeat]} is listed twice.")
        if only_known:
            self.indices(table, "id")  # for its error
        row_of_neuron = pc.index_in(pa.array(self.ids), pa.array(ids))
        for name in filter(None, table.data.drop_columns("id").column_names):
            column = tidied(name, table.data[name]).take(row_of_neuron)
            earlier = self.columns.get(name)
            if earlier is not None and earlier.type == column.type:
                column = pc.coalesce(column, earlier)
            self.columns[name] = column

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
        """The index of each id in the column `role` of `table`. An id that is none of theirs is refused by its row."""
        ids = table.integers(role)
        with blame(str(table.path)):
            return self._lookup.indices_of(ids, table.rows)

    def signs(self, rule: Any) -> tuple[np.ndarray, str]:
        """Each neuron's sign, and a note on where it came from. A `rule` takes precedence over a column of signs."""
        if "sign" in self.columns and rule is None:
            return self._stated_signs(), "Signs come from the neuron table."
        if "transmitter" not in self.columns:
            raise InputError(
                "the counts have no signs, and none are guessed. Give a table with the columns id and sign, or id and "
                "transmitter, as neurons=FILE (--set connectome.neurons=FILE); or signs='excitatory' if every edge "
                f"excites. The neurons' columns are: {abridged(self.columns, 24) or 'none'}."
            )
        transmitters = np.array(self.columns["transmitter"].to_pylist(), object)
        return signs_of(transmitters, sign_rule(rule or "malecns"))

    def _stated_signs(self) -> np.ndarray:
        texts = self.columns["sign"].cast(pa.string()).to_pylist()
        values = [(text or "").strip().lstrip("+") for text in texts]
        for cell, value in zip(self.ids, values, strict=True):
            if value not in ("1", "0", "-1", "1.0", "0.0", "-1.0"):
                raise InputError(f"the neuron {cell} has the sign {value!r}, not -1, 0 or 1.")
        return np.array(values, float).astype(np.int8)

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
            synapses = np.abs(counts)
            note = "Every edge excites, as asked."
        elif signed is not None and options.signs is None:
            synapses = signed
            note = "Signs come from the edge list."
            if not (signed < 0).any():
                note += " No count is negative, so every edge excites."
        else:
            signs, note = self.signs(options.signs)
            synapses = np.abs(counts) * signs[pre]
        annotations = {
            name: column if name in COMMON_COLUMNS else _as_numbers(column) for name, column in self.columns.items()
        }
        graph = Connectome.from_edges(
            pre,
            post,
            synapses,
            counts=None if synapses is counts else np.abs(counts),
            ids=self.ids,
            annotations=annotations or None,
            name=options.name,
            w_syn_mv=options.w_syn_mv or DEFAULT_W_SYN_MV,
        )
        return graph.derived(notes=(note,))


def tidied(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` as trimmed text in common words, if `name` is a common annotation. Others keep their values."""
    if name not in COMMON_COLUMNS:
        return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    coded = pc.utf8_trim_whitespace(column.cast(pa.string())).combine_chunks().dictionary_encode()
    words = [_common_word(name, word) for word in coded.dictionary.to_pylist()]
    return pa.chunked_array([pa.array(words, pa.string()).take(coded.indices)])


def _common_word(annotation: str, word: str) -> str | None:
    word = normalize("NFC", word)
    if not word:
        return None
    if annotation == "side":
        side = word.casefold().rstrip(".")
        return _SIDES.get(side, side)
    if annotation == "transmitter":
        return transmitter_name(word)
    return word


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text as numbers, if all of it is. Leading zeros and ids, which a float would round, stay text."""
    if pa.types.is_string(column.type):
        values = pc.unique(column)
        for kind, pattern in ((pa.int64(), _SHORT_INTEGER), (pa.float64(), _SHORT_NUMBER)):
            if pc.all(pc.match_substring_regex(values, f"^{pattern}$")).as_py():
                return column.cast(kind)
    return column


def read_annotations(path: Path) -> Table:
    """The table of neurons in `path`. That of any release of BANC is keyed on the ids of that release."""
    columns = dict(COMMON_COLUMNS)
    if release := re.match(r"banc_\d+", path.name):
        columns["id"] = (f"{release.group()}_id", *ID_COLUMNS)
    return read_table(path, columns, optional=[role for role in columns if role != "id"])
