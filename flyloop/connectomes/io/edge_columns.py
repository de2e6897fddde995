"""What an edge list's further columns say of each row: its sign, and whether it is an electrical synapse."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyloop.base.arrow import as_numpy
from flyloop.base.errors import InputError, abridged
from flyloop.connectomes.tables.reading import Table, column_key

_YES, _NO = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")
_SIGNS = {
    **dict.fromkeys(("1", "+", "e", "exc", "excitatory", "pos", "positive"), 1),
    **dict.fromkeys(("-1", "-", "i", "inh", "inhibitory", "neg", "negative"), -1),
    "0": 0,
}
# What the words in a column mean, by the column's name.
_SIGN_COLUMNS = {
    **dict.fromkeys(
        ("sign", "signs", "polarity", "edgesign", "synapsesign", "synsign", "ntsign", "presign", "ei"), _SIGNS
    ),
    **dict.fromkeys(("excitatory", "isexcitatory"), dict.fromkeys(_YES, 1) | dict.fromkeys((*_NO, "-1"), -1)),
    **dict.fromkeys(("inhibitory", "isinhibitory"), dict.fromkeys(_YES, -1) | dict.fromkeys(_NO, 1)),
}
_MISSING = ("", "na", "nan")
_ELECTRICAL = ("electric", "electrical", "electricalsynapse", "gapjunction", "gapjunctions")
_ELECTRICAL_FOR_SHORT = ("gap", "gj", "ej", "elec")  # they could be names of cells, in a column of another kind
_KIND_COLUMNS = (
    "type",
    "kind",
    "synapse",
    "synapsetype",
    "syntype",
    "edgetype",
    "connectiontype",
    "connectortype",
    "connection",
)


def signed_counts(edges: Table) -> np.ndarray | None:
    """Each row's count times the sign in a column of its own, or None if `edges` has no such column."""
    counts, signed = edges.integers("synapses"), None
    for name in edges.other_columns:
        if (meanings := _SIGN_COLUMNS.get(column_key(name))) is None:
            continue
        words, places = _words(edges.data[name])
        if (row := _first_row([word not in meanings for word in words], places)) is not None:
            raise edges.error(row, f"{name} {words[places[row]]!r} is none of {abridged(meanings, 20)}.")
        own = np.abs(counts) * np.array([meanings[word] for word in words], np.int8)[places]
        others = counts if signed is None and (counts < 0).any() else signed
        if others is not None and len(clashes := np.flatnonzero(own != others)):
            raise edges.error(
                clashes[0], f"its {name} disagrees with the sign that the row has besides. Give only one."
            )
        signed = counts if others is counts else own
    return signed


def chemical_rows(edges: Table, *, omit_electrical: bool) -> tuple[Table, list[str]]:
    """`edges` without electrical synapses, and a note if there were any. Unless `omit_electrical`, they are refused."""
    is_electrical = np.zeros(len(edges.rows), bool)
    for name in edges.other_columns:
        key, column = column_key(name), edges.data[name]
        if key.removeprefix("is") in (*_ELECTRICAL, *_ELECTRICAL_FOR_SHORT):
            words, places = _words(column)
            is_electrical |= np.array([word not in (*_NO, *_MISSING) for word in words], bool)[places]
        elif key == "ischemical":
            words, places = _words(column)
            is_electrical |= np.array([word in _NO for word in words], bool)[places]
        elif is_text(column.type):
            found = [word for word in pc.unique(column).to_pylist() if word and _says_electrical(word, key)]
            if found:
                is_electrical |= as_numpy(pc.is_in(column.cast(pa.string()), pa.array(found)))
    if not is_electrical.any():
        return edges, []
    if not omit_electrical:
        raise InputError(
            f"{edges.path}: some rows are electrical synapses (row {abridged(edges.rows[is_electrical])}), which are "
            "no one-way chemical ones. To leave them out, give electrical='omit' (--set connectome.electrical=omit). "
            "OrderedLIF can model them as gap_junctions."
        )
    return edges.filtered(~is_electrical), [f"{is_electrical.sum():,} rows of electrical synapses are left out."]


def _says_electrical(word: str, column: str) -> bool:
    word = column_key(word)
    return word.startswith(_ELECTRICAL) or (column in _KIND_COLUMNS and word in _ELECTRICAL_FOR_SHORT)


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _words(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """A column's different values, spelt plainly, and each row's place among them."""
    coded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    words = [word.strip().casefold().replace("−", "-").removesuffix(".0") for word in coded.dictionary.to_pylist()]
    return ["1" if word == "+1" else word for word in words], as_numpy(pa.chunked_array([coded.indices]))


def _first_row(is_marked: Iterable[bool], places: np.ndarray) -> int | None:
    rows = np.flatnonzero(np.fromiter(is_marked, bool)[places])
    return int(rows[0]) if len(rows) else None
