"""Parsing of a play's time, in the formats of services and of spreadsheets."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple, Self

from descant.utils.tabular import parse_count

#: A spreadsheet shows a Unix time as 1.70955E+09, and saves only the digits that it shows.
ROUNDED_TIME = re.compile(r"\d(?:[.,]\d{1,7})?E\+\d+", re.I)
_EPOCH = re.compile(r"\d{9,}(?:\.\d*)?")
_SERIAL = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")  # a spreadsheet's count of days
_SERIAL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_PART = rf"(\d{{1,4}}|{'|'.join(_MONTHS)})(?:(?<!\d)[a-z]*)?"
_WRITTEN_DATE = re.compile(
    rf"(?:[a-z]+,? )??{_PART}[-./, ]+{_PART}[-./, ]+(\d{{1,4}})"
    r"(?:,? +(?:at )?(\d\d?):(\d\d)[:\d]*\s?(?:([ap])m)?)?"
)
_MINUTES_PER_DAY = 24 * 60
_MAX_DAY = 31


class Minute(NamedTuple):
    """A minute whose day and month are sorted, so that their order in the file is irrelevant."""

    year: int  # within its century
    date_low: int
    date_high: int
    minute_of_day: int

    @classmethod
    def from_fields(cls, year: int, month: int, day: int, hour: int, minute: int) -> Self:
        return cls(year % 100, min(month, day), max(month, day), 60 * hour + minute)

    def __str__(self) -> str:
        return self._format(self.minute_of_day)

    def _format(self, minute_of_day: int) -> str:
        hour, minute = divmod(minute_of_day, 60)
        return f"{self.year} {self.date_low} {self.date_high} {hour} {minute}"

    def format_shifted(self, offset_minutes: int) -> list[str]:
        """Format the minute `offset_minutes` later; across midnight, in both date orders."""
        minute_of_day = self.minute_of_day + offset_minutes
        if 0 <= minute_of_day < _MINUTES_PER_DAY:
            return [self._format(minute_of_day)]
        keys = []
        for month, day in ((self.date_low, self.date_high), (self.date_high, self.date_low)):
            with suppress(ValueError):
                moment = datetime(2000 + self.year, month, day) + timedelta(minutes=minute_of_day)
                keys.append(str(self.from_fields(*moment.timetuple()[:5])))
        return keys


def parse_minute(time: str) -> Minute | None:
    """Return the minute of `time`, in UTC if it has a zone, or None if its format is unknown."""
    try:
        if _SERIAL.fullmatch(time):
            days = float(time.replace(",", "."))
            moment = _SERIAL_EPOCH + timedelta(seconds=round(days * _MINUTES_PER_DAY * 60))
        elif date_match := _WRITTEN_DATE.fullmatch(time.lower()):
            return _parse_written_date(*date_match.groups(""))
        elif _EPOCH.fullmatch(digits := f"{parse_count(time) or 0:.0f}"):
            digits = time if _EPOCH.fullmatch(time) else digits
            # Twelve or more digits are milliseconds or finer.
            seconds = int(digits[:10] if digits[:12].isdigit() else float(digits))
            moment = datetime.fromtimestamp(seconds, UTC)
        elif time[:4].isdigit():
            moment = datetime.fromisoformat(time.replace("/", "-"))
        else:
            moment = parsedate_to_datetime(time)
        return Minute.from_fields(
            *(moment.astimezone(UTC) if moment.tzinfo else moment).timetuple()[:5]
        )
    except ValueError, OverflowError, OSError:
        return None


def _parse_written_date(*parts: str) -> Minute:
    """`parts` are a date's three fields, the hour, the minute, and "a" or "p" for AM or PM."""
    first, second, third, hour, minute = (
        _MONTHS.index(part) + 1 if part in _MONTHS else int(part or 0) for part in parts[:5]
    )
    if meridiem := parts[5]:
        hour = hour % 12 + (12 if meridiem == "p" else 0)
    year, other = (first, third) if first > _MAX_DAY else (third, first)
    return Minute.from_fields(year, second, other, hour, minute)
