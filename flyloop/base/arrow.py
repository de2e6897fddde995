"""Converts Arrow's tables. Its own calls import pandas even for NumPy's arrays, which takes long."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .errors import needs_extra


def as_array(values: np.ndarray) -> pa.Array:
    """From a flat array of numbers or booleans."""
    if values.dtype == bool:
        return as_array(values.view(np.uint8)).cast(pa.bool_())
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def as_table(columns: Mapping[str, np.ndarray]) -> pa.Table:
    return pa.Table.from_arrays(list(map(as_array, columns.values())), names=list(columns))


def as_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """Only text and missing values take Arrow's own way."""
    if column.null_count or not pa.types.is_primitive(column.type) or pa.types.is_temporal(column.type):
        return column.to_numpy()
    if pa.types.is_boolean(column.type):
        return as_numpy(column.cast(pa.uint8())).view(bool)
    return np.from_dlpack(column.combine_chunks()) if len(column) else np.zeros(0, column.type.to_pandas_dtype())


def as_pandas(table: pa.Table) -> Any:
    with needs_extra("pandas"):
        import pandas  # noqa: F401
    return table.to_pandas()


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different values, in no order, and each one's place among them. It hashes, so many repeats cost little."""
    coded = as_array(values).dictionary_encode()
    return as_numpy(pa.chunked_array([coded.dictionary])), as_numpy(pa.chunked_array([coded.indices]))
