"""The real songs that generated music is compared with, and the classifiers trained on them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from descant.corpus.shards import read_split
from descant.evaluation.music.classifiers import TagClassifier
from descant.evaluation.music.critics import Critic
from descant.evaluation.music.excerpts import EXCERPT_MEASURES, Excerpt, sample_excerpt
from descant.models.composer.segment import DRUMS
from descant.models.representation.quantized_score import QuantizedScore
from descant.models.tags import TAGS

GENRES = ("country", "metal", "punk", "hip hop", "jazz", "classical", "dance")
MOODS = (("happy", "sad"), ("energetic", "calm"))
MAX_CRITIC_SONGS = 4000
MIN_STYLE_WEIGHT, MIN_MOOD_WEIGHT = 0.75, 0.5


def filter_by_style(scores: Sequence[QuantizedScore], style: str) -> list[QuantizedScore]:
    """Return the songs that have the tag `style` strongly, and no tag of `GENRES` more strongly."""
    style_index, genre_indices = TAGS.index(style), [TAGS.index(genre) for genre in GENRES]
    return [
        score
        for score in scores
        if score.tags[style_index] >= max(MIN_STYLE_WEIGHT, score.tags[genre_indices].max())
    ]


def _is_full_song(score: QuantizedScore) -> bool:
    has_pitched_voice = any(voice.role != DRUMS for voice in score.voices)
    return has_pitched_voice and not score.is_fragment and len(score.chords) >= EXCERPT_MEASURES


class ReferenceCorpus:
    """`train` and `held_out` are full songs; `melodies` is all that the composer learned from."""

    def __init__(self, corpus: Path) -> None:
        training_scores = read_split(corpus, "train")
        held_out_scores = read_split(corpus, "validation") + read_split(corpus, "test")
        self.melodies = training_scores
        self.train = list(filter(_is_full_song, training_scores))
        self.held_out = list(filter(_is_full_song, held_out_scores))

    def sample_excerpts(
        self, scores: Sequence[QuantizedScore], count_per_song: int = 1
    ) -> list[Excerpt]:
        rng = np.random.default_rng(0)
        return [sample_excerpt(score, rng) for score in scores for _ in range(count_per_song)]

    @cached_property
    def critics(self) -> dict[str, Critic]:
        step = len(self.train) // MAX_CRITIC_SONGS + 1
        train, held_out = (
            self.sample_excerpts(self.train[::step]),
            self.sample_excerpts(self.held_out, 2),
        )
        return {
            "critic": Critic(train, held_out, False),
            "melody_critic": Critic(train, held_out, True),
        }

    @cached_property
    def genres(self) -> TagClassifier:
        return TagClassifier(
            {genre: filter_by_style(self.train + self.held_out, genre) for genre in GENRES}
        )

    @cached_property
    def blind_genres(self) -> TagClassifier:
        return TagClassifier(
            {genre: filter_by_style(self.train + self.held_out, genre) for genre in GENRES},
            is_blind=True,
        )

    def build_mood_classifier(self, pair: tuple[str, str]) -> TagClassifier:
        """Build a classifier for `pair` from listeners' tags; estimated moods have weight 1."""
        weights = np.array(
            [score.tags[[TAGS.index(mood) for mood in pair]] for score in self.train]
        )
        is_tagged = (weights >= MIN_MOOD_WEIGHT) & (weights < 1)
        return TagClassifier(
            {
                mood: [
                    self.train[index]
                    for index in np.flatnonzero(is_tagged[:, side] & ~is_tagged[:, 1 - side])
                ]
                for side, mood in enumerate(pair)
            }
        )
