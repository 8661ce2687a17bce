"""The segments of a plan, and which must be generated before which.

A voice depends on the voices that condition it (melody and drums, then bass and chords, then the
rest), on the theme that it varies and, in a new theme, on its own first theme.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from descant.models.arranger.sections import is_derived
from descant.models.plan import Plan
from descant.models.representation import quantized_score as score_layout
from descant.score.piece import ROLES, IntArray

PREFIX_MEASURES = 2
#: Voices of a lower stage are generated first. The first harmony voice is in the bass's stage.
_STAGES = {"melody": 0, "drums": 0, "bass": 1, "harmony": 2, "pad": 2, "counter": 2}


class SegmentKey(NamedTuple):
    voice: int
    section: int


class SegmentInputs(NamedTuple):
    """The context of a segment: measures `before` and `after` it, and the voices that condition it.

    It sees the notes of its `dependencies` only, so its result is independent of execution order.
    """

    before: IntArray
    after: IntArray
    context_voices: list[int]
    theme: SegmentKey
    dependencies: list[SegmentKey]


class DependencyGraph:
    """A segment may depend on those of lower rank. Segments whose notes were given have rank -1."""

    def __init__(self, plan: Plan) -> None:
        self._plan, score = plan, plan.score
        self._bounds = score.section_bounds
        roles = [ROLES[voice.role] for voice in score.voices]
        stages = [_STAGES[role] for role in roles]
        if "harmony" in roles:
            stages[roles.index("harmony")] = _STAGES["bass"]
        self._rank: dict[SegmentKey, int] = {}
        self._themes: dict[tuple[int, int], SegmentKey] = {}  # by voice and letter
        self._first_themes: dict[int, SegmentKey] = {}  # each voice's first theme
        is_deferred = [is_derived(plan, index) for index in range(len(plan.sections))]
        is_deferred[0] &= not plan.spec.primer
        for section in np.argsort(is_deferred, kind="stable").tolist():
            active_voices = [
                index
                for index, voice in enumerate(score.voices)
                if voice.texture[section, score_layout.DENSITY]
            ]
            for voice in sorted(active_voices, key=stages.__getitem__):
                key = SegmentKey(voice, section)
                theme = self._themes.setdefault((voice, int(score.section_letters[section])), key)
                first = self._first_themes.setdefault(voice, key)
                dependencies = [
                    SegmentKey(other, section)
                    for other in active_voices
                    if stages[other] < stages[voice]
                ]
                dependencies += [earlier for earlier in (theme, first) if earlier != key]
                given_note_count = len(
                    score.voices[voice].select_measures(*self._bounds[section : section + 2])
                )
                self._rank[key] = (
                    -1
                    if given_note_count
                    else max((self._rank[dependency] + 1 for dependency in dependencies), default=0)
                )
        #: The inputs of each segment that is to be generated.
        self.inputs = {
            key: self._build_inputs(key) for key, rank in self._rank.items() if rank >= 0
        }

    def collect_dependencies(self, keys: Iterable[SegmentKey]) -> set[SegmentKey]:
        """Return `keys` with their transitive dependencies."""
        collected, frontier = set[SegmentKey](), set(keys)
        while frontier:
            collected |= frontier
            frontier = {
                dependency for key in frontier for dependency in self.inputs[key].dependencies
            } - collected
        return collected

    def _precedes(self, other: SegmentKey, key: SegmentKey) -> bool:
        return other in self._rank and self._rank[other] < self._rank[key]

    def _build_inputs(self, key: SegmentKey) -> SegmentInputs:
        score, before = self._plan.score, self._find_prefix_measures(key)
        next_section = (
            (key.section + 1) % len(score.section_names) if score.is_loop else key.section + 1
        )
        is_next_known = self._precedes(SegmentKey(key.voice, next_section), key)
        after = np.setdiff1d(self._bounds[next_section : next_section + is_next_known], before)
        voices = range(len(score.voices))
        context_voices = [
            index for index in voices if self._precedes(SegmentKey(index, key.section), key)
        ]
        theme = self._themes[key.voice, int(score.section_letters[key.section])]
        sections = {key.section, *score.section_indices[np.append(before, after)].tolist()}
        neighbors = {
            SegmentKey(index, section)
            for index in (key.voice, *context_voices)
            for section in sections
        }
        candidates = sorted(neighbors | {theme, self._first_themes[key.voice]})
        dependencies = [
            other for other in candidates if self._precedes(other, key) and self._rank[other] >= 0
        ]
        return SegmentInputs(before, after, context_voices, theme, dependencies)

    def _find_prefix_measures(self, key: SegmentKey) -> IntArray:
        """Find the last measures of the previous section, or of its theme if it comes later."""
        if key.section == 0:
            return np.arange(0)
        previous = SegmentKey(key.voice, key.section - 1)
        letter = int(self._plan.score.section_letters[previous.section])
        previous_theme = self._themes.get((key.voice, letter), previous)
        for source in (previous, previous_theme, self._first_themes[key.voice]):
            start, end = self._bounds[source.section : source.section + 2]
            if self._precedes(source, key) and end <= self._plan.final_measure:
                return np.arange(start, end)[-PREFIX_MEASURES:]
        return np.arange(0)
