"""Reads tables as people save them. A row is either used or refused by its number."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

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
_TITLE_LINES = 50  # the header must be among a file's first so many
_SEPARATORS = ",;\t| "

# Up to 15 digits, a number such as 5.0 or 5,00 has lost nothing by being a float.
_WHOLE_NUMBER = r"^[-+]?(\d{1,19}|\d{1,15}[.,]0{0,2})$"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
# A comma before exactly three digits could be separating thousands, unless it follows a lone 0.
_DECIMAL_COMMA = r"^([-+]?\d*),(\d{1,2}|\d{4,})$|^([-+]?0),(\d+)$"
_AS_DECIMAL_POINT = r"\1\3.\2\4"


def column_key(name: str) -> str:
    """What is left of a column's `name` without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


@attrs.frozen
class Table:
    """A file's rows, as `read_table` gives them.

    A *role* is the caller's name for a column that it asked for, whatever the file calls it.

    Args:
        path: The file.
        data: Its columns. Those that were asked for go by their roles, and the others by their own names.
        rows: The number of each row in the file, from 1.
        headings: What the file calls each role.
    """

    path: Path
    data: pa.Table
    rows: np.ndarray
    headings: dict[str, str]
    _integers: dict[str, np.ndarray] = attrs.field(factory=dict, init=False)

    @property
    def other_columns(self) -> list[str]:
        """The names of the columns that have no role."""
        return [name for name in self.data.column_names if name and name not in self.headings]

    def integers(self, role: str) -> np.ndarray:
        """The column `role` as int64. A row that holds anything else is refused."""
        if role not in self._integers:
            column = self.data[role]
            with reading(self.path):
                if not _is_plain(column):
                    column = self._plain_digits(role)
                self._integers[role] = as_numpy(column.cast(pa.int64()))
        return self._integers[role]

    def ids(self, role: str) -> np.ndarray:
        """Like `integers`, but refuses the column `role` if too many long ids look rounded for that to be chance."""
        ids = self.integers(role)
        first = first_rounded(ids)
        if first is not None:
            raise self.error(first, f"{self.headings[role]} {ids[first]} {FLOAT_ADVICE}")
        return ids

    def numbers(self, role: str) -> np.ndarray:
        """The column `role` as float64. It may have decimal commas. A row that holds no number is refused."""
        text = pc.replace_substring_regex(self._trimmed(role), _DECIMAL_COMMA, _AS_DECIMAL_POINT)
        self._require(role, pc.match_substring_regex(text, _NUMBER), text, "number")
        return as_numpy(pc.utf8_ltrim(text, "+").cast(pa.float64()))

    def text(self, role: str) -> list[str]:
        """The column `role` as text without outer spaces, and "" where it is empty."""
        return [(value or "").strip() for value in self.data[role].cast(pa.string()).to_pylist()]

    def filtered(self, kept: np.ndarray) -> "Table":
        """The rows that the mask `kept` marks."""
        return Table(self.path, self.data.filter(kept), self.rows[kept], self.headings)

    def error(self, index: int, message: str) -> InputError:
        """An error to raise, which puts the file and the number of the row at `index` before `message`."""
        return InputError(f"{self.path}: row {self.rows[index]}: {message}")

    def _trimmed(self, role: str) -> pa.ChunkedArray:
        """A column as text, without outer spaces and with ASCII's minus sign."""
        text = pc.utf8_trim_whitespace(self.data[role].cast(pa.string()))
        return pc.replace_substring(text, "−", "-").fill_null("")

    def _plain_digits(self, role: str) -> pa.ChunkedArray:
        """A column as text that Arrow can cast to int64."""
        column = self.data[role]
        text = self._trimmed(role)
        self._require(role, pc.match_substring_regex(text, _WHOLE_NUMBER), text)

        digits = pc.ascii_ltrim(text, "+-")
        too_large = str(2**63)  # texts of its length compare as their numbers do
        is_shorter = pc.less(pc.binary_length(digits), len(too_large))
        self._require(role, pc.or_(is_shorter, pc.less(digits, too_large)), text)

        if pa.types.is_floating(column.type):
            exact_below = 2.0 ** np.finfo(column.type.to_pandas_dtype()).nmant
            self._require(role, pc.less(pc.abs(column), exact_below), text)
        return pc.replace_substring_regex(text, r"^\+|[.,]0*$", "")

    def _require(self, role: str, is_valid: pa.ChunkedArray, text: pa.ChunkedArray, kind: str = "whole number") -> None:
        first_wrong = pc.index(is_valid, False).as_py()
        if first_wrong >= 0:
            raise self.error(first_wrong, f"{self.headings[role]} {fault(text[first_wrong].as_py(), kind)}")


