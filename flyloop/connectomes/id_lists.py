"""Reads lists of ids as people save or paste them."""

import re
from pathlib import Path

from ..errors import InputError, MissingFileError, blame
from .ids import fault
from .tables import ARROW_SUFFIXES, ID_COLUMNS, find_header, lines_of, read_table, reading


def read_id_list(path: Path) -> tuple[list[int], list[int]]:
    """The ids in a file, and the row of each. It is a table with an id column, or just ids."""
    columns = {"id": (*ID_COLUMNS, "ids", "root_ids")}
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
    if not ids:
        raise InputError(f"{path} holds no ids.")
    return ids, rows


def _bare_ids(lines: list[str]) -> tuple[list[int], list[int]]:
    ids: list[int] = []
    rows: list[int] = []
    heading: list[str] = []
    for row, line in enumerate(lines, 1):
        if floated := re.search(r"\d[\d.,]*[eE]\+\d+", line):
            raise InputError(f"row {row}: {fault(floated[0], 'id')}")
        if not ids and re.search(r"[^\W\d]{2}", line) and not re.search(r"\d{9}", line):
            heading = re.split(r"[,;\t]", line.strip(",;\t\n"))
            continue
        words = re.findall(r"""[^\s,;|"'\[\]()]+""", line)
        if not ids and len(words) == len(heading) > 1:
            raise InputError(f"row {row}: cannot tell which column holds the ids. Name it root_id or id.")
        for word in words:
            if not (whole := re.fullmatch(r"([0-9]{1,19})|([0-9]{1,15})\.0*", word)) or int(whole[1] or 0) >= 2**63:
                raise InputError(f"row {row}: {fault(word, 'whole number')}")
            ids.append(int(whole[1] or whole[2]))
            rows.append(row)
    return ids, rows
