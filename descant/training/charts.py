"""Aggregate statistics of chord charts (ChoCo) and section labels (Harmonix) for the arranger.

Only phrases and forms that several artists share are kept, so no song can be read back.
"""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from descant.errors import DescantError
from descant.score.theory import Chord
from descant.utils.atomic_write import write_atomically

MIN_ARTIST_COUNT = 3
MAX_PHRASES_PER_TABLE = 40
MAX_FORMS_PER_GENRE = 12
PHRASE_HALF_BARS = 8
MAX_CHART_PHRASES = 8  # Later bars of a chart are often displaced by tags and repeats.

#: A regular expression for the chart genres of each family. The first match counts.
CHART_FAMILIES = {
    "country": "country|bluegrass|folk|old-time",
    "soul": "soul|r'?n'?b|gospel|funk|disco",
    "rock": "^(medium |slow )?rock$",
    "pop": "pop|worship|rock",
    "bossa nova": "bossa|samba",
    "jazz": "swing|^jazz$|^ballad$",
}
#: Families whose sevenths are part of the chord. In the others, chords are reduced to triads.
SEVENTH_FAMILIES = ("jazz", "bossa nova", "soul")
FORM_GENRES = {
    "song": ("Pop", "Country", "Rock", "Alternative", "R&B", "Classic Rock", "Metal", "Grunge"),
    "beat": ("Hip-Hop", "Reggaeton"),
}
_SECTION_LABELS = {
    "verse": "verse", "prechorus": "pre-chorus", "chorus": "chorus", "bridge": "bridge",
    "solo": "solo", "inst": "interlude", "instrumental": "interlude", "break": "interlude",
}  # fmt: skip
_NUMERALS = ("I", "bII", "II", "bIII", "III", "IV", "#IV", "V", "bVI", "VI", "bVII", "VII")
#: The numeral suffix, and whether it is minor, for each prefix of a Harte quality.
_QUALITIES = (
    ("hdim", "m7b5", True), ("dim", "dim7", True), ("minmaj", "", True), ("min7", "7", True),
    ("min9", "7", True), ("min11", "7", True), ("min", "", True), ("maj7", "maj7", False),
    ("maj9", "maj7", False), ("maj6", "6", False), ("maj", "", False), ("7", "7", False),
    ("9", "7", False), ("13", "7", False),
)  # fmt: skip
_MAX_FOLLOWERS = 4


def write_chart_statistics(
    choco_directory: Path, harmonix_directory: Path, output_path: Path
) -> dict[str, int]:
    """Write the phrases of `choco_directory` and the forms of `harmonix_directory`; count them."""
    phrases, forms = count_phrases(choco_directory), count_forms(harmonix_directory)
    text = json.dumps({"phrases": phrases, "forms": forms}, separators=(",", ":"))
    write_atomically(output_path, text.encode())
    return {
        "phrases": sum(len(rows) for table in phrases.values() for rows in table.values()),
        "forms": sum(map(len, forms.values())),
    }


