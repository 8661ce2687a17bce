"""Choose the sections that leave the home key: episodes and trios, or a last chorus."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.models.arranger.selection import get_groove
from descant.models.generation_spec import GenerationSpec
from descant.score.graph import Section
from descant.score.theory import Key

#: By letter, then for a major and a minor home key: the new key's sharps from home, and its mode.
RELATED_KEYS = {"B": ((1, False), (0, False)), "C": ((-1, False), (-1, False))}
LIFT_SEMITONES = 2
MIN_CHORUS_COUNT = 2
MIN_EPISODE_BARS = 8
_MODULATION_STREAM = 25


def assign_keys(sections: Sequence[Section], spec: GenerationSpec, key: Key) -> tuple[Section, ...]:
    """Give `sections` the keys of their style's modulations. A stated key keeps its signature."""
    groove = get_groove(spec)
    is_given = spec.chart or spec.theme or spec.form or spec.primer or spec.style.chords
    if is_given or spec.energy_model or spec.is_loop or spec.has_voiceover or key.church_mode:
        return tuple(sections)
    keys: list[Key | None] = [None] * len(sections)
    choruses = [index for index, section in enumerate(sections) if section.kind == "chorus"]
    is_lifted = np.random.default_rng([spec.seed, _MODULATION_STREAM]).random() < groove.lift
    if groove.modulates:
        for index, section in enumerate(sections):
            is_episode = section.letter in RELATED_KEYS and section.letter != sections[-1].letter
            if is_episode and section.bar_count >= MIN_EPISODE_BARS:
                sharps, is_minor = RELATED_KEYS[section.letter][key.is_minor]
                keys[index] = None if spec.key and sharps else Key(key.sharps + sharps, is_minor)
    elif is_lifted and len(choruses) >= MIN_CHORUS_COUNT and not spec.key:
        keys[choruses[-1] :] = [key.transpose(LIFT_SEMITONES)] * (len(sections) - choruses[-1])
    return tuple(replace(section, key=key) for section, key in zip(sections, keys, strict=True))
