"""Reads tables as people save them. A row is either used or refused by its number."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyloop.base.arrow import as_numpy
from flyloop.base.errors import FlyloopError, InputError, MissingFileError

from .ids import FLOAT_ADVICE, fault, first_rounded

# BANC's tables also have a root_id, which follows later proofreading and so is not the id in its edge list.
ID_COLUMNS = ("banc_888_id", "root_id", "pt_root_id", "flywire_id", "bodyid", "neuron_id", "id", "body", "neuron")
ARROW_SUFFIXES = (".parquet", ".feather", ".arrow")
_TITLE_LINES = 50


def column_key(name: str) -> str:
    """What is left of a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


@attrs.frozen
class Table:
    """A file's rows. The columns that were asked for go by their roles, and the others by their own names."""

    path: Path
    data: pa.Table
    rows: np.ndarray  # the number of each row in the file, from 1
    headings: dict[str, str]  # what the file calls each role
    _integers: dict[str, np.ndarray] = attrs.field(factory=dict, init=False)

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.data.column_names if name and name not in self.headings]

    def _digits(self, role: str) -> pa.ChunkedArray:
        return pc.replace_substring(pc.utf8_trim_whitespace(self.data[role].cast(pa.string())), "−", "-").fill_null("")

    def integers(self, role: str) -> np.ndarray:
        if role not in self._integers:
            column = self.data[role]
            with reading(self.path):
                self._integers[role] = as_numpy((column if _is_plain(column) else self._cleaned(role)).cast(pa.int64()))
        return self._integers[role]

    def _cleaned(self, role: str) -> pa.ChunkedArray:
        column, text = self.data[role], self._digits(role)
        self._require(role, pc.match_substring_regex(text, r"^[-+]?(\d{1,19}|\d{1,15}[.,]0{0,2})$"), text)
        digits = pc.ascii_ltrim(text, "+-")
        self._require(role, pc.or_(pc.less(pc.binary_length(digits), 19), pc.less(digits, str(2**63))), text)
        if pa.types.is_floating(column.type):
            self._require(role, pc.less(pc.abs(column), 2.0 ** np.finfo(column.type.to_pandas_dtype()).nmant), text)
        return pc.replace_substring_regex(text, r"^\+|[.,]0*$", "")

    def numbers(self, role: str) -> np.ndarray:
        # A decimal comma, unless it could be separating thousands.
        text = pc.replace_substring_regex(
            self._digits(role), r"^([-+]?\d*),(\d{1,2}|\d{4,})$|^([-+]?0),(\d+)$", r"\1\3.\2\4"
        )
        self._require(
            role, pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"), text, "number"
        )
        return as_numpy(pc.utf8_ltrim(text, "+").cast(pa.float64()))

    def text(self, role: str) -> list[str]:
        return [(value or "").strip() for value in self.data[role].cast(pa.string()).to_pylist()]

    def filtered(self, kept: np.ndarray) -> "Table":
        """The rows that the mask `kept` marks."""
        return Table(self.path, self.data.filter(kept), self.rows[kept], self.headings)

    def ids(self, role: str) -> np.ndarray:
        """Like `integers`, but refuses a column in which too many long ids look rounded to be chance."""
        ids = self.integers(role)
        if (first := first_rounded(ids)) is not None:
            raise self.error(first, f"{self.headings[role]} {ids[first]} {FLOAT_ADVICE}")
        return ids

    def error(self, index: int, message: str) -> InputError:
        return InputError(f"{self.path}: row {self.rows[index]}: {message}")

    def _require(self, role: str, valid: pa.ChunkedArray, text: pa.ChunkedArray, kind: str = "whole number") -> None:
        if (first := pc.index(valid, False).as_py()) >= 0:
            raise self.error(first, f"{self.headings[role]} {fault(text[first].as_py(), kind)}")


def _is_plain(column: pa.ChunkedArray) -> bool:
    """Whether it holds only integers, or only text that needs no cleaning to be cast to them."""
    if column.null_count or not pa.types.is_string(column.type):
        return not column.null_count and pa.types.is_integer(column.type)
    digits = pc.ascii_ltrim(column, "-")
    n_digits = as_numpy(pc.binary_length(digits))
    n_signs = as_numpy(pc.binary_length(column)) - n_digits
    return bool(pc.all(pc.ascii_is_decimal(digits)).as_py()) and n_signs.max() <= 1 and n_digits.max() <= 18


