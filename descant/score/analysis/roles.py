"""Role estimation. A small network, which never sees track names, selects the melody."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from descant.score import events as midi_events
from descant.score.analysis.frames import compute_beat_positions, is_pitched
from descant.score.piece import FloatArray, Part, Piece

MELODY_WEIGHTS_PATH = files("descant.score") / "data" / "melody.safetensors"
_BASS_PROGRAMS, _GUITAR_PROGRAMS, _VOICE_PROGRAMS = range(32, 40), range(24, 32), range(52, 55)
_FIRST_SUSTAINING_PROGRAM = 16
#: Notes that start within this many beats count as one onset.
_CHORD_WINDOW_BEATS = 0.12
#: Fewer text events than this are titles or credits, not lyrics.
_MIN_SYLLABLE_COUNT = 30
_LEAP_BINS = (0, 1, 3, 5, 8, 12, 128)  # semitones
_INTERVAL_BINS = (0, 0.3, 0.6, 1.1, 2.1, 4.1, np.inf)  # beats between onsets
_MIN_REST_BEATS, _MIN_OVERLAP_BEATS = 0.9, 0.2
#: A part with a bass program below this mean pitch is never the melody.
_MIN_BASS_MELODY_PITCH = 50
#: The greatest mean pitch of a bass part that has a bass program, and of one that has another.
_MAX_BASS_PROGRAM_PITCH, _MAX_BASS_LINE_PITCH = 55, 48
_MAX_LINE_THICKNESS, _MAX_LINE_OVERLAP = 1.5, 1.6
_MIN_PAD_BEATS = 1.5
_MIN_ARPEGGIO_ONSETS_PER_BAR = 5
#: Added before a logarithm, so that a value of zero stays finite.
_OVERLAP_FLOOR, _DURATION_FLOOR = 0.1, 0.02


class _OnsetSeries:
    """A part as a series of onsets, each with its top pitch. Times are in beats."""

    def __init__(self, piece: Piece, part: Part) -> None:
        notes = part.notes
        starts = compute_beat_positions(piece, notes["start"])
        ends = compute_beat_positions(piece, notes["end"])
        first_notes = np.flatnonzero(np.diff(starts, prepend=-1) > _CHORD_WINDOW_BEATS)
        self.onsets = starts[first_notes]
        self.ends = np.maximum.reduceat(ends, first_notes)
        self.top_pitches = np.maximum.reduceat(notes["pitch"], first_notes)
        self.thickness = len(notes) / len(first_notes)
        self.median_duration = float(np.median(ends - starts))
        durations = np.minimum(self.ends, np.append(self.onsets[1:], np.inf)) - self.onsets
        self.sounding_beats = float(durations.sum())
        self.overlap = float((ends - starts).sum() / (self.sounding_beats + 1e-6))
        self.bar_indices = piece.bars.get_index_at(notes["start"][first_notes])
        self.active_bar_count = len(np.unique(self.bar_indices))
        self.mean_pitch = float(notes["pitch"].mean())


def _compute_part_features(piece: Piece, part: Part, syllables: FloatArray) -> list[float]:
    """Compute the network's inputs for `part`. `syllables` are lyric times in quarter beats."""
    series, notes = _OnsetSeries(piece, part), part.notes
    bar_count, active_count = len(piece.bars), series.active_bar_count
    leaps = np.abs(np.diff(series.top_pitches, prepend=series.top_pitches[0]))
    intervals = np.diff(series.onsets, append=series.onsets[-1] + 1)
    rests = series.onsets + intervals - series.ends
    sixteenths = np.rint(series.onsets * 4).astype(np.int64)
    # Sums of these identify each bar's rhythm and, weighted by pitch, its melody.
    onset_hashes = np.sin(1.0 + sixteenths % 16)
    rhythms = np.bincount(series.bar_indices, onset_hashes, bar_count).round(4)
    melodies = np.bincount(series.bar_indices, onset_hashes * series.top_pitches, bar_count).round(
        3
    )
    middle_tick = notes["start"][len(notes) // 2]
    volume = float(piece.get_control_values(part, midi_events.VOLUME, middle_tick, 100))
    pan = float(piece.get_control_values(part, midi_events.PAN, middle_tick, 64))
    lyric_precision = lyric_recall = 0.0
    if len(syllables):
        lyric_precision = float(np.isin(sixteenths, syllables).mean())
        lyric_recall = float(np.isin(syllables, sixteenths).mean())
    # The divisors only bring each feature near unit scale.
    return [
        series.mean_pitch / 12, abs(series.mean_pitch - 70) / 12, notes["pitch"].std() / 6,
        np.log(len(np.unique(series.top_pitches))), np.log(series.thickness),
        np.log(series.overlap + _OVERLAP_FLOOR), np.log(series.median_duration + _DURATION_FLOOR),
        np.log(np.median(intervals)), np.log(intervals).std(),
        np.log(len(series.onsets) / active_count), np.log(len(series.onsets) / bar_count),
        active_count / bar_count, series.sounding_beats / len(piece.bars.beat_ticks),
        series.bar_indices[0] / bar_count, float(series.bar_indices[0] >= 2),
        series.bar_indices[-1] / bar_count,
        *np.histogram(leaps, _LEAP_BINS)[0] / len(leaps),
        *np.histogram(intervals, _INTERVAL_BINS)[0] / len(intervals),
        *np.bincount(sixteenths % 4, minlength=4) / len(sixteenths),
        (rests > _MIN_REST_BEATS).sum() / active_count, (rests < -_MIN_OVERLAP_BEATS).mean(),
        len(np.unique(rhythms)) / active_count, len(np.unique(melodies)) / active_count,
        (np.diff(rhythms) != 0).sum() / active_count,
        notes["velocity"].mean() / 64, volume / 64, notes["velocity"].mean() * volume / 8192,
        abs(pan - 64) / 32,
        lyric_precision, lyric_recall, lyric_precision * lyric_recall,
        part.channel == 3, part.channel == 0,
        *np.eye(14)[part.program // 8], part.program in _VOICE_PROGRAMS,
    ]  # fmt: skip


def compute_melody_features(piece: Piece) -> tuple[list[int], FloatArray]:
    """Return the pitched parts' indices, and each one's features, absolute and relative."""
    candidates = [index for index, part in enumerate(piece.parts) if is_pitched(part)]
    if not candidates:
        return [], np.zeros((0, 0))
    lyrics = max(map(piece.get_meta_events, (midi_events.LYRIC, midi_events.TEXT)), key=len)
    ticks = [event.tick for event in lyrics] if len(lyrics) >= _MIN_SYLLABLE_COUNT else []
    syllables = np.rint(compute_beat_positions(piece, np.array(ticks, np.int64)) * 4)
    features = np.array(
        [_compute_part_features(piece, piece.parts[index], syllables) for index in candidates],
        dtype=float,
    )
    relative = features - features.mean(axis=0), features - features.max(axis=0)
    return candidates, np.hstack([features, *relative])


@cache
def _load_weights() -> dict[str, NDArray[Any]]:
    return load(MELODY_WEIGHTS_PATH.read_bytes())


def compute_melody_logits(piece: Piece) -> FloatArray:
    """Compute the log odds that each part is the melody."""
    logits = np.full(len(piece.parts), -np.inf)
    candidates, features = compute_melody_features(piece)
    if candidates:
        weights = _load_weights()
        standardized = (features - weights["mean"]) / weights["scale"]
        hidden = np.maximum(standardized @ weights["hidden"] + weights["bias"], 0)
        logits[candidates] = hidden @ weights["out"] + weights["offset"]
    return logits


def estimate_roles(piece: Piece, min_melody_logit: float = -np.inf) -> tuple[str, ...]:
    """Estimate each part's role. No part is the melody unless one exceeds `min_melody_logit`."""
    roles = [_classify_supporting_role(piece, part) for part in piece.parts]
    logits = compute_melody_logits(piece)
    for index, part in enumerate(piece.parts):
        if part.program in _BASS_PROGRAMS and part.notes["pitch"].mean() < _MIN_BASS_MELODY_PITCH:
            logits[index] = -np.inf
    if logits.max() > min_melody_logit:
        roles[int(logits.argmax())] = "melody"
    return tuple(roles)


def _classify_supporting_role(piece: Piece, part: Part) -> str:
    if part.is_drum:
        return "drums"
    series = _OnsetSeries(piece, part)
    is_line = series.thickness < _MAX_LINE_THICKNESS and series.overlap < _MAX_LINE_OVERLAP
    if part.program in _BASS_PROGRAMS:
        if series.mean_pitch < _MAX_BASS_PROGRAM_PITCH:
            return "bass"
    elif is_line and series.mean_pitch < _MAX_BASS_LINE_PITCH:
        return "bass"
    can_sustain = part.program >= _FIRST_SUSTAINING_PROGRAM and part.program not in _GUITAR_PROGRAMS
    if can_sustain and series.median_duration >= _MIN_PAD_BEATS:
        return "pad"
    is_arpeggio = (
        len(series.onsets) / series.active_bar_count >= _MIN_ARPEGGIO_ONSETS_PER_BAR
        and series.active_bar_count > len(piece.bars) / 2
    )
    return "counter" if is_line and not is_arpeggio else "harmony"
