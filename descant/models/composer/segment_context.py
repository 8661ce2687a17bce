"""The features that hold before any note of a segment is known, for many segments at once.

The segments' scores are concatenated, so that the number of numpy calls does not grow with theirs.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from descant.models.composer.segment import (
    BASS,
    DRUM_PROGRAM,
    DRUMS,
    KICKS,
    MEASURE_INPUTS,
    MELODY,
    NO_PITCH_CLASS,
    ONSET_MASKS,
    SNARES,
    Segment,
)
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import (
    LENGTH_CLASS_STEPS,
    MAX_MEASURE_BEATS,
    MAX_MEASURE_STEPS,
    PEDAL,
    STEPS_PER_BEAT,
    VELOCITY,
)
from descant.score.graph import SECTION_KINDS
from descant.score.piece import IntArray

#: The columns of `SegmentContext.timelines`.
MELODY_PITCH, BASS_PITCH, SOUNDING_CLASSES = range(3)
_KICK_MASK, _SNARE_MASK, _BASS_MASK, _MELODY_MASK, _OTHER_MASK, _CHORD_MASK = range(6)
_MAX_NOTE_STEPS = int(LENGTH_CLASS_STEPS[-1])
#: Notes that start this many measures before a segment can still sound in it.
_LOOKBEHIND_MEASURES = _MAX_NOTE_STEPS // MAX_MEASURE_STEPS
_PROGRAMS_PER_FAMILY = 8
_BEAT_BITS = 1 << np.arange(0, MAX_MEASURE_STEPS, STEPS_PER_BEAT)
_MAX_MEASURE_INPUTS = np.array(list(MEASURE_INPUTS.values())) - 1
#: For each length class, the exponent of the largest power of two that is not above its steps.
_LENGTH_LEVELS = np.log2(LENGTH_CLASS_STEPS).astype(np.int64)


class SegmentContext(NamedTuple):
    """Each table has a row for every measure of every segment, in encoding order."""

    segment_indices: IntArray
    indices: IntArray  # in `Segment.measures`
    measures: IntArray  # in the score
    inputs: IntArray  # [rows, `MEASURE_INPUTS`]
    steps: IntArray
    times: IntArray  # in steps from the segment's start
    chords: IntArray  # [rows, beats], then the next measure's beats
    onset_masks: IntArray  # [rows, `ONSET_MASKS`], each a bit for each step
    timelines: IntArray  # [rows, steps, 3]: two pitches or 0, and pitch classes as bits
    reference_measures: IntArray  # in the score, or -1
    reference_chords: IntArray  # [rows, beats]
    reference_steps: IntArray  # 0 for no reference


def concatenate_ints(arrays: Iterable[IntArray]) -> IntArray:
    return np.concatenate(list(arrays), dtype=np.int64)


def compute_offsets(counts: Sequence[int] | IntArray) -> IntArray:
    """Compute where each of consecutive runs of `counts` items starts."""
    return np.cumsum(counts) - counts


class _ContextBuilder:
    """`rows` index the concatenated scores' measures. `owners` has each row's segment index."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments, self.scores = segments, [segment.score for segment in segments]
        measure_counts = [len(score.measure_steps) for score in self.scores]
        self.score_offsets = compute_offsets(measure_counts)
        self.score_steps = concatenate_ints(score.measure_steps for score in self.scores)
        self.score_chords = concatenate_ints(score.chords for score in self.scores)
        row_counts = [len(segment.measures) for segment in segments]
        self.owners = np.repeat(np.arange(len(segments)), row_counts)
        self.first_rows = compute_offsets(row_counts)
        self.indices = concatenate_ints(np.array(segment.encoding_order) for segment in segments)
        self.order = self.first_rows[self.owners] + self.indices
        self.measures = self.gather_field("measures")
        self.rows = self.score_offsets[self.owners] + self.measures
        self.measures_left = np.array(measure_counts)[self.owners] - self.measures - 1
        self.is_loop = np.array([score.is_loop for score in self.scores])[self.owners]

    def gather_field(self, name: str) -> IntArray:
        """Gather the per-measure field `name` of the segments, in encoding order."""
        values = concatenate_ints(getattr(segment, name) for segment in self.segments)
        return values.take(self.order)

    def build_context(self) -> SegmentContext:
        rows, steps = self.rows, self.score_steps[self.rows]
        next_rows = np.where(self.measures_left, rows + 1, rows - self.measures * self.is_loop)
        chords = np.hstack([self.score_chords[rows], self.score_chords[next_rows]])
        onset_masks, timelines = self.compute_voice_features()
        previous_chords = np.hstack(
            [self.score_chords[rows - (self.measures > 0), -1:], chords[:, : MAX_MEASURE_BEATS - 1]]
        )
        is_changed = chords[:, :MAX_MEASURE_BEATS] != previous_chords
        onset_masks[:, _CHORD_MASK] = is_changed @ _BEAT_BITS
        steps_in_time_order = np.empty_like(steps)
        steps_in_time_order[self.order] = steps
        times = compute_offsets(steps_in_time_order)
        reference = self.gather_field("reference")
        reference_rows = rows - self.measures + reference
        return SegmentContext(
            segment_indices=self.owners,
            indices=self.indices,
            measures=self.measures,
            inputs=self.compute_measure_inputs(chords),
            steps=steps,
            times=times[self.order] - times[self.first_rows][self.owners],
            chords=chords,
            onset_masks=onset_masks,
            timelines=timelines,
            reference_measures=reference,
            reference_chords=self.score_chords[reference_rows],
            reference_steps=np.where(reference >= 0, self.score_steps[reference_rows], 0),
        )

    def compute_voice_features(self) -> tuple[IntArray, IntArray]:
        """Compute the onset masks and the timelines of the context voices."""
        first_measures = np.minimum.reduceat(self.measures, self.first_rows)
        end_measures = np.maximum.reduceat(self.measures, self.first_rows) + 1
        note_groups, voice_rows = [np.zeros((0, PEDAL + 1), np.int64)], [(0, 0, 0)]
        for index, segment in enumerate(self.segments):
            window = int(first_measures[index]) - _LOOKBEHIND_MEASURES, int(end_measures[index])
            roles = set()
            for voice in reversed(segment.context_voices):  # A role's last voice gives its line.
                if len(notes := voice.select_measures(*window)):
                    note_groups.append(notes)
                    voice_rows.append((index, voice.role, voice.role not in roles))
                    roles.add(voice.role)
        measures, onsets, pitches, lengths = concatenate_ints(note_groups)[:, :VELOCITY].T
        owners, roles, is_line = np.repeat(voice_rows, list(map(len, note_groups)), 0).T
        note_rows = self.score_offsets[owners] + measures
        is_pitched = roles != DRUMS

        masks = np.select(
            [roles == MELODY, roles == BASS, is_pitched, pitches <= KICKS[-1]],
            [_MELODY_MASK, _BASS_MASK, _OTHER_MASK, _KICK_MASK],
            _SNARE_MASK,
        )
        onset_masks = np.zeros((len(self.score_steps), len(ONSET_MASKS)), np.int64)
        bits = (is_pitched | (pitches <= SNARES[-1])).astype(np.int64) << onsets
        np.bitwise_or.at(onset_masks.ravel(), note_rows * len(ONSET_MASKS) + masks, bits)

        # Each segment gets a window of one time axis, with a margin that no note crosses.
        score_times = np.append(0, self.score_steps.cumsum())
        first_times = score_times[
            self.score_offsets + np.maximum(first_measures - _LOOKBEHIND_MEASURES, 0)
        ]
        sizes = score_times[self.score_offsets + end_measures] - first_times + _MAX_NOTE_STEPS
        shifts = compute_offsets(sizes) - first_times
        starts = score_times[note_rows] + shifts[owners] + onsets
        timelines = np.empty((sizes.sum(), 3), np.int16)
        for column, role in ((MELODY_PITCH, MELODY), (BASS_PITCH, BASS)):
            line = np.flatnonzero((roles == role) & (is_line > 0))
            timelines[:, column] = _draw_line(
                starts[line], lengths[line], pitches[line], len(timelines)
            )
        timelines[:, SOUNDING_CLASSES] = _draw_pitch_classes(
            starts[is_pitched], lengths[is_pitched], pitches[is_pitched], len(timelines)
        )
        times = score_times[self.rows] + shifts[self.owners]
        step_indices = times[:, None] + np.arange(MAX_MEASURE_STEPS)
        return onset_masks[self.rows], timelines.take(step_indices, 0)

    def compute_measure_inputs(self, chords: IntArray) -> IntArray:
        """Compute the table [rows, `MEASURE_INPUTS`]. `chords` is that of `SegmentContext`."""
        scores, owners, rows = self.scores, self.owners, self.rows
        constants = [_compute_segment_inputs(segment) for segment in self.segments]
        constant_columns = np.array([list(inputs.values()) for inputs in constants])[owners].T
        section_counts = [len(score.section_names) for score in scores]
        first_sections = compute_offsets(section_counts)
        score_sections = concatenate_ints(score.section_indices for score in scores)
        score_sections += first_sections.repeat([len(score.measure_steps) for score in scores])
        sections = score_sections[rows]
        names = concatenate_ints(score.section_names for score in scores)
        is_last_section = sections + 1 == (first_sections + section_counts)[owners]
        closing_names = np.where(self.is_loop, names[first_sections[owners]], len(SECTION_KINDS))
        textures = concatenate_ints(segment.voice.texture for segment in self.segments)[sections]
        roots = np.where(chords == score_layout.NO_CHORD, NO_PITCH_CLASS, chords % 12)
        suffix_starts = np.array(
            [
                len(segment.measures) - segment.suffix_count if segment.suffix_count else 0
                for segment in self.segments
            ]
        )
        index_in_section = rows - score_sections.searchsorted(sections)
        values = {
            **dict(zip(constants[0], constant_columns, strict=True)),
            **dict(zip(score_layout.TEXTURE_EDGES, textures.T, strict=True)),
            "half beats": -(-self.score_steps[rows] // (STEPS_PER_BEAT // 2)),
            "later beat group": concatenate_ints(score.beat_groups for score in scores)[rows],
            "section": names[sections],
            "next section": np.where(
                is_last_section, closing_names, names.take(sections + 1, mode="clip")
            ),
            "index in section": index_in_section % MEASURE_INPUTS["index in section"],
            "measures left in section": score_sections.searchsorted(sections, "right") - rows - 1,
            "measures left in score": np.where(
                self.is_loop, MEASURE_INPUTS["measures left in score"], self.measures_left
            ),
            "closeness": self.gather_field("closeness"),
            "contour": self.gather_field("contour"),
            "measures to suffix": np.maximum(suffix_starts[owners] - self.indices, 0),
            "root 1": roots[:, 0],
            "root 3": roots[:, 2],
            "next root": roots[:, MAX_MEASURE_BEATS],
        }
        table = np.array([values[name] for name in MEASURE_INPUTS]).T
        return np.asarray(np.minimum(table, _MAX_MEASURE_INPUTS))


def build_context(segments: Sequence[Segment]) -> SegmentContext:
    return _ContextBuilder(segments).build_context()


def _compute_segment_inputs(segment: Segment) -> dict[str, int]:
    """Compute those of `MEASURE_INPUTS` that are the same throughout `segment`."""
    score, voice = segment.score, segment.voice
    program = DRUM_PROGRAM if voice.role == DRUMS else voice.program
    return {
        "role": voice.role,
        "program": program,
        "family": program // _PROGRAMS_PER_FAMILY,
        "velocity spread": voice.velocity_spread,
        "minor": score.is_minor,
        "feel": score.feel,
        "tempo": score_layout.bucketize(score.tempo, score_layout.TEMPO_EDGES),
        "lineup": sum({1 << other.role for other in score.voices if other.role <= DRUMS}),
        "other voices": len(score.voices) - 1,
        "context roles": sum({1 << min(other.role, DRUMS + 1) for other in segment.context_voices}),
    }


def _draw_line(
    starts: IntArray, lengths: IntArray, pitches: IntArray, size: int
) -> NDArray[np.int16]:
    """Return a line's pitch, or 0, at each of `size` steps. A note ends the previous one.

    `starts` ascend, and `lengths` are classes.
    """
    next_starts = np.append(starts, size)
    ends = np.minimum(starts + LENGTH_CLASS_STEPS[lengths], next_starts[1:])
    edges = np.concatenate([[0], np.column_stack([starts, ends]).ravel(), [size]])
    values = np.append(0, np.column_stack([pitches, np.zeros_like(pitches)])).astype(np.int16)
    return values.repeat(np.diff(edges))


def _draw_pitch_classes(
    starts: IntArray, lengths: IntArray, pitches: IntArray, size: int
) -> NDArray[np.int16]:
    """Return the sounding pitch classes, as bits, at each of `size` steps.

    A note is two overlapping spans of 2 ** level steps. Each level is then split into the next.
    """
    levels, bits = _LENGTH_LEVELS[lengths], (1 << pitches % 12).astype(np.int16)
    spans = np.zeros((_LENGTH_LEVELS[-1] + 1, size), np.int16)
    for span_starts in (starts, starts + LENGTH_CLASS_STEPS[lengths] - (1 << levels)):
        np.bitwise_or.at(spans.ravel(), levels * size + span_starts, bits)
    for level in reversed(range(len(spans) - 1)):
        spans[level] |= spans[level + 1]
        spans[level, 1 << level :] |= spans[level + 1, : -(1 << level)]
    return np.asarray(spans[0])
