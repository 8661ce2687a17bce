"""Detect melodies that copy the training corpus, from hashes of its four-measure windows.

A hash covers a window's onsets and its pitches relative to the first, so a transposed copy is
found. No melody can be read back from the hashes.
"""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from descant.models.representation.quantized_score import MEASURE, PITCH
from descant.score.piece import IntArray
from descant.utils.atomic_write import write_atomically

WINDOW_MEASURES = 4
#: A window with fewer notes or fewer distinct pitches is common property, and is not screened.
MIN_WINDOW_NOTES, MIN_WINDOW_PITCHES = 6, 3
SHIPPED_HASHES_PATH = Path(__file__).parents[1] / "weights" / "melody_hashes.safetensors"


def hash_windows(notes: IntArray) -> list[int]:
    """Hash each window of `notes`, rows of `Voice.notes`, that starts at a measure with a note."""
    hashes = []
    measures = notes[:, MEASURE]
    for measure in np.unique(measures).tolist():
        first_row, end_row = measures.searchsorted((measure, measure + WINDOW_MEASURES)).tolist()
        window = notes[first_row:end_row, : PITCH + 1]
        pitches = window[:, PITCH].tolist()
        if len(pitches) >= MIN_WINDOW_NOTES and len(set(pitches)) >= MIN_WINDOW_PITCHES:
            relative_window = window - (measure, 0, pitches[0])
            hashes.append(zlib.crc32(relative_window.astype(np.int8).tobytes()))
    return hashes


def save_hashes(path: Path, melodies: Iterable[IntArray]) -> int:
    """Save the distinct window hashes of `melodies` to `path`, and return their count."""
    hashes = sorted({window_hash for notes in melodies for window_hash in hash_windows(notes)})
    write_atomically(path, save({"hashes": np.array(hashes, np.uint32)}))
    return len(hashes)


@cache
def _load_hashes(path: Path) -> NDArray[np.uint32]:
    return load_file(path)["hashes"]


def is_corpus_copy(notes: IntArray, hashes_path: Path = SHIPPED_HASHES_PATH) -> bool:
    """Return whether any window of `notes` is in a melody that `hashes_path` was built from."""
    corpus_hashes, hashes = _load_hashes(hashes_path), np.array(hash_windows(notes), np.uint32)
    nearest_hashes = corpus_hashes.take(corpus_hashes.searchsorted(hashes), mode="clip")
    return bool((nearest_hashes == hashes).any())
