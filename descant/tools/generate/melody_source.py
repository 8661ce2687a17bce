"""Read a given melody: ABC, note names, a file or a stored piece."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from descant.errors import DescantError
from descant.score.analysis.key import KEYS, correlate_key_profiles
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.graph import Section
from descant.score.importing.reader import MUSIC_SUFFIXES
from descant.score.keys import convert_pitch
from descant.score.lines import compute_accompaniment_mask
from descant.score.notation.abc import parse_abc, parse_fragment, parse_key_field
from descant.score.notation.fragment import Fragment, quantize_fragment
from descant.score.notation.note_names import is_note_names
from descant.score.piece import Piece
from descant.score.theory import Key, Meter
from descant.tools.base import Caller
from descant.tools.piece_loader import load_piece

_PIECE_ID = re.compile(r"[0-9a-f]{12}(?:@\d+)?")
_BAR_LINE = re.compile(r"(:?\|[|\]:]*)")
_CHORD_SYMBOL = re.compile(r'"([A-G][^"\s]*)"')
_FIELD_LINE = re.compile(r"^[ \t]*[H-Yw]:.*$", re.M)
#: Fields such as the composer, whose letters are also notes, in a tune with a header.
_FREE_TEXT_FIELD = re.compile(r"^[A-GZ]:.*$(?=[\s\S]*^K:)", re.M)
_MAX_THEME_BARS, _MAX_SOLO_BARS = 16, 64  # taken from an arrangement, and from a lone melody
_MIN_THEME_NOTES = 4
_EARLY_QUARTERS = 0.125  # a note this far ahead of a bar line belongs to that bar
#: Added to a key's profile correlation: for the share of notes in its scale, and for its tonic.
_SCALE_WEIGHT, _LAST_NOTE_BONUS, _FIRST_NOTE_BONUS = 3.0, 0.25, 0.05
_C_MAJOR = Key(0, False)


@dataclass(frozen=True)
class MelodySource:
    """Typed `text`, or the `fragment` of a piece, with the key, meter and tempo that it states."""

    text: str = ""
    fragment: Fragment | None = None
    key: Key | None = None
    meter: Meter | None = None
    tempo: float | None = None

    def build_fragment(self, key: Key, meter: Meter) -> Fragment:
        """Return the notes in `key`. A melody that has a key of its own is transposed to it."""
        if self.meter and self.meter.quarters_per_bar != meter.quarters_per_bar:
            raise DescantError(f"The melody is in {self.meter}, so it cannot be played in {meter}.")
        fragment = self.fragment or parse_fragment(self.text, key, meter)
        if not fragment.notes:
            raise DescantError(f"{self.text[:40]!r} has no notes; expected some like 'E4 G4 A4'.")
        return convert_fragment(fragment, self.key, key) if self.key else fragment

    def estimate_key(self, meter: Meter) -> Key:
        """Return the melody's own key, or the major or minor key that fits its notes best."""
        if self.key:
            return self.key
        notes = self.build_fragment(_C_MAJOR, meter).notes
        durations = np.bincount(
            [note.pitch % 12 for note in notes], [float(note.duration) for note in notes], 12
        )
        scores = correlate_key_profiles(durations) + [
            _SCALE_WEIGHT * np.average(list(map(key.contains, range(12))), weights=durations)
            + (_LAST_NOTE_BONUS if notes[-1].pitch % 12 == key.tonic else 0)
            + (_FIRST_NOTE_BONUS if notes[0].pitch % 12 == key.tonic else 0)
            for key in KEYS
        ]
        return KEYS[int(scores.argmax())]


def convert_fragment(fragment: Fragment, source: Key, target: Key) -> Fragment:
    """Move every note of `fragment` to the same degree of `target`."""
    notes = (
        replace(note, pitch=convert_pitch(note.pitch, source, target)) for note in fragment.notes
    )
    return replace(fragment, notes=tuple(notes))


