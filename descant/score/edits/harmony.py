"""Fitting existing notes to new chords, and lines that follow the harmony."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from descant.score.analysis.frames import compute_beat_positions, is_pitched
from descant.score.analysis.markers import find_chord_markers
from descant.score.chord_chart import Chart, assign_chords_to_beats
from descant.score.edits.channel_state import replace_events
from descant.score.edits.controllers import retake_pedals
from descant.score.edits.scope import (
    Scope,
    edit_chords,
    edit_notes,
    get_early_ticks,
    get_onset_bars,
    get_parse_graph,
    merge_chord_spans,
)
from descant.score.graph import ChordSpan
from descant.score.keys import get_key_at_tick
from descant.score.lines import compute_accompaniment_mask
from descant.score.piece import IntArray, NoteArray, Piece, sort_notes
from descant.score.theory import Chord, Key

_MAX_VOICING_SIZE = 7  # a part with more pitches under one chord plays a line, not a voicing
#: The costs of a voicing, against 1 for each semitone that a voice moves.
_UNISON_COST, _MISSING_TONE_COST, _MISSING_FIFTH_COST = 5, 4, 2
_REPEATED_PITCH_COST, _CONTOUR_COST = 1.5, 1.0  # the same for a melody
_MAX_MOVE_SEMITONES = 6
_MAX_FOUNDATION_PITCH = 55  # without a bass, a voicing that reaches this low states the bass note
_LOWEST_BASS_PITCH = 28
_ON_BEAT_TOLERANCE = 0.1
_MIN_STRUCTURAL_BEATS = 0.7
_ANTICIPATION_DIVISOR = 2  # a note may start this fraction of a quarter before its chord


def build_chart_spans(piece: Piece, scope: Scope, chart: Chart) -> list[ChordSpan]:
    """Lay `chart` over each section's bars in `scope`, repeating it as needed.

    A chart that is longer than a section runs on into the next.
    """
    line_ticks, beat_ticks = piece.bars.line_ticks.tolist(), piece.bars.beat_ticks
    section_starts = {section.start_bar for section in get_parse_graph(piece).sections}
    restarts = {start_bar for start_bar, _ in scope.spans} | section_starts
    spans: list[ChordSpan] = []
    position = 0
    for bar in scope.bars:
        if bar in restarts and position >= len(chart):
            position = 0
        chords = assign_chords_to_beats(chart[position % len(chart)], piece.bars.meters[bar])
        is_in_bar = (beat_ticks >= line_ticks[bar]) & (beat_ticks <= line_ticks[bar + 1])
        spans += map(
            ChordSpan,
            *zip(*pairwise(beat_ticks[is_in_bar].tolist()), strict=True),
            chords,
            strict=False,
        )
        is_leading_pickup = not bar and piece.bars.has_pickup and len(scope.bars) > 1
        position += not is_leading_pickup
    clipped = (
        ChordSpan(max(span.start_tick, start), min(span.end_tick, end), span.chord)
        for start, end in scope.get_tick_ranges(piece).tolist()
        for span in spans
        if span.start_tick < end and span.end_tick > start
    )
    return list(merge_chord_spans(clipped))


def set_chords(piece: Piece, scope: Scope, spans: Sequence[ChordSpan]) -> Piece:
    """Label `scope` with `spans`, and move its notes to fit them. Rhythms stay."""
    graph = get_parse_graph(piece)
    pitched_scope = scope.replace_parts(
        part_index for part_index in scope.parts if is_pitched(piece.parts[part_index])
    )
    piece = _restrike_ringing_notes(piece, pitched_scope)
    change_ticks = [span.start_tick for span in spans]
    has_bass = any(
        graph.roles[index] == "bass" for index in pitched_scope.list_sounding_parts(piece)
    )

    def fit_notes(index: int, notes: NoteArray) -> NoteArray:
        part, role = piece.parts[index], graph.roles[index]
        mask = scope.get_note_mask(piece, index)
        is_line = np.full(len(notes), role in ("melody", "counter"))
        if role == "melody":
            is_line = ~compute_accompaniment_mask(part.notes, piece.ticks_per_quarter)[mask]
        line = _fit_line(piece, notes[is_line], spans)
        backing = _split_at_ticks(piece, notes[~is_line], change_ticks)
        span_indices = _assign_spans(piece, backing, spans)
        for span_index in np.unique(span_indices).tolist():
            selected, span = backing[span_indices == span_index], spans[span_index]
            if role == "bass":
                pitches = _fit_bass(piece, selected, span)
            elif len(np.unique(selected["pitch"])) > _MAX_VOICING_SIZE:
                pitches = _snap_pitches(selected["pitch"], span.chord.pitch_classes)
            else:
                voicing, indices = np.unique(selected["pitch"], return_inverse=True)
                states_bass = not has_bass and voicing[0] <= _MAX_FOUNDATION_PITCH
                pitches = np.array(_revoice(tuple(voicing.tolist()), span.chord, states_bass))[
                    indices
                ]
            backing["pitch"][span_indices == span_index] = pitches
        return np.concatenate([line, backing])

    fitted = edit_notes(piece, pitched_scope, fit_notes)
    fitted = retake_pedals(fitted, pitched_scope, change_ticks)
    return _relabel_markers(edit_chords(fitted, scope, lambda _: list(spans)), scope, spans)


def _relabel_markers(piece: Piece, scope: Scope, spans: Sequence[ChordSpan]) -> Piece:
    """Replace the file's chord markers in `scope`, if it has any, with one for each of `spans`."""
    if not (markers := list(find_chord_markers(piece))):
        return piece
    symbols = {
        span.start_tick: span.chord.format_symbol(get_key_at_tick(piece, span.start_tick))
        for span in spans
    }
    return replace_events(
        piece,
        (marker for marker in markers if scope.contains_onsets(piece, marker.tick)),
        (
            markers[0]._replace(tick=tick, data=markers[0].data[:2] + symbol.encode())
            for tick, symbol in symbols.items()
        ),
    )


