"""Find a pickup that a quantized file does not mark, which puts every bar line too early."""

import numpy as np

from descant.score.beats.features import FRAMES_PER_SECOND, Performance
from descant.score.beats.network import LEAD_FRAMES, compute_activations, load_weights
from descant.score.piece import FloatArray, Piece

#: Only the opening is examined.
_MAX_SECONDS = 45
_MIN_BAR_COUNT = 4
#: The mean downbeat logit at the moved bar lines must exceed this, and that at the file's own bar
#: lines by this margin. Half a bar is easily mistaken for a whole one, so it needs a wider margin.
MIN_DOWNBEAT_LOGIT, MIN_MARGIN, MIN_HALF_BAR_MARGIN = 0.0, 3.0, 4.5


def estimate_pickup(piece: Piece, performance: Performance) -> int:
    """Estimate the length in ticks of an unmarked pickup, or 0 if the bar lines fit the notes."""
    sixteenth_ticks = piece.ticks_per_quarter / 4
    first_tick = piece.convert_to_ticks(performance.onsets[0])
    # A file that starts with a rest or changes its meter early was barred on purpose.
    if first_tick >= sixteenth_ticks / 2 or len(set(piece.bars.meters[:_MIN_BAR_COUNT])) > 1:
        return 0
    scores = score_pickups(piece, performance)
    if not len(scores):
        return 0
    best = int(scores.argmax())
    min_margin = MIN_HALF_BAR_MARGIN if 2 * best == len(scores) else MIN_MARGIN
    is_clear = scores[best] > MIN_DOWNBEAT_LOGIT and scores[best] - scores[0] > min_margin
    return round(best * sixteenth_ticks) if is_clear else 0


def score_pickups(piece: Piece, performance: Performance) -> FloatArray:
    """Compute the mean downbeat logit at the bar lines for each pickup length, in sixteenths."""
    meter = piece.bars.meters[0]
    meter_end_tick = next((tick for tick, other in piece.meters.items() if other != meter), np.inf)
    end_seconds = min(performance.onsets[-1], _MAX_SECONDS)
    end_tick = min(piece.convert_to_ticks(end_seconds), meter_end_tick)
    line_ticks = piece.bars.line_ticks[piece.bars.line_ticks <= end_tick][:-1]
    if len(line_ticks) < _MIN_BAR_COUNT - 1:
        return np.zeros(0)
    logits = compute_activations(performance, load_weights(), end_seconds).downbeat_logits
    offsets = np.arange(int(4 * meter.quarters_per_bar)) * piece.ticks_per_quarter / 4
    seconds = piece.convert_to_seconds(line_ticks + offsets[:, None])
    return np.asarray(
        logits[np.rint(seconds * FRAMES_PER_SECOND).astype(int) + LEAD_FRAMES].mean(1)
    )
