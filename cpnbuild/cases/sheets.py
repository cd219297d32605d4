"""A CSV file or a workbook as numbered rows of text. Nothing here knows about variables."""

from __future__ import annotations

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cpnbuild.errors import CpnError, Location, Problem, TooLarge
from cpnbuild.files import MEGABYTE, decoded, read_bytes

MOST_BYTES = 256 * MEGABYTE
MOST_ROWS = 2**20
MOST_COLUMNS = 2**14
MOST_CELLS = 50_000_000
MOST_WORKBOOK_BYTES = 100 * MEGABYTE
MOST_WORKBOOK_CELLS = 5_000_000
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")

_DELIMITERS = ",;\t|"
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")
_LITERALS_OF_FORMAT = re.compile(r'"[^"]*"|[\\_*].')

Row = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Sheet:
    """One sheet of a workbook, or a text file as one delimiter splits it."""

    path: Path
    rows: Callable[[], Iterator[Row]]
    """Starts at the top, and yields each row that is not empty, with its number."""
    delimiter: str = ""
    title: str = ""

    def problem(self, message: str, row: int, column: int | None = None) -> Problem:
        """Place a message at a row, or at one cell of it. Columns count from 0."""
        place = f"row {row}" if column is None else f"row {row}, column {column_letters(column)}"
        location = Location(str(self.path), row, (column or 0) + 1)
        return Problem(f"{place}: {message}", location, f"in the sheet {self.title}" if self.title else "")


def column_letters(column: int) -> str:
    """Name a column as a spreadsheet does.

    >>> [column_letters(column) for column in (0, 25, 26)]
    ['A', 'Z', 'AA']
    """
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def read_sheets(path: Path, content: bytes | None = None) -> list[Sheet]:
    """Return the places where a file's patients may be: its visible sheets, or its text under each delimiter."""
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_sheets(path, io.BytesIO(read_bytes(path, MOST_WORKBOOK_BYTES) if content is None else content))
    if path.suffix.lower() in OTHER_SPREADSHEETS:
        raise CpnError(f"{path}: {path.suffix} files cannot be read; save it as .xlsx or CSV")
    text = decoded(read_bytes(path, MOST_BYTES) if content is None else content, path)
    if "\0" in text:
        raise CpnError(f"{path} is not a text file; save it as CSV or, if it is a workbook, end its name in .xlsx")
    declared = _DECLARED_DELIMITER.match(text)
    delimiters, start = (declared[1], declared.end()) if declared else (_DELIMITERS, 0)
    check_size(path, text.count("\n"), MOST_ROWS, "rows")
    check_size(path, max(map(text.count, delimiters)), MOST_CELLS, "cells")
    return [Sheet(path, partial(_text_rows, path, text, start, delimiter), delimiter) for delimiter in delimiters]


def check_size(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(f"{path} has more than the limit of {limit:,} {what} for this kind of file")


def _text_rows(path: Path, text: str, start: int, delimiter: str) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        for match in _LINE.finditer(text, start):
            line = match[0]
            if len(line) >= MOST_COLUMNS:
                check_size(path, line.count(delimiter) + 1, MOST_COLUMNS, "columns")
            yield line

    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True), 1):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error:
        raise CpnError(
            f'row {number + 1}: a cell opens with " but does not end with one, or is longer than '
            f'{csv.field_size_limit():,} characters; close the quote, and write a quote inside it as ""',
            Location(str(path), number + 1),
        ) from None


def _workbook_sheets(path: Path, content: io.BytesIO) -> list[Sheet]:
    try:
        # zipfile stops at the size that a member declares, so a false size gains nothing.
        with zipfile.ZipFile(content) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MOST_WORKBOOK_BYTES:
            raise TooLarge(
                f"{path} unpacks to more than the limit of {MOST_WORKBOOK_BYTES // MEGABYTE} MB; save it as CSV"
            )
        tables: dict[str, dict[int, list[str]]] = {}
        formulas = set()
        for title, number, cells in _workbook_rows(path, content, results=False):
            texts = [_cell_text(cell) for cell in cells]
            formulas |= {(title, number, column) for column, cell in enumerate(cells) if cell.data_type == "f"}
            if any(map(str.strip, texts)):
                tables.setdefault(title, {})[number] = texts
        # A formula that was never calculated has no result. It keeps its text, so it is not taken for unknown.
        for title, number, cells in _workbook_rows(path, content, results=True) if formulas else ():
            for column, cell in enumerate(cells):
                if (title, number, column) in formulas and (cell.value is not None or cell.data_type == "str"):
                    tables[title][number][column] = _cell_text(cell)
    except CpnError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise CpnError(
            f"{path} is damaged, has a password or is not a workbook; save it again as .xlsx or CSV"
        ) from error
    sheets = []
    for title, table in tables.items():
        width = max(map(len, table.values()))
        check_size(path, width * len(table), MOST_WORKBOOK_CELLS, "cells")
        rows = [(number, row + [""] * (width - len(row))) for number, row in table.items() if any(map(str.strip, row))]
        sheets.append(Sheet(path, rows.__iter__, title=title))
    return sheets


def _workbook_rows(path: Path, content: io.BytesIO, results: bool) -> Iterator[tuple[str, int, Any]]:
    import openpyxl

    count = 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions, not values.
        with closing(openpyxl.load_workbook(content, read_only=True, data_only=results, keep_links=False)) as workbook:
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs declare too few rows, and the rest would be dropped.
                for number, cells in enumerate(sheet.iter_rows() if sheet.sheet_state == "visible" else (), 1):
                    count += len(cells) or 1
                    check_size(path, number, MOST_ROWS, "rows")
                    check_size(path, count, MOST_WORKBOOK_CELLS, "cells")
                    if cells:
                        yield sheet.title, number, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type != "n":
        return str(value)
    # A cell that shows 92% holds 0.92. Fifteen digits are what a spreadsheet keeps.
    if "%" in cell.number_format and "%" in _LITERALS_OF_FORMAT.sub("", cell.number_format):
        return f"{value * 100:.15g}%"
    return str(value) if isinstance(value, int) else f"{value:.15g}"
