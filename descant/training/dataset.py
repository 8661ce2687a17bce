"""What the planner's and the composer's datasets share: song weights and condition dropout."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from descant.models.representation.quantized_score import (
    MAX_MEASURE_STEPS,
    TASTE_SIZE,
    QuantizedScore,
)
from descant.models.tags import GENRES
from descant.models.taste.catalog import get_catalog
from descant.models.taste.fold_in import l2_normalize
from descant.models.taste.query import Query, build_query_node
from descant.score.piece import FloatArray, IntArray

#: A genre's weight is (the largest genre's size / (its size + smoothing)) ** exponent.
_GENRE_SMOOTHING, _GENRE_EXPONENT = 20, 0.3
_UNTAGGED_PRIOR = 0.1
_RARE_METER_WEIGHT = 1.4
_FULL_WEIGHT_MEASURES = 48
#: The tags are none, a sample at full weight, or all. A tag of weight 1 has the last probability.
_NO_TAGS_PROBABILITY, _SAMPLED_TAGS_PROBABILITY, _KEEP_TAG_PROBABILITY = 0.1, 0.6, 0.7
_MIN_STATED_WEIGHT = 0.5
#: The embedding is none, a listener's, a listener's merged with a query's, or else a query's.
_NO_TASTE_PROBABILITY, _LISTENER_PROBABILITY, _MERGED_PROBABILITY = 0.15, 0.15, 0.25
_LISTENER_SHARE = 0.35
_LISTENERS_PER_ARTIST = 4
#: A longer query is embedded as the mean of its parts, so that there are few distinct ones.
_MAX_QUERY_TAGS = 2
_MAX_EXTRA_LIKES, _SIMILAR_ARTIST_COUNT, _POPULAR_ARTIST_COUNT = 4, 20, 4000


class TrainingBatch(NamedTuple):
    """The arguments of a network's `compute_losses`. Padding has -1 first in its `targets` row."""

    inputs: IntArray
    tags: NDArray[np.float32]
    taste: NDArray[np.float32]
    targets: IntArray

    @property
    def event_count(self) -> int:
        return int((self.targets[..., 0] >= 0).sum())


def compute_song_weights(scores: Sequence[QuantizedScore]) -> FloatArray:
    """Compute sampling weights for `scores` that favor rare genres and meters, but not clips."""
    lengths = np.array([len(score.measure_steps) for score in scores])
    length_weights = np.minimum(lengths / _FULL_WEIGHT_MEASURES, 1)
    genres = np.array([score.tags[: len(GENRES)] for score in scores])
    genre_sizes = length_weights @ genres
    idf = (genre_sizes.max() / (genre_sizes + _GENRE_SMOOTHING)) ** _GENRE_EXPONENT
    genre_weights = (genres @ idf + _UNTAGGED_PRIOR) / (genres.sum(axis=1) + _UNTAGGED_PRIOR)
    has_rare_meter = [np.median(score.measure_steps) != MAX_MEASURE_STEPS for score in scores]
    meter_weights = np.where(has_rare_meter, _RARE_METER_WEIGHT, 1)
    return np.asarray(genre_weights * meter_weights * length_weights)


class ConditionSampler:
    """Samples a song's tags and taste embedding as requests give them: in part, or not at all.

    An embedding costs more than the rest of an example, so each is computed once.
    """

    def __init__(self) -> None:
        self._catalog = get_catalog()
        self._popular_states = l2_normalize(
            self._catalog.get_states("artist")[:_POPULAR_ARTIST_COUNT]
        )
        self._query_embeddings: dict[tuple[int, ...], FloatArray] = {}
        self._listener_embeddings: dict[tuple[int, int], FloatArray] = {}

    def sample(self, score: QuantizedScore, rng: Generator) -> tuple[FloatArray, FloatArray]:
        """Sample the tag weights and the taste embedding for an example from `score`."""
        tags = score.tags
        uniform_noise = rng.random()
        if uniform_noise < _NO_TAGS_PROBABILITY:
            tags = np.zeros_like(tags)
        elif uniform_noise < _NO_TAGS_PROBABILITY + _SAMPLED_TAGS_PROBABILITY:
            tags = (rng.random(len(tags)) < _KEEP_TAG_PROBABILITY * tags**2).astype(float)
        uniform_noise = rng.random()
        if uniform_noise > 1 - _NO_TASTE_PROBABILITY:
            return tags, np.zeros(TASTE_SIZE)
        stated_tags = tuple((tags > _MIN_STATED_WEIGHT).nonzero()[0].tolist())
        artist = self._catalog.artists.get(score.artist)
        if artist is None or uniform_noise >= _LISTENER_PROBABILITY + _MERGED_PROBABILITY:
            return tags, self._embed_query(stated_tags)
        listener = self._embed_listener(artist, int(rng.integers(_LISTENERS_PER_ARTIST)))
        if uniform_noise < _LISTENER_PROBABILITY:
            return tags, listener
        query = self._embed_query(stated_tags)
        return tags, l2_normalize((1 - _LISTENER_SHARE) * query + _LISTENER_SHARE * listener)

    def _embed_query(self, tag_indices: tuple[int, ...]) -> FloatArray:
        """Embed a query for `tag_indices`. The catalog's tags begin with the composer's."""
        if len(tag_indices) > _MAX_QUERY_TAGS:
            groups = batched(tag_indices, _MAX_QUERY_TAGS, strict=False)
            embeddings = [self._embed_query(group) for group in groups]
            return np.asarray(l2_normalize(np.sum(embeddings, axis=0)))
        if tag_indices not in self._query_embeddings:
            tag_nodes = self._catalog.get_nodes("tag")
            query = Query({tag_nodes[index]: 1.0 for index in tag_indices})
            self._query_embeddings[tag_indices] = build_query_node(self._catalog, query).embedding
        return self._query_embeddings[tag_indices]

    def _embed_listener(self, artist: int, seed: int) -> FloatArray:
        """Embed a listener who likes `artist` and a few similar ones, which `seed` selects."""
        if (artist, seed) not in self._listener_embeddings:
            rng = np.random.default_rng([artist, seed])
            distances = -(self._popular_states @ self._catalog.get_states("artist")[artist])
            similar_artists = rng.permutation(np.argsort(distances)[:_SIMILAR_ARTIST_COUNT])
            likes = [artist, *similar_artists[: rng.integers(_MAX_EXTRA_LIKES + 1)].tolist()]
            self._listener_embeddings[artist, seed] = self._catalog.embed(dict.fromkeys(likes, 1.0))
        return self._listener_embeddings[artist, seed]
