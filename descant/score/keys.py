"""Key changes: the key at a tick, key signatures, lead-in chords, and moving music between keys."""

from dataclasses import replace

from descant.score import events as midi_events
from descant.score.piece import Piece
from descant.score.theory import CHORD_QUALITIES, Chord, Key

_SEMITONES_TO_DOMINANT = 7


def get_key_at_tick(piece: Piece, tick: int) -> Key:
    """Return the key of the section that contains `tick`. `piece` must have a parse graph."""
    assert piece.graph is not None
    return piece.graph.get_key_at_bar(int(piece.bars.get_index_at(tick)))


def write_key_signatures(piece: Piece) -> Piece:
    """Replace the key signatures of `piece` with one for each key change in its parse graph."""
    assert piece.graph is not None
    line_ticks = piece.bars.line_ticks
    signatures = [
        midi_events.build_key_event(key, int(line_ticks[bar_index]))
        for bar_index, key in piece.graph.key_changes.items()
        if bar_index < len(piece.bars)
    ]
    other_events = [event for event in piece.events if not event.is_meta(midi_events.KEY)]
    return replace(piece, events=sorted([*signatures, *other_events], key=lambda event: event.tick))


def choose_lead_in(key: Key) -> tuple[Chord, Chord]:
    """Return the subdominant and the dominant seventh that prepare a modulation to `key`."""
    return key.build_triad(3), Chord((key.tonic + _SEMITONES_TO_DOMINANT) % 12, "7")


def compute_key_interval(source: Key, target: Key) -> int:
    """Return the semitones, from -5 to 6, between the tonics of two keys."""
    return (target.tonic - source.tonic + 5) % 12 - 5


def convert_pitch(pitch: int, source: Key, target: Key) -> int:
    """Move `pitch` to the same degree of `target`. A chromatic pitch is only transposed."""
    semitones_above_tonic = (pitch - source.tonic) % 12
    transposed = pitch + compute_key_interval(source, target)
    if semitones_above_tonic not in source.scale:
        return transposed
    degree = source.scale.index(semitones_above_tonic)
    return transposed + target.scale[degree] - semitones_above_tonic


def convert_chord(chord: Chord, source: Key, target: Key) -> Chord:
    """Move `chord` to the same degree of `target`, with the quality that its mode gives there."""
    root = convert_pitch(chord.root, source, target) % 12
    tones = (convert_pitch(tone, source, target) for tone in chord.pitch_classes)
    intervals = tuple(sorted((tone - root) % 12 for tone in tones))
    qualities = (name for name, steps in CHORD_QUALITIES.items() if steps == intervals)
    bass = None if chord.bass is None else convert_pitch(chord.bass, source, target) % 12
    return Chord(root, next(qualities, chord.quality), bass)
