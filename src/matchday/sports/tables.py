"""The one reader for users' tables: CSV or a workbook, as people save them.

    table = read_table(path, required=["player_id", "credits"], aliases={"id": "player_id"})
    for id, credits in zip(table.texts("player_id"), table.scaled("credits", 10)): ...

Columns are read whole, and each distinct cell is converted once, which keeps large files fast.
Headers match whatever their case, spaces and punctuation: "Entry ID" is `entry_id`.
"""

import csv
import gc
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

import msgspec

from matchday.engine.errors import Invalid, TooLarge
from matchday.engine.units import to_scaled
from matchday.sports import numbers
from matchday.sports.cells import keyword, tidy
from matchday.sports.files import MEGABYTE, decode, read_bytes

MAX_MEGABYTES = 250
MAX_UNPACKED_MEGABYTES = 1_000  # A workbook is a zip archive, and may be far larger inside.
MAX_CELLS = 25_000_000  # Blank ones too: a small file can have one cell far out.
MAX_HEADER_ROW = 50
SEPARATORS = ",;\t|"
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls.
SAFE_DIGITS = 11  # A whole number this short is in range at every scale.
SAMPLE_ROWS = 1_000  # Rows searched for a decimal mark when a column does not show its own.

Value = TypeVar("Value")
Record = TypeVar("Record", bound=msgspec.Struct)


