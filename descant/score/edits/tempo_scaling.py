"""Relative tempo changes, which keep the rubato and the tempo changes within their scope."""

import numpy as np

from descant.score import events as midi_events
from descant.score.edits.channel_state import replace_events
from descant.score.edits.scope import Scope
from descant.score.edits.tempo_map import get_tempos_at
from descant.score.piece import Piece

_MAX_MICROSECONDS_PER_QUARTER = (1 << 24) - 1  # what a MIDI tempo event can hold
_RAMP_STEP_COUNT = 16


def compute_scope_tempo(piece: Piece, scope: Scope) -> float:
    """Return the tempo of the most beats of `scope`, in felt beats a minute."""
    if scope.has_every_bar(piece):
        return piece.tempo
    beat_ticks = np.union1d(piece.bars.beat_ticks, scope.get_tick_ranges(piece)[:, 0])
    tempos = get_tempos_at(piece, beat_ticks[scope.contains_ticks(piece, beat_ticks)])
    values, counts = np.unique(tempos, return_counts=True)
    return float(values[counts.argmax()] if counts.max() > 1 else np.median(tempos))


def scale_tempo(piece: Piece, scope: Scope, factor: float) -> Piece:
    """Multiply the tempo in `scope` by `factor`."""
    end_tick = piece.bars.line_ticks[-1]
    edges = scope.get_tick_ranges(piece).ravel()
    change_ticks, microseconds = np.array(sorted(piece.tempos.items())).T
    ticks = np.union1d(change_ticks, edges[edges < end_tick])
    microseconds = microseconds[np.searchsorted(change_ticks, ticks, "right") - 1]
    factors = np.where(scope.contains_ticks(piece, ticks.clip(max=end_tick - 1)), factor, 1)
    scaled = np.rint(microseconds / factors).clip(1, _MAX_MICROSECONDS_PER_QUARTER)
    events = map(
        midi_events.build_tempo_event, scaled.astype(int).tolist(), ticks.tolist(), strict=True
    )
    return replace_events(piece, piece.get_meta_events(midi_events.TEMPO), events)


def ramp_tempo(piece: Piece, scope: Scope, factor: float) -> Piece:
    """Over each span, multiply the tempo by a factor that grows bar by bar to `factor`."""
    for start_bar, end_bar in scope.spans:
        step_bars = np.unique(np.linspace(start_bar, end_bar, _RAMP_STEP_COUNT, False).astype(int))
        for step_bar in step_bars.tolist():
            step_scope = Scope(((step_bar, end_bar),), ())
            piece = scale_tempo(piece, step_scope, factor ** (1 / len(step_bars)))
    return piece
