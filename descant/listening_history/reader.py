"""Listening histories from Last.fm, Spotify, Exportify, ListenBrainz, Apple and YouTube Music.

A history is reduced to each row's artists and genres, and a fingerprint of each play.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from descant.errors import DescantError
from descant.limits import MAX_PLAYS, MAX_ROWS, LimitError, check_count
from descant.listening_history.fingerprints import PlayKind, PlayTime, build_fingerprint
from descant.listening_history.rows import DamagedFileError, Row, parse_rows
from descant.listening_history.sources import read_members
from descant.listening_history.times import ROUNDED_TIME, parse_minute
from descant.score.importing import describe_archive, is_music_file
from descant.utils.tabular import parse_count
from descant.utils.text import normalize_name

_MIN_PLAY_MILLISECONDS = 30_000
_MAX_PLAY_MINUTES = 180
_MAX_PLAYS_PER_ROW = 10_000
_MAX_NAME_LENGTH = 500
_MAX_REPORTED_FILES = 3
_CACHE_SIZE = 1 << 16
_DASH = re.compile(r"\s[-–—]\s")
_FEATURED_ARTISTS = re.compile(r"\s[(\[]?(?:feat\.?|ft\.|featuring)\s.*", re.I)
_TRUE_VALUES = {"true", "1", "yes", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
#: The reason to skip a row in which each field is true.
_EXCLUDING_FLAGS = {
    "disliked": "disliked",
    "private": "played in a private session",
    "ignored": "marked to be ignored for recommendations",
}

_normalize_cached = lru_cache(maxsize=_CACHE_SIZE)(normalize_name)


class Credit(NamedTuple):
    """The artists and genres of a row."""

    artists: tuple[str, ...]
    genres: tuple[str, ...]


class _Song(NamedTuple):
    credit: Credit
    title_key: str

    @property
    def key(self) -> tuple[str, str]:
        return _normalize_cached(self.credit.artists[0]), self.title_key


@dataclass
class History:
    #: The number of usable rows by credit, and of the other rows by the reason to skip them.
    rows: Counter[Credit] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    plays: dict[Credit, list[int]] = field(default_factory=lambda: defaultdict(list))
    times: dict[int, PlayTime] = field(default_factory=dict)  # by fingerprint
    is_headerless: bool = False


class _HistoryBuilder:
    def __init__(self) -> None:
        self._history = History()
        self._song_rows = Counter[_Song]()
        self._song_plays: dict[_Song, list[int]] = defaultdict(list)
        self._excluded_songs: dict[tuple[str, str], str] = {}
        self._row_count = 0
        self._play_count = 0

    def add_file(self, rows: Iterable[Row]) -> None:
        play_counts = Counter[tuple[str, int]]()
        exclusions = {}
        played_songs = set()
        for row in rows:
            self._row_count += 1
            check_count(self._row_count, MAX_ROWS, "rows")
            self._history.is_headerless |= "headerless" in row
            song = _parse_song(row)
            if (exclusion := _find_exclusion(row)) and song.credit.artists:
                exclusions[song.key] = exclusion
            if reason := exclusion or _find_skip_reason(row, song.credit):
                self._history.skipped[reason] += 1
            else:
                played_songs.add(song)
                self._add_plays(row, song, play_counts)
        # An export lists a play in several files, of which only one may have the flag.
        for song in played_songs:
            exclusions.pop(song.key, None)
        self._excluded_songs |= exclusions

    def _add_plays(self, row: Row, song: _Song, play_counts: Counter[tuple[str, int]]) -> None:
        stated_count = parse_count(row.get("plays"))
        count = int(min(max(stated_count or 1, 1), _MAX_PLAYS_PER_ROW))
        self._play_count += count * len(song.credit.artists)
        check_count(self._play_count, MAX_PLAYS, "plays")
        time = str(row.get("end_time") or row.get("time", ""))
        minute = parse_minute(time) if time else None
        occasion = str(minute or time)
        if time and stated_count is None:
            kind = PlayKind.END if minute and "end_time" in row else PlayKind.START
        else:
            kind = PlayKind.DAILY if time else PlayKind.TOTAL
            occasion = f"{occasion} {song.title_key}"
        # Plays on one occasion are numbered, so that they stay distinct yet match in another file.
        base = build_fingerprint(occasion, kind)
        first = base + play_counts[song.key[0], base]
        play_counts[song.key[0], base] += count
        self._song_rows[song] += 1
        self._song_plays[song] += range(first, first + count)
        if minute and stated_count is None:
            milliseconds = parse_count(row.get("milliseconds")) or 0
            duration_minutes = min(math.ceil(milliseconds / 60_000), _MAX_PLAY_MINUTES)
            self._history.times[first] = PlayTime(minute, duration_minutes or None)

    def build(self) -> History:
        history = self._history
        for song, row_count in self._song_rows.items():
            if reason := self._excluded_songs.get(song.key):
                history.skipped[reason] += row_count
            else:
                history.rows[song.credit] += row_count
                history.plays[song.credit] += self._song_plays[song]
        return history


def read_history(path: Path) -> History:
    """Read a history from `path`: a file, a zip or a directory."""
    builder = _HistoryBuilder()
    errors: dict[str, DescantError] = {}
    try:
        for name, data in read_members(path):
            try:
                builder.add_file(parse_rows(data))
            except LimitError:
                raise
            except DescantError as error:
                errors[name] = error
    except LimitError as error:
        raise DescantError(f"Cannot read {path.name}: {error}.") from None
    history = builder.build()
    # An archive's other files are ignored, but a damaged history would be lost unnoticed.
    damaged = {name: error for name, error in errors.items() if isinstance(error, DamagedFileError)}
    if history.rows and not damaged:
        return history
    if history.skipped and not damaged:
        reasons = (f"{count:,} {reason}" for reason, count in history.skipped.most_common())
        raise DescantError(f"{path.name} has no play that I can use: {', '.join(reasons)}.")
    if is_music_file(path):
        cause = describe_archive(path) or "it is a piece of music; open it with music_inspect"
        raise DescantError(f"Cannot import {path.name}: {cause}.")
    cause = "; ".join(
        str(error) if name == path.name else f"in {name}, {error}"
        for name, error in list((damaged or errors).items())[:_MAX_REPORTED_FILES]
    )
    raise DescantError(
        f"{path.name} is not a listening history: {cause or 'it holds no CSV, JSON or XML file'}."
    )


def _parse_song(row: Row) -> _Song:
    artist = row.get("artist", "")
    title = row.get("title", "")
    description = row.get("description") or row.get("rated_item", "")
    if not artist and len(halves := _DASH.split(str(description), maxsplit=1)) == 2:
        artist, title = halves
    names = artist if isinstance(artist, list) else [artist]
    names = [*names, row.get("second_artist"), row.get("third_artist")]
    credit = _parse_credit(tuple(map(str, filter(None, names))), str(row.get("genres", "")))
    return _Song(credit, _normalize_cached(str(title)))


def _find_exclusion(row: Row) -> str | None:
    """Return why the listener excluded `row` from their taste, if they did."""
    if str(row.get("rating", "")).lower().startswith("dislike"):
        return _EXCLUDING_FLAGS["disliked"]
    for flag, reason in _EXCLUDING_FLAGS.items():
        if flag in row and str(row[flag]).lower() in _TRUE_VALUES:
            return reason
    return None


def _find_skip_reason(row: Row, credit: Credit) -> str | None:
    if "damaged" in row:
        return "damaged"
    if row.get("spoken"):
        return "not music"
    if not credit.artists:
        return "with no artist"
    # A playlist or library lists a song that was chosen, even if it was never played there.
    is_unplayed = parse_count(row.get("plays")) == 0 and "time" in row
    if is_unplayed or str(row.get("event", "PLAY_END")).upper() != "PLAY_END":
        return "not a play"
    milliseconds = parse_count(row.get("milliseconds"))
    if milliseconds is not None and milliseconds < _MIN_PLAY_MILLISECONDS:
        return "played for under 30 seconds"
    if ROUNDED_TIME.fullmatch(str(row.get("end_time") or row.get("time", ""))):
        return "with a time that a spreadsheet rounded"
    return None


@lru_cache(maxsize=_CACHE_SIZE)
def _parse_credit(artists: tuple[str, ...], genres: str) -> Credit:
    names = (
        _FEATURED_ARTISTS.sub("", name[:_MAX_NAME_LENGTH]).encode(errors="replace").decode().strip()
        for name in artists
    )
    words = (word.strip() for word in re.split("[,/;]", genres[:_MAX_NAME_LENGTH]))
    return Credit(tuple(filter(None, names)), tuple(filter(None, words)))
