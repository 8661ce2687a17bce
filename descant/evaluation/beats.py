"""Score the bars that files get when they are opened, with mir_eval's F-measure.

As in the literature, a beat is right within 70 ms, and the first five seconds are left out.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import mir_eval
import numpy as np

from descant.corpus.beat_labels import (
    LAKH_STRIDE,
    label_verified_bars,
    list_asap_entries,
    list_lakh_paths,
    read_asap_file,
)
from descant.errors import DescantError
from descant.score.beats.barring import infer_bar_lines, is_beat_uncertain
from descant.score.beats.labels import LabeledPerformance
from descant.score.midi import read_midi
from descant.score.piece import FloatArray, Part, Piece, build_notes

#: Steady playing is simulated from this much of a song, with this timing error on each note.
STEADY_SECONDS, JITTER_SECONDS = 60, 0.01
STEADY_TEMPO_RANGE = (70, 160)
TOLERANCE_SECONDS = 0.07
_TICKS_PER_QUARTER = 480
_DELAY_SECONDS_RANGE = (0.1, 2)


class BeatScore(NamedTuple):
    beats: float
    downbeats: float
    is_uncertain: bool


def score_bars(piece: Piece, expected: LabeledPerformance) -> BeatScore:
    """Score the beats and bar lines that `piece` gets on opening against `expected`."""
    barred, _ = infer_bar_lines(piece)
    last_onset = expected.performance.onsets[-1] + TOLERANCE_SECONDS

    def compute_f_measure(reference: FloatArray, ticks: np.ndarray) -> float:
        estimate = barred.convert_to_seconds(ticks)
        trimmed = (
            mir_eval.beat.trim_beats(beat_times[beat_times <= last_onset])
            for beat_times in (reference, estimate)
        )
        return float(mir_eval.beat.f_measure(*trimmed, TOLERANCE_SECONDS))

    return BeatScore(
        compute_f_measure(expected.beat_times, barred.bars.beat_ticks),
        compute_f_measure(expected.beat_times[expected.is_downbeat], barred.bars.line_ticks),
        is_beat_uncertain(barred),
    )


def simulate_steady_playing(
    item: LabeledPerformance, rng: np.random.Generator
) -> tuple[Piece, LabeledPerformance]:
    """Record the opening of `item` after a random delay, under the default tempo of 120."""
    first_seconds = item.performance.onsets[0]
    item = item.select_span(first_seconds, first_seconds + STEADY_SECONDS)
    performance, delay = item.performance, rng.uniform(*_DELAY_SECONDS_RANGE) - first_seconds
    onsets = performance.onsets + delay
    starts = onsets + rng.normal(0, JITTER_SECONDS, len(onsets))
    ticks = np.rint(2 * _TICKS_PER_QUARTER * np.stack([starts, starts + performance.durations]))
    parts = []
    for is_drum in np.unique(performance.is_drum).tolist():
        mask = performance.is_drum == is_drum
        notes = build_notes(
            ticks[0, mask], ticks[1, mask], performance.pitches[mask], performance.velocities[mask]
        )
        parts.append(Part("", 0, notes, 1, 9 if is_drum else 0, is_drum=is_drum))
    performance = replace(performance, onsets=onsets)
    labels = replace(item, performance=performance, beat_times=item.beat_times + delay)
    return Piece(_TICKS_PER_QUARTER, parts), labels


def evaluate_beats(
    directories: Sequence[Path], split: str = "test", steady_count: int = 100
) -> dict[str, float]:
    """Score ASAP's performances in `split`, and up to `steady_count` Lakh songs played steadily."""
    paths = [
        entry.performance_path for entry in list_asap_entries(directories) if entry.split == split
    ]
    scores = np.array([score_bars(read_midi(path), read_asap_file(path)) for path in paths])
    is_uncertain = scores[:, 2] > 0
    report = {
        "performances": len(paths),
        "beats": scores[:, 0].mean(),
        "downbeats": scores[:, 1].mean(),
        "uncertain": is_uncertain.mean(),
    }
    for name, mask in ("uncertain", is_uncertain), ("certain", ~is_uncertain):
        if mask.any():
            report[f"beats_when_{name}"] = scores[mask, 0].mean()
    if steady_scores := _score_steady_songs(list_lakh_paths(directories), split, steady_count):
        beats, downbeats, _ = np.array(steady_scores).T
        report |= {
            "steady_songs": len(beats),
            "steady_beats": beats.mean(),
            "steady_beats_median": np.median(beats),
            "steady_downbeats": downbeats.mean(),
        }
    return {name: round(float(value), 3) for name, value in report.items()}


def _score_steady_songs(paths: list[Path], split: str, song_count: int) -> list[BeatScore]:
    """Score songs that were not trained on, and have one tempo and verified bars in 3/4 or 4/4."""
    rng = np.random.default_rng(0)
    candidates = paths[1 if split == "test" else 2 :: 3 * LAKH_STRIDE]
    scores: list[BeatScore] = []
    for index in rng.permutation(len(candidates)):
        if len(scores) >= song_count:
            break
        with suppress(DescantError):
            piece = read_midi(candidates[index])
            is_steady = len(piece.tempos) == 1 and {str(meter) for meter in piece.bars.meters} <= {
                "3/4",
                "4/4",
            }
            if is_steady and STEADY_TEMPO_RANGE[0] <= piece.tempo <= STEADY_TEMPO_RANGE[1]:
                excerpts = label_verified_bars(piece)[:1]
                scores += [score_bars(*simulate_steady_playing(item, rng)) for item in excerpts]
    return scores
