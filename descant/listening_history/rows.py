"""The rows of one history file, whatever its layout. The columns identify the layout."""

import json
import plistlib
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.resources import files
from itertools import chain, islice
from typing import Any
from xml.parsers.expat import ExpatError

from descant.errors import DescantError
from descant.limits import MAX_VALUES, LimitError, check_count
from descant.listening_history.times import ROUNDED_TIME
from descant.utils.tabular import MAX_HEADER_ROWS, decode_text, normalize_heading, parse_table

#: Values by the names of `fields.toml`. "artist" may be a list.
Row = dict[str, Any]
_FIELDS = tomllib.loads((files("descant.listening_history") / "fields.toml").read_text("utf-8"))
_DATE = re.compile(r"\d{9,13}(?:\.\d+)?|.*\b\d{1,2}:\d\d\b.*|\d{4}-\d\d-\d\d.*", re.S)
_DAMAGED: Row = {"damaged": True}  # one unreadable line of JSON Lines
_MAX_DAMAGED_LINES = 100
_PLAY_FIELD_SETS = (
    {"artist", "title"},
    {"artist", "time"},
    {"artist", "end_time"},
    {"spoken", "milliseconds"},
)
_HISTORY_COLUMN_SETS = (
    {"artist", "title"},
    {"artist", "plays"},
    {"description"},
    {"rated_item", "rating"},
)
_MAX_JSON_DEPTH = 12
_XML_TAGS_PER_VALUE = 4
_HEADINGS_CACHE_SIZE = 256
_YOUTUBE_TITLE_PREFIX = re.compile(r"^(?:Watched|Listened to) ")
_YOUTUBE_CHANNEL_SUFFIX = re.compile(r"(?: [-–] (?:Topic|Thema|Tema|Sujet)|\s?VEVO| Official)$")
_SPOTIFY_TRACK = ("spotify:track:", "spotify:local:")


class DamagedFileError(DescantError):
    """A file that appears to be a history but cannot be parsed."""


def parse_rows(data: bytes) -> Iterator[Row]:
    """Parse the rows of a file's `data`, or raise DescantError if it is not a history."""
    text = decode_text(data).strip()
    if not text:
        raise DescantError("it is empty")
    if text.startswith(("<?xml", "<plist", "<!DOCTYPE plist")):
        check_count(text.count("<") / _XML_TAGS_PER_VALUE, MAX_VALUES, "values")
        return _parse_itunes_library(re.sub(r"^<\?xml.*?\?>\s*", "", text).encode())
    if re.match(r'\{\s*["}]|\[\s*(?:[\[{\]"]|$)', text):
        check_count(sum(map(text.count, ",[{")), MAX_VALUES, "values")
        plays = chain.from_iterable(map(_find_play_records, _parse_json_values(text)))
        return _require_rows(plays, "no entry in it has both an artist and a title")
    if re.match(r"(?i)<(?:!doctype )?html", text):
        raise DescantError("it is HTML; export the history as JSON or CSV")
    return _parse_table(parse_table(text))


def _require_rows(rows: Iterator[Row], error_message: str) -> Iterator[Row]:
    if (first := next(rows, None)) is None:
        raise DescantError(error_message)
    return chain([first], rows)


@lru_cache(maxsize=_HEADINGS_CACHE_SIZE)
def _match_fields(headings: tuple[str, ...]) -> list[tuple[str, int]]:
    """Return (field, column index) for each field among `headings`, the least trusted first."""
    columns = {
        normalize_heading(heading): column
        for column, heading in reversed(list(enumerate(headings)))
    }
    return [
        (field, columns[name])
        for field, names in _FIELDS.items()
        for name in map(normalize_heading, reversed(names))
        if name in columns
    ]


def _extract_fields(fields: list[tuple[str, int]], values: Sequence[Any]) -> Row:
    row: Row = {}
    for field, column in fields:
        value = values[column] if column < len(values) else None
        if value not in ("", None) and not (
            field == "time" and field in row and _is_rounded_time(value)
        ):
            row[field] = value
    return row


def _is_rounded_time(time: Any) -> bool:
    """Return whether a Unix `time` has lost its last digits, so that another column is better."""
    return bool(ROUNDED_TIME.fullmatch(str(time)) or re.fullmatch(r"\d+0000", str(time)))


def _parse_json_values(text: str) -> Iterator[Any]:
    """Yield the JSON value of `text`, or each value of JSON Lines."""
    decoder = json.JSONDecoder()
    whitespace = re.compile(r"\s*")
    offset = 0
    damaged_count = 0
    while offset < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except (ValueError, RecursionError) as error:
            if not offset or (damaged_count := damaged_count + 1) > _MAX_DAMAGED_LINES:
                raise DamagedFileError(f"its JSON is damaged or cut short ({error})") from None
            value, offset = _DAMAGED, text.find("\n", offset) % (len(text) + 1)
        yield value
        offset = whitespace.match(text, offset).end()  # type: ignore[union-attr]