def load_melody_source(text: str, caller: Caller) -> MelodySource:
    """Read the `melody` argument. Only a local caller can name a file."""
    if _PIECE_ID.fullmatch(text) or text.lower().endswith((*MUSIC_SUFFIXES, ".xml")):
        return _extract_theme(load_piece(text, caller).piece)
    text = _FREE_TEXT_FIELD.sub("", text)
    key = meter = None
    if key_field := re.search(r"(?:^[ \t]*|\[)K:([^\]\r\n%]*)", text, re.M):
        key = parse_key_field(key_field[1])
    if meter_field := re.search(r"(?:^[ \t]*|\[)M:([^\]\r\n%]*)", text, re.M):
        signature = meter_field[1].strip()
        meter = Meter.parse({"C": "4/4", "C|": "2/2"}.get(signature, signature))
    return MelodySource(text, key=key, meter=meter)


def infer_meter(source: MelodySource) -> Meter | None:
    """Return the melody's own meter, or the one that the second bar of its ABC fills."""
    bars = [bar for bar in _BAR_LINE.split(source.text)[::2] if bar.strip()]
    if source.meter or len(bars) < 2 or is_note_names(source.text):
        return source.meter
    with suppress(DescantError):
        quarters = max(parse_abc(bar, _C_MAJOR, Meter()).length for bar in bars[:3])
        if "L:" not in source.text and quarters.denominator == 1:
            return Meter.parse(f"{quarters}/4")
    return None


def extract_chart_text(source: MelodySource) -> str | None:
    """Return the chord symbols of typed ABC as a chart with the same bar lines and repeats."""
    body = _FIELD_LINE.sub("", source.text)
    if not _CHORD_SYMBOL.search(body):
        return None
    segments = _BAR_LINE.split(body.replace("\n", " "))
    bars = [index for index in range(0, len(segments), 2) if segments[index].strip()]
    for index in bars:
        segments[index] = " ".join(_CHORD_SYMBOL.findall(segments[index])) or "/"
    if source.build_fragment(source.key or _C_MAJOR, infer_meter(source) or Meter()).pickup:
        segments[bars[0]] = ""
    chart_text = " ".join(segments).replace("]", "")
    # Bars before the first symbol take it too.
    first_symbol = _CHORD_SYMBOL.findall(body)[0]
    return re.sub(r"^([\s|:]*)/", rf"\1{first_symbol}", chart_text)


def _extract_theme(piece: Piece) -> MelodySource:
    """Take the melody of the first chorus, or else of the first section that has one."""
    piece, graph = ensure_parse_graph(piece)
    if "melody" not in graph.roles:
        raise DescantError("That piece has no melody; name one that has, or type the notes.")
    part, bars = piece.parts[graph.roles.index("melody")], piece.bars
    notes = part.notes[~compute_accompaniment_mask(part.notes, piece.ticks_per_quarter)]
    note_bars = bars.get_index_at(notes["start"] + _EARLY_QUARTERS * piece.ticks_per_quarter)

    def count_notes(section: Section) -> int:
        return int(((note_bars >= section.start_bar) & (note_bars < section.end_bar)).sum())

    if len(piece.parts) == 1 and len(notes) == len(part.notes) and len(bars) <= _MAX_SOLO_BARS:
        start_bar, end_bar = int(note_bars[0]), len(bars)
    else:
        section = max(
            graph.sections,
            key=lambda item: (min(count_notes(item), _MIN_THEME_NOTES), item.kind == "chorus"),
        )
        start_bar = section.start_bar
        end_bar = min(section.end_bar, start_bar + _MAX_THEME_BARS)
    has_pickup = bars.has_pickup and start_bar == 0
    meter = bars.meters[start_bar + has_pickup]
    start_tick, end_tick = bars.line_ticks[[start_bar, end_bar]].tolist()
    notes = notes[(note_bars >= start_bar) & (note_bars < end_bar)]
    fragment = quantize_fragment(notes, piece.ticks_per_quarter, start_tick, end_tick)
    top_line = {note.onset: note for note in fragment.notes}  # the last of each onset is highest
    pickup_ticks = int(bars.line_ticks[1]) if has_pickup else 0
    pickup = fragment.length * pickup_ticks / (end_tick - start_tick)
    return MelodySource(
        fragment=Fragment(tuple(top_line.values()), fragment.length, pickup),
        key=graph.get_key_at_bar(start_bar),
        meter=Meter.parse(str(meter)),
        tempo=piece.tempo,
    )
