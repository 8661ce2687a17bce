"""Local keys: where a piece changes key, and the key of each of its sections."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from descant.score.analysis.frames import BeatFrames
from descant.score.analysis.key import estimate_key, score_scale_fit
from descant.score.graph import Section
from descant.score.piece import FloatArray, IntArray, Piece
from descant.score.theory import Key
from descant.score.viterbi import decode_viterbi

#: The cost of a change of scale, in bars of music that lie wholly outside the current one.
#: Tuned on POP909's odd-numbered songs.
SCALE_CHANGE_COST = 0.9
#: Each key signature's major and relative minor key, as indices into `KEYS`.
_KEYS_BY_SCALE = np.array([(tonic, 12 + (tonic + 9) % 12) for tonic in range(12)])


def get_signature_changes(piece: Piece) -> dict[int, Key]:
    """Return the key signatures by the index of their bar, without restatements."""
    tolerance_ticks = piece.ticks_per_quarter // 2
    signatures = {
        int(piece.bars.get_index_at(tick + tolerance_ticks)): key
        for tick, key in piece.key_signatures
        if tick + tolerance_ticks < piece.bars.line_ticks[-1]
    }
    return dict(next(run) for _, run in groupby(signatures.items(), lambda item: item[1]))


def estimate_modulation_bars(piece: Piece, frames: BeatFrames) -> list[int]:
    """Estimate, from the notes alone, the index of each bar at which the scale changes."""
    scales = _decode_scales(_score_bar_scales(piece, frames))
    return (np.flatnonzero(np.diff(scales)) + 1).tolist()


def assign_section_keys(
    piece: Piece, frames: BeatFrames, chords: IntArray, sections: Sequence[Section]
) -> tuple[Key, tuple[Section, ...]]:
    """Return the key that lasts longest, and `sections` with any other key set.

    Each run of sections with one scale and one key signature is analyzed as a piece of its own.
    """
    start_bars = [section.start_bar for section in sections]
    scales = _decode_scales(np.add.reduceat(_score_bar_scales(piece, frames), start_bars))
    changes = get_signature_changes(piece)
    in_force = [None, *changes.values()]
    signatures = [in_force[index] for index in np.searchsorted(list(changes), start_bars, "right")]
    first_beats = np.searchsorted(piece.bars.beat_ticks, piece.bars.line_ticks)
    keys: list[Key] = []
    for (_, signature), run in groupby(zip(scales, signatures, strict=True)):
        run_sections = sections[len(keys) :][: len(list(run))]
        beats = slice(*first_beats[[run_sections[0].start_bar, run_sections[-1].end_bar]])
        key = estimate_key(frames.select_beats(beats), chords[beats], signature)
        keys += [key] * len(run_sections)
    bar_counts = Counter[Key]()
    for section, key in zip(sections, keys, strict=True):
        bar_counts[key] += section.bar_count
    main_key = max(bar_counts, key=bar_counts.__getitem__)
    return main_key, tuple(
        section if key == main_key else replace(section, key=key)
        for section, key in zip(sections, keys, strict=True)
    )


def _score_bar_scales(piece: Piece, frames: BeatFrames) -> FloatArray:
    """Compute [bars, len(KEYS)]: the share of each bar's sound that is in each key's scale."""
    first_beats = np.searchsorted(piece.bars.beat_ticks, piece.bars.line_ticks[:-1])
    return score_scale_fit(np.add.reduceat(frames.accompaniment + frames.melody, first_beats))


def _decode_scales(key_scores: FloatArray) -> IntArray:
    """Choose one of the 12 scales for each row of `key_scores` [steps, len(KEYS)]."""
    transitions = -SCALE_CHANGE_COST * (1 - np.eye(12))
    return decode_viterbi(key_scores[:, _KEYS_BY_SCALE].max(axis=2), transitions)
