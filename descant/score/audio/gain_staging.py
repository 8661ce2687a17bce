"""Equalize the loudness of parts, since soundfonts differ by many decibels on one program."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from descant.score import events as midi_events
from descant.score.audio.chunks import AudioChunk, get_synth_channel
from descant.score.audio.loudness import compute_loudness
from descant.score.audio.renderer import ChunkRenderer
from descant.score.piece import Part, Piece

_PROBE_NOTE_SECONDS = 2.4
_PROBE_SECONDS = 3.2
_PROBE_RELEASE_SECONDS = 0.3
_PROBE_DENSITY_QUANTILE = 0.6
_SETUP_SECONDS = 0.001
_MIN_NOTE_SECONDS = 0.01
_MAX_TRIM_DECIBELS = 12.0
_DECIBELS_PER_VOLUME_DECADE = 40  # General MIDI: the gain in dB is 40 log10(volume / 127).
_DEFAULT_VOLUME = 100
_ALL_SOUND_OFF = 120


def compute_volume_trims(
    piece: Piece, reference_versions: Sequence[Piece], renderer: ChunkRenderer
) -> dict[int, float]:
    """Compute a factor for each channel's volume that makes parts equally loud at equal volume.

    A part is measured in the earliest of `reference_versions` that has it, so that a later change
    to its level is heard.
    """
    earliest = {
        key: (version, part)
        for version in (piece, *reversed(reference_versions))
        for key, part in version.parts_by_sound.items()
    }
    probes = [_build_probe(*earliest[part.channel, part.program]) for part in piece.parts]
    levels = np.array(
        [compute_loudness(probe.block_powers) for probe in renderer.render_all(probes)]
    )
    decibels = (np.median(levels) - levels).clip(-_MAX_TRIM_DECIBELS, _MAX_TRIM_DECIBELS)
    factors = 10 ** (decibels / _DECIBELS_PER_VOLUME_DECADE)
    volumes = np.array(
        [
            piece.get_control_values(part, midi_events.VOLUME, 0, _DEFAULT_VOLUME)
            for part in piece.parts
        ]
    )
    factors *= 127 / max(float((factors * volumes).max()), 127)
    return {part.channel: float(factor) for part, factor in zip(piece.parts, factors, strict=True)}


def _build_probe(piece: Piece, part: Part) -> AudioChunk:
    """Build a dry excerpt of `part` with a typical note density, at its mean velocity."""
    starts = piece.convert_to_seconds(part.notes["start"])
    ends = piece.convert_to_seconds(piece.compute_sounding_ends(part))
    note_counts = np.searchsorted(starts, starts + _PROBE_NOTE_SECONDS) - np.arange(len(starts))
    first_index = np.argsort(note_counts, kind="stable")[int(len(starts) * _PROBE_DENSITY_QUANTILE)]
    excerpt = slice(first_index, first_index + note_counts[first_index])
    velocities = part.notes["velocity"]
    scaled_velocities = velocities[excerpt] * velocities.mean() / velocities[excerpt].mean()
    channel = get_synth_channel(part)
    control_status = midi_events.CONTROL | channel
    messages = [
        (0.0, bytes([midi_events.PROGRAM | channel, part.program])),
        (0.0, bytes([control_status, midi_events.REVERB, 0])),
        (_PROBE_NOTE_SECONDS + _PROBE_RELEASE_SECONDS, bytes([control_status, _ALL_SOUND_OFF, 0])),
    ]
    for start, end, pitch, velocity in zip(
        (starts[excerpt] - starts[first_index]).tolist(),
        (ends[excerpt] - starts[first_index]).tolist(),
        part.notes["pitch"][excerpt].tolist(),
        scaled_velocities.clip(1, 127).astype(int).tolist(),
        strict=True,
    ):
        end = min(max(end, start + _MIN_NOTE_SECONDS), _PROBE_SECONDS)
        messages += [
            (start + _SETUP_SECONDS, bytes([midi_events.NOTE_ON | channel, pitch, velocity])),
            (end, bytes([midi_events.NOTE_OFF | channel, pitch, 0])),
        ]
    return AudioChunk((tuple(sorted(messages, key=itemgetter(0))),), _PROBE_SECONDS)
