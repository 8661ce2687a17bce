"""Statistics of a whole song's arrangement, form and performance. None depends on its length."""

import numpy as np

from descant.evaluation.music.excerpts import (
    MEASURE,
    PITCH,
    PROGRAM,
    ROLE,
    VELOCITY,
    VOICE,
    Excerpt,
)
from descant.evaluation.music.statistics import NamedValues, find_melody, hash_measures
from descant.models.composer.segment import BASS, DRUMS
from descant.score import events as midi_events
from descant.score.piece import Piece

WINDOW_MEASURES = 4
#: A controller that takes this many values on a channel is played, and not only set up.
_MIN_CONTROLLER_VALUES = 4
_MODULATION = 1
_MIN_THROUGHOUT_SHARE = 0.9  # of the windows in which a part plays


def compute_song_statistics(song: Excerpt, piece: Piece) -> dict[str, float]:
    """Compute the statistics of `song`, which is all of the cleaned `piece`."""
    values = (*_compute_arrangement_statistics(song), *_compute_performance_statistics(piece))
    return {name: float(value) for name, value in values}


def _compute_arrangement_statistics(song: Excerpt) -> NamedValues:
    notes, measure_count = song.notes, len(song.times) - 1
    voices = [notes[notes[:, VOICE] == voice] for voice in np.unique(notes[:, VOICE])]
    windows = notes[:, MEASURE] // WINDOW_MEASURES
    note_counts = np.array(
        [
            np.bincount(voice[:, MEASURE] // WINDOW_MEASURES, minlength=windows.max() + 1)
            for voice in voices
        ]
    )
    is_playing = note_counts > 0
    window_densities = note_counts.sum(axis=0)
    middle = len(window_densities) // 2
    yield "parts", len(voices)
    yield "programs", len(np.unique(notes[notes[:, ROLE] != DRUMS, PROGRAM]))
    yield "windows in which a part plays", is_playing.mean()
    yield "parts that play throughout", np.mean(is_playing.mean(axis=1) > _MIN_THROUGHOUT_SHARE)
    yield "distinct lineups per window", np.unique(is_playing, axis=1).shape[1] / len(is_playing.T)
    yield "parts in the first window", is_playing[:, windows.min()].mean()
    yield "density variation by window", window_densities.std() / window_densities.mean()
    yield "density in the second half", window_densities[middle:].sum() / len(notes)
    window_velocities = np.bincount(windows, notes[:, VELOCITY]) / window_densities.clip(1)
    yield "velocity variation by window", window_velocities[window_densities > 0].std()
    distinct_shares = [
        len(set(hashes := hash_measures(voice, voice[:, PITCH]))) / len(hashes) for voice in voices
    ]
    yield "distinct bars of a part", np.mean(distinct_shares)
    for name, role in (("bass", BASS), ("drums", DRUMS)):
        role_measures = np.unique(notes[notes[:, ROLE] == role, MEASURE])
        yield f"bars with {name}", len(role_measures) / measure_count
    if (melody := find_melody(song)) is not None:
        melody_windows = melody[:, MEASURE] // WINDOW_MEASURES
        mean_pitches = [
            melody[melody_windows == window, PITCH].mean() for window in set(melody_windows)
        ]
        yield "bars with the melody", len(np.unique(melody[:, MEASURE])) / measure_count
        yield "bars before the melody", melody[0, MEASURE] - notes[:, MEASURE].min()
        yield "bars after the melody", notes[:, MEASURE].max() - melody[-1, MEASURE]
        yield "melody register variation by window", np.std(mean_pitches)


def _compute_performance_statistics(piece: Piece) -> NamedValues:
    values_by_message: dict[bytes, set[bytes]] = {}
    for event in piece.events:
        if event.channel is not None:
            prefix_size = 2 if event.data[0] & 0xF0 == midi_events.CONTROL else 1
            values_by_message.setdefault(event.data[:prefix_size], set()).add(event.data)
    channels = [part.channel for part in piece.parts if not part.is_drum]

    def compute_played_share(status: int, *controller: int) -> float:
        messages = (bytes([status | channel, *controller]) for channel in channels)
        counts = np.array([len(values_by_message.get(message, ())) for message in messages])
        return float(np.sum(counts >= _MIN_CONTROLLER_VALUES) / max(len(channels), 1))

    yield "parts with pitch bends", compute_played_share(midi_events.BEND)
    yield "parts with swells", compute_played_share(midi_events.CONTROL, midi_events.EXPRESSION)
    yield "parts with vibrato", compute_played_share(midi_events.CONTROL, _MODULATION)
