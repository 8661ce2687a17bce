"""Transposition, changes of key and mode, doubling and range limits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.analysis.frames import is_pitched
from descant.score.analysis.key import KEYS, correlate_key_profiles
from descant.score.analysis.markers import find_chord_markers
from descant.score.edits.channel_state import replace_events
from descant.score.edits.scope import Scope, edit_chords, edit_notes, get_parse_graph
from descant.score.edits.sections import split_sections
from descant.score.keys import (
    compute_key_interval,
    convert_chord,
    convert_pitch,
    get_key_at_tick,
    write_key_signatures,
)
from descant.score.piece import IntArray, NoteArray, Piece
from descant.score.theory import Chord, Key

_MIN_FOREIGN_SHARE = 0.16  # the share of time outside a key at which music has left it
_DOMINANT, _LEADING_NOTE = 7, 11  # semitones above the tonic
_OCTAVE_SHIFTS = np.array([0, -1, 1, -2, 2, -3, 3])  # in order of preference


def edit_pitches(
    piece: Piece, scope: Scope, compute_pitches: Callable[[int, NoteArray], IntArray]
) -> Piece:
    """Set the pitches in `scope` to `compute_pitches(part_index, notes)`. Drums do not change."""

    def apply_pitches(index: int, notes: NoteArray) -> NoteArray:
        pitches = compute_pitches(index, notes)
        if (is_outside := (pitches < 0) | (pitches > 127)).any():
            raise DescantError(
                f"That takes a note to pitch {pitches[is_outside][0]}, out of MIDI's range of "
                "0 to 127."
            )
        notes["pitch"] = pitches
        return notes

    pitched_indices = (index for index in scope.parts if not piece.parts[index].is_drum)
    return edit_notes(piece, scope.replace_parts(pitched_indices), apply_pitches)


def transpose_scope(piece: Piece, scope: Scope, semitones: int) -> Piece:
    """Transpose `scope`. If it has every pitched part, its chords and keys follow."""
    piece = edit_pitches(piece, scope, lambda _, notes: notes["pitch"] + semitones)
    if not scope.has_every_pitched_part(piece) or semitones % 12 == 0:
        return piece
    piece = _convert_keys(piece, scope, lambda key: key.transpose(semitones))
    return _convert_chords(piece, scope, lambda chord: chord.transpose(semitones))


def _convert_keys(piece: Piece, scope: Scope, convert: Callable[[Key], Key]) -> Piece:
    """Convert the key of each section that lies wholly in `scope`, and the key signatures."""
    graph = get_parse_graph(piece)
    bars = set() if scope.windows else set(scope.bars)
    is_whole_piece = scope.has_every_bar(piece)
    piece_key = convert(graph.key) if is_whole_piece else graph.key
    sections = []
    for section in graph.sections:
        key = graph.get_key_at_bar(section.start_bar)
        if bars.issuperset(range(section.start_bar, section.end_bar)):
            key = convert(key)
        sections.append(replace(section, key=None if key == piece_key else key))
    converted = replace(piece, graph=replace(graph, key=piece_key, sections=tuple(sections)))
    signatures = [event for event in piece.get_meta_events(midi_events.KEY) if len(event.data) >= 4]
    if is_whole_piece and len({event.data for event in signatures}) > 1:
        keys = (
            Key(int.from_bytes(event.data[2:3], signed=True), bool(event.data[3]))
            for event in signatures
        )
        new_signatures = [
            midi_events.build_key_event(convert(key), event.tick)
            for key, event in zip(keys, signatures, strict=True)
        ]
        return replace_events(converted, signatures, new_signatures)
    return piece if converted.graph == graph else write_key_signatures(converted)


def _convert_chords(piece: Piece, scope: Scope, convert: Callable[[Chord], Chord]) -> Piece:
    """Convert the chords in `scope`, in the parse graph and in the file's chord markers."""
    piece = edit_chords(
        piece, scope, lambda spans: [replace(span, chord=convert(span.chord)) for span in spans]
    )
    markers = {
        event: convert(chord).format_symbol(get_key_at_tick(piece, event.tick))
        for event, chord in find_chord_markers(piece).items()
        if scope.contains_onsets(piece, event.tick)
    }
    new_markers = [
        event._replace(data=event.data[:2] + symbol.encode()) for event, symbol in markers.items()
    ]
    return replace_events(piece, markers, new_markers)


def detect_scope_key(piece: Piece, scope: Scope) -> Key:
    """Return the key of the scope's first section, unless the scope's notes have left it."""
    graph = get_parse_graph(piece)
    if scope.has_every_bar(piece):
        return graph.key
    key = graph.get_key_at_bar(scope.spans[0][0])
    bar_scope = Scope(scope.spans, ())
    weights = np.zeros(12)
    for index, part in enumerate(piece.parts):
        if is_pitched(part):
            notes = bar_scope.select_notes(piece, index)
            weights += np.bincount(notes["pitch"] % 12, notes["end"] - notes["start"] + 1, 12)
    is_foreign = [not key.contains(pitch_class) for pitch_class in range(12)]
    if weights[is_foreign].sum() <= _MIN_FOREIGN_SHARE * weights.sum():
        return key
    return KEYS[int(correlate_key_profiles(weights).argmax())]


