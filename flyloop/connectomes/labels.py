"""Lines up DataFrames by their labels, which say more than the order of their rows and columns."""

from typing import Any

import numpy as np
import pyarrow as pa

from flyloop.base.errors import InputError, abridged

from .tables.ids import FLOAT_ADVICE
from .tables.reading import ID_COLUMNS, column_key


def by_labels(frame: Any, details: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
    """A square DataFrame as an array with its columns in the order of its rows, and `details` with its labels."""
    rows, columns = _labels(frame.index), _labels(frame.columns)
    positions = list(range(len(rows)))
    if set(rows) != set(columns) and positions in (rows, columns):  # only one axis has labels
        rows = columns = columns if rows == positions else rows
    if len(set(rows)) < len(rows):
        raise InputError(f"the matrix has the label {next(each for each in rows if rows.count(each) > 1)!r} twice.")
    if unmatched := set(rows) ^ set(columns):
        raise InputError(f"the matrix's row and column labels differ in {abridged(sorted(map(str, unmatched)))}.")
    place_of = {label: place for place, label in enumerate(columns)}
    matrix = frame.fillna(0).to_numpy(float)[:, [place_of[label] for label in rows]]
    if rows == positions:
        return matrix, details

    annotations = in_order_of(rows, details.get("annotations"))
    if not all(isinstance(label, int) for label in rows):
        table = pa.table({} if annotations is None else annotations)
        named = {name: table[name] for name in table.column_names} | {"name": list(map(str, rows))}
        return matrix, details | {"annotations": named}
    if details.get("ids") is not None and _labels(details["ids"]) != rows:
        raise InputError("ids differ from the matrix's row labels. Leave them out, or pass matrix.to_numpy().")
    return matrix, details | {"ids": rows, "annotations": annotations}


def in_order_of(labels: Any, annotations: Any) -> Any:
    """`annotations`, with their rows in the order of `labels` if they are a DataFrame that says which cell each is."""
    if not hasattr(annotations, "iloc"):
        return annotations
    wanted = _labels(labels)
    if wanted == list(range(len(wanted))):  # the cells go by position
        return annotations
    keys = {*map(column_key, ID_COLUMNS), *(["name"] if isinstance(wanted[0], str) else [])}
    naming = [_labels(annotations[name]) for name in annotations.columns if column_key(str(name)) in keys]
    index = _labels(annotations.index)
    if set(index) != set(range(len(index))):  # pandas' own row numbers say nothing
        naming.append(index)
    for own in naming:
        place_of = {label: place for place, label in enumerate(own)}
        if place_of.keys() >= set(wanted):
            return annotations.iloc[[place_of[label] for label in wanted]]
    if partial := next((own for own in naming if set(own) & set(wanted)), None):
        raise InputError(f"the annotations have no row for {abridged(sorted(set(wanted) - set(partial)))}.")
    return annotations


def _labels(labels: Any) -> list[Any]:
    """Whole numbers as such, even where they are text, as in the header of a CSV file."""
    return [_label(label) for label in (labels.tolist() if hasattr(labels, "tolist") else labels)]


def _label(label: Any) -> Any:
    if isinstance(label, float) and label >= 2**53:
        raise InputError(f"the label {label} {FLOAT_ADVICE}")
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return int(label) if isinstance(label, str) and label.strip().isdecimal() else label