def _find_play_records(value: Any, depth: int = 0) -> Iterator[Row]:
    """Yield the play records nested anywhere in the JSON `value`."""
    if value is _DAMAGED:
        yield _DAMAGED
    if depth > _MAX_JSON_DEPTH or not isinstance(value, list | dict):
        return
    if isinstance(value, dict):
        if str(value.get("header")).startswith("YouTube") and "title" in value:
            yield _parse_youtube_activity(value)
            return
        if isinstance(inner := value.get("track_metadata"), dict):  # ListenBrainz
            additional_info = inner.get("additional_info")
            credited = isinstance(additional_info, dict) and additional_info.get("artist_names")
            value = value | inner | ({"artist_name": credited} if credited else {})
        fields = _match_fields(tuple(value))
        names = {field for field, _ in fields}
        if any(names >= required_fields for required_fields in _PLAY_FIELD_SETS):
            row = _extract_fields(fields, list(value.values()))
            yield {
                field: _unwrap_text(cell) if isinstance(cell, dict) else cell
                for field, cell in row.items()
            }
            return
        value = [inner for key, inner in value.items() if not key.startswith("banned")]
    for item in value:
        yield from _find_play_records(item, depth + 1)


def _parse_youtube_activity(activity: dict[str, Any]) -> Row:
    """Parse an entry of Google Takeout's watch-history.json, which mixes music with videos."""
    subtitles = activity.get("subtitles")
    channel = subtitles[0] if isinstance(subtitles, list) and subtitles else {}
    channel_name = str(channel.get("name", "")) if isinstance(channel, dict) else ""
    is_music = "Music" in activity["header"] or channel_name.endswith(" - Topic")
    is_advertisement = "Google Ads" in str(activity.get("details"))
    artist = _YOUTUBE_CHANNEL_SUFFIX.sub("", channel_name)
    if channel_name.endswith("VEVO"):
        artist = re.sub("(?<=[a-z])(?=[A-Z])", " ", artist)
    title = str(activity["title"])
    return {
        "artist": artist,
        "title": _YOUTUBE_TITLE_PREFIX.sub("", title),
        "time": activity.get("time", ""),
        "spoken": is_advertisement or not is_music,
        "disliked": title.startswith("Disliked "),
    }


def _unwrap_text(element: dict[str, Any]) -> Any:
    """Return the text of a Last.fm artist or date `element`."""
    return element.get("uts") or element.get("#text") or element.get("name")


def _parse_itunes_library(data: bytes) -> Iterator[Row]:
    try:
        tracks = plistlib.loads(data, fmt=plistlib.FMT_XML)["Tracks"].values()
        rows = [
            _extract_fields(_match_fields(tuple(track)), list(track.values())) for track in tracks
        ]
    except ValueError, LookupError, TypeError, AttributeError, ExpatError:
        raise DescantError("it is XML, but not a whole iTunes library with Tracks") from None
    return _require_rows(iter(rows), "its library has no tracks")


def _parse_table(rows: Iterator[list[str]]) -> Iterator[Row]:
    try:
        head = list(islice(rows, MAX_HEADER_ROWS + 1))
    except LimitError as error:  # not a table, so the rest of its zip is still read
        raise DescantError(str(error)) from None
    for header_index, header in enumerate(head[:MAX_HEADER_ROWS]):
        if header[0].startswith(_SPOTIFY_TRACK):  # Exportify, with headings in any language
            return _parse_exportify(
                head[header_index:],
                rows,
                _match_fields(tuple(head[header_index - 1])) if header_index else [],
            )
        fields = _match_fields(tuple(header))
        names = {field for field, _ in fields}
        is_history = any(names >= columns for columns in _HISTORY_COLUMN_SETS)
        body = head[header_index + 1 :]
        if is_history and not (body and body[0][0].startswith(_SPOTIFY_TRACK)):
            plays = (_extract_fields(fields, row) for row in chain(body, rows) if row != header)
            return _require_rows(plays, "it has a header but no rows")
    # Scrobbles come with no header: the artist, two more names in either order, then the time.
    has_date = [
        len(row) >= 4 and bool(_DATE.fullmatch(row[3]) or (len(row) == 6 and not row[3]))
        for row in head
    ]
    if 2 * sum(has_date) >= len(head) > 0 and not any(_DATE.fullmatch(row[0]) for row in head):
        fields = [("headerless", 0), ("artist", 0), ("title", 1), ("title", 2), ("time", 3)]
        return (
            _extract_fields(fields, row)
            for row in chain(head[has_date.index(True) :], rows)
            if row[1:]
        )
    found_fields = {field for header in head[:3] for field, _ in _match_fields(tuple(header))}
    raise DescantError(
        "it has an artist column, but none for the title or plays"
        if "artist" in found_fields
        else "it has no column for the artist"
    )


def _parse_exportify(
    head: list[list[str]], rest: Iterator[list[str]], fields: list[tuple[str, int]]
) -> Iterator[Row]:
    """Parse either Exportify tool's rows. The one with artist URIs separates names by commas."""
    has_artist_uris = any(row[2:3] and row[2].startswith("spotify:artist:") for row in head)
    separator = re.compile(r"(?<!\\), " if has_artist_uris else ";")
    for row in chain(head, rest):
        play = _extract_fields([("title", 1), ("artist", 3), *fields], row)
        play["artist"] = [
            name.replace("\\,", ",") for name in separator.split(play.get("artist", ""))
        ]
        yield play