@dataclass(frozen=True)
class Table:
    """The rows below the header that hold anything. An `index` counts them from 0."""

    source: str
    header: list[str]  # As written.
    keys: list[str]  # As matched.
    rows: list[list[str]]
    row_numbers: Sequence[int]  # As a spreadsheet shows them.
    usual_mark: str | None  # The decimal mark, when the numbers themselves do not show one.

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, column: str) -> bool:
        return _key(column) in self.keys

    def texts(self, column: str) -> list[str]:
        """A column's cells without the spaces round them. A blank cell is ""."""
        places = [place for place, key in enumerate(self.keys) if key == _key(column)]
        if not places:
            raise Invalid("table_column_missing", f"{self.source} has no column {column}.")
        cells, *twins = (list(map(str.strip, map(itemgetter(p), self.rows))) for p in places)
        if any(twin != cells for twin in twins):
            names = " and ".join(repr(self.header[place]) for place in places)
            raise Invalid(
                "table_column_repeated",
                f"{self.source} has different columns for {column}: {names}. Keep one.",
            )
        return cells

    def filled_texts(self, column: str) -> list[str]:
        """As `texts`, refusing a blank cell."""
        cells = self.texts(column)
        if "" in cells:
            raise self.error(cells.index(""), f"{column} is blank")
        return cells

    def names(self, column: str) -> list[str]:
        """As `filled_texts`, in the one form that names are stored in."""
        return list(map(tidy, self.filled_texts(column)))

    def ids(self, column: str) -> list[str]:
        """As `filled_texts`. A table that has been through a data frame writes the id 7 as 7.0."""
        cells = self.filled_texts(column)
        if "." not in "".join(cells):
            return cells
        return [re.sub(r"^([0-9]+)\.0+$", r"\1", cell) for cell in cells]

    def decimals(self, column: str, blank: Decimal | None = None) -> list[Decimal]:
        """Exact numbers. A blank cell is `blank`, and is refused when that is not given."""
        return self._numbers(column, Decimal, lambda number: number, blank)

    def scaled(self, column: str, scale: int, blank: int | None = None) -> list[int]:
        """Numbers times `scale`, refusing one that the scale cannot hold exactly."""
        return self._numbers(
            column, lambda digits: int(digits) * scale, lambda n: to_scaled(n, scale, column), blank
        )

    def integers(self, column: str, blank: int | None = None) -> list[int]:
        return self.scaled(column, 1, blank)

    def select(self, indexes: Iterable[int]) -> "Table":
        """Some of the rows, which keep their numbers."""
        kept = list(indexes)
        rows, row_numbers = [self.rows[i] for i in kept], [self.row_numbers[i] for i in kept]
        return replace(self, rows=rows, row_numbers=row_numbers)

    def where_filled(self, column: str) -> "Table":
        return self.select(index for index, cell in enumerate(self.texts(column)) if cell)

    def side_by_side(self) -> list["Table"]:
        """Split at blank header cells. Each table has only the rows in which it holds anything."""
        tables = []
        for named, run in groupby(range(len(self.keys)), lambda place: bool(self.keys[place])):
            if named:
                own = list(run)
                keys = [key if place in own else "" for place, key in enumerate(self.keys)]
                filled = _filled(row[own[0] : own[-1] + 1] for row in self.rows)
                tables.append(replace(self, keys=keys).select(filled))
        return tables

    def record(self, index: int, shape: type[Record], *values: object) -> Record:
        """A row's values as the first fields of a struct, checked against its bounds."""
        try:
            return msgspec.convert(dict(zip(shape.__struct_fields__, values, strict=False)), shape)
        except msgspec.ValidationError as error:
            column = str(error).rpartition("$.")[2].strip("`")
            raise self.error(index, f"the {column} is too long, or is not plain text") from None

    def error(self, index: int, cause: str, code: str = "table_cell") -> Invalid:
        """The error to raise about a row."""
        cause = cause.removesuffix(".")
        return Invalid(code, f"{self.source}, row {self.row_numbers[index]}: {cause}.")

    def _numbers(
        self,
        column: str,
        from_digits: Callable[[str], Value],
        convert: Callable[[Decimal], Value],
        blank: Value | None,
    ) -> list[Value]:
        cells = self.texts(column) if blank is not None else self.filled_texts(column)
        distinct = dict.fromkeys(cells)
        values = {} if blank is None else {"": blank}
        mark = None
        for cell in filter(None, distinct):
            if len(cell) <= SAFE_DIGITS and cell.isdecimal():
                values[cell] = from_digits(cell)
                continue
            found = numbers.readings(cell)
            try:
                if not found:
                    raise Invalid("table_number", f"{column} is {cell[:60]!r}, not a number")
                if len(set(found.values())) == 1:
                    values[cell] = convert(found.popitem()[1])
                    continue
                mark = mark or self._decimal_mark(distinct)
                if mark is None:
                    raise Invalid(
                        "table_number_ambiguous",
                        f"{column} is {cell!r}, which could be {found['.']} or {found[',']}. "
                        "Write it with no thousands separator, or with other than three decimals",
                    )
                values[cell] = convert(found[mark])
            except Invalid as error:
                raise self.error(cells.index(cell), error.detail, error.code) from None
        return list(map(values.__getitem__, cells))

    def _decimal_mark(self, column: Iterable[str]) -> str | None:
        others = map(str.strip, chain.from_iterable(self.rows[:SAMPLE_ROWS]))
        return numbers.decimal_mark(column) or numbers.decimal_mark(others) or self.usual_mark


@dataclass(frozen=True)
class _Grid:
    """One way to see the file as rows: a sheet, or the text split at one separator."""

    rows: Iterator[list[str]]
    usual_mark: str | None
    sheet: str | None = None


