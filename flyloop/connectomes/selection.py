"""Naming cells: by annotation, by id, or by a file of ids."""

import re
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import attrs
import numpy as np

from flyloop.base.errors import InputError, abridged, blame, unknown
from flyloop.base.paths import user_path
from flyloop.base.values import Value

from .aliases import types_meant_by

SelectionLike: TypeAlias = "Selection | str | Path | Mapping[str, Any] | Iterable[int]"

# A comma starts a new condition only before `name=`, since some cell types have commas in their names.
_BETWEEN_CONDITIONS = re.compile(r",(?=\s*[\w ()]+=)")
_BARE_IDS = re.compile(r"[\d\s,;|]+")
_OTHER_SIDE = {"left": "right", "right": "left"}


class Cells(Protocol):
    """What a selection needs of a graph. `Connectome` documents each of these."""

    @property
    def name(self) -> str: ...

    @property
    def n_neurons(self) -> int: ...

    def labels(self, column: str) -> tuple[list[str], np.ndarray]: ...

    def indices_of(self, ids: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray: ...


@attrs.frozen(cache_hash=True)
class Selection(Value):
    """Conditions that a cell must all meet, each a column and the values that will do.

    An id file is read when the selection is made, so a selection always means the same cells.
    """

    conditions: tuple[tuple[str, tuple[str, ...]], ...]
    file: Path | None = attrs.field(default=None, eq=False)
    file_rows: tuple[int, ...] = attrs.field(default=(), eq=False, repr=False)

    @classmethod
    def of(cls, value: SelectionLike) -> "Selection":
        """From `"cell_type=DNa01|DNa02,side=left"`, a mapping of the same, ids, or a file of ids."""
        if isinstance(value, Selection):
            return value
        if isinstance(value, str) and _BARE_IDS.fullmatch(value):
            value = {"ids": value}
        elif isinstance(value, Path) or (isinstance(value, str) and "=" not in value):
            value = {"file": value}
        elif isinstance(value, str):
            pairs = [part.partition("=") for part in _BETWEEN_CONDITIONS.split(value)]
            value = {name.strip(): values for name, _, values in pairs}
            if len(value) < len(pairs):
                raise InputError("a column is named twice. List its values as name=one|other.")
        elif not isinstance(value, Mapping):
            value = {"ids": value}
        if not value:
            raise InputError("a selection needs a condition, such as cell_type=LC10a, or 'ids=*' for all.")
        conditions = {name: _values(name, given) for name, given in value.items() if name != "file"}
        if "file" not in value:
            return cls(tuple(sorted(conditions.items())))
        if "ids" in conditions:
            raise InputError("give ids or a file of them, not both.")
        from .tables.id_lists import read_id_list

        ids, rows = read_id_list(path := user_path(str(value["file"])))
        conditions["ids"] = tuple(map(str, ids))
        return cls(tuple(sorted(conditions.items())), path, tuple(rows))

    def to_plain(self) -> dict[str, list[str]]:
        """Its conditions, as a table that `of` reads back."""
        return {column: list(values) for column, values in self.conditions}

    def mirrored(self) -> "Selection":
        """The same with left and right swapped."""
        swapped = tuple(
            (column, tuple(_OTHER_SIDE.get(side, side) for side in values) if column == "side" else values)
            for column, values in self.conditions
        )
        return attrs.evolve(self, conditions=swapped)

    def resolve(self, graph: Cells) -> np.ndarray:
        matches = np.all([ranks >= 0 for ranks in self._ranks(graph)], axis=0)
        if not matches.any():
            raise InputError(f"no cell of {graph.name} matches {self}. Loosen or drop a condition.")
        return np.flatnonzero(matches)

    def in_listed_order(self, graph: Cells, cells: np.ndarray) -> np.ndarray:
        """Its `cells` of `graph`, in the order of its ids or else of its values. Cells that tie keep their order."""
        if all(len(values) == 1 for _, values in self.conditions):
            return cells
        by_importance = sorted(
            zip(self.conditions, self._ranks(graph), strict=True), key=lambda pair: pair[0][0] != "ids"
        )
        return cells[np.lexsort([ranks[cells] for _, ranks in reversed(by_importance)])]

    def _ranks(self, graph: Cells) -> list[np.ndarray]:
        """For each condition and each cell, which of the listed values it matches, or -1."""
        return [
            self._with_ids(graph, values) if column == "ids" else _labelled(graph, column, values)
            for column, values in self.conditions
        ]

    def _with_ids(self, graph: Cells, values: tuple[str, ...]) -> np.ndarray:
        if values == ("*",):
            return np.zeros(graph.n_neurons, np.int64)
        with blame(str(self.file or "ids")):
            rows = np.array(self.file_rows) if self.file else None
            cells, first_places = np.unique(graph.indices_of(np.array(values, np.int64), rows), return_index=True)
        ranks = np.full(graph.n_neurons, -1)
        ranks[cells] = first_places
        return ranks

    def __str__(self) -> str:
        return ",".join(f"{name}={abridged(values).replace(', ', '|')}" for name, values in self.conditions)


def each_selection(given: Any) -> list[Any]:
    """One selection or a list of them, as a list. A list of ids is one selection, and an empty list is none."""
    if isinstance(given, list | tuple) and not any(str(item).strip().isdecimal() for item in given):
        return list(given)
    return [] if given is None or np.shape(given) == (0,) else [given]


def _values(column: str, given: Any) -> tuple[str, ...]:
    if isinstance(given, str):
        given = re.findall(r"[^\s,;|]+", given) if column == "ids" else given.split("|")
    values = tuple(str(value).strip() for value in (given if isinstance(given, Iterable) else [given]))
    if column == "ids" and values != ("*",):
        for value in values:
            if not value.isdecimal() or int(value) >= 2**63:
                raise InputError(
                    f"{reprlib.repr(value)} is not an id. Ids are whole numbers, and one that has been a float has "
                    "lost digits. A selection is one list of ids, or one text such as cell_type=DNa01|DNa02."
                )
    return values


def _labelled(graph: Cells, column: str, values: tuple[str, ...]) -> np.ndarray:
    """For each cell, the place in `values` of the first that it matches, or -1."""
    names, places = graph.labels(column)
    ranks = np.full(len(names), -1)
    for rank, value in reversed(list(enumerate(values))):
        meant = types_meant_by(value, names) if column == "cell_type" else [value]
        pattern = re.compile(re.escape(value).replace(r"\*", ".*").replace(r"\?", "."))
        found = [k for k, name in enumerate(names) if name in meant]
        found = found or [k for k, name in enumerate(names) if name and pattern.fullmatch(name)]
        if not found:
            raise unknown(f"{column} in {graph.name}:", value, filter(None, names))
        ranks[found] = rank
    return ranks[places]
