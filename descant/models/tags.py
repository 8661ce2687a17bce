"""The tag vocabulary of `data/tags.toml`."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files

import numpy as np

from descant.score.piece import FloatArray

TAG_GROUPS = tomllib.loads((files("descant.models") / "data" / "tags.toml").read_text("utf-8"))
TAGS: tuple[str, ...] = tuple(tag for group in TAG_GROUPS.values() for tag in group)
GENRES: tuple[str, ...] = tuple(TAG_GROUPS["genres"])
#: The genres that name a style, not only an instrumentation.
MAIN_GENRES = tuple(
    genre for genre in GENRES if genre not in ("piano", "guitar", "instrumental", "acoustic")
)
#: The tag for each normalized synonym.
TAG_SYNONYMS: dict[str, str] = {
    word: tag
    for group in TAG_GROUPS.values()
    for tag, words in group.items()
    for word in (tag, *words)
}


def build_tag_vector(weights: Mapping[str, float], vocabulary: Sequence[str] = TAGS) -> FloatArray:
    return np.array([weights.get(tag, 0.0) for tag in vocabulary])
