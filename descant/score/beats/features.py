"""The beat tracker's input: a performance in seconds, and its features in fixed-rate frames."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

FRAMES_PER_SECOND = 25
#: The network is trained on windows of this many frames, and run on windows of the same length.
WINDOW_FRAMES = 800
FEATURE_COUNT = 88
#: Notes that start within this time are one chord.
CHORD_SECONDS = 0.04

_BAND_COUNT = 8
#: The register band of each pitch. Bands are narrowest where most notes are.
_BAND_BY_PITCH = np.digitize(np.arange(128), (36, 44, 52, 60, 67, 74, 84))
_DRUM_GROUP_COUNT = 5
_DRUM_GROUP_BY_PITCH = np.full(128, 4)
_DRUM_GROUP_BY_PITCH[[35, 36]] = 0  # kick
_DRUM_GROUP_BY_PITCH[[37, 38, 39, 40]] = 1  # snare and clap
_DRUM_GROUP_BY_PITCH[[42, 44, 46, 51, 53, 59]] = 2  # hi-hat and ride
_DRUM_GROUP_BY_PITCH[[49, 52, 55, 57]] = 3  # crash
_MAX_DURATION_SECONDS = 8


@dataclass(frozen=True)
class Performance:
    """Notes in onset order and sustain pedal changes in time order, all timed in seconds."""

    onsets: NDArray[np.float64]
    durations: NDArray[np.float64]
    pitches: NDArray[np.int64]
    velocities: NDArray[np.float64]
    is_drum: NDArray[np.bool_]
    pedal_times: NDArray[np.float64]
    is_pedal_down: NDArray[np.bool_]

    @property
    def chord_onsets(self) -> NDArray[np.float64]:
        """The mean onset of each chord or single note."""
        chord_indices = np.cumsum(np.diff(self.onsets, prepend=-np.inf) > CHORD_SECONDS) - 1
        return np.asarray(np.bincount(chord_indices, self.onsets) / np.bincount(chord_indices))

    def select_notes(self, selection: slice | NDArray[np.bool_]) -> Performance:
        return replace(
            self,
            onsets=self.onsets[selection],
            durations=self.durations[selection],
            pitches=self.pitches[selection],
            velocities=self.velocities[selection],
            is_drum=self.is_drum[selection],
        )


def compute_features(performance: Performance, start_seconds: float) -> NDArray[np.float32]:
    """Compute the features [WINDOW_FRAMES, FEATURE_COUNT] of the window at `start_seconds`."""
    onsets = (performance.onsets - start_seconds) * FRAMES_PER_SECOND
    durations = performance.durations.clip(0, _MAX_DURATION_SECONDS)
    offsets = onsets + durations * FRAMES_PER_SECOND
    is_visible = (offsets >= 0) & (onsets < WINDOW_FRAMES)
    is_pitched, is_drum = is_visible & ~performance.is_drum, is_visible & performance.is_drum
    loudness = performance.velocities / 64
    drums = _sum_events(
        onsets[is_drum],
        _DRUM_GROUP_BY_PITCH[performance.pitches[is_drum]],
        loudness[is_drum],
        _DRUM_GROUP_COUNT,
    )
    pedal_frames = (performance.pedal_times - start_seconds) * FRAMES_PER_SECOND
    pedal_changes = _sum_events(pedal_frames, performance.is_pedal_down.astype(np.int64), 1, 2)
    last_change = np.searchsorted(pedal_frames, np.arange(WINDOW_FRAMES))
    pedal_state = np.append(False, performance.is_pedal_down)[last_change, None]

    onsets, offsets, loudness = onsets[is_pitched], offsets[is_pitched], loudness[is_pitched]
    pitches, lengths = performance.pitches[is_pitched], np.log1p(4 * durations[is_pitched])
    bands, pitch_classes = _BAND_BY_PITCH[pitches], pitches % 12
    bass_weights = ((66 - pitches) / 24).clip(0, 1)
    features = np.hstack([
        _sum_events(onsets, bands, 1, _BAND_COUNT),
        _sum_events(onsets, bands, loudness**2, _BAND_COUNT),
        _sum_events(onsets, bands, lengths, _BAND_COUNT),
        _sum_events(offsets, bands, 1, _BAND_COUNT),
        _count_sounding(onsets, offsets, bands, _BAND_COUNT),
        _sum_events(onsets, pitch_classes, 1, 12),
        _sum_events(onsets, pitch_classes, bass_weights, 12),
        _count_sounding(onsets, offsets, pitch_classes, 12),
        _take_maximum(onsets, np.stack([loudness, lengths, pitches / 24, (128 - pitches) / 24], 1)),
        drums,
        pedal_changes,
        pedal_state,
    ], dtype=np.float32)  # fmt: skip
    return np.asarray(np.log1p(features))


def _sum_events(
    frames: NDArray[np.float64],
    columns: NDArray[np.int64],
    weights: NDArray[np.float64] | float,
    column_count: int,
) -> NDArray[np.float64]:
    """Sum `weights` into [WINDOW_FRAMES, column_count], split between the two nearest frames."""
    padded = frames.clip(-1, WINDOW_FRAMES) + 1
    lower = padded.astype(np.int64)
    upper_share = padded - lower
    cells, size = lower * column_count + columns, (WINDOW_FRAMES + 3) * column_count
    table = np.bincount(cells, weights * (1 - upper_share), size)
    table += np.bincount(cells + column_count, weights * upper_share, size)
    return np.asarray(table.reshape(-1, column_count)[1:-2], np.float64)


def _count_sounding(
    onsets: NDArray[np.float64],
    offsets: NDArray[np.float64],
    columns: NDArray[np.int64],
    column_count: int,
) -> NDArray[np.float64]:
    changes = _sum_events(onsets.clip(0), columns, 1, column_count)
    changes -= _sum_events(offsets, columns, 1, column_count)
    return np.asarray(np.cumsum(changes, axis=0).clip(0))


def _take_maximum(frames: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reduce `values` [events, columns] to their maximum in each frame."""
    table = np.zeros((WINDOW_FRAMES + 2, values.shape[1]))
    np.maximum.at(table, np.rint(frames).clip(-1, WINDOW_FRAMES).astype(np.int64) + 1, values)
    return table[1:-1]
