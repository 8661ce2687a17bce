"""A query as a graph node with edges to its tags, its artists and the songs that cover it best."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from descant.models.taste.fold_in import l2_normalize
from descant.models.taste.graph import Array, PreferenceGraph

_COVERING_SONG_COUNT = 8
_COVERING_ARTIST_COUNT = 8
_MAX_SONGS_PER_ARTIST = 2
_MIN_LOG_COVERAGE = -2.5
_COVERAGE_SMOOTHING = 0.05
_AVOIDED_TAG_PENALTY = 6
# The prior that ranks nodes of equal coverage.
_RENOWN_PRIOR_WEIGHT = 0.08
_SIMILARITY_PRIOR_WEIGHT = 0.25
_ARTIST_PRIOR_FACTOR = 2
_FOLDED_ARTIST_PENALTY = 0.8  # a trained state is better evidence than one predicted from genres
_LISTENER_SHARE = 0.35  # of a merged embedding, so that the query outranks the stored taste
_DISLIKE_STEP = 0.4
_SONG_CANDIDATE_FACTOR = 8


class Query(NamedTuple):
    """Graph nodes: weighted `tags`, `avoided` tags or artists, and requested artists as `items`."""

    tags: Mapping[int, float] = {}
    avoided: Collection[int] = ()
    items: Collection[int] = ()


class QueryNode(NamedTuple):
    embedding: Array
    songs: list[int]
    artists: list[int]


def compute_tag_shares(graph: PreferenceGraph, tags: Collection[int]) -> tuple[Array, Array]:
    """Return the weights, 0 to 1, of `tags` for artists [artists, tags] and songs [songs, tags]."""
    tag_indices = [tag - graph.get_nodes("tag").start for tag in tags]
    artist_shares = np.zeros((len(graph.main_tags), len(tag_indices)), np.float32)
    slot_count = graph.main_tags.shape[1]
    for column, tag_index in enumerate(tag_indices):
        rows, ranks = np.divmod(np.flatnonzero(graph.main_tags == tag_index), slot_count)
        # An unused slot repeats tag 0 with weight 0.
        np.maximum.at(artist_shares[:, column], rows, graph.main_tag_weights[rows, ranks])
    song_probabilities = graph.predict_song_tags(slice(None), tag_indices)
    return artist_shares, (song_probabilities + artist_shares[graph.song_artists]) / 2


def compute_coverage(graph: PreferenceGraph, query: Query) -> tuple[Array, Array]:
    """Return the log fraction of `query` that each artist and each song covers."""
    weights = np.array(list(query.tags.values()), np.float32)
    weights /= weights.sum().clip(1)

    def compute_log_coverage(shares: Array) -> Array:
        coverage = np.log(shares[:, : len(weights)] + _COVERAGE_SMOOTHING) @ weights
        return np.asarray(coverage - _AVOIDED_TAG_PENALTY * shares[:, len(weights) :].sum(axis=1))

    avoided_tags = [node for node in query.avoided if node in graph.get_nodes("tag")]
    avoided_artists = [node for node in query.avoided if node in graph.get_nodes("artist")]
    artist_shares, song_shares = compute_tag_shares(graph, [*query.tags, *avoided_tags])
    artist_coverage = compute_log_coverage(artist_shares)
    artist_coverage[avoided_artists] = -np.inf
    song_coverage = compute_log_coverage(song_shares)
    song_coverage[np.isin(graph.song_artists, avoided_artists)] = -np.inf
    return artist_coverage, song_coverage


def build_query_node(
    graph: PreferenceGraph,
    query: Query,
    listener: Array | None = None,
    listener_share: float = _LISTENER_SHARE,
) -> QueryNode:
    """Embed `query`. A `listener` embedding biases the covering nodes and is mixed in."""
    embedding = np.zeros(graph.states.shape[1], np.float32)
    item_embedding = graph.embed(dict.fromkeys(query.items, 1.0)) if query.items else None
    songs: list[int] = []
    artists: list[int] = []
    if query.tags:
        anchor = listener if item_embedding is None else item_embedding
        songs, artists = _select_covering_nodes(graph, query, anchor)
        embedding = embedding + graph.embed({**dict.fromkeys(songs + artists, 1.0), **query.tags})
    # Named artists are embedded separately, so that the covering nodes do not outweigh them.
    if item_embedding is not None:
        embedding = embedding + item_embedding
    embedding = l2_normalize(embedding)
    if listener is not None:
        embedding = l2_normalize((1 - listener_share) * embedding + listener_share * listener)
    embedding = subtract_dislikes(graph, embedding, dict.fromkeys(query.avoided, 1.0))
    return QueryNode(embedding, songs, artists)


def _select_covering_nodes(
    graph: PreferenceGraph, query: Query, anchor: Array | None
) -> tuple[list[int], list[int]]:
    """Return the songs and the artists that best cover `query`, preferring those near `anchor`."""
    prior = _RENOWN_PRIOR_WEIGHT * np.log1p(graph.renown)
    if anchor is not None:
        prior = prior + _SIMILARITY_PRIOR_WEIGHT * graph.get_states("artist") @ anchor
    artist_coverage, song_coverage = (
        np.where(coverage > _MIN_LOG_COVERAGE, coverage, -np.inf)
        for coverage in compute_coverage(graph, query)
    )
    song_scores = song_coverage + prior[graph.song_artists]
    # Some styles have few songs in the graph, so artists are selected too.
    artist_scores = artist_coverage + _ARTIST_PRIOR_FACTOR * prior
    artist_scores -= _FOLDED_ARTIST_PENALTY * graph.is_folded
    return (
        select_top_songs(graph, song_scores, _COVERING_SONG_COUNT, _MAX_SONGS_PER_ARTIST),
        select_top_indices(artist_scores, _COVERING_ARTIST_COUNT),
    )


def subtract_dislikes(
    graph: PreferenceGraph, embedding: Array, disliked: Mapping[int, float]
) -> Array:
    """Move `embedding` away from the node that likes `disliked`. A zero embedding stays zero.

    The community data has no dislikes, so the step is a constant.
    """
    if not disliked or not embedding.any():
        return embedding
    step = _DISLIKE_STEP * max(disliked.values())
    return np.asarray(l2_normalize(embedding - step * graph.embed(disliked)))


def select_top_songs(
    graph: PreferenceGraph, scores: Array, count: int, max_per_artist: int
) -> list[int]:
    """Return the `count` song nodes of highest `scores`, at most `max_per_artist` by one artist."""
    counts_by_artist = Counter[int]()
    songs = []
    for song_index in select_top_indices(scores, _SONG_CANDIDATE_FACTOR * count):
        artist = graph.song_artists[song_index]
        counts_by_artist[artist] += 1
        if counts_by_artist[artist] <= max_per_artist:
            songs.append(graph.get_nodes("song")[song_index])
    return songs[:count]


def select_top_indices(scores: Array, count: int) -> list[int]:
    """Return the indices of the `count` highest `scores` in descending order, excluding -inf."""
    indices = np.flatnonzero(scores > -np.inf)
    if len(indices) > count:
        indices = indices[np.argpartition(-scores[indices], count)[:count]]
    return [int(index) for index in indices[np.argsort(-scores[indices], kind="stable")]]