def _assign_spans(piece: Piece, notes: NoteArray, spans: Sequence[ChordSpan]) -> IntArray:
    """Return the index in `spans` of each note's chord. A note may anticipate its chord."""
    lookahead = np.minimum(
        (notes["end"] - notes["start"] - 1) // 2, piece.ticks_per_quarter // _ANTICIPATION_DIVISOR
    ).clip(get_early_ticks(piece))
    start_ticks = [span.start_tick for span in spans]
    return np.asarray(np.searchsorted(start_ticks, notes["start"] + lookahead, "right") - 1).clip(0)


def _split_at_ticks(piece: Piece, notes: NoteArray, ticks: Sequence[int]) -> NoteArray:
    """Restrike each note at those of `ticks` that it is held over, unless it anticipates one."""
    margin_ticks = piece.ticks_per_quarter // _ANTICIPATION_DIVISOR
    for tick in ticks:
        is_held = (notes["start"] < tick - margin_ticks) & (notes["end"] >= tick + margin_ticks)
        restruck = notes[is_held]
        restruck["start"] = notes["end"][is_held] = tick
        notes = np.append(notes, restruck)
    return sort_notes(notes)


def _snap_pitches(pitches: IntArray, pitch_classes: Sequence[int]) -> IntArray:
    """Move each of `pitches` to the nearest of `pitch_classes`; a tie goes down."""
    allowed = np.flatnonzero(np.isin(np.arange(128) % 12, pitch_classes))
    return allowed[np.abs(pitches[:, None] - allowed).argmin(axis=1)]


def _get_bass_class(chord: Chord) -> int:
    return chord.root if chord.bass is None else chord.bass


@lru_cache(maxsize=4096)
def _revoice(voicing: tuple[int, ...], chord: Chord, states_bass: bool) -> tuple[int, ...]:
    """Move each voice to a neighboring tone of `chord`, covering as many tones as possible."""
    tones = [pitch for pitch in range(128) if pitch % 12 in chord.pitch_classes]
    options = []
    for pitch in voicing:
        position = bisect_right(tones, pitch)
        options.append(tones[max(position - 1, 0) : position + 1])
    if states_bass:
        options[0] = _snap_pitches(np.array(voicing[:1]), [_get_bass_class(chord)]).tolist()
    fifth = (chord.root + 7) % 12

    def compute_cost(candidate: tuple[int, ...]) -> int:
        missing = set(chord.pitch_classes) - {pitch % 12 for pitch in candidate}
        return (
            sum(abs(new - old) for new, old in zip(candidate, voicing, strict=True))
            + _UNISON_COST * (len(candidate) - len(set(candidate)))
            + sum(_MISSING_FIFTH_COST if tone == fifth else _MISSING_TONE_COST for tone in missing)
        )

    return min(product(*options), key=compute_cost)


def get_chord_scale(chord: Chord | None, key: Key) -> list[int]:
    """Return the seven pitch classes of `key` from its tonic, altered to contain `chord`."""
    scale = [(key.tonic + step) % 12 for step in key.scale]
    tones = chord.pitch_classes if chord else ()
    for tone in set(tones) - set(scale):
        # A major third or a leading note raises the degree below; other tones lower the one above.
        is_raised = chord is not None and (tone - chord.root) % 12 in (4, 7, 9, 11)
        neighbors = [(tone - 1) % 12, (tone + 1) % 12]
        for neighbor in neighbors if is_raised else reversed(neighbors):
            if neighbor in scale and neighbor not in tones:
                scale[scale.index(neighbor)] = tone
                break
    return scale


def _is_structural(piece: Piece, notes: NoteArray) -> np.ndarray:
    """Return a mask of the notes that are long or on a beat, and so must be chord tones."""
    beats = compute_beat_positions(piece, notes["start"])
    is_long = compute_beat_positions(piece, notes["end"]) - beats >= _MIN_STRUCTURAL_BEATS
    return np.asarray(is_long | (np.abs(beats - beats.round()) < _ON_BEAT_TOLERANCE))


