"""Section estimation: cut where the texture changes or a repeat starts or ends, then label."""

from collections import Counter
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from descant.score.analysis.frames import BeatFrames
from descant.score.analysis.markers import read_section_markers
from descant.score.analysis.modulation import estimate_modulation_bars, get_signature_changes
from descant.score.graph import Section, format_letter
from descant.score.piece import FloatArray, IntArray, Piece

_MAX_SECTION_BARS = 20
#: The cost of a section of each length in bars, in standard deviations of novelty.
_LENGTH_COSTS = {8: 0.4, 16: 1.0, 12: 1.1, 4: 1.6, 6: 1.9, 10: 1.6, 9: 1.8, 2: 3.0, 1: 4.5, 3: 3.5}
_OTHER_LENGTH_COST = 2.4
#: First and last sections often have irregular lengths.
_MAX_OUTER_LENGTH_COST = 1.2
#: Sections above this mean cosine similarity share a letter.
_MIN_GROUP_SIMILARITY = 0.62
#: Repeats are sought within these distances, so that time is linear in the piece's length.
_MAX_LAG_BARS, _MAX_LAG_SECTIONS = 400, 50
#: Added to the novelty where the notes change key, and where a key or time signature does.
_MODULATION_BONUS, _SIGNATURE_BONUS = 2.0, 100.0
_MIN_SIGNATURE_BARS = 4
_BASS_WEIGHT = 0.8
#: The share of the piece's mean bar that is subtracted from every bar's features.
_CENTERING_SHARE = 0.7
_REPEAT_WEIGHT, _SHORT_TEXTURE_WEIGHT, _LONG_TEXTURE_WEIGHT = 0.6, 0.4, 0.3
_SHORT_WINDOW_BARS, _LONG_WINDOW_BARS = 2, 4
#: A section has the melody if it plays in more than this share of its bars.
_MIN_MELODY_SHARE = 0.4
_CHORUS_BONUS_PER_REPEAT, _MAX_COUNTED_REPEATS = 0.1, 4
_EPSILON = 1e-9

type BarSpan = tuple[int, int]


def estimate_sections(
    piece: Piece, frames: BeatFrames, roles: tuple[str, ...]
) -> tuple[Section, ...]:
    """Estimate the sections of `piece`. Markers that name sections take precedence."""
    bars = piece.bars
    note_counts = np.stack(
        [
            np.bincount(bars.get_index_at(part.notes["start"]), minlength=len(bars))
            for part in piece.parts
        ],
        axis=1,
    )
    features = _compute_bar_features(piece, frames)
    marked_names = read_section_markers(piece)
    signature_bars = [index for index in _find_signature_bars(piece) if index > bars.has_pickup]
    if marked_names:
        boundaries = sorted({0, *marked_names, *signature_bars, len(bars)})
    else:
        novelty = _compute_novelty(features, note_counts)
        novelty[estimate_modulation_bars(piece, frames)] += _MODULATION_BONUS
        novelty[signature_bars] += _SIGNATURE_BONUS
        first_bar = int(bars.has_pickup)  # a pickup joins the first section, whatever its length
        boundaries = [0, *(first_bar + end for end in _select_boundaries(novelty[first_bar:])[1:])]
    spans = list(pairwise(boundaries))
    groups = _group_spans(features, spans)
    names = _name_sections(spans, groups, note_counts, np.array(roles) == "melody")
    sections = []
    marked_name = ""
    for (start, end), group, name in zip(spans, groups, names, strict=True):
        marked_name = marked_names.get(start, marked_name)
        sections.append(Section(marked_name or name, format_letter(group), start, end))
    return tuple(sections)


def _find_signature_bars(piece: Piece) -> list[int]:
    """Find the bars at which a new key signature or meter starts and lasts a section's length."""
    meters = piece.bars.meters
    meter_bars = [index for index in range(1, len(meters)) if meters[index] != meters[index - 1]]
    bar_indices = _select_lasting(list(get_signature_changes(piece)), piece)
    # A short run of another meter, such as a pickup or one bar of 2/4, starts no section.
    lasting_bars = _select_lasting([0, *meter_bars], piece)
    return bar_indices + [new for old, new in pairwise(lasting_bars) if meters[new] != meters[old]]


def _select_lasting(start_bars: list[int], piece: Piece) -> list[int]:
    spans = pairwise([*start_bars, len(piece.bars)])
    return [start for start, end in spans if end - start >= _MIN_SIGNATURE_BARS]


def _l2_normalize(rows: FloatArray) -> FloatArray:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _EPSILON))


def _compute_bar_features(piece: Piece, frames: BeatFrames) -> FloatArray:
    """Compute a unit vector for each bar from its harmony, bass and melody, beat by beat."""
    bar_indices = piece.bars.get_index_at(piece.bars.beat_ticks[:-1])
    beat_in_bar = (np.arange(len(bar_indices)) - np.searchsorted(bar_indices, bar_indices)) % 4
    layers = []
    for chroma, weight in (
        (frames.accompaniment, 1),
        (frames.bass, _BASS_WEIGHT),
        (frames.melody, 1),
    ):
        table = np.zeros((len(piece.bars), 4, 12))
        np.add.at(table, (bar_indices, beat_in_bar), chroma)
        rows = _l2_normalize(table.reshape(len(table), -1))
        layers.append(weight * _l2_normalize(rows - _CENTERING_SHARE * rows.mean(axis=0)))
    return _l2_normalize(np.hstack(layers))


