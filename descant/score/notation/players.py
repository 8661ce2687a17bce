"""The players of a score: which parts share a brace, how many staves each has, and their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from descant.errors import DescantError
from descant.score.graph import ParseGraph
from descant.score.hands import KEYBOARD_PROGRAMS, find_hands
from descant.score.instruments import find_unqualified_alias, get_program_name
from descant.score.lines import (
    compute_accompaniment_mask,
    compute_left_hand_mask,
    compute_overlap_share,
)
from descant.score.notation.clefs import BASS, STAFF_CONFIGS, TREBLE, Clef, StaffConfig
from descant.score.notation.lyrics import TimedSyllable
from descant.score.piece import NoteArray, Part, Piece

_ROLE_ORDER = ("melody", "counter", "harmony", "pad", "bass", "drums")
_PIANO_PROGRAMS, _CHOIR_PROGRAMS = range(4), range(52, 55)
#: A keyboard, and any other chordal part, has two staves if its range extends beyond these pitches.
_KEYBOARD_RANGE, _CHORDAL_RANGE = (55, 64), (50, 67)
_RANGE_PERCENTILES = (5, 95)
_MIN_CHORDAL_OVERLAP_SHARE = 0.2
_MAX_NAME_LENGTH = 40
_WORD = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class ScorePlayer:
    """One labelled staff, or a grand staff. `part` gives its program and channel."""

    part_index: int
    part: Part
    name: str
    staff_notes: tuple[NoteArray, ...]
    config: StaffConfig
    has_lyrics: bool = False
    #: The track of its lyrics, or None if it sings all that the file has.
    lyric_track: int | None = None

    def get_clefs(self, staff_index: int) -> tuple[Clef, ...]:
        if len(self.staff_notes) == 1:
            return self.config.clefs
        return (BASS, TREBLE) if staff_index else (TREBLE, BASS)

    def select_syllables(self, syllables: Sequence[TimedSyllable]) -> list[TimedSyllable]:
        return [syllable for syllable in syllables if self.lyric_track in (None, syllable.track)]


def build_players(
    piece: Piece,
    graph: ParseGraph,
    syllables: Sequence[TimedSyllable],
    part_indices: Sequence[int] = (),
    is_concert_pitch: bool = False,
) -> list[ScorePlayer]:
    """Build the players of the parts at `part_indices`, or of all parts, in score order."""
    indices = [
        part_index
        for part_index in sorted(set(part_indices or range(len(piece.parts))))
        if len(piece.parts[part_index].notes)
    ]
    names, hands = _list_part_names(piece), find_hands(piece)
    lyric_tracks = {syllable.track for syllable in syllables}
    has_track_lyrics = any(part.track in lyric_tracks and part.track for part in piece.parts)
    hand_indices = list(hands)
    pairs = {
        first: second
        for first, second in zip(hand_indices[::2], hand_indices[1::2], strict=True)
        if first in indices and second in indices
    }
    ranked_players = []
    for index in indices:
        if index in pairs.values():
            continue
        part, members = piece.parts[index], [index]
        config = STAFF_CONFIGS.get(part.program, StaffConfig())
        # Files give a vocal line any program, but a singer reads concert pitch.
        is_sung = bool(syllables) and (
            part.track in lyric_tracks if has_track_lyrics else graph.roles[index] == "melody"
        )
        if part.is_drum or (config.semitones and (is_concert_pitch or is_sung)):
            config = StaffConfig()
        if index in pairs:
            members = sorted((index, pairs[index]), key=lambda member: hands[member] == "left")
            name = get_program_name(part.program, False).capitalize()
            staff_notes = tuple(piece.parts[member].notes for member in members)
        else:
            name = _format_name(names[index], part.program, config)
            staff_notes = _split_into_staves(part, piece.ticks_per_quarter)
        roles = [graph.roles[member] for member in members]
        player = ScorePlayer(index, part, name, staff_notes, config, "melody" in roles)
        if has_track_lyrics:
            track = piece.parts[members[0]].track
            player = replace(player, has_lyrics=track in lyric_tracks, lyric_track=track)
        ranked_players.append((min(map(_ROLE_ORDER.index, roles)), player))
    # Only a band is reordered: a file of a quartet or a choir is already in score order.
    if any(part.is_drum for part in piece.parts):
        ranked_players.sort(key=lambda pair: pair[0])
    return [player for _, player in ranked_players]


def build_lead_player(
    piece: Piece, graph: ParseGraph, syllables: Sequence[TimedSyllable]
) -> ScorePlayer:
    """Build one staff at concert pitch with the top line of the part that has the melody."""
    lyric_tracks = {syllable.track for syllable in syllables} - {0}
    pitched = [
        part_index
        for part_index, part in enumerate(piece.parts)
        if len(part.notes) and not part.is_drum
    ]
    if not pitched:
        raise DescantError("A lead sheet needs a melody, and the piece has only drums.")
    index = max(
        pitched,
        key=lambda part_index: (
            piece.parts[part_index].track in lyric_tracks,
            graph.roles[part_index] == "melody",
            piece.parts[part_index].notes["pitch"].mean(),
        ),
    )
    part = piece.parts[index]
    notes = part.notes[~compute_accompaniment_mask(part.notes, piece.ticks_per_quarter)]
    is_new_onset = np.diff(notes["start"], prepend=-np.inf) > piece.ticks_per_quarter / 16
    onset_indices = np.cumsum(is_new_onset)
    order = np.lexsort((-notes["pitch"], onset_indices))
    notes = notes[order][is_new_onset]
    notes["end"][:-1] = np.minimum(notes["end"][:-1], notes["start"][1:])
    lyric_track = part.track if part.track in lyric_tracks else None
    return ScorePlayer(index, part, "", (notes,), StaffConfig(), True, lyric_track)


def _list_part_names(piece: Piece) -> list[str]:
    """Name each part for its track or, if that says nothing about the part, for its instrument.

    That is a name that other sounds share, one with no word, or a solo's title.
    """
    sounds_by_name = defaultdict(set)
    for part in piece.parts:
        sounds_by_name[part.name].add((part.program, part.is_drum))
    used_counts = Counter[str]()
    names = []
    for part in piece.parts:
        is_specific = bool(_WORD.search(part.name)) and len(sounds_by_name[part.name]) == 1
        if len(piece.parts) == 1:
            is_specific = find_unqualified_alias(part.name) is not None
        name = part.name if is_specific else get_program_name(part.program, part.is_drum)
        used_counts[name] += 1
        names.append(f"{name} {used_counts[name]}" if used_counts[name] > 1 else name)
    return names


def _format_name(name: str, program: int, config: StaffConfig) -> str:
    name = " ".join(name.split())[:_MAX_NAME_LENGTH]
    name = name[:1].upper() + name[1:]
    has_key = re.search(r"\bin [A-H]|\b[BE][b♭]", name)
    if has_key or not config.key_name:
        return name
    if any(map(find_unqualified_alias, name.split())):
        return f"{name} in {config.key_name}"
    return f"{name} ({get_program_name(program, False)} in {config.key_name})"


def _split_into_staves(part: Part, ticks_per_quarter: int) -> tuple[NoteArray, ...]:
    notes = part.notes
    if part.is_drum or part.program in STAFF_CONFIGS.keys() - _CHOIR_PROGRAMS:
        return (notes,)
    low, high = np.percentile(notes["pitch"], _RANGE_PERCENTILES)
    is_chordal = compute_overlap_share(notes) > _MIN_CHORDAL_OVERLAP_SHARE
    is_keyboard = part.program in KEYBOARD_PROGRAMS
    max_low, min_high = _KEYBOARD_RANGE if is_keyboard else _CHORDAL_RANGE
    is_wide = (is_keyboard or is_chordal) and low < max_low and high > min_high
    if not (is_wide or (part.program in _PIANO_PROGRAMS and is_chordal)):
        return (notes,)
    is_left = compute_left_hand_mask(notes, ticks_per_quarter)
    return notes[~is_left], notes[is_left]