def count_phrases(directory: Path) -> dict[str, dict[str, list[list[Any]]]]:
    """Count the artists who use each four-bar phrase, by "family mode" and phrase position.

    An `openings` row is [chart, artist count, chords that follow it]; a `closings` row has no third
    item. Openings start an eight-bar period, and closings end one.
    """
    artists: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    followers: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for table, artist, half_bars in _read_charts(directory):
        for index in range(min(len(half_bars) // PHRASE_HALF_BARS, MAX_CHART_PHRASES)):
            start, end = index * PHRASE_HALF_BARS, (index + 1) * PHRASE_HALF_BARS
            phrase = half_bars[start:end]
            if (
                "" in phrase
                or len({re.sub("(maj|m|dim)?[67].*", "", chord) for chord in phrase}) < 2
            ):
                continue
            bars = (
                dict.fromkeys(phrase[start_index : start_index + 2])
                for start_index in range(0, PHRASE_HALF_BARS, 2)
            )
            chart = " | ".join(map(" ".join, bars))
            artists[table, ("openings", "closings")[index % 2]][chart].add(artist)
            for following in filter(None, half_bars[end : end + 1]):
                followers[table, chart][following].add(artist)
    tables: dict[str, dict[str, list[list[Any]]]] = defaultdict(dict)
    for (table, position), charts in sorted(artists.items()):
        rows = _select_shared(charts, MAX_PHRASES_PER_TABLE)
        if position == "openings":
            for row in rows:
                next_chords = _select_shared(followers[table, row[0]], _MAX_FOLLOWERS)
                row.append([chord for chord, _ in next_chords])
        tables[table][position] = rows
    return tables


def count_forms(directory: Path) -> dict[str, list[list[Any]]]:
    """Count the artists who use each order of sections, without intros, outros and repeats."""
    songs = _read_rows(directory / "metadata.csv")
    forms = {}
    for form, genres in FORM_GENRES.items():
        artists = defaultdict(set)
        for song in (song for song in songs if song["Genre"] in genres):
            labels = re.findall("[a-z]+", (directory / f"segments/{song['File']}.txt").read_text())
            names = (_SECTION_LABELS[label] for label in labels if label in _SECTION_LABELS)
            artists[" ".join(name for name, _ in groupby(names))].add(song["Artist"])
        forms[form] = _select_shared(artists, MAX_FORMS_PER_GENRE)
    return forms


def _select_shared(artists: dict[str, set[str]], max_count: int) -> list[list[Any]]:
    counts = sorted((-len(names), item) for item, names in artists.items())
    return [[item, -count] for count, item in counts[:max_count] if -count >= MIN_ARTIST_COUNT]


def _read_rows(path: Path) -> list[dict[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    except OSError as error:
        raise DescantError(f"Cannot read {path}: {error.strerror}.") from None


def _read_charts(directory: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each 4/4 iReal chart's table name, artist and a numeral (or "") per half bar."""
    seen_titles = set()
    for partition in (directory / "ireal-pro" / name for name in ("playlists", "forum")):
        for row in _read_rows(partition / "meta.csv"):
            genre, title = row["genre"].strip().lower(), row["title"].lower()
            family = next(
                (family for family, regex in CHART_FAMILIES.items() if re.search(regex, genre)), ""
            )
            path = partition / "jams" / f"{row['id']}.jams"
            is_usable = family and row["time_signature"] == "(4, 4)" and path.exists()
            if not is_usable or title in seen_titles:
                continue
            seen_titles.add(title)
            data = {
                annotation["namespace"]: annotation["data"]
                for annotation in json.loads(path.read_bytes())["annotations"]
            }
            if not (data.get("chord_harte") and data.get("key_mode")):
                continue
            tonic, _, mode = data["key_mode"][0]["value"].partition(":")
            beats = [
                _format_numeral(chord["value"], tonic, family in SEVENTH_FAMILIES)
                for chord in data["chord_harte"]
                for _ in range(round(chord["duration"]))
            ]
            artist = " ".join(sorted(row["artists"].lower().split()))
            yield f"{family} {mode}", artist, beats[::2]


def _format_numeral(symbol: str, tonic: str, has_sevenths: bool) -> str:
    """Convert the Harte `symbol` to a numeral on the major scale of `tonic`, or to ""."""
    root, _, quality = symbol.partition(":")
    quality_entry = next((entry for entry in _QUALITIES if quality.startswith(entry[0])), None)
    if quality_entry is None or not re.fullmatch("([A-G][#b]?){2}", root + tonic):
        return ""
    _, suffix, is_minor = quality_entry
    numeral = _NUMERALS[(Chord.parse(root).root - Chord.parse(tonic).root) % 12]
    if not has_sevenths and suffix in ("7", "maj7", "6"):
        suffix = ""
    return (numeral.lower() if is_minor else numeral) + suffix
