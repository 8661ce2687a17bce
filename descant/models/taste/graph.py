"""The serving form of a trained preference graph: node states and the fold-in layer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from descant.models.taste.fold_in import (
    FOLD_IN_TYPE_COUNT,
    FOLLOW,
    LIKE,
    LOGIT_SCALE,
    STRENGTH_COUNT,
    USE,
    FoldInLayer,
    l2_normalize,
)
from descant.score.piece import IntArray

Array = NDArray[Any]
NODE_KINDS = ("artist", "song", "tag", "profile")
MIN_FAMOUS_RENOWN = 30
_EDGE_TYPE_BY_NODE_KIND = np.array([LIKE, LIKE, USE, FOLLOW])
# A tag is specific if, among the best-known artists, those that carry it point in one direction.
_SPECIFICITY_ARTIST_COUNT = 4000
_MIN_SPECIFIC_TAG_WEIGHT = 0.25
_MIN_SPECIFIC_MEAN_NORM = 0.72


class NodeNames(NamedTuple):
    """Node names by kind. `keys` are the artists' normalized names."""

    artist: list[str]
    song: list[str]
    tag: list[str]
    profile: list[str]
    keys: list[str]


def quantize_strength(shares: ArrayLike) -> IntArray:
    """Return the strength class of edges whose weights are `shares` of the largest edge weight."""
    return np.asarray(np.clip(-np.log2(shares), 0, STRENGTH_COUNT - 1), np.int64)


@dataclass(eq=False)
class PreferenceGraph:
    """Node states, numbered consecutively through `NODE_KINDS`. It contains no user data.

    Trained artists are in descending order of renown, and those that were folded in follow them.
    """

    names: NodeNames
    fold_in: FoldInLayer
    states: Array  # [nodes, width]
    salience: Array  # [nodes, or one more]: the last also applies to a followed listener
    popularity: Array  # [artists]: the like logit for a zero embedding
    renown: Array  # [artists]: fan count plus song count
    song_artists: Array  # [songs]: artist nodes
    main_tags: Array  # [artists, k]: tag indices
    main_tag_weights: Array  # [artists, k], from 0 to 1
    tag_links: Array  # [width + 1, tags]: the link predictor from a song's state to its tags
    # Set by `extend_graph`.
    aliases: Mapping[str, int] = field(default_factory=dict)  # artist nodes by normalized name
    folded_artists: frozenset[int] = frozenset()
    folded_tags: frozenset[str] = frozenset()
    unknown_artists: frozenset[int] = frozenset()  # too little data to tell their genre

    @cached_property
    def is_folded(self) -> Array:
        """Whether each artist's state comes from its genres, as a boolean array [artists]."""
        mask = np.zeros(len(self.names.artist), bool)
        mask[list(self.folded_artists)] = True
        return mask

    @cached_property
    def tag_idf(self) -> Array:
        """The inverse document frequency [tags] of each tag among artists."""
        counts = np.bincount(
            self.main_tags.ravel(), self.main_tag_weights.ravel(), len(self.names.tag)
        )
        return np.asarray(np.log(len(self.main_tags) / (1 + counts)))

    @cached_property
    def _kind_offsets(self) -> list[int]:
        return [0, *np.cumsum([len(names) for names in self.names[: len(NODE_KINDS)]]).tolist()]

    def get_nodes(self, kind: str) -> range:
        kind_index = NODE_KINDS.index(kind)
        return range(self._kind_offsets[kind_index], self._kind_offsets[kind_index + 1])

    def get_states(self, kind: str) -> Array:
        nodes = self.get_nodes(kind)
        return self.states[nodes.start : nodes.stop]

    def get_name(self, node: int) -> str:
        kind_index = int(np.searchsorted(self._kind_offsets, node, "right")) - 1
        return self.names[kind_index][node - self._kind_offsets[kind_index]]

    def embed(self, weights: Mapping[int, float], followed: Sequence[Array] = ()) -> Array:
        """Embed a new node from its edge `weights` by node and from `followed` embeddings."""
        nodes = np.fromiter(weights, np.int64, len(weights))
        kinds = np.searchsorted(self._kind_offsets, nodes, "right") - 1
        edge_types = np.append(_EDGE_TYPE_BY_NODE_KIND[kinds], np.full(len(followed), FOLLOW))
        edge_weights = np.array([*weights.values(), *[1.0] * len(followed)])
        type_mask = edge_types == np.arange(FOLD_IN_TYPE_COUNT)[:, None]
        shares = edge_weights / (type_mask * edge_weights).max(axis=1, initial=0)[edge_types]
        salience = np.append(self.salience[nodes], np.full(len(followed), self.salience[-1]))
        edge_logits = self.fold_in.edges[edge_types, quantize_strength(shares)]
        attention = type_mask * np.exp(edge_logits + salience)
        # The last strength class has no lower bound, so a long history's tail is scaled down.
        attention *= np.minimum(shares * 2**STRENGTH_COUNT, 1)
        sums = attention @ np.vstack([self.states[nodes], *followed])
        return np.asarray(self.fold_in.embed(sums, attention.sum(1)[:, None]), np.float32)

    def compute_like_logits(self, embedding: Array) -> Array:
        """Return the logits [artists] that a listener with `embedding` likes each artist."""
        return np.asarray(LOGIT_SCALE * (self.get_states("artist") @ embedding) + self.popularity)

    def is_specific(self, tag: int) -> bool:
        """Return whether the artists of node `tag` cluster, as for "shoegaze" but not "catchy"."""
        if self.get_name(tag) in self.folded_tags:
            return True
        rows = slice(_SPECIFICITY_ARTIST_COUNT)
        has_tag = self.main_tags[rows] == tag - self.get_nodes("tag").start
        has_tag &= self.main_tag_weights[rows] > _MIN_SPECIFIC_TAG_WEIGHT
        directions = l2_normalize(self.states[np.flatnonzero(has_tag.any(axis=1))])
        if not len(directions):
            return False
        return bool(np.linalg.norm(directions.mean(axis=0)) > _MIN_SPECIFIC_MEAN_NORM)

    def sum_artist_tags(self, artists: Mapping[int, float]) -> Array:
        """Return the tag weights [tags] summed over `artists`, a weight by artist node."""
        nodes = np.fromiter(artists, int)
        weights = np.array(list(artists.values()))[:, None]
        votes = (self.main_tag_weights[nodes] * weights).ravel()
        return np.bincount(self.main_tags[nodes].ravel(), votes, len(self.names.tag))

    def predict_song_tags(self, songs: Array | slice, tags: Iterable[int] | None = None) -> Array:
        """Return probabilities [songs, tags]. `songs` and `tags` are indices within their kind."""
        links = self.tag_links if tags is None else self.tag_links[:, list(tags)]
        logits = self.get_states("song")[songs] @ links[:-1] + links[-1]
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
