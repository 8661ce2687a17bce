"""Measure whether the notes meet the stated controls, reading files back with pretty_midi.

- Tempo, meter: the file has one of each, and it is the one asked for.
- Length: the last note ends on the last bar line.
- Line-up: each instrument asked for, and no other, has notes, all within its range.
- Cadence: the lowest pitch of the last chord and the melody's last note are the tonic.
- Key: Krumhansl-Schmuckler on duration-weighted pitch classes, in pieces of 32 bars or more.
- Droning: the largest share of those pitch classes' time that one of them takes.
- Form, in the same pieces: the opening has fewer notes a bar than the body, and sections with one
  letter share more notes (Jaccard) than sections with different ones.
"""

import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pretty_midi
from numpy.random import Generator

from descant.corpus.songs import Song
from descant.score.analysis.key import KEYS, correlate_key_profiles
from descant.score.instruments import DRUM_KIT_PROGRAM, INSTRUMENTS
from descant.score.theory import Key, Meter
from descant.store.store import Store
from descant.tools.base import Caller, Result
from descant.tools.generate.tool import music_generate
from descant.utils.progress_bar import track_progress

METERS = ("2/4", "3/4", "4/4", "5/4", "6/8", "12/8")
_MIN_BARS_FOR_KEY_AND_FORM = 32
_EARLY_SECONDS = 0.005  # a note this early still belongs to the next bar
_END_TOLERANCE_SECONDS = 0.01
_BAR_COUNT_TOLERANCE = 0.01
_TEMPO_TOLERANCE = 0.01


def sample_controls(rng: Generator) -> dict[str, Any]:
    """Sample controls.

    Drums, which would be rare among so many instruments, join half of the ensembles.
    """
    instrument_count = int(rng.integers(1, 9))
    drums = ["drums"] if instrument_count > 1 and rng.random() < 0.5 else []
    pitched = [name for name, instrument in INSTRUMENTS.items() if instrument.kind != "drums"]
    return {
        "tempo": int(rng.integers(50, 201)),
        "key": str(KEYS[rng.integers(len(KEYS))]),
        "meter": str(rng.choice(METERS)),
        "bars": int(rng.integers(4, 201)),
        "instruments": rng.choice(pitched, instrument_count - len(drums), replace=False).tolist()
        + drums,
        "seed": int(rng.integers(1_000_000)),
    }


def measure_controls(controls: dict[str, Any], result: Result) -> dict[str, float]:
    """Measure one piece: 1 or 0 for a check, or a share."""
    midi = pretty_midi.PrettyMIDI(io.BytesIO(Path(result["files"]["midi"]).read_bytes()))
    meter, key = Meter.parse(controls["meter"]), Key.parse(controls["key"])
    bar_seconds = float(meter.beats_per_bar) * 60 / controls["tempo"]
    tempos = midi.get_tempo_changes()[1] / float(meter.quarters_per_beat)
    notes = [note for track in midi.instruments if not track.is_drum for note in track.notes]
    end_seconds = max(note.end for track in midi.instruments for note in track.notes)
    requested_instruments = [INSTRUMENTS[name] for name in controls["instruments"]]
    closing_pitches = [
        note.pitch for note in notes if note.end > end_seconds - _END_TOLERANCE_SECONDS
    ]
    melody_tracks = [
        track
        for track, part in zip(midi.instruments, result["parts"], strict=False)
        if part["role"] == "melody"
    ]
    last_melody_pitches = [
        max(track.notes, key=lambda note: (note.start, note.pitch)).pitch for track in melody_tracks
    ]
    measures: dict[str, float] = {
        "tempo": len(tempos) == 1 and abs(tempos[0] - controls["tempo"]) < _TEMPO_TOLERANCE,
        "meter": [
            f"{signature.numerator}/{signature.denominator}"
            for signature in midi.time_signature_changes
        ]
        == [str(meter)],
        "length": abs(end_seconds / bar_seconds - controls["bars"]) < _BAR_COUNT_TOLERANCE,
        "lineup": len(requested_instruments) == len(midi.instruments)
        and all(
            (DRUM_KIT_PROGRAM if track.is_drum else track.program) in instrument.programs
            and all(
                instrument.min_pitch <= note.pitch <= instrument.max_pitch for note in track.notes
            )
            for instrument, track in zip(requested_instruments, midi.instruments, strict=True)
        ),
        "cadence": all(
            pitch % 12 == key.tonic for pitch in (min(closing_pitches), *last_melody_pitches)
        ),
    }
    if controls["bars"] >= _MIN_BARS_FOR_KEY_AND_FORM:
        detected_key, measures["largest_pitch_class_share"] = _measure_tonality(midi)
        measures["key"] = (detected_key.tonic, detected_key.is_minor) == (key.tonic, key.is_minor)
        measures |= _measure_form(midi, result["sections"], bar_seconds)
    return measures


