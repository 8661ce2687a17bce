"""Decoding and parsing of delimited text, as applications and spreadsheets save it."""

import csv
import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from descant.errors import DescantError
from descant.limits import MAX_ROW_LENGTH, MAX_ROWS, check_count

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932"]
_SEPARATORS = ",\t;|"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")
_SNIFF_LENGTH = 65_536
#: The number of rows searched for a header, since a title may precede it.
MAX_HEADER_ROWS = 20


def decode_text(data: bytes) -> str:
    """Decode `data` as Unicode, Windows-1252 or Windows Shift JIS."""
    from chardet import detect

    encoding = detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise DescantError("it is not text")
    return data.decode(encoding, "replace")


def normalize_heading(heading: str) -> str:
    """Return `heading` without case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold())


def parse_count(value: Any) -> float | None:
    """Return `value` as a finite number, or None.

    A mark before three digits is a thousands separator.
    """
    try:
        number = float(
            re.sub(r"[,.'\s](?=\d{3}\b)", "", value) if isinstance(value, str) else value
        )
    except TypeError, ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None


def parse_table(text: str) -> Iterator[list[str]]:
    """Yield the non-empty rows of delimited `text`, with their cells stripped."""

    def count_columns(separator: str) -> int:
        counts = sorted(
            map(len, islice(_split_rows(text[:_SNIFF_LENGTH], separator), MAX_HEADER_ROWS))
        )
        return counts[len(counts) // 2] if counts else 0

    check_count(text.count("\n") or text.count("\r"), MAX_ROWS, "rows")
    return _split_rows(text, max(_SEPARATORS, key=count_columns))


def _split_rows(text: str, separator: str) -> Iterator[list[str]]:
    row_lines: list[re.Match[str]] = []  # the lines of the current row

    def iterate_lines() -> Iterator[str]:
        for line in _LINE.finditer(text):
            row_lines.append(line)
            check_count(line.end() - row_lines[0].start(), MAX_ROW_LENGTH, "characters in one row")
            yield line[0]

    # Programs that write tabs do not quote, but spreadsheets do; `_unquote_cell` handles both.
    quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    reader = partial(csv.reader, delimiter=separator, quoting=quoting, skipinitialspace=True)
    for row in reader(iterate_lines()):
        rows = [row]
        if len(row_lines) > 1:
            try:
                next(reader((line[0] for line in row_lines), strict=True))
            except csv.Error:  # an unbalanced quotation mark joined the following rows
                rows = [next(reader([line[0]], quoting=csv.QUOTE_NONE)) for line in row_lines]
        row_lines.clear()
        for row in rows:
            if any(cells := list(map(_unquote_cell if separator == "\t" else str.strip, row))):
                yield cells


def _unquote_cell(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if cell[:1] == cell[-1:] == '"' else cell
