"""Corpus shards: `SPLIT-NNN.npz` files of concatenated arrays. Needs only numpy.

The array names in this module are the file format, and do not follow attribute renames.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from descant.errors import DescantError
from descant.models.representation.quantized_score import QuantizedScore, Voice
from descant.models.tags import TAGS
from descant.utils.atomic_write import open_atomic


def write_shard(path: Path, scores: Sequence[QuantizedScore]) -> None:
    """Write `scores` to the shard at `path`, atomically."""
    voices = [voice for score in scores for voice in score.voices]
    arrays: dict[str, Any] = {
        "vocabulary": TAGS,
        "sizes": [
            (len(score.measure_steps), len(score.section_names), len(score.voices))
            for score in scores
        ],
        "tempo": [score.tempo for score in scores],
        "minor": [score.is_minor for score in scores],
        "feel": [score.feel for score in scores],
        "tags": [score.tags for score in scores],
        "artist": [score.artist for score in scores],
        "fragment": [score.is_fragment for score in scores],
        "steps": _concatenate_int16([score.measure_steps for score in scores]),
        "groups": _concatenate_int16([score.beat_groups for score in scores]),
        "section_of": _concatenate_int16([score.section_indices for score in scores]),
        "chords": _concatenate_int16([score.chords for score in scores]),
        "names": _concatenate_int16([score.section_names for score in scores]),
        "letters": _concatenate_int16([score.section_letters for score in scores]),
        "voices": [
            (voice.role, voice.program, voice.velocity_spread, len(voice.texture), len(voice.notes))
            for voice in voices
        ],
        "textures": np.concatenate([voice.texture for voice in voices]).astype(np.int8),
        # Column-major notes compress better.
        "notes": _concatenate_int16([voice.notes for voice in voices]).T.copy(),
    }
    with open_atomic(path) as file:
        np.savez_compressed(file, **arrays)


def _concatenate_int16(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays).astype(np.int16)


def _split_rows(rows: np.ndarray, row_counts: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, np.cumsum(row_counts)[:-1])


def _build_scores(arrays: dict[str, np.ndarray]) -> list[QuantizedScore]:
    measure_counts, section_counts, voice_counts = arrays["sizes"].T
    roles, programs, velocity_spreads, texture_counts, note_counts = arrays["voices"].T
    textures = _split_rows(arrays["textures"].astype(np.int64), texture_counts)
    notes = _split_rows(np.ascontiguousarray(arrays["notes"].T, np.int32), note_counts)
    voices = map(
        Voice,
        roles.tolist(),
        programs.tolist(),
        velocity_spreads.tolist(),
        textures,
        notes,
        strict=True,
    )
    is_fragment = arrays.get("fragment", np.zeros(len(voice_counts)))  # absent up to 0.2.0
    by_measure = {
        name: _split_rows(arrays[name].astype(np.int64), measure_counts)
        for name in ("steps", "groups", "section_of", "chords")
    }
    by_section = {
        name: _split_rows(arrays[name].astype(np.int64), section_counts)
        for name in ("names", "letters")
    }
    return [
        QuantizedScore(
            measure_steps=by_measure["steps"][index],
            beat_groups=by_measure["groups"][index],
            section_indices=by_measure["section_of"][index],
            chords=by_measure["chords"][index],
            section_names=by_section["names"][index],
            section_letters=by_section["letters"][index],
            voices=[next(voices) for _ in range(voice_count)],
            tempo=float(arrays["tempo"][index]),
            is_minor=bool(arrays["minor"][index]),
            feel=int(arrays["feel"][index]),
            tags=arrays["tags"][index],
            artist=str(arrays["artist"][index]),
            is_fragment=bool(is_fragment[index]),
        )
        for index, voice_count in enumerate(voice_counts)
    ]


def read_shard(path: Path) -> list[QuantizedScore]:
    """Read the scores of the shard at `path`."""
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        scores, vocabulary = _build_scores(arrays), tuple(arrays["vocabulary"])
    except OSError, EOFError, KeyError, ValueError, BadZipFile:
        raise DescantError(f"{path} is not a shard made by `descant train corpus`.") from None
    if vocabulary != TAGS:
        raise DescantError(
            f"{path} has another tag vocabulary than Descant's; run `descant train corpus` again."
        )
    return scores


def read_split(corpus_directory: Path, split: str) -> list[QuantizedScore]:
    """Read every score of `split` ("train", "validation" or "test")."""
    paths = sorted(corpus_directory.glob(f"{split}-*.npz"))
    if not paths:
        raise DescantError(
            f"{corpus_directory} holds no {split} shards; `descant train corpus` makes them."
        )
    return [score for path in paths for score in read_shard(path)]
