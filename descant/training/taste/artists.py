"""Learning nodes for Wikipedia's artists from their genres, for a trained catalog."""

import numpy as np

from descant.corpus.community import Community
from descant.corpus.wikipedia import (
    GenreRegression,
    WikipediaGenres,
    combine_genre_tags,
    list_extended_tags,
)
from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.extension import MIN_RELIABLE_RENOWN
from descant.models.taste.learned_artists import LearnedArtists
from descant.utils.text import normalize_name

_MAX_UNTAGGED_RENOWN = 2
_MIN_TAG_WEIGHT = 0.15


def _select_main_tags(weights: Array, count: int) -> tuple[Array, Array]:
    """Return the indices and weights [rows, count] of the strongest tags in each row."""
    tags = np.argsort(-weights, axis=1, kind="stable")[:, :count]
    top_weights = np.take_along_axis(weights, tags, axis=1)
    return tags, np.where(top_weights >= _MIN_TAG_WEIGHT, top_weights, 0)


def _find_untagged_nodes(community: Community, catalog: Catalog) -> Array:
    """Return the little-known artists whose tags in `catalog` come only from their neighbors."""
    usable_words = {
        word for word in {row.tag for row in community.taggings} if catalog.find_tag(word)
    }
    tagged_artists = {row.artist for row in community.taggings if row.tag in usable_words}
    tagged_keys = {normalize_name(community.artists[artist]) for artist in tagged_artists}
    is_untagged = np.array([key not in tagged_keys for key in catalog.names.keys])
    return np.flatnonzero(is_untagged & (catalog.renown <= _MAX_UNTAGGED_RENOWN))


def learn_artists(
    wikipedia: WikipediaGenres, community: Community, catalog: Catalog
) -> LearnedArtists:
    """Predict a node for each artist that `catalog`, trained on `community`, knows too little."""
    regression = GenreRegression(wikipedia, catalog)
    artists_by_key: dict[str, tuple[str, list[str]]] = {}
    # Of artists who share a name, the one with the most genres is kept.
    for name, genres in sorted(wikipedia.artist_genres, key=lambda pair: len(pair[1])):
        node = catalog.find_artist(name, by_surname=False)
        if node is None or catalog.renown[node] < MIN_RELIABLE_RENOWN:
            artists_by_key[normalize_name(name)] = name, genres
    genre_lists = [genres for _, genres in artists_by_key.values()]
    artist_tags = [combine_genre_tags(genres, regression.genre_tags) for genres in genre_lists]
    genre_tags = {genre: tags for genre, tags in regression.genre_tags.items() if tags.any()}
    genre_rows = {
        normalize_name(alias): row
        for row, genre in enumerate(genre_tags)
        for alias in wikipedia.aliases[genre]
    }
    genre_rows |= {
        normalize_name(spelling): row
        for row, genre in enumerate(genre_tags)
        for spelling in (genre, genre.removesuffix(" music"))
    }
    tag_count = catalog.main_tags.shape[1]
    return LearnedArtists(
        list_extended_tags(catalog),
        [name for name, _ in artists_by_key.values()],
        list(artists_by_key),
        genre_rows,
        *regression.predict(genre_lists),
        *_select_main_tags(np.array(artist_tags), tag_count),
        *_select_main_tags(np.array(list(genre_tags.values())), tag_count),
        _find_untagged_nodes(community, catalog),
    )