def _compute_contrast(rows: FloatArray, window_bars: int) -> FloatArray:
    """Compute the squared distance between the mean `rows` before and after each bar line."""
    sums = np.cumsum(np.pad(rows, ((window_bars + 1, window_bars), (0, 0)), "edge"), axis=0)
    means = (sums[window_bars:] - sums[:-window_bars]) / window_bars
    return np.asarray(np.square(means[window_bars:] - means[:-window_bars]).sum(axis=1))


def _standardize_contrast(squared_distances: FloatArray) -> FloatArray:
    distances = np.sqrt(squared_distances)
    return np.asarray((distances - distances.mean()) / (distances.std() + 1e-6))


def _compute_texture(note_counts: IntArray) -> FloatArray:
    return np.asarray(np.sqrt(note_counts / (note_counts.max(axis=0) + _EPSILON)))


def _compute_novelty(features: FloatArray, note_counts: IntArray) -> FloatArray:
    """Score each bar line as a section boundary."""
    bar_count = len(features)
    # Structure features (Serra et al. 2012): each bar's similarity to the bars one lag away.
    repeat_contrast = np.zeros(bar_count + 1)
    for lag in range(2, min(bar_count, _MAX_LAG_BARS)):
        similarities = np.einsum("ij,ij->i", features[lag:], features[:-lag]).clip(0) ** 3
        columns = np.zeros((bar_count, 2))
        columns[lag:, 0] = columns[:-lag, 1] = similarities
        repeat_contrast += _compute_contrast(columns, _LONG_WINDOW_BARS)
    novelty = _REPEAT_WEIGHT * _standardize_contrast(repeat_contrast)
    texture = _compute_texture(note_counts)
    for window_bars, weight in (
        (_SHORT_WINDOW_BARS, _SHORT_TEXTURE_WEIGHT),
        (_LONG_WINDOW_BARS, _LONG_TEXTURE_WEIGHT),
    ):
        contrast = sum(_compute_contrast(column[:, None], window_bars) for column in texture.T)
        novelty += weight * _standardize_contrast(np.asarray(contrast))
    return novelty


def _select_boundaries(novelty: FloatArray) -> list[int]:
    """Select the bar lines that maximize `novelty` less the sections' length costs."""
    bar_count = len(novelty) - 1
    gains = [*novelty[:-1].tolist(), 0.0]
    path_scores, previous = [0.0] * (bar_count + 1), [0] * (bar_count + 1)

    def get_length_cost(start: int, end: int) -> float:
        cost = _LENGTH_COSTS.get(end - start, _OTHER_LENGTH_COST)
        return min(cost, _MAX_OUTER_LENGTH_COST) if start == 0 or end == bar_count else cost

    for end in range(1, bar_count + 1):
        path_scores[end], previous[end] = max(
            (path_scores[start] + gains[end] - get_length_cost(start, end), start)
            for start in range(max(end - _MAX_SECTION_BARS, 0), end)
        )
    boundaries = [bar_count]
    while boundaries[-1]:
        boundaries.append(previous[boundaries[-1]])
    return boundaries[::-1]


def _group_spans(features: FloatArray, spans: list[BarSpan]) -> list[int]:
    """Number `spans` so that those with similar `features` share a number."""
    groups: list[int] = []
    for index, (start, end) in enumerate(spans):
        best_similarity = _MIN_GROUP_SIMILARITY
        group = max(groups, default=-1) + 1
        for other_index in range(max(index - _MAX_LAG_SECTIONS, 0), index):
            other_start, other_end = spans[other_index]
            shorter, longer = sorted((end - start, other_end - other_start))
            if 2 * shorter >= longer:
                product = np.vdot(features[start:][:shorter], features[other_start:][:shorter])
                if product / shorter > best_similarity:
                    best_similarity, group = float(product / shorter), groups[other_index]
        groups.append(group)
    return groups


def _name_sections(
    spans: list[BarSpan], groups: list[int], note_counts: IntArray, is_melody: NDArray[np.bool_]
) -> list[str]:
    """Name the fullest repeated group the chorus, and a late unrepeated one a bridge."""
    melody_counts = note_counts[:, is_melody] if is_melody.any() else note_counts
    is_melody_bar = melody_counts.sum(axis=1) > 0
    has_melody = [is_melody_bar[start:end].mean() > _MIN_MELODY_SHARE for start, end in spans]
    fullness = _compute_texture(note_counts).sum(axis=1)
    span_fullness = np.array([fullness[start:end].mean() for start, end in spans])
    repeat_counts = Counter(np.array(groups)[has_melody].tolist())
    chorus_scores = {
        group: span_fullness[np.equal(groups, group)].mean()
        * (1 + _CHORUS_BONUS_PER_REPEAT * min(count, _MAX_COUNTED_REPEATS))
        for group, count in list(repeat_counts.items())[1:]  # the first group is the verse
        if count > 1
    }
    chorus_group = max(chorus_scores, key=chorus_scores.__getitem__, default=None)
    names: list[str] = []
    for index, group in enumerate(groups):
        if not any(has_melody[: index + 1]):
            names.append("intro")
        elif not has_melody[index]:
            names.append("interlude" if any(has_melody[index:]) else "outro")
        elif group == chorus_group:
            names.append("chorus")
        elif repeat_counts[group] > 1 or len(spans) < 3 or "verse" not in names:
            names.append("verse")
        elif index == len(spans) - 1:
            names.append("outro")
        else:
            names.append("bridge" if 3 * index > len(spans) else "verse")
    return names
