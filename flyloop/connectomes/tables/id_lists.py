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
_R_POSITION = re.compile(r"^\s*\[\d+\]\s+(?=[\"\d])")  # R prints a vector as [1] 10070 10071
_WHICH_COLUMN = "cannot tell which column holds the ids. Name it root_id or id in a header, or put one id on each line."


def read_id_list(path: Path) -> tuple[list[int], list[int]]:
    """The ids in a file, and the row of each. It is a table with an id column, or just ids."""
    columns = {"id": _ID_HEADINGS}
    if not path.is_file():
        hint = "" if path.suffix else f" To select by annotation, write cell_type={path.name}."
        raise MissingFileError(f"there is no file {path}.{hint}")
    with reading(path):
        header = None if path.suffix.lower() in ARROW_SUFFIXES else find_header(path, columns, ())
        if path.suffix.lower() in ARROW_SUFFIXES or (header and len(header[2]) > 1):
            table = read_table(path, columns)
            ids, rows = table.integers("id").tolist(), table.rows.tolist()
        else:
            with lines_of(path) as file, blame(str(path)):
                ids, rows = _bare_ids(list(file))
                if ".csv" in path.suffixes and ids[:1] == [0] and rows[:2] == [1, 2]:
                    raise InputError(
                        "row 1: 0 may be an id, or the header that pandas writes. Start the file with the header id."
                    )
    if not ids:
        raise InputError(f"{path} holds no ids.")
    return ids, rows


class _Row(NamedTuple):
    number: int  # in the file, from 1
    text: str
    words: list[str]


def _bare_ids(lines: list[str]) -> tuple[list[int], list[int]]:
    rows = [_row(number, line) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if row.words]
    titles = list(itertools.takewhile(_is_title, rows))
    rows = rows[len(titles) :]
    if rows:
        _require_no_id_in(titles, rows)
    if titles and rows:
        rows = _id_column(titles[-1], rows)
    _require_no_table(rows)
    return [_as_id(word, row) for row in rows for word in row.words], [row.number for row in rows for _ in row.words]


def _row(number: int, line: str) -> _Row:
    text = _R_POSITION.sub("", line.partition("#")[0]).rstrip("\r\n")
    if floated := re.search(r"\d[\d.,]*[eE]\+\d+", text):
        raise InputError(f"row {number}: {fault(floated[0], 'id')}")
    return _Row(number, text, re.findall(r"""[^\s,;|"'\[\]()]+""", text))


def _is_title(row: _Row) -> bool:
    if re.search(r"\d{9}", row.text):
        return False
    return bool(re.search(r"[^\W\d]{2}", row.text) or _HEADER_AFTER_ROW_NUMBERS.fullmatch(row.text))


def _require_no_id_in(titles: list[_Row], rows: list[_Row]) -> None:
    """A first row such as `10070 left one` is no title. Above a header that names the ids, anything is."""
    if titles and column_key(titles[-1].text) in map(column_key, _ID_HEADINGS):
        return
    shortest = min(len(word) for row in rows for word in row.words)
    for title in titles:
        numbers = [
            word for word in title.words if word.isdecimal() and (len(word) >= shortest or word == title.words[0])
        ]
        if numbers and not _HEADER_AFTER_ROW_NUMBERS.fullmatch(title.text):
            raise InputError(
                f"row {title.number}: cannot tell whether {numbers[0]} is an id or part of a title. "
                "Put a # before a title or a remark."
            )


def _id_column(header: _Row, rows: list[_Row]) -> list[_Row]:
    """Without the row numbers that pandas and R write in a first column that has no name."""
    if _HEADER_AFTER_ROW_NUMBERS.fullmatch(header.text) and all(len(row.words) == 2 for row in rows):
        return [row._replace(words=row.words[1:]) for row in rows]
    headings = [column_key(word) for word in header.words]
    named = [headings.index(key) for key in map(column_key, _ID_HEADINGS) if key in headings]
    if named and all(len(row.words) == len(headings) for row in rows):  # the columns stand between spaces
        return [row._replace(words=[row.words[named[0]]]) for row in rows]
    names = re.split(r"[,;\t]", header.text.rstrip(",;\t"))
    if len(rows[0].words) == len(names) > 1:
        raise InputError(f"row {rows[0].number}: {_WHICH_COLUMN}")
    return rows


def _require_no_table(rows: list[_Row]) -> None:
    """Refuse rows that may be ids beside row numbers or other values, and not just ids typed several to a line."""
    if len(rows) < 2 or len({len(row.words) for row in rows}) > 1 or len(rows[0].words) == 1:
        return
    firsts = [row.words[0].rstrip(".") for row in rows]
    is_numbered = firsts in ([str(start + k) for k in range(len(rows))] for start in (0, 1))
    lengths = {len(word) for row in rows for word in row.words}
    is_pairs = len(rows[0].words) == 2 and min(lengths) < 9 and (len(lengths) > 1 or min(lengths) < 4)
    has_short_column = min(lengths) < 9 and max(lengths) - min(lengths) > 1
    if is_numbered or is_pairs or has_short_column:
        raise InputError(f"row {rows[0].number}: {_WHICH_COLUMN}")


def _as_id(word: str, row: _Row) -> int:
    whole = re.fullmatch(r"([0-9]{1,19})|([0-9]{1,15})\.0*", word)
    if not whole or int(whole[1] or 0) >= 2**63:
        raise InputError(f"row {row.number}: {fault(word, 'whole number')}")
    return int(whole[1] or whole[2])