class Header(NamedTuple):
    """The line of a text file that names its columns."""

    line_index: int  # from 0
    separator: str
    names: list[str]


def _is_plain(column: pa.ChunkedArray) -> bool:
    """Whether it holds only integers, or only text that needs no cleaning to be cast to them."""
    if column.null_count:
        return False
    if not pa.types.is_string(column.type):
        return pa.types.is_integer(column.type)
    digits = pc.ascii_ltrim(column, "-")
    n_digits = as_numpy(pc.binary_length(digits))
    n_signs = as_numpy(pc.binary_length(column)) - n_digits
    return bool(pc.all(pc.ascii_is_decimal(digits)).as_py()) and n_signs.max() <= 1 and n_digits.max() <= 18


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading the file `path` into an error for the user."""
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
    """Open the text file `path`, which may be gzipped or start with a byte order mark."""
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig")


def estimated_rows(path: Path) -> int:
    """About how many rows `path` has, from its start alone. It is too few for gzipped text, and 0 if unknown."""
    with reading(path), suppress(pa.ArrowInvalid):
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            return parquet.read_metadata(path).num_rows
        if path.suffix.lower() in ARROW_SUFFIXES:
            reader = pa.ipc.open_file(pa.memory_map(str(path)))
            if not reader.num_record_batches:
                return 0
            return reader.num_record_batches * reader.get_batch(0).num_rows
        with lines_of(path) as file:
            longest_line = max(map(len, itertools.islice(file, 1000)), default=1)
        return path.stat().st_size // longest_line
    return 0


def read_table(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()) -> Table:
    """Read a table as people save it.

    Args:
        path: A CSV or TSV file, either of which may be gzipped, or a Parquet or Feather file.
        columns: For each role, the headings that its column may have, best first. Case and punctuation do not count.
        optional: The roles that the file may lack.
    """
    with reading(path):
        if path.suffix.lower() in ARROW_SUFFIXES:
            data, rows = _read_arrow(path)
        elif header := find_header(path, columns, optional):
            data, rows = _read_text(path, header)
        else:
            raise _lacks_header(path, columns, optional)
    places = _places_of_roles(data.column_names, columns, optional)
    if places is None:
        raise _lacks_header(path, columns, optional)

    keys = [column_key(name) for name in data.column_names]
    for place in places.values():
        if keys[place] and keys.count(keys[place]) > 1:
            raise InputError(f"{path} has two columns named {data.column_names[place]!r}. Remove one.")
    headings = {role: data.column_names[place].strip() for role, place in places.items()}
    return Table(path, _renamed(data, places), rows, headings)


def _lacks_header(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str]) -> InputError:
    needed = []
    for role, headings in columns.items():
        if role not in optional:
            # The heading of one release of BANC would be no help to anyone else.
            examples = [name for name in dict.fromkeys((role, *headings)) if name and "888" not in name]
            needed.append(" or ".join(examples[:3]))
    return InputError(f"{path} needs a header with these columns: {'; '.join(needed)}.")


def _renamed(data: pa.Table, places: dict[str, int]) -> pa.Table:
    """`data` with the columns at `places` named by their roles. Any other whose name is taken gets its number."""
    role_at = {place: role for role, place in places.items()}
    names = [role_at.get(place, name.strip()) for place, name in enumerate(data.column_names)]
    unique_names = []
    for place, name in enumerate(names):
        is_taken = place not in role_at and names.count(name) > 1
        unique_names.append(f"{name}_{place + 1}" if is_taken else name)
    return data.rename_columns(unique_names)


def _places_of_roles(
    names: list[str], columns: Mapping[str, Sequence[str]], optional: Sequence[str]
) -> dict[str, int] | None:
    """Which of a file's column `names` has each role, or None if a role that is needed has no column."""
    keys = [column_key(name) for name in names]
    places = {}
    for role, headings in columns.items():
        present = [key for key in map(column_key, headings) if key in keys]
        if present:
            places[role] = keys.index(present[0])
        elif role not in optional:
            return None
    return places


