"""Reads tables and id lists as people save them. A row is either used or refused by its number."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FlyloopError, InputError, MissingFileError, abridged, blame

ID_COLUMNS = ("root_id", "pt_root_id", "flywire_id", "bodyid", "banc_888_id", "neuron_id", "id", "body", "neuron")
_ARROW_SUFFIXES = (".parquet", ".feather", ".arrow")
_TITLE_LINES = 50
_FLOAT_ADVICE = (
    "has been a floating-point number, which loses an id's last digits for good. "
    "Export the ids again, with their column formatted as text."
)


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

    def _digits(self, role: str) -> pa.ChunkedArray:
        return pc.replace_substring(pc.utf8_trim_whitespace(self.data[role].cast(pa.string())), "−", "-").fill_null("")

    def integers(self, role: str) -> np.ndarray:
        column = self.data[role]
        if not pa.types.is_integer(column.type) or column.null_count:
            text = self._digits(role)
            self._require(role, pc.match_substring_regex(text, r"^[-+]?(\d{1,19}|\d{1,15}[.,]0{0,2})$"), text)
            if pa.types.is_floating(column.type):
                self._require(role, pc.less(pc.abs(column), 2.0 ** np.finfo(column.type.to_pandas_dtype()).nmant), text)
            if pc.any(pc.invert(pc.ascii_is_decimal(text))).as_py():
                text = pc.replace_substring_regex(text, r"^\+|[.,]0*$", "")
            column = text
        with _reading(self.path):
            return as_numpy(column.cast(pa.int64()))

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

    def ids(self, role: str) -> np.ndarray:
        """Like `integers`, but refuses a column in which too many long ids look rounded to be chance."""
        ids = self.integers(role)
        long = np.unique(ids[:100_000][ids[:100_000] >= 10**16])
        for step in (_spreadsheet_step(long), np.spacing(long.astype(float)).astype(np.int64)):
            rounded, chance = long[long % step == 0], float(np.sum(1 / step))
            if len(rounded) > chance + 7 * math.sqrt(chance) + 1.5:
                first = np.flatnonzero(np.isin(ids, rounded))[0]
                raise self.error(first, f"{self.headings[role]} {ids[first]} {_FLOAT_ADVICE}")
        return ids

    def error(self, index: int, message: str) -> InputError:
        return InputError(f"{self.path}: row {self.rows[index]}: {message}")

    def _require(self, role: str, valid: pa.ChunkedArray, text: pa.ChunkedArray, kind: str = "whole number") -> None:
        if (first := pc.index(valid, False).as_py()) >= 0:
            raise self.error(first, f"{self.headings[role]} {_fault(text[first].as_py(), kind)}")


def as_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """Numbers without nulls. Unlike `to_numpy`, this does not import pandas."""
    return np.from_dlpack(column.combine_chunks()) if len(column) else np.zeros(0, column.type.to_pandas_dtype())


def _fault(value: str, kind: str) -> str:
    if not value:
        return "is empty."
    if _was_float(value):
        return f"{value} {_FLOAT_ADVICE}"
    return f"{value!r} is not a {kind}. Write plain digits, with no thousands separator or unit."


def _was_float(value: str) -> bool:
    return bool(re.fullmatch(r"\d[\d.,]*[eE]\+?\d+|\d{16,}[.,]\d*", value))


def _spreadsheet_step(ids: np.ndarray) -> np.ndarray:
    """A spreadsheet keeps 15 digits, so it leaves multiples of this."""
    return 10 ** np.searchsorted(10 ** np.arange(15, 19), ids, "right")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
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


def _lines(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig")


def read_table(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()) -> Table:
    """Read CSV, TSV (either may be gzipped), Parquet or Feather. `columns` gives each role's names, best first."""
    with _reading(path):
        if path.suffix.lower() in _ARROW_SUFFIXES:
            from pyarrow import feather, parquet

            data = parquet.ParquetFile(path).read() if path.suffix.lower() == ".parquet" else feather.read_table(path)
            found, rows = _match(data.column_names, columns, optional), np.arange(1, data.num_rows + 1)
        elif header := _find_header(path, columns, optional):
            data, rows = _read_text(path, *header)
            found = _match(data.column_names, columns, optional)
        else:
            found = None
    if found is None:
        needed = "; ".join(
            " or ".join(list(dict.fromkeys(filter(None, (role, *names))))[:3])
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


def _find_header(
    path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str]
) -> tuple[int, str, list[str]] | None:
    """The header is the first line that names the columns, and the separator is whatever splits it so.

    A sniffer that goes by the rows' shapes would take a damaged first row for a title, and drop it.
    """
    with _lines(path) as file:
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
        filled = np.any([as_numpy(column.is_valid().cast(pa.uint8())) for column in data.columns], axis=0)
        data, rows = data.filter(filled), rows[filled]
    return data.rename_columns(names), rows