def _measure_tonality(midi: pretty_midi.PrettyMIDI) -> tuple[Key, float]:
    """Return Krumhansl's key, and the largest share of the duration that a pitch class takes."""
    histogram = midi.get_pitch_class_histogram(use_duration=True)
    return KEYS[int(correlate_key_profiles(histogram).argmax())], float(
        histogram.max() / histogram.sum()
    )


def measure_real_pitch_class_share(songs: Sequence[Song]) -> float:
    """Measure the largest pitch class share over the readable songs of test artists."""
    shares = []
    for song in (song for song in songs if song.split == "test"):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            shares.append(_measure_tonality(pretty_midi.PrettyMIDI(str(song.path)))[1])
    return round(float(np.nanmean(shares)), 3)


def _measure_form(
    midi: pretty_midi.PrettyMIDI, sections: list[Result], bar_seconds: float
) -> dict[str, float]:
    def collect_notes(section: Result) -> set[tuple[int, int, int]]:
        start, end = (
            (section["bars"][0] - 1) * bar_seconds - _EARLY_SECONDS,
            section["bars"][1] * bar_seconds - _EARLY_SECONDS,
        )
        return {
            (index, round((note.start - start) / bar_seconds * 240), note.pitch)
            for index, track in enumerate(midi.instruments)
            for note in track.notes
            if start <= note.start < end
        }

    notes = [collect_notes(section) for section in sections]
    notes_per_bar = [
        len(section_notes) / (section["bars"][1] - section["bars"][0] + 1)
        for section_notes, section in zip(notes, sections, strict=True)
    ]
    shared: dict[bool, list[float]] = {True: [], False: []}
    for first, second in combinations(range(1, len(sections) - 1), 2):
        is_same_letter = sections[first]["letter"] == sections[second]["letter"]
        shared[is_same_letter].append(
            len(notes[first] & notes[second]) / len(notes[first] | notes[second])
        )
    returns, contrasts = (
        float(np.mean(shared[is_same_letter] or [np.nan])) for is_same_letter in (True, False)
    )
    return {
        "opens_thinner": notes_per_bar[0] < float(np.mean(notes_per_bar[1:-1])),
        "contrasts_and_returns": returns > contrasts,
        "notes_shared_by_returns": returns,
        "notes_shared_by_contrasts": contrasts,
    }


def evaluate_controls(piece_count: int, seed: int, model: str) -> dict[str, float]:
    """Return each measure's mean over `piece_count` pieces."""
    rng = np.random.default_rng(seed)
    rows = []
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        for _ in track_progress(range(piece_count), "Composing", piece_count):
            controls = sample_controls(rng)
            rows.append(
                measure_controls(
                    controls,
                    music_generate.run(controls | {"audio": False, "model": model}, caller),
                )
            )
            if failed_checks := [name for name, value in rows[-1].items() if not value]:
                print(f"Failed {failed_checks} with {controls}", file=sys.stderr)
    names = dict.fromkeys(name for row in rows for name in row)
    means = {
        name: round(float(np.nanmean([row.get(name, np.nan) for row in rows])), 3) for name in names
    }
    return {"pieces": piece_count, "long_pieces": sum("key" in row for row in rows), **means}