def _list_local_keys(piece: Piece, scope: Scope) -> list[tuple[Key, Scope]]:
    return [(detect_scope_key(piece, run), run) for _, run in scope.split_by_key(piece)]


def change_mode(piece: Piece, scope: Scope, is_minor: bool) -> Piece:
    """Put each of the scope's keys in its parallel major or minor."""
    for key, run in _list_local_keys(piece, scope):
        piece = _convert_degrees(piece, run, key, Key.from_tonic(key.tonic, is_minor))
    if not scope.has_every_pitched_part(piece):
        return piece
    return _convert_keys(piece, scope, lambda key: Key.from_tonic(key.tonic, is_minor))


def _convert_degrees(piece: Piece, scope: Scope, source: Key, target: Key) -> Piece:
    """Move each degree of `source` to that of `target`, which has the same tonic.

    In minor, the dominant chord keeps its leading note.
    """
    if source.scale == target.scale:
        return piece
    shifts = np.array([convert_pitch(pitch, source, target) - pitch for pitch in range(12)])
    chords = get_parse_graph(piece).chords
    keeps_leading_note = target == Key.from_tonic(target.tonic, True)
    dominant_root = (source.tonic + _DOMINANT) % 12 if keeps_leading_note else None

    def shift_pitches(index: int, notes: NoteArray) -> IntArray:
        pitches = notes["pitch"]
        if not is_pitched(piece.parts[index]):
            return pitches
        chord_indices = np.searchsorted(
            [span.start_tick for span in chords], notes["start"], "right"
        )
        is_dominant = np.array([False, *(span.chord.root == dominant_root for span in chords)])
        is_leading = is_dominant[chord_indices] & ((pitches - source.tonic) % 12 == _LEADING_NOTE)
        return np.asarray((pitches + np.where(is_leading, 0, shifts[pitches % 12])).clip(0, 127))

    def shift_chord(chord: Chord) -> Chord:
        if chord.root == dominant_root and chord.is_minor is False:
            return chord
        return convert_chord(chord, source, target)

    piece = edit_pitches(piece, scope, shift_pitches)
    if not scope.has_every_pitched_part(piece):
        return piece
    return _convert_chords(piece, scope, shift_chord)


def change_key(piece: Piece, scope: Scope, key: Key, semitones: int | None = None) -> Piece:
    """Put `scope` in `key`, moving by `semitones` or else by the smallest interval.

    A whole piece keeps its modulations. Otherwise every bar of the scope ends up in `key`.
    """
    is_whole_piece = scope.has_every_bar(piece)
    is_labeled = scope.has_every_pitched_part(piece) and not scope.windows
    main_key = get_parse_graph(piece).key
    if is_labeled:
        piece = split_sections(piece, {edge for span in scope.spans for edge in span})
    for source, run in _list_local_keys(piece, scope):
        reference = main_key if is_whole_piece else source
        interval = compute_key_interval(reference, key) if semitones is None else semitones
        if source == reference:
            target = key
        elif main_key.scale == key.scale:
            target = source.transpose(interval)
        else:
            target = key.transpose(source.tonic - main_key.tonic)
        piece = _convert_degrees(piece, run, source, target.transpose(-interval))
        piece = transpose_scope(piece, run, interval)
        if is_labeled:
            piece = _convert_keys(piece, run, lambda _, target=target: target)  # type: ignore[misc]
    if is_whole_piece and is_labeled:
        graph = get_parse_graph(piece)
        sections = [
            replace(section, key=graph.get_key_at_bar(section.start_bar))
            for section in graph.sections
        ]
        sections = [
            replace(section, key=None) if section.key == key else section for section in sections
        ]
        graph = replace(graph, key=key, sections=tuple(sections))
        piece = write_key_signatures(replace(piece, graph=graph))
    return piece


def fold_into_limits(piece: Piece, scope: Scope, min_pitch: int, max_pitch: int) -> Piece:
    """Move notes by octaves to lie from `min_pitch` to `max_pitch`.

    Each phrase of four bars moves as a whole as far as that helps, to keep its contour. In a range
    of less than an octave, a note with no octave in it takes the nearest pitch of the key.
    """

    def fold_pitches(_: int, notes: NoteArray) -> IntArray:
        pitches = notes["pitch"].copy()
        phrase_starts = [
            phrase.start_bar
            for section in get_parse_graph(piece).sections
            for phrase in section.phrases
        ]
        phrases = np.searchsorted(phrase_starts, piece.bars.get_index_at(notes["start"]), "right")
        for phrase in np.unique(phrases):
            candidates = pitches[phrases == phrase] + 12 * _OCTAVE_SHIFTS[:, None]
            outside_counts = ((candidates < min_pitch) | (candidates > max_pitch)).sum(axis=1)
            pitches[phrases == phrase] = candidates[outside_counts.argmin()]
        pitches -= 12 * ((pitches - min_pitch) // 12).clip(max=0)
        pitches += 12 * ((max_pitch - pitches) // 12).clip(max=0)
        for index in np.flatnonzero(pitches < min_pitch):
            key = get_key_at_tick(piece, notes["start"][index])
            allowed = range(min_pitch, max_pitch + 1)
            pitches[index] = min(
                allowed,
                key=lambda pitch: (
                    not key.contains(pitch % 12),
                    abs(pitch - notes["pitch"][index]),
                ),
            )
        return pitches

    return edit_pitches(piece, scope, fold_pitches)
