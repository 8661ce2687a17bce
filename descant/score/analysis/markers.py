"""Section names and chords from a file's markers, which may also hold lyrics or loop points."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.graph import SECTION_KIND_BY_WORD, ChordSpan, split_section_name
from descant.score.piece import Piece
from descant.score.theory import Chord

#: Markers that are closer on average than this are chords or lyrics, not sections.
_MIN_MEAN_SECTION_BARS = 3
#: A single marker names the whole piece only if it is this short.
_MAX_SINGLE_SECTION_BARS = 20
_MAX_NAME_LENGTH = 40
_MIN_CHORD_MARKER_SHARE = 0.5  # of the markers or texts of a track, for them to be chord symbols
_CUE_POINT = re.compile(
    r"(?i)loop[ _]?(?:start|end)|start|end|set ?up|marker ?\d*|[\W\d]*|S\d{3}.*"
)


def read_section_markers(piece: Piece) -> dict[int, str]:
    """Return section names by bar index, if the markers describe the form of the whole piece."""
    bars = piece.bars
    tolerance_ticks = piece.ticks_per_quarter // 2
    texts = {
        int(bars.get_index_at(marker.tick + tolerance_ticks)): marker.text
        for marker in piece.get_meta_events(midi_events.MARKER)
        if marker.tick + tolerance_ticks < bars.line_ticks[-1]
        and not _CUE_POINT.fullmatch(marker.text)
    }
    if bars.has_pickup and 1 in texts and 0 not in texts:
        texts[0] = texts.pop(1)
    known_texts = {index: text for index, text in texts.items() if _starts_with_section_word(text)}
    is_sparse = len(texts) * _MIN_MEAN_SECTION_BARS <= len(bars)
    if not (is_sparse and (known_texts or 0 in texts)):
        texts = known_texts
    is_one_section = 0 in known_texts and len(bars) <= _MAX_SINGLE_SECTION_BARS
    if len(texts) < 2 and not is_one_section:
        return {}
    return {index: _normalize_name(text) for index, text in texts.items()}


def _starts_with_section_word(text: str) -> bool:
    words = split_section_name(text)
    return bool(words) and words[0] in SECTION_KIND_BY_WORD


def _normalize_name(text: str) -> str:
    """Reduce "Verse 2" to "verse", as sections are numbered by their order. Keep any other name."""
    if _starts_with_section_word(text):
        return re.sub(r"[\W\d_]+$", "", text.lower())[:_MAX_NAME_LENGTH]
    return text[:_MAX_NAME_LENGTH]


def find_chord_markers(piece: Piece) -> dict[Event, Chord]:
    """Find the markers and texts that are chord symbols, as opposed to rehearsal letters."""
    groups: dict[tuple[int, int], list[Event]] = defaultdict(list)
    for meta_type in (midi_events.MARKER, midi_events.TEXT):
        for event in piece.get_meta_events(meta_type):
            groups[event.track, meta_type].append(event)
    markers: dict[Event, Chord] = {}
    for events in groups.values():
        chords = {}
        for event in events:
            with suppress(DescantError):
                if event.text[:1].isupper():
                    chords[event] = Chord.parse(event.text)
        # Rehearsal letters are bare, and start at A.
        texts = [event.text for event in chords]
        is_lettering = all(len(text) == 1 for text in texts) and _is_alphabetical(texts)
        if len(chords) >= _MIN_CHORD_MARKER_SHARE * len(events) and not is_lettering:
            markers |= chords
    return markers


def _is_alphabetical(letters: list[str]) -> bool:
    return "ABCDEFG".startswith("".join(dict.fromkeys(letters)))


def read_chord_markers(piece: Piece) -> tuple[ChordSpan, ...]:
    """Return the chords that the markers of a lead sheet name. A band's are read from its notes."""
    if sum(not part.is_drum for part in piece.parts) != 1:
        return ()
    end_tick = int(piece.bars.line_ticks[-1])
    chords = {
        event.tick: chord
        for event, chord in find_chord_markers(piece).items()
        if event.tick < end_tick
    }
    spans = pairwise([*sorted(chords), end_tick] if len(chords) > 1 else [])
    return tuple(ChordSpan(start, end, chords[start]) for start, end in spans)
