"""What goes wrong with ids, and how to say so."""

import math
import re

import numpy as np

from flyloop.base.errors import abridged

FLOAT_ADVICE = (
    "has been a floating-point number, which loses an id's last digits for good. "
    "Export the ids again, with their column formatted as text."
)


def fault(value: str, kind: str) -> str:
    """Why `value` is no `kind` of number."""
    if not value:
        return "is empty."
    if re.fullmatch(r"[-+]?[0-9]{19,}", value):
        return f"{value} does not fit in 64 bits."
    if _was_float(value):
        return f"{value} {FLOAT_ADVICE}"
    if kind != "number" and re.match(r"[^\W\d]\S*$", value) and len(value) > 3:
        return f"{value!r} is not a {kind}. If cells go by name, number them, and keep the names in a table of neurons."
    return f"{value!r} is not a {kind}. Write plain digits, with no thousands separator or unit."


def _was_float(value: str) -> bool:
    return bool(re.fullmatch(r"\d[\d.,]*[eE]\+?\d+|\d{16,}[.,]\d*", value))


def _spreadsheet_step(ids: np.ndarray) -> np.ndarray:
    """A spreadsheet keeps 15 digits, so it leaves multiples of this."""
    return 10 ** np.searchsorted(10 ** np.arange(15, 19), ids, "right")


def first_rounded(ids: np.ndarray) -> int | None:
    """The place of an id that looks rounded, if too many long ones do for that to be chance."""
    long = np.unique(ids[:100_000][ids[:100_000] >= 10**16])
    for step in (_spreadsheet_step(long), np.spacing(long.astype(float)).astype(np.int64)):
        rounded, chance = long[long % step == 0], float(np.sum(1 / step))
        if len(rounded) > chance + 7 * math.sqrt(chance) + 1.5:
            return int(np.flatnonzero(np.isin(ids, rounded))[0])
    return None


def describe_missing(
    ids: np.ndarray, missing: np.ndarray, rows: np.ndarray | None, known: np.ndarray, name: str
) -> str:
    """Why `ids[missing]` are not among the `known` ids of the graph `name`."""
    listed = [f"{ids[k]}" + ("" if rows is None else f" (row {rows[k]})") for k in missing[:8]]
    more = f" and {len(missing) - 8:,} more" if len(missing) > 8 else ""
    first = ids[missing[:1]]
    as_double = known.astype(float).astype(np.int64)
    if first[0] >= 10**16 and (first % _spreadsheet_step(first) == 0 or np.isin(first, as_double))[0]:
        cause = f"The first {FLOAT_ADVICE}"
    elif 0 <= ids.min() <= ids.max() < min(len(known), known.min()):
        cause = "These look like indices. graph.ids[indices] gives their ids."
    elif 0 <= ids[missing].min() <= ids[missing].max() < min(len(known), known.min()):
        cause = "These look like row numbers, such as pandas writes unless it is given index=False."
    else:
        cause = "Ids change between releases: take them from the one that is loaded."
    return f"{len(missing):,} of {len(ids):,} ids are not in {name}: {abridged(listed)}{more}. {cause}"
