"""Render patterns over the bars of an existing piece, in its own ticks."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from descant.models.arranger import drums
from descant.models.arranger.passage import Note, Passage
from descant.models.arranger.pitched import render_pitched
from descant.models.arranger.voicing import Performer
from descant.models.representation.pattern import Pattern
from descant.models.representation.quantized_score import STEPS_PER_BEAT, VELOCITY_STEP, split_bar
from descant.score.edits.scope import get_parse_graph
from descant.score.instruments import build_part_instrument
from descant.score.piece import IntArray, NoteArray, Piece, build_notes

DEFAULT_VELOCITY = 84
MAX_SEED = 1 << 32


class _StepClock:
    """Converts between a piece's ticks and the steps of its `bars`."""

    def __init__(self, piece: Piece, bars: range) -> None:
        meters = piece.bars.meters[bars.start : bars.stop]
        bar_steps = [max(round(meter.beats_per_bar * STEPS_PER_BEAT), 1) for meter in meters]
        self.measure_steps = [steps for bar in bar_steps for steps in split_bar(bar)]
        self.is_compound = meters[0].is_compound
        self._ticks = piece.bars.line_ticks[bars.start : bars.stop + 1]
        self._steps = np.cumsum([0, *bar_steps])

    def choose_feel(self, feel: str | None) -> str:
        return "compound" if self.is_compound else feel or "straight"

    def convert_to_steps(self, ticks: Sequence[int] | IntArray) -> list[int]:
        return list(np.rint(np.interp(ticks, self._ticks, self._steps)).astype(int).tolist())

    def convert_notes(self, notes: Sequence[Note], velocity: float) -> NoteArray:
        start, end, pitch, accent = np.array(notes, np.int64).reshape(-1, 4).T
        start, end = np.rint(np.interp([start, end], self._steps, self._ticks)).astype(np.int64)
        velocities = np.rint(velocity + VELOCITY_STEP * accent).clip(1, 127)
        return build_notes(start, np.maximum(end, start + 1), pitch, velocities)


def render_pattern(
    piece: Piece,
    part_index: int,
    bars: range,
    pattern: Pattern,
    rng: Generator,
    feel: str | None = None,
) -> NoteArray:
    """Render `pattern` for a part over the bar indices `bars`, at the part's median velocity."""
    part, clock = piece.parts[part_index], _StepClock(piece, bars)
    feel, seed = clock.choose_feel(feel), int(rng.integers(MAX_SEED))
    if part.is_drum:
        notes = drums.render_drums(pattern, clock.measure_steps, feel, seed)
    else:
        roles = get_parse_graph(piece).roles
        performer = Performer(
            build_part_instrument(part),
            part.program,
            carries_bass=roles[part_index] == "bass" or "bass" not in roles,
            has_melody=roles[part_index] == "melody",
        )
        notes = render_pitched(pattern, _build_passage(piece, bars, clock, feel), performer, seed)
    velocity = np.median(part.notes["velocity"]) if len(part.notes) else DEFAULT_VELOCITY
    return clock.convert_notes(notes, float(velocity))


def render_fill(
    piece: Piece, bar_index: int, beat_count: int, rng: Generator, feel: str | None = None
) -> NoteArray:
    """Render a drum fill on the last `beat_count` beats of the bar at `bar_index`."""
    clock = _StepClock(piece, range(bar_index, bar_index + 1))
    end = sum(clock.measure_steps)
    start = max((end - 1) // STEPS_PER_BEAT + 1 - beat_count, 0) * STEPS_PER_BEAT
    notes = drums.render_fill("toms", start, end, clock.choose_feel(feel), rng)
    return clock.convert_notes(notes, DEFAULT_VELOCITY)


def _build_passage(piece: Piece, bars: range, clock: _StepClock, feel: str) -> Passage:
    graph = get_parse_graph(piece)
    start_tick, end_tick = piece.bars.line_ticks[[bars.start, bars.stop]]
    spans = [
        span for span in graph.chords if span.end_tick > start_tick and span.start_tick <= end_tick
    ]
    key = graph.get_key_at_bar(bars.start)
    starts = clock.convert_to_steps([span.start_tick for span in spans])
    chords = {0: spans[0].chord if spans else key.build_triad(0)}
    chords |= {start: span.chord for start, span in zip(starts, spans, strict=True)}
    melody: list[Note] = []
    if "melody" in graph.roles:
        notes = piece.parts[graph.roles.index("melody")].notes
        notes = notes[(notes["start"] >= start_tick) & (notes["start"] < end_tick)]
        steps = (clock.convert_to_steps(notes[column]) for column in ("start", "end"))
        # Notes are sorted by pitch within a tick, so the highest of each onset is kept.
        rows = zip(*steps, notes["pitch"].tolist(), strict=True)
        top_notes = {row[0]: Note(*row) for row in rows}
        melody = list(top_notes.values())
    return Passage(
        clock.measure_steps,
        feel,
        list(chords),
        list(chords.values()),
        frozenset(filter(key.contains, range(12))),
        melody,
        is_strict=True,
        tonic=key.tonic,
    )