def read_table(
    path: Path | str, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Table:
    """Read the table whose header has every `required` column.

    `aliases` maps other headers that a column goes by to the name that the caller uses.
    """
    source = str(path)
    content = read_bytes(path, MAX_MEGABYTES)
    renamed = {_key(alias): _key(name) for alias, name in (aliases or {}).items()}
    grids = _sheets if content.startswith(WORKBOOK_STARTS) else _splits
    nearest = list(required)
    found = []
    for grid in grids(content, source):
        for number, header in _first_rows(grid):
            keys = _keys(header, renamed)
            missing = [name for name in required if _key(name) not in keys]
            nearest = min(nearest, missing, key=len)
            if not missing:
                found.append((grid, number, header, keys))
                break
    if not found:
        raise Invalid(
            "table_column_missing",
            f"{source} has no column {', '.join(nearest)}. It needs a header with "
            f"{', '.join(required)} in its first {MAX_HEADER_ROW} rows.",
        )
    if len(sheets := [grid.sheet for grid, *_ in found if grid.sheet]) > 1:
        raise Invalid(
            "table_ambiguous",
            f"{source} has such a table on the sheets {', '.join(sheets)}. Keep one of them.",
        )
    return _body(source, *max(found, key=lambda candidate: len(candidate[2])))


def _first_rows(grid: _Grid) -> Iterator[tuple[int, list[str]]]:
    try:
        yield from enumerate(islice(grid.rows, MAX_HEADER_ROW), 1)
    except csv.Error:  # The quotes make no sense with this separator, so it is another.
        return


def _body(source: str, grid: _Grid, header_row: int, header: list[str], keys: list[str]) -> Table:
    rows: list[list[str]] = []
    # The collector would walk the growing list again and again, which triples the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        rows.extend(grid.rows)
    except csv.Error as error:
        raise Invalid(
            "table_malformed",
            f"{source}, row {header_row + len(rows) + 1}: a quote is not closed ({error}).",
        ) from None
    finally:
        if collecting:
            gc.enable()
    first = header_row + 1
    table = Table(source, header, keys, rows, range(first, first + len(rows)), grid.usual_mark)
    width = len(header)
    _check_extent(source, len(rows), width)
    for index, row in enumerate(rows):
        if len(row) < width:
            row += [""] * (width - len(row))
        elif len(row) > width and "".join(row[width:]).strip():
            raise table.error(
                index,
                f"there are {len(row)} cells under a header of {width}. "
                "Put quotes round a value that holds the separator",
                "table_malformed",
            )
    # A header comes round again where files were joined end to end.
    kept = [index for index in _filled(rows) if rows[index] != header]
    return table if len(kept) == len(rows) else table.select(kept)


def _check_extent(source: str, height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise TooLarge(
            "file_too_large",
            f"{source} has {height:,} rows of {width:,} columns, over the limit of {MAX_CELLS:,} "
            "cells. Delete any stray cell below or beside the table.",
        )


def _filled(rows: Iterable[list[str]]) -> list[int]:
    return [index for index, row in enumerate(rows) if row[0].strip() or "".join(row).strip()]


def _splits(content: bytes, source: str) -> Iterator[_Grid]:
    text = decode(content, source).encode()
    for separator in SEPARATORS:
        yield _Grid(_split(text, separator), "." if separator == "," else None)


def _split(text: bytes, separator: str) -> Iterator[list[str]]:
    """Quotes may be loose within a line. Across lines they may not, or one could swallow rows."""

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")

    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    loose = reader(lines())
    for done, row in enumerate(loose):
        if loose.line_num > done + 1:
            yield from reader(islice(lines(), done, None), strict=True)
            return
        yield row


def _sheets(content: bytes, source: str) -> Iterator[_Grid]:
    import python_calamine  # Only workbooks pay for the import.

    try:
        if content.startswith(b"PK"):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(part.file_size for part in parts) > MAX_UNPACKED_MEGABYTES * MEGABYTE:
                raise TooLarge(
                    "file_too_large",
                    f"{source} unpacks to over the limit of {MAX_UNPACKED_MEGABYTES} MB.",
                )
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            _check_extent(source, last_row + 1, last_column + 1)
            cells = sheet.to_python(skip_empty_area=False)
            yield _Grid((list(map(_cell_text, row)) for row in cells), ".", name)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise Invalid("table_malformed", f"{source} is not a readable workbook: {error}.") from None


def _cell_text(cell: object) -> str:
    """A number is given to the 15 digits that a spreadsheet shows, which drops binary noise."""
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    text = f"{cell:.15g}"
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 is not 1234.


def _keys(header: list[str], renamed: Mapping[str, str]) -> list[str]:
    """An alias stands in only where the column's own name is absent."""
    keys = list(map(_key, header))
    return [renamed[key] if key in renamed and renamed[key] not in keys else key for key in keys]


def _key(name: str) -> str:
    return keyword(name.replace("%", "pct"))