def find_header(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str]) -> Header | None:
    """The first line of a text file that names the columns, with whatever separator splits it so.

    A sniffer that goes by the rows' shapes would take a damaged first row for a title, and drop it.
    `path`, `columns` and `optional` are as for `read_table`.
    """
    with lines_of(path) as file:
        lines = list(itertools.islice(file, _TITLE_LINES))
    n_needed = len(columns) - len(optional)
    for index, line in enumerate(lines):
        for separator in _SEPARATORS:
            if separator == " " and n_needed <= 1:  # a title may well hold the word "id"
                continue
            names = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
            if _places_of_roles(names, columns, optional):
                _require_no_data(path, lines[:index], separator, line.count(separator))
                return Header(index, separator, names)
    return None


def _require_no_data(path: Path, titles: list[str], separator: str, n_separators: int) -> None:
    for number, title in enumerate(titles, 1):
        has_only_numbers = re.fullmatch(r"[\W\d]*\d[\W\d]*", title)
        if has_only_numbers and title.count(separator) == n_separators:
            raise InputError(f"{path}: row {number} looks like data, but is above the header.")


def _read_arrow(path: Path) -> tuple[pa.Table, np.ndarray]:
    from pyarrow import feather, parquet

    data = parquet.ParquetFile(path).read() if path.suffix.lower() == ".parquet" else feather.read_table(path)
    return data, np.arange(1, data.num_rows + 1)


def _read_text(path: Path, header: Header) -> tuple[pa.Table, np.ndarray]:
    """The rows below `header` that are not empty, as text, and the number of each in the file."""
    data, skipped_rows = _parse(path, header)
    first_row = header.line_index + 2  # rows count from 1, and this one follows the header
    all_rows = np.arange(first_row, first_row + data.num_rows + len(skipped_rows))
    rows = np.delete(all_rows, [row - first_row for row in skipped_rows])
    _require_no_stray_quote(path, header, data, rows)
    may_have_empty_rows = all(column.null_count for column in data.columns)
    if may_have_empty_rows:
        is_filled = np.any([as_numpy(column.is_valid()) for column in data.columns], axis=0)
        data = data.filter(is_filled)
        rows = rows[is_filled]
    return data.rename_columns(header.names), rows


def _parse(path: Path, header: Header) -> tuple[pa.Table, list[int]]:
    """The rows that have a field for each column, and the numbers of the others, which must be blank."""
    from pyarrow import csv as arrow_csv

    blank_rows: list[int] = []
    damaged_rows: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f"{header.separator} \t"):
            damaged_rows.append(row)
            return "error"
        blank_rows.append(row.number)
        return "skip"

    places = [str(place) for place in range(len(header.names))]  # the names may be empty, or the same
    read = arrow_csv.ReadOptions(skip_rows=header.line_index, column_names=places, use_threads=False)
    parse = arrow_csv.ParseOptions(
        delimiter=header.separator, ignore_empty_lines=False, newlines_in_values=True, invalid_row_handler=set_aside
    )
    convert = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(places, pa.string()), null_values=[""], strings_can_be_null=True
    )
    try:
        with_header = arrow_csv.read_csv(path, read, parse, convert)
    except pa.ArrowInvalid:
        if not damaged_rows:
            raise
        row = damaged_rows[-1]
        raise InputError(
            f"{path}: row {row.number} has {row.actual_columns} fields, not {len(places)}: {row.text[:80]!r}."
        ) from None
    return with_header.slice(1), blank_rows


def _require_no_stray_quote(path: Path, header: Header, data: pa.Table, rows: np.ndarray) -> None:
    """A quote that is never closed takes in the rows after it, so no value may hold a line that looks like a row."""
    n_separators = max(len(header.names) - 1, 1)
    lone_number = r"\d+\s*$"
    whole_row = rf"([^\n]*[{header.separator}]){{{n_separators}}}"
    for column in data.columns:
        if pc.any(pc.match_substring(column, "\n")).as_py():
            hides_a_row = pc.match_substring_regex(column, rf"\n({lone_number}|{whole_row})")
            first = pc.index(hides_a_row, True).as_py()
            if first >= 0:
                raise InputError(f"{path}: row {rows[first]} has a stray quote, which would hide the rows after it.")
