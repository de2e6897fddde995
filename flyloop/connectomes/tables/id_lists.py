"""Reads lists of ids as people save or paste them."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from flyloop.base.errors import InputError, MissingFileError, blame

from .ids import fault
from .reading import ARROW_SUFFIXES, ID_COLUMNS, column_key, find_header, lines_of, read_table, reading

_ID_HEADINGS = (*ID_COLUMNS, "ids", "root_ids")
_HEADER_AFTER_ROW_NUMBERS = re.compile(r'("")?[,;\t]"?(0|[^\W\d][^,;\t]*)"?([,;\t].*)?')  # as pandas and R write it
_WORD = re.compile(r"""[^\s,;|"'\[\]()]+""")
_LONG_ID_DIGITS = 9  # a number with this many is an id, and no count, date or row number
_R_POSITION = re.compile(r"^\s*\[\d+\]\s+(?=[\"\d])")  # R prints a vector as [1] 10070 10071
_WHICH_COLUMN = "cannot tell which column holds the ids. Name it root_id or id in a header, or put one id on each line."


def read_id_list(path: Path) -> tuple[list[int], list[int]]:
    """The ids in the file `path`, and the row of each. It is a table with an id column, or just ids."""
    if not path.is_file():
        hint = "" if path.suffix else f" To select by annotation, write cell_type={path.name}."
        raise MissingFileError(f"there is no file {path}.{hint}")
    with reading(path):
        ids, rows = _read_id_column(path) if _is_table(path) else _read_bare_ids(path)
    if not ids:
        raise InputError(f"{path} holds no ids.")
    return ids, rows


def _is_table(path: Path) -> bool:
    if path.suffix.lower() in ARROW_SUFFIXES:
        return True
    header = find_header(path, {"id": _ID_HEADINGS}, optional=())
    return header is not None and len(header.names) > 1


def _read_id_column(path: Path) -> tuple[list[int], list[int]]:
    table = read_table(path, {"id": _ID_HEADINGS})
    return table.integers("id").tolist(), table.rows.tolist()


def _read_bare_ids(path: Path) -> tuple[list[int], list[int]]:
    ids = []
    row_numbers = []
    with lines_of(path) as file, blame(str(path)):
        for row in _rows_of_ids(list(file)):
            for word in row.words:
                ids.append(_as_id(word, row))
                row_numbers.append(row.number)
        starts_with_a_lone_zero = ids[:1] == [0] and row_numbers[:2] == [1, 2]
        if ".csv" in path.suffixes and starts_with_a_lone_zero:
            raise InputError(
                "row 1: 0 may be an id, or the header that pandas writes. Start the file with the header id."
            )
    return ids, row_numbers


class _Row(NamedTuple):
    number: int  # in the file, from 1
    text: str
    words: list[str]


def _rows_of_ids(lines: list[str]) -> list[_Row]:
    """The rows below any titles, with only those words that must be ids."""
    rows = [_row(number, line) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if row.words]
    titles = list(itertools.takewhile(_is_title, rows))
    rows = rows[len(titles) :]
    if titles and rows:
        _require_no_id_in(titles, rows)
        rows = _id_column(titles[-1], rows)
    _require_no_table(rows)
    return rows


def _row(number: int, line: str) -> _Row:
    without_remark = line.partition("#")[0]
    text = _R_POSITION.sub("", without_remark).rstrip("\r\n")
    if with_exponent := re.search(r"\d[\d.,]*[eE]\+\d+", text):
        raise InputError(f"row {number}: {fault(with_exponent.group(), 'id')}")
    return _Row(number, text, _WORD.findall(text))


def _is_title(row: _Row) -> bool:
    has_long_id = re.search(rf"\d{{{_LONG_ID_DIGITS}}}", row.text)
    if has_long_id:
        return False
    has_two_letters = re.search(r"[^\W\d]{2}", row.text)
    return bool(has_two_letters or _HEADER_AFTER_ROW_NUMBERS.fullmatch(row.text))


def _require_no_id_in(titles: list[_Row], rows: list[_Row]) -> None:
    """A first row such as `10070 left one` is no title. Above a header that names the ids, anything is."""
    if column_key(titles[-1].text) in map(column_key, _ID_HEADINGS):
        return
    shortest_id = min(len(word) for row in rows for word in row.words)
    for title in titles:
        if _HEADER_AFTER_ROW_NUMBERS.fullmatch(title.text):
            continue
        for word in title.words:
            if word.isdecimal() and (len(word) >= shortest_id or word == title.words[0]):
                raise InputError(
                    f"row {title.number}: cannot tell whether {word} is an id or part of a title. "
                    "Put a # before a title or a remark."
                )


def _id_column(header: _Row, rows: list[_Row]) -> list[_Row]:
    """The `rows` with only their ids, where `header` shows that they have other columns too."""
    # pandas and R write row numbers in a first column that has no name.
    if _HEADER_AFTER_ROW_NUMBERS.fullmatch(header.text) and all(len(row.words) == 2 for row in rows):
        return _only_column(1, rows)
    headings = [column_key(word) for word in header.words]
    id_places = [headings.index(key) for key in map(column_key, _ID_HEADINGS) if key in headings]
    if id_places and all(len(row.words) == len(headings) for row in rows):  # the columns stand between spaces
        return _only_column(id_places[0], rows)
    names = re.split(r"[,;\t]", header.text.rstrip(",;\t"))
    if len(names) > 1 and len(rows[0].words) == len(names):
        raise InputError(f"row {rows[0].number}: {_WHICH_COLUMN}")
    return rows


def _only_column(place: int, rows: list[_Row]) -> list[_Row]:
    return [row._replace(words=[row.words[place]]) for row in rows]


def _require_no_table(rows: list[_Row]) -> None:
    """Refuse rows that may be ids beside row numbers or other values, and not just ids typed several to a line."""
    if len(rows) < 2:
        return
    n_columns = len(rows[0].words)
    if n_columns == 1 or any(len(row.words) != n_columns for row in rows):
        return
    first_column = [row.words[0].rstrip(".") for row in rows]
    counting = [str(number) for number in range(len(rows) + 1)]
    is_numbered = first_column in (counting[:-1], counting[1:])  # from 0 or from 1

    lengths = [len(word) for row in rows for word in row.words]
    shortest = min(lengths)
    longest = max(lengths)
    has_short_word = shortest < _LONG_ID_DIGITS
    is_id_and_value = n_columns == 2 and has_short_word and (longest > shortest or shortest < 4)
    has_short_column = has_short_word and longest - shortest > 1
    if is_numbered or is_id_and_value or has_short_column:
        raise InputError(f"row {rows[0].number}: {_WHICH_COLUMN}")


def _as_id(word: str, row: _Row) -> int:
    # Up to 15 digits, a number such as 10070.0 has lost nothing by being a float.
    if re.fullmatch(r"[0-9]{1,19}|[0-9]{1,15}\.0*", word):
        number = int(word.partition(".")[0])
        if number < 2**63:
            return number
    raise InputError(f"row {row.number}: {fault(word, 'whole number')}")