def read_id_list(path: Path) -> tuple[list[int], list[int]]:
    """The ids in a file, and the row of each. It is a table with an id column, or just ids."""
    columns = {"id": (*ID_COLUMNS, "ids", "root_ids")}
    if not path.is_file():
        hint = "" if path.suffix else f" To select by annotation, write cell_type={path.name}."
        raise MissingFileError(f"there is no file {path}.{hint}")
    with _reading(path):
        header = None if path.suffix.lower() in _ARROW_SUFFIXES else _find_header(path, columns, ())
        if path.suffix.lower() in _ARROW_SUFFIXES or (header and len(header[2]) > 1):
            table = read_table(path, columns)
            ids, rows = table.integers("id").tolist(), table.rows.tolist()
        else:
            with _lines(path) as file, blame(str(path)):
                ids, rows = _bare_ids(list(file))
    if not ids:
        raise InputError(f"{path} holds no ids.")
    return ids, rows


def _bare_ids(lines: list[str]) -> tuple[list[int], list[int]]:
    ids: list[int] = []
    rows: list[int] = []
    heading: list[str] = []
    for row, line in enumerate(lines, 1):
        if floated := re.search(r"\d[\d.,]*[eE]\+\d+", line):
            raise InputError(f"row {row}: {_fault(floated[0], 'id')}")
        if not ids and re.search(r"[^\W\d]{2}", line) and not re.search(r"\d{9}", line):
            heading = re.split(r"[,;\t]", line.strip(",;\t\n"))
            continue
        words = re.findall(r"""[^\s,;|"'\[\]()]+""", line)
        if not ids and len(words) == len(heading) > 1:
            raise InputError(f"row {row}: cannot tell which column holds the ids. Name it root_id or id.")
        for word in words:
            if not (whole := re.fullmatch(r"([0-9]{1,19})|([0-9]{1,15})\.0*", word)):
                raise InputError(f"row {row}: {_fault(word, 'whole number')}")
            ids.append(int(whole[1] or whole[2]))
            rows.append(row)
    return ids, rows


def describe_missing(
    ids: np.ndarray, missing: np.ndarray, rows: np.ndarray | None, known: np.ndarray, name: str
) -> str:
    """Why `ids[missing]` are not among the `known` ids of the graph `name`."""
    listed = [f"{ids[k]}" + ("" if rows is None else f" (row {rows[k]})") for k in missing[:8]]
    more = f" and {len(missing) - 8:,} more" if len(missing) > 8 else ""
    first = ids[missing[:1]]
    as_double = known.astype(float).astype(np.int64)
    if first[0] >= 10**16 and (first % _spreadsheet_step(first) == 0 or np.isin(first, as_double))[0]:
        cause = f"The first {_FLOAT_ADVICE}"
    elif 0 <= ids.min() <= ids.max() < min(len(known), known.min()):
        cause = "These look like indices. graph.ids[indices] gives their ids."
    else:
        cause = "Ids change between releases: take them from the one that is loaded."
    return f"{len(missing):,} of {len(ids):,} ids are not in {name}: {abridged(listed)}{more}. {cause}"
