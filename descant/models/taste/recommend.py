"""Artist and song recommendations for a listener, a query or both."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.fold_in import LOGIT_SCALE, l2_normalize
from descant.models.taste.listener import Taste
from descant.models.taste.query import (
    Query,
    build_query_node,
    compute_coverage,
    select_top_indices,
    select_top_songs,
    subtract_dislikes,
)

_LISTENER_SHARE = 0.15  # of an embedding that is merged with a query
_DISLIKE_ONLY_SCALE = -0.3
_POPULARITY_THRESHOLD = 0.8
_POPULARITY_DISCOUNT = 0.5
_MAX_CLUSTERED_LIKES = 50
_MAX_CLUSTERS = 5
_MIN_CLUSTER_COSINE = 0.3
_ALIGNED_RANK = 10  # the rank at which clusters' scores are aligned
_CLUSTER_BONUS = 0.3
_CLUSTER_SHARE_WEIGHT = 0.4
_GENRE_AFFINITY_WEIGHT = 5
_MAX_AFFINITY_ANCHORS = 20
_ANCHOR_WEIGHT_EXPONENT = 0.15
_ARTIST_COVERAGE_WEIGHT = 2
_SONG_COVERAGE_WEIGHT = 2.5
_SONG_STATE_WEIGHT = 0.2
_SCORE_MIDPOINT = 3  # the logit that is reported as 0.5
_SCORE_WIDTH = 6


class Recommendations(NamedTuple):
    """Nodes with scores from 0 to 1, in descending order."""

    artists: dict[int, float]
    songs: dict[int, float]


def compute_debiased_logits(catalog: Catalog, embedding: Array) -> Array:
    """Apply part of the paper's equation 10, to popular artists only.

    Subtracting all popularity would rank artists with very little data first.
    """
    discount = _POPULARITY_DISCOUNT * (catalog.popularity - _POPULARITY_THRESHOLD).clip(0)
    return np.asarray(catalog.compute_like_logits(embedding) - discount)


def _cluster_likes(taste: Taste) -> list[dict[int, float]]:
    """Group the strongest likes of `taste` by direction, in descending order of total weight."""
    states = taste.catalog.states
    clusters: list[dict[int, float]] = []
    for node in sorted(taste.liked, key=lambda node: -taste.liked[node])[:_MAX_CLUSTERED_LIKES]:
        direction = l2_normalize(states[node])
        for cluster in clusters:
            if l2_normalize(states[list(cluster)].sum(0)) @ direction > _MIN_CLUSTER_COSINE:
                cluster[node] = taste.liked[node]
                break
        else:
            clusters.append({node: taste.liked[node]})
    return sorted(clusters, key=lambda cluster: -sum(cluster.values()))


def _merge_cluster_scores(taste: Taste, scores: Array) -> Array:
    """Raise `scores` for each cluster of likes: one embedding of jazz and metal finds only one."""
    catalog = taste.catalog
    clusters = _cluster_likes(taste)
    if len(clusters) < 2:
        return scores
    reference_score = np.sort(scores)[-_ALIGNED_RANK:][0]
    for cluster in clusters[:_MAX_CLUSTERS]:
        embedding = subtract_dislikes(catalog, catalog.embed(cluster), taste.disliked)
        cluster_scores = _score_artists(catalog, embedding, cluster)
        share = sum(cluster.values()) / sum(clusters[0].values())
        offset = reference_score - np.sort(cluster_scores)[-_ALIGNED_RANK:][0]
        bonus = _CLUSTER_BONUS + _CLUSTER_SHARE_WEIGHT * np.log(share)
        scores = np.maximum(scores, cluster_scores + offset + bonus)
    return scores


def _compute_genre_affinity(catalog: Catalog, anchors: Mapping[int, float]) -> Array:
    """Return each artist's best IDF-weighted tag cosine to the folded-in nodes among `anchors`.

    The trained space has no region for recent genres, so the embedding alone confuses, say,
    reggaeton with older Latin pop.
    """
    tag_nodes = catalog.get_nodes("tag")
    rows = []
    for node in sorted(anchors, key=lambda node: -anchors[node]):
        if node in catalog.folded_artists:
            tags = catalog.sum_artist_tags({node: 1.0})
            scale = anchors[node] ** _ANCHOR_WEIGHT_EXPONENT
        elif node in tag_nodes and catalog.get_name(node) in catalog.folded_tags:
            tags = np.asarray(np.array(tag_nodes) == node, float)
            scale = anchors[node]
        else:
            continue
        rows.append(scale * l2_normalize(tags * catalog.tag_idf))
        if len(rows) == _MAX_AFFINITY_ANCHORS:
            break
    affinity = np.zeros(len(catalog.main_tags))
    if rows:
        artist_weights = l2_normalize(catalog.main_tag_weights * catalog.tag_idf[catalog.main_tags])
        for row in np.unique(rows, axis=0):
            affinity = np.maximum(affinity, (row[catalog.main_tags] * artist_weights).sum(axis=1))
    return affinity


def _score_artists(catalog: Catalog, embedding: Array, anchors: Mapping[int, float]) -> Array:
    affinity = _compute_genre_affinity(catalog, anchors)
    logits = compute_debiased_logits(catalog, embedding)
    return np.asarray(logits + _GENRE_AFFINITY_WEIGHT * affinity)


def _convert_to_score(logit: float) -> float:
    return float(0.5 + 0.5 * np.tanh((logit - _SCORE_MIDPOINT) / _SCORE_WIDTH))


def recommend_items(
    taste: Taste, query: Query, count: int, song_artists: Collection[int] = ()
) -> Recommendations:
    """Rank `count` artists and songs, excluding those that `taste` or `query` already names.

    If `song_artists` is not empty, only their songs are ranked.
    """
    catalog = taste.catalog
    embedding = build_query_node(catalog, query, taste.embedding, _LISTENER_SHARE).embedding
    if taste.disliked and not embedding.any():
        embedding = _DISLIKE_ONLY_SCALE * catalog.embed(taste.disliked)
    disliked_tags = {node for node in map(catalog.find_tag, taste.avoided) if node is not None}
    avoided = {*query.avoided, *(disliked_tags - set(query.tags))}
    artist_coverage, song_coverage = compute_coverage(catalog, query._replace(avoided=avoided))

    if query.tags or query.items:
        logits = _score_artists(catalog, embedding, dict.fromkeys(query.items, 1.0))
    else:
        logits = _merge_cluster_scores(taste, _score_artists(catalog, embedding, taste.liked))
    named_nodes = {*taste.liked, *taste.disliked, *query.items, *query.avoided}
    artist_nodes = catalog.get_nodes("artist")
    named_keys = {catalog.names.keys[node] for node in named_nodes if node in artist_nodes}
    is_candidate = np.zeros(len(artist_nodes), bool)
    is_candidate[[node for key, node in catalog.artists.items() if key not in named_keys]] = True
    logits[~is_candidate] = -np.inf
    artist_logits = logits + _ARTIST_COVERAGE_WEIGHT * artist_coverage

    song_nodes = catalog.get_nodes("song")
    if song_artists:
        is_requested = np.isin(catalog.song_artists, list(song_artists))
        song_logits = np.where(is_requested, logits.max(), -np.inf)
    else:
        song_logits = logits[catalog.song_artists]
    artist_similarity = (catalog.get_states("artist") @ embedding)[catalog.song_artists]
    relative_similarity = catalog.get_states("song") @ embedding - artist_similarity
    song_logits = song_logits + _SONG_STATE_WEIGHT * LOGIT_SCALE * relative_similarity
    song_logits += _SONG_COVERAGE_WEIGHT * song_coverage
    song_logits[[node - song_nodes.start for node in named_nodes if node in song_nodes]] = -np.inf

    max_per_artist = math.ceil(count / len(song_artists)) if song_artists else 1
    artists = select_top_indices(artist_logits, count)
    songs = select_top_songs(catalog, song_logits, count, max_per_artist)
    return Recommendations(
        {node: _convert_to_score(artist_logits[node]) for node in artists},
        {node: _convert_to_score(song_logits[node - song_nodes.start]) for node in songs},
    )
