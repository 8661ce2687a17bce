"""Convert an analyzed piece to a `QuantizedScore`: quantize, transpose and compute textures."""

from dataclasses import replace

import numpy as np

from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import STEPS_PER_BEAT, QuantizedScore, Voice
from descant.models.tags import build_tag_vector
from descant.score import events as midi_events
from descant.score.analysis.frames import is_pitched
from descant.score.graph import SECTION_KINDS, ParseGraph
from descant.score.lines import compute_accompaniment_mask
from descant.score.piece import ROLES, FloatArray, IntArray, Part, Piece

#: By `is_triple`: the grids that a beat may snap to, as (spacing, error penalty), both in steps.
_SNAP_GRIDS = {
    False: ((3, 0.0), (4, 0.45), (2, 0.55)),
    True: ((4, 0.0), (2, 0.3), (3, 0.4)),
}
_DRUM_KEYS = range(35, 82)
_MIN_PITCH, _MAX_PITCH = 12, 115
#: A piece is triple if its pulse strength in triplets exceeds that in sixteenths by this much.
_TRIPLET_PULSE_MARGIN = 0.05
#: A part's constant lag is removed only if its pulse is this strong.
_MIN_LAG_PULSE_STRENGTH = 0.5
_PEDAL_DOWN_VALUE = 64


class StepGrid:
    """Maps a piece's ticks to steps."""

    def __init__(self, piece: Piece) -> None:
        bars = piece.bars
        beat_ticks = (
            np.array([float(meter.quarters_per_beat) for meter in bars.meters])
            * piece.ticks_per_quarter
        )
        self.lines = bars.line_ticks
        self.bar_steps = (
            np.rint(np.diff(bars.line_ticks) / beat_ticks * STEPS_PER_BEAT).astype(np.int64).clip(1)
        )
        self.bar_times = np.append(0, np.cumsum(self.bar_steps))
        ticks = np.concatenate([part.notes["start"] for part in piece.parts])
        has_triplet_pulse = (
            abs(self.compute_pulse(ticks, 3))
            > abs(self.compute_pulse(ticks, 4)) + _TRIPLET_PULSE_MARGIN
        )
        self.is_triple = piece.meter.is_compound or has_triplet_pulse

    def convert_to_steps(self, ticks: IntArray) -> FloatArray:
        """Convert `ticks` to fractional steps from the start of the piece."""
        return np.asarray(np.interp(ticks, self.lines, self.bar_times))

    def find_bar_starts(self, steps: FloatArray) -> IntArray:
        """Return the step of the bar line at or before each of `steps`."""
        bar_indices = np.searchsorted(self.bar_times, steps, "right") - 1
        return np.asarray(self.bar_times[bar_indices.clip(0)])

    def compute_pulse(self, ticks: IntArray, divisions: int) -> complex:
        """Compute the mean phasor of the onsets at `ticks` against `divisions` of the beat.

        Its modulus, up to 1, is how closely they keep to the grid; its angle is their lag.
        """
        steps = self.convert_to_steps(ticks)
        return complex(
            np.exp(
                2j * np.pi * divisions * (steps - self.find_bar_starts(steps)) / STEPS_PER_BEAT
            ).mean()
        )

    def snap_onsets(self, ticks: IntArray) -> IntArray:
        """Quantize `ticks` to steps, less any constant lag. Each beat is either duple or triple."""
        steps = self.convert_to_steps(ticks)
        is_triple = self.is_triple
        divisions = 3 if is_triple else 4
        if abs(pulse := self.compute_pulse(ticks, divisions)) > _MIN_LAG_PULSE_STRENGTH:
            steps = (steps - np.angle(pulse) / (2 * np.pi) * STEPS_PER_BEAT / divisions).clip(0)
        bar_starts = self.find_bar_starts(steps)
        bar_offsets = steps - bar_starts
        beat_indices = np.unique(
            bar_starts + bar_offsets // STEPS_PER_BEAT * STEPS_PER_BEAT, return_inverse=True
        )[1]
        snapped = np.array(
            [np.rint(bar_offsets / size) * size for size, _ in _SNAP_GRIDS[is_triple]]
        )
        first_rows = np.flatnonzero(np.diff(beat_indices, prepend=-1))
        errors = np.maximum.reduceat(np.abs(snapped - bar_offsets), first_rows, axis=1)
        grid_indices = (errors + [[margin] for _, margin in _SNAP_GRIDS[is_triple]]).argmin(axis=0)
        return np.asarray(
            bar_starts + snapped[grid_indices[beat_indices], np.arange(len(steps))], np.int64
        )


