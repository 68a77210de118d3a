"""Read a CSV file as spreadsheets save it, into records. A value stays text unless its whole column says otherwise."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from tau_domains.database import Record
from tau_domains.errors import InputError, warn
from tau_domains.text_files import read_text

DELIMITERS = ",;\t|"
_ID_COLUMN = re.compile(r"(?i:(?:^|[\W_])(?:ids?|zip|code|phone|sku|number|no)$)|[a-z]I[dD]$")
_NUMBER_LIKE = re.compile(r"-?\d[\d.,' ]*")
_NEGATIVE = re.compile(r"\((\d[\d.,' ]*)\)|(\d[\d.,' ]*)-")
_EXPONENT = re.compile(r"-?\d(?:\.\d+)?[Ee][-+]\d\d")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+(?:1[1-9]|[2-9]\d)", re.ASCII)
_EITHER_MARK = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_NOTATIONS = {  # by the decimal mark. With a leading zero or more than 15 digits, it is an id
    ".": re.compile(r"-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[, ']\d{3}){1,4})(?:\.\d+)?", re.ASCII),
    ",": re.compile(r"-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[. ']\d{3}){1,4})(?:,\d+)?", re.ASCII),
}
_TRUTH = {"true": True, "false": False}


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_csv(path: Path) -> list[Record]:
    text = unicodedata.normalize("NFC", read_text(path))
    if "\0" in text:
        raise InputError(f"{path} is not text. Save the sheet as CSV.")
    rows, delimiter = _rows(path, text)
    header, *body = _from_header(path, rows)
    names = _names(path, header, body)
    body = [row for row in body if row.cells != header.cells]  # repeated where files were joined
    for row in body:
        _check_width(path, row, header)
    columns = {name: _typed(path, name, [(row.line, _cell(row, i)) for row in body], delimiter) for i, name in names}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _rows(path: Path, text: str) -> tuple[list[_Row], str]:
    """Split by the delimiter that gives the most rows of one width. `csv.Sniffer` is misled by a title."""
    delimiters = DELIMITERS
    if named := re.match(r'"?sep=(.)"?\n', text):  # Excel's own hint
        delimiters, text = named[1], text[named.end() - 1 :]

    def fit(delimiter: str) -> tuple[bool, int, int]:
        widths = [len(row.cells) for row in _split(path, text[:100_000], delimiter, strict=False)]
        width, count = max(Counter(w for w in widths if w > 1).items(), key=lambda pair: pair[::-1], default=(1, 0))
        return count > 1, count, width

    delimiter = max(delimiters, key=fit)
    return _split(path, text, delimiter, strict=True), delimiter


def _split(path: Path, text: str, delimiter: str, *, strict: bool) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(_Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            _refuse(path, line, f"this is not valid CSV ({error}). Check the quotes in that row.")
    return rows


def _from_header(path: Path, rows: list[_Row]) -> list[_Row]:
    """Drop the title and notes above the header, which is the first row that fills most of the columns."""
    filled = [sum(map(bool, row.cells)) for row in rows]
    if not rows:
        raise InputError(f"{path} is empty. Give it a header row and some records.")
    most = max(filled[:50])
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    first = next(
        i
        for i, row in enumerate(rows)
        if filled[i] == most or (filled[i] > max(most / 2, 1) and len(row.cells) >= usual)
    )
    return rows[first:]


def _names(path: Path, header: _Row, body: list[_Row]) -> list[tuple[int, str]]:
    """Return the place and name of each column that is used."""
    names: dict[str, int] = {}
    for place, cell in enumerate(header.cells):
        name = " ".join(cell.split())
        if not name and any(_cell(row, place) for row in body):
            _refuse(path, header.line, f"column {place + 1} has values, but no name in the header. Name or remove it.")
        if name in names:
            _refuse(path, header.line, f"the header has {name[:60]!r} twice. Rename one.")
        if _NOTATIONS["."].fullmatch(name) and not place:
            _refuse(path, header.line, f"the first row starts with {name}, like a record. Add a header row.")
        if name:
            names[name] = place
    return [(place, name) for name, place in names.items()]


def _check_width(path: Path, row: _Row, header: _Row) -> None:
    width = len(header.cells)
    if any(row.cells[width:]):
        fix = "Put a value that holds the separator in quotes."
        _refuse(path, row.line, f"the row has {len(row.cells)} cells, but the header has {width}. {fix}")
    if width > 2 and sum(map(bool, row.cells)) == 1 and (len(row.cells) == 1 or " " in "".join(row.cells)):
        text = "".join(row.cells)[:40]
        _refuse(path, row.line, f"the row holds only {text!r}, like a note. Remove it, or fill in the record.")
    if re.fullmatch(r"(?:grand |sub)?totals?:?|sum", next(filter(None, row.cells)), re.I) and not all(row.cells):
        _refuse(path, row.line, "the row looks like a total, which is no record. Remove it.")


def _cell(row: _Row, place: int) -> str:
    return row.cells[place] if place < len(row.cells) else ""


def _typed(path: Path, name: str, cells: list[tuple[int, str]], delimiter: str) -> list[Any]:
    filled = [(line, text) for line, text in cells if text]
    for line, text in filled:
        if _ROUNDED.fullmatch(text):
            fix = "Format the column as text in the spreadsheet, and export it again."
            _refuse(path, line, f"{name} is {text}, a long number that a spreadsheet has cut short. {fix}")
    convert = _unprotected if _ID_COLUMN.search(name) else _converter(path, name, filled, delimiter)
    return [convert(text) if text else None for _, text in cells]


def _converter(path: Path, name: str, cells: list[tuple[int, str]], delimiter: str) -> Callable[[str], Any]:
    if all(text.lower() in _TRUTH for _, text in cells):
        return lambda text: _TRUTH[text.lower()]
    numbers = [(line, _plain_number(text)) for line, text in cells]
    marks = [mark for mark, notation in _NOTATIONS.items() if all(notation.fullmatch(text) for _, text in numbers)]
    if not marks:
        odd = [(line, text) for line, text in numbers if not _NUMBER_LIKE.fullmatch(text)]
        if odd and len(odd) < len(cells) / 2:
            line, text = odd[0]
            warn(
                f"{path}, line {line}: {name} is {text[:40]!r}, so its numbers are kept as text. Correct it if need be."
            )
        return _unprotected
    line, unclear = next(((line, text) for line, text in numbers if _EITHER_MARK.fullmatch(text)), (0, ""))
    if len(marks) > 1 and unclear and (delimiter != "," or "," in unclear):
        fix = "Save the column with no thousands separator, and with other than three decimals."
        _refuse(path, line, f"{name} is {unclear}, which may have decimals or thousands. {fix}")
    mark = marks[0]
    kind = float if any(mark in text for _, text in numbers) else int
    return lambda text: kind(re.sub(rf"[^\d{mark}-]", "", _plain_number(text)).replace(",", "."))


def _plain_number(text: str) -> str:
    """Rewrite wide digits, an exponent, and the ways in which accounts mark a negative amount."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if _EXPONENT.fullmatch(text):
        return f"{Decimal(text):f}"
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _unprotected(text: str) -> str:
    """Undo ="007", by which an export keeps a spreadsheet from dropping zeros."""
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _refuse(path: Path, line: int, message: str) -> NoReturn:
    raise InputError(f"{path}, line {line}: {message}")
