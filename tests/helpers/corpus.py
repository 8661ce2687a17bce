"""Quantized scores, segments and a small corpus, built from synthetic songs."""

from dataclasses import replace

import numpy as np

from descant.corpus.songs import Song
from descant.models.checkpoint import SHIPPED_WEIGHTS_DIRECTORY, load_checkpoint
from descant.models.composer.segment import Segment
from descant.models.composer.segment_encoding import encode_segments
from descant.models.representation.quantize import quantize_piece
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.midi import decode_midi
from tests.helpers.songs import build_band_song, build_midi_bytes, build_scale


def load_shipped_checkpoint(kind):
    return load_checkpoint(SHIPPED_WEIGHTS_DIRECTORY / f"{kind}.safetensors")


def quantize_midi(midi):
    return quantize_piece(*ensure_parse_graph(decode_midi(midi)))


def build_segment(score, voice_index, measures, **changes):
    """Build a segment of `measures` with no context, but for the fields in `changes`."""
    zeros = np.zeros(len(measures), np.int64)
    voice = score.voices[voice_index]
    return replace(
        Segment(score, voice, np.array(measures), [], zeros - 1, zeros, zeros), **changes
    )


def encode_segment(segment, max_events=None):
    """Return the features and the events of `segment`."""
    return encode_segments([segment]).encode_events(max_events)[:2]


def find_artist_in_split(split):
    names = (f"band{number}" for number in range(1000))
    return next(name for name in names if Song(None, name, "").split == split)


def write_midi_collection(directory):
    """Write five usable songs in three splits, and one of each kind that a corpus drops."""
    train, validation, test = map(find_artist_in_split, ("train", "validation", "test"))
    files = {
        f"jazz/{train}/one.mid": build_band_song(1),
        f"jazz/{train}/two.MID": build_band_song(2, shift=2),
        f"{validation}/three.mid": build_band_song(3),
        f"{test}/four.mid": build_band_song(4),
        f"{test}/late.mid": build_band_song(5, late_beats=2),
        f"{test}/copy.mid": build_band_song(1, shift=4),
        "broken.mid": b"MThd",
        "short.mid": build_midi_bytes(build_scale(4)),
        "rubato.mid": build_band_song(6, jitter_beats=1),
    }
    for name, midi in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(midi)
    return directory