def split_voices(piece: Piece, roles: tuple[str, ...]) -> list[tuple[int, Part, str]]:
    """List each voice as (part index, part, role), sorted by role.

    A melody in chords is two voices.
    """
    voices = []
    for index, (part, role) in enumerate(zip(piece.parts, roles, strict=True)):
        notes = part.notes
        if not len(notes) or not (part.is_drum or is_pitched(part)):
            continue
        if role in ("melody", "bass") and role in roles[:index]:
            role = "counter"
        if role == "melody":
            is_accompaniment = compute_accompaniment_mask(notes, piece.ticks_per_quarter)
            if is_accompaniment.any():
                voices.append((index, replace(part, notes=notes[is_accompaniment]), "harmony"))
                notes = notes[~is_accompaniment]
        voices.append((index, replace(part, notes=notes), role))
    return sorted(voices, key=lambda voice: ROLES.index(voice[2]))


def quantize_piece(piece: Piece, graph: ParseGraph, grid: StepGrid | None = None) -> QuantizedScore:
    """Quantize `piece`, with one voice for each part. `grid` may be that of a longer piece."""
    grid = grid or StepGrid(piece)
    bar_splits = [score_layout.split_bar(bar_steps) for bar_steps in grid.bar_steps.tolist()]
    measure_steps = np.concatenate(bar_splits)
    bar_indices = np.repeat(np.arange(len(bar_splits)), [len(groups) for groups in bar_splits])
    letters = list(dict.fromkeys(section.letter for section in graph.sections))
    score = QuantizedScore(
        measure_steps=measure_steps,
        beat_groups=np.arange(len(measure_steps)) - np.searchsorted(bar_indices, bar_indices),
        section_indices=np.searchsorted(
            [section.start_bar for section in graph.sections], bar_indices, "right"
        )
        - 1,
        chords=_quantize_chords(graph, grid, measure_steps),
        section_names=np.array([SECTION_KINDS.index(section.kind) for section in graph.sections]),
        section_letters=np.array([letters.index(section.letter) for section in graph.sections]),
        voices=[],
        tempo=piece.tempo,
        is_minor=graph.key.is_minor,
        feel=0,
        tags=build_tag_vector({}),
    )
    for part, role in zip(piece.parts, graph.roles, strict=True):
        onsets = grid.snap_onsets(part.notes["start"])
        notes = _quantize_notes(
            piece, part, role, onsets, grid, score.measure_times, graph.key.shift
        )
        velocity_spread = (
            score_layout.bucketize(
                notes[:, score_layout.VELOCITY].std(), score_layout.VELOCITY_SPREAD_EDGES
            )
            if len(notes)
            else 0
        )
        voice = Voice(
            ROLES.index(role), part.program, velocity_spread, np.zeros(0, np.int64), notes
        )
        voice.texture = score.compute_textures(voice)
        score.voices.append(voice)
    score.feel = (
        score_layout.FEELS.index("compound") if piece.meter.is_compound else _detect_feel(score)
    )
    return score