@contextmanager
def reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise MissingFileError(f"there is no file {path}.")
    try:
        yield
    except FlyloopError:
        raise
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def lines_of(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig")


def estimated_rows(path: Path) -> int:
    """From the start of the file alone. For gzipped text it is too few, and 0 if there is no telling."""
    with reading(path), suppress(pa.ArrowInvalid):
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            return parquet.read_metadata(path).num_rows
        if path.suffix.lower() in ARROW_SUFFIXES:
            batches = pa.ipc.open_file(pa.memory_map(str(path)))
            return batches.num_record_batches and batches.num_record_batches * batches.get_batch(0).num_rows
        with lines_of(path) as file:
            return path.stat().st_size // max(map(len, itertools.islice(file, 1000)), default=1)
    return 0


def read_table(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()) -> Table:
    """Read CSV, TSV (either may be gzipped), Parquet or Feather. `columns` gives each role's names, best first."""
    with reading(path):
        if path.suffix.lower() in ARROW_SUFFIXES:
            from pyarrow import feather, parquet

            data = parquet.ParquetFile(path).read() if path.suffix.lower() == ".parquet" else feather.read_table(path)
            found, rows = _match(data.column_names, columns, optional), np.arange(1, data.num_rows + 1)
        elif header := find_header(path, columns, optional):
            data, rows = _read_text(path, *header)
            found = _match(data.column_names, columns, optional)
        else:
            found = None
    if found is None:
        needed = "; ".join(
            " or ".join(list(dict.fromkeys(name for name in (role, *names) if name and "888" not in name))[:3])
            for role, names in columns.items()
            if role not in optional
        )
        raise InputError(f"{path} needs a header with these columns: {needed}.")
    keys = [column_key(name) for name in data.column_names]
    for place in found.values():
        if keys[place] and keys.count(keys[place]) > 1:
            raise InputError(f"{path} has two columns named {data.column_names[place]!r}. Remove one.")
    roles = {place: role for role, place in found.items()}
    names = [roles.get(k, name.strip()) for k, name in enumerate(data.column_names)]
    headings = {role: data.column_names[place].strip() for role, place in found.items()}
    names = [f"{name}_{k + 1}" if k not in roles and names.count(name) > 1 else name for k, name in enumerate(names)]
    return Table(path, data.rename_columns(names), rows, headings)


def _match(names: list[str], columns: Mapping[str, Sequence[str]], optional: Sequence[str]) -> dict[str, int] | None:
    keys, found = [column_key(name) for name in names], {}
    for role, choices in columns.items():
        if places := [keys.index(column_key(name)) for name in choices if column_key(name) in keys]:
            found[role] = places[0]
        elif role not in optional:
            return None
    return found


def find_header(
    path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str]
) -> tuple[int, str, list[str]] | None:
    """The header is the first line that names the columns, and the separator is whatever splits it so.

    A sniffer that goes by the rows' shapes would take a damaged first row for a title, and drop it.
    """
    with lines_of(path) as file:
        lines = list(itertools.islice(file, _TITLE_LINES))
    for number, line in enumerate(lines):
        for separator in ",;\t| ":
            names = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
            # A title may well hold the word "id".
            if (separator != " " or len(columns) - len(optional) > 1) and _match(names, columns, optional):
                for above, title in enumerate(lines[:number]):
                    if re.fullmatch(r"[\W\d]*\d[\W\d]*", title) and title.count(separator) == line.count(separator):
                        raise InputError(f"{path}: row {above + 1} looks like data, but is above the header.")
                return number, separator, names
    return None


def _read_text(path: Path, header_line: int, separator: str, names: list[str]) -> tuple[pa.Table, np.ndarray]:
    from pyarrow import csv as arrow_csv

    odd: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "error" if row.text.strip(f"{separator} \t") else "skip"

    places = [str(k) for k in range(len(names))]
    try:
        data = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(skip_rows=header_line, column_names=places, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ).slice(1)
    except pa.ArrowInvalid:
        if not odd or not odd[-1].text.strip(f"{separator} \t"):
            raise
        raise InputError(
            f"{path}: row {odd[-1].number} has {odd[-1].actual_columns} fields, not {len(names)}: "
            f"{odd[-1].text[:80]!r}."
        ) from None
    first = header_line + 2
    rows = np.delete(np.arange(first, first + data.num_rows + len(odd)), [row.number - first for row in odd])
    for column in data.columns:  # a quote that is never closed takes in the rows after it
        if pc.any(pc.match_substring(column, "\n")).as_py():
            like_a_row = rf"\n(\d+\s*$|([^\n]*[{separator}]){{{max(len(names) - 1, 1)}}})"
            if (at := pc.index(pc.match_substring_regex(column, like_a_row), True).as_py()) >= 0:
                raise InputError(f"{path}: row {rows[at]} has a stray quote, which would hide the rows after it.")
    if all(column.null_count for column in data.columns):
        filled = np.any([as_numpy(column.is_valid()) for column in data.columns], axis=0)
        data, rows = data.filter(filled), rows[filled]
    return data.rename_columns(names), rows
