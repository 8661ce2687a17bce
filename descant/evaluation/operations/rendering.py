"""Comparing the sound outside an edit's scope, as the `fluidsynth` command renders it."""

import subprocess
from functools import cache, partial
from pathlib import Path
from shutil import which
from typing import NamedTuple

import numpy as np

from descant.errors import DescantError
from descant.evaluation.operations.trial import OperationCase, Trial
from descant.score.audio.soundfont.discovery import get_fallback_soundfont
from descant.score.midi import decode_midi
from descant.score.piece import FloatArray, Piece

#: The lowest rate that FluidSynth accepts, and the polyphony of a typical hardware synthesizer.
_SAMPLE_RATE, _POLYPHONY = 8000, 64
_BYTES_PER_FRAME = 8
_BAND_EDGES_HZ = 55 * 2 ** np.arange(0, 6.1, 0.5)
#: Bars this soon after a change are not compared, as release tails ring into them.
_TAIL_SECONDS = 1.5
_FLOOR_RATIO = 1e-3  # of the loudest band's power; quieter bands count as silent
#: The most that a bar's half-octave bands may differ on average, and still sound the same.
MAX_DIFFERENCE_DECIBELS = 1.0


class BarDifference(NamedTuple):
    """The largest difference, the bar that has it, and the number of bars compared."""

    decibels: float
    bar_number: int
    bar_count: int


def render_samples(data: bytes, seconds: float, directory: Path) -> FloatArray:
    """Render a MIDI file in one pass, with the small soundfont and no effects, as [samples, 2].

    Only `seconds` are read, as FluidSynth never stops if a note is never released.
    """
    if not (command := which("fluidsynth")):
        raise DescantError("Rendering needs the fluidsynth command; install it, or render 0 files.")
    (midi_path := directory / "render.mid").write_bytes(data)
    options = ["-niq", "-R0", "-C0", "-r", str(_SAMPLE_RATE), "-O", "float", "-T", "raw", "-F", "-"]
    options += ["-z", "4096", "-o", f"synth.polyphony={_POLYPHONY}"]
    arguments = [command, *options, str(get_fallback_soundfont()), str(midi_path)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        output = process.stdout.read(_BYTES_PER_FRAME * round(seconds * _SAMPLE_RATE))
        process.kill()
    return np.frombuffer(output, np.float32).reshape(-1, 2).astype(float)


def _compute_band_powers(samples: FloatArray, start_seconds: float, seconds: float) -> FloatArray:
    start = round(start_seconds * _SAMPLE_RATE)
    excerpt = np.zeros((max(round(seconds * _SAMPLE_RATE), 1), 2))
    available = samples[start : start + len(excerpt)]
    excerpt[: len(available)] = available
    powers = np.abs(np.fft.rfft(excerpt * np.hanning(len(excerpt))[:, None], axis=0)) ** 2
    edges = np.searchsorted(np.fft.rfftfreq(len(excerpt), 1 / _SAMPLE_RATE), _BAND_EDGES_HZ)
    return np.asarray(np.add.reduceat(powers, edges.clip(max=len(powers) - 1)))


def measure_difference(
    trial: Trial, case: OperationCase, old_data: bytes, new_data: bytes, directory: Path
) -> BarDifference | None:
    """Find the bar that differs most among those that should sound as they did, if any should."""
    old_piece = trial.piece
    new_starts = _locate_unchanged_bars(trial, case, decode_midi(new_data))
    if not new_starts:
        return None
    old_lines = old_piece.convert_to_seconds(old_piece.bars.line_ticks)
    bar_seconds = np.diff(old_lines)
    old_seconds = max(old_lines[bar + 1] for bar, _ in new_starts)
    old_samples = render_samples(old_data, old_seconds + 1, directory)
    if len(old_samples) < _SAMPLE_RATE:  # FluidSynth cannot read the original
        return None
    new_seconds = max(start + bar_seconds[bar] for bar, start in new_starts)
    new_samples = render_samples(new_data, new_seconds + 1, directory)
    powers = np.array([
        [
            _compute_band_powers(old_samples, old_lines[bar], bar_seconds[bar]),
            _compute_band_powers(new_samples, new_start, bar_seconds[bar]),
        ]
        for bar, new_start in new_starts
    ])  # fmt: skip
    levels = 10 * np.log10(powers + _FLOOR_RATIO * powers.max() + 1e-12)
    differences = np.abs(levels[:, 0] - levels[:, 1]).mean(axis=(1, 2))
    bar_number = old_piece.bars.get_number(new_starts[differences.argmax()][0])
    return BarDifference(round(float(differences.max()), 3), bar_number, len(new_starts))


def _locate_unchanged_bars(
    trial: Trial, case: OperationCase, new_piece: Piece
) -> list[tuple[int, float]]:
    """List the index of each bar that should sound as it did, with its new start in seconds.

    A bar into which a changed note rings is left out.
    """
    old_piece = trial.piece
    old_lines = old_piece.convert_to_seconds(old_piece.bars.line_ticks)
    if case.keeps_sound:
        starts = old_lines[:-1] + _get_first_onset(new_piece) - _get_first_onset(old_piece)
        return [(bar, start) for bar, start in enumerate(starts.tolist()) if start >= 0]
    changed = [] if case.bar_order else list(filter(case.is_inside, trial.playback.notes))
    if len(changed) == len(trial.playback.notes):
        return []
    order = case.bar_order or range(len(old_piece.bars))
    new_lines = new_piece.convert_to_seconds(new_piece.bars.line_ticks).tolist()
    first_changed_tick = min([trial.get_tick(trial.start_bar), *(note.start for note in changed)])
    last_changed_tick = max([trial.get_tick(trial.end_bar + 1), *(note.end for note in changed)])
    find_ringing_end = cache(partial(_find_ringing_end, trial))
    new_starts = []
    run_start_tick, previous_bar = 0, None if order[0] else -1
    for index, bar in enumerate(order[: len(new_piece.bars) - 1]):
        if bar is not None:
            if previous_bar != bar - 1:
                run_start_tick = trial.get_tick(bar)
            if not case.bar_order and trial.get_tick(bar + 1) > first_changed_tick:
                run_start_tick = last_changed_tick
            ringing_seconds = old_piece.convert_to_seconds(find_ringing_end(run_start_tick))
            if not run_start_tick or old_lines[bar] >= ringing_seconds + _TAIL_SECONDS:
                new_starts.append((bar, new_lines[index]))
        previous_bar = bar
    return new_starts


def _get_first_onset(piece: Piece) -> float:
    return float(piece.convert_to_seconds(min(part.notes["start"][0] for part in piece.parts)))


def _find_ringing_end(trial: Trial, tick: int) -> int:
    """Find when the last of the notes that start before `tick` stops sounding."""
    piece = trial.piece
    ends = [piece.compute_sounding_ends(part)[part.notes["start"] < tick] for part in piece.parts]
    return max(tick, int(np.concatenate(ends).max(initial=0)))