def _quantize_chords(graph: ParseGraph, grid: StepGrid, measure_steps: IntArray) -> IntArray:
    """Return the chord number on each beat. Beats that a short measure lacks repeat its last."""
    beat_offsets = np.minimum(
        np.arange(score_layout.MAX_MEASURE_BEATS) * STEPS_PER_BEAT,
        (measure_steps[:, None] - 1) // STEPS_PER_BEAT * STEPS_PER_BEAT,
    )
    times = (np.cumsum(measure_steps) - measure_steps)[:, None] + beat_offsets + 0.5
    numbers = [
        score_layout.encode_chord(span.chord.transpose(-graph.key.shift)) for span in graph.chords
    ]
    starts, ends = grid.convert_to_steps(
        np.array([(-1, -1), *((span.start_tick, span.end_tick) for span in graph.chords)])
    ).T
    index = np.searchsorted(starts, times, "right") - 1
    return np.where(
        times < ends[index],
        np.array([score_layout.NO_CHORD, *numbers])[index],
        score_layout.NO_CHORD,
    )


def _quantize_notes(
    piece: Piece,
    part: Part,
    role: str,
    onsets: IntArray,
    grid: StepGrid,
    times: IntArray,
    shift: int,
) -> IntArray:
    """Convert `part` to rows of `Voice.notes`, `shift` semitones down. `times` start measures."""
    source = part.notes
    pitch = source["pitch"] - (0 if part.is_drum else shift)
    length = grid.convert_to_steps(source["end"]) - grid.convert_to_steps(source["start"])
    loudness = (source["velocity"] - np.median(source["velocity"])) / score_layout.VELOCITY_STEP
    velocity = (np.rint(loudness) + score_layout.MEDIAN_VELOCITY_CLASS).clip(
        0, score_layout.VELOCITY_CLASS_COUNT - 1
    )
    pedal = (
        piece.get_control_values(part, midi_events.PEDAL, source["end"] - 1, 0) >= _PEDAL_DOWN_VALUE
    )

    is_playable = (
        np.isin(pitch, _DRUM_KEYS)
        if part.is_drum
        else (pitch >= _MIN_PITCH) & (pitch <= _MAX_PITCH)
    )
    usable_rows = np.flatnonzero(is_playable & (onsets < times[-1]))
    rows = usable_rows[
        np.unique(onsets[usable_rows] * 128 + pitch[usable_rows], return_index=True)[1]
    ]
    lower_note_counts = np.arange(len(rows)) - np.searchsorted(onsets[rows], onsets[rows])
    higher_note_counts = (
        np.searchsorted(onsets[rows], onsets[rows], "right") - np.arange(len(rows)) - 1
    )
    if role == "melody":
        rows = rows[higher_note_counts == 0]
    elif role == "bass":
        rows = rows[lower_note_counts == 0]
    else:
        rows = rows[lower_note_counts < score_layout.MAX_NOTES_PER_ONSET]
    onsets, length = onsets[rows], length[rows]
    if role in ("melody", "bass"):
        length = np.minimum(length, np.diff(onsets, append=times[-1]))
    edges = np.sqrt(score_layout.LENGTH_CLASS_STEPS[:-1] * score_layout.LENGTH_CLASS_STEPS[1:])
    length_classes = np.searchsorted(edges, np.zeros_like(length) if part.is_drum else length)
    measure = np.searchsorted(times, onsets, "right") - 1
    columns = (
        measure,
        onsets - times[measure],
        pitch[rows],
        length_classes,
        velocity[rows],
        pedal[rows],
    )
    return np.stack(columns, axis=1).astype(np.int64)


def _detect_feel(score: QuantizedScore) -> int:
    """Return the index of the simple feel whose steps hold most of `score`'s onsets."""
    onsets = np.concatenate([voice.notes[:, score_layout.ONSET] for voice in score.voices])
    counts = np.bincount(onsets % STEPS_PER_BEAT, minlength=STEPS_PER_BEAT)
    return int(np.argmax([counts[list(steps)].sum() for steps in score_layout.FEEL_STEPS[:3]]))