def _fit_bass(piece: Piece, notes: NoteArray, span: ChordSpan) -> IntArray:
    """Keep each note's interval above the old bass note, starting the chord on its own."""
    chord, bass_class = span.chord, _get_bass_class(span.chord)
    old_chords = find_chords_at(piece, notes["start"] + get_early_ticks(piece))
    old_classes = [_get_bass_class(old) if old else notes["pitch"][0] for old in old_chords]
    pitches = notes["pitch"] + (bass_class - np.array(old_classes) + 5) % 12 - 5
    pitches[0] = _snap_pitches(pitches[:1], [bass_class])[0]
    scale = get_chord_scale(chord, get_key_at_tick(piece, span.start_tick))
    pitches = np.where(
        _is_structural(piece, notes),
        _snap_pitches(pitches, [bass_class, *chord.pitch_classes]),
        _snap_pitches(pitches, [bass_class, *scale]),
    )
    lowest_pitch = min(int(notes["pitch"].min()), _LOWEST_BASS_PITCH)
    return np.where(pitches < lowest_pitch, pitches + 12, pitches)


def _fit_line(piece: Piece, notes: NoteArray, spans: Sequence[ChordSpan]) -> NoteArray:
    """Move structural notes to chord tones and others to the chord's scale; keep the contour."""
    old_pitches = notes["pitch"].tolist()
    span_indices, is_structural = _assign_spans(piece, notes, spans), _is_structural(piece, notes)
    graph, bars = get_parse_graph(piece), get_onset_bars(piece, notes["start"]).tolist()
    for index, old_pitch in enumerate(old_pitches):
        chord = spans[span_indices[index]].chord
        allowed: Sequence[int] = chord.pitch_classes
        if not is_structural[index]:
            allowed = get_chord_scale(chord, graph.get_key_at_bar(bars[index]))
        if old_pitch % 12 in allowed:
            continue
        pitches = np.arange(old_pitch - _MAX_MOVE_SEMITONES, old_pitch + _MAX_MOVE_SEMITONES + 1)
        pitches = pitches[np.isin(pitches % 12, allowed) & (pitches >= 0) & (pitches <= 127)]
        costs = np.abs(pitches - old_pitch).astype(float)
        if index:
            old_direction = np.sign(old_pitch - old_pitches[index - 1])
            directions = np.sign(pitches - notes["pitch"][index - 1])
            costs += _CONTOUR_COST * (directions != old_direction)
            costs += _REPEATED_PITCH_COST * ((directions == 0) & (old_direction != 0))
        notes["pitch"][index] = pitches[costs.argmin()]
    return notes


def find_chords_at(piece: Piece, ticks: IntArray) -> list[Chord | None]:
    """Find the chord of the parse graph at each of `ticks`."""
    spans = get_parse_graph(piece).chords
    indices = np.searchsorted([span.start_tick for span in spans], ticks, "right") - 1
    return [
        spans[index].chord if index >= 0 and tick < spans[index].end_tick else None
        for index, tick in zip(indices.tolist(), ticks.tolist(), strict=True)
    ]


def compute_chord_tone_share(piece: Piece, notes: NoteArray) -> float:
    """Return the share of the time of `notes` under a chord that they spend on its tones."""
    total_ticks = tone_ticks = 0
    for span in get_parse_graph(piece).chords:
        starts = notes["start"].clip(span.start_tick)
        overlaps = (notes["end"].clip(max=span.end_tick) - starts).clip(0)
        tones = [_get_bass_class(span.chord), *span.chord.pitch_classes]
        total_ticks += overlaps.sum()
        tone_ticks += overlaps[np.isin(notes["pitch"] % 12, tones)].sum()
    return tone_ticks / total_ticks if total_ticks else 1.0


def shift_diatonically(piece: Piece, notes: NoteArray, step_count: int) -> IntArray:
    """Return the pitches `step_count` scale steps from `notes`, in each one's key and chord."""
    octave_count, steps = divmod(step_count, 7)
    pitches = notes["pitch"] + 12 * octave_count
    graph, bars = get_parse_graph(piece), get_onset_bars(piece, notes["start"]).tolist()
    chords = find_chords_at(piece, notes["start"] + get_early_ticks(piece))
    for index, chord in enumerate(chords if steps else ()):
        scale = get_chord_scale(chord, graph.get_key_at_bar(bars[index]))
        degree = int(np.argmin((pitches[index] - np.array(scale)) % 12))
        pitches[index] += (scale[(degree + steps) % 7] - pitches[index]) % 12
    return np.asarray(pitches)


def _restrike_ringing_notes(piece: Piece, scope: Scope) -> Piece:
    """Split each note that is held into `scope` at its edge, so that the rest can be refitted."""
    edge_ticks = scope.get_tick_ranges(piece)[:, 0].tolist()
    parts = list(piece.parts)
    for index in filter(scope.has_whole_part, scope.parts):
        notes = _split_at_ticks(piece, parts[index].notes.copy(), edge_ticks)
        parts[index] = replace(parts[index], notes=notes)
    return replace(piece, parts=parts)
