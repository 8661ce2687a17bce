"""Wikipedia's genres of artists, and what they predict in a trained catalog."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from descant.models.taste.artist_tables import GENRE_PARENTS, expand_genre
from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.fold_in import l2_normalize
from descant.utils.text import normalize_text

_ARTISTS_FILE = "artist_genres.csv"
_GENRES_FILE = "genres.json"
_MIN_MEMBER_RENOWN = 5  # for an artist's listener tags to describe its genres
_PRIOR_MEMBER_COUNT = 2  # the weight of the genre graph's estimate, in member artists
_SUFFIX_WEIGHT = 0.8  # of the tag that ends a genre's name, as "rock" ends "geek rock"
_DERIVATIVE_WEIGHT = 0.3  # of a stylistic origin, relative to a parent genre
_PROPAGATION_STEP_COUNT = 3
_INFERRED_TAG_WEIGHT = 0.7  # relative to the tags that a genre's name gives
_RIDGE = 8
_INTERCEPT_SCALE = 3  # so that the ridge barely shrinks the intercept


class WikipediaGenres(NamedTuple):
    """`origins` has each genre's source genres, weighted by how closely it follows them."""

    artist_genres: list[tuple[str, list[str]]]
    aliases: dict[str, list[str]]
    origins: dict[str, dict[str, float]]


def find_wikipedia_genres(directories: Sequence[Path]) -> WikipediaGenres | None:
    """Read artist_genres.csv and genres.json from under `directories`, if they are there."""
    paths = [path for directory in directories for path in directory.rglob(_ARTISTS_FILE)]
    if not paths:
        return None
    with paths[0].open(encoding="utf-8", newline="") as file:
        artist_genres = [(row["name"], row["genres"].split("|")) for row in csv.DictReader(file)]
    aliases: dict[str, list[str]] = {genre: [] for _, genres in artist_genres for genre in genres}
    origins: dict[str, dict[str, float]] = defaultdict(dict)
    for genre in json.loads(paths[0].with_name(_GENRES_FILE).read_bytes()):
        aliases.setdefault(genre["name"], []).extend(genre["aliases"])
        for derivative in genre["derivatives"]:
            origins[derivative][genre["name"]] = _DERIVATIVE_WEIGHT
        for subgenre in genre["subgenres"] + genre["fusions"]:
            origins[subgenre][genre["name"]] = 1
    return WikipediaGenres(artist_genres, aliases, origins)


def normalize_genre(name: str) -> str:
    return re.sub(r"^contemporary (?=r)| music$| \(.*", "", normalize_text(name))


def _match_genre_name(spellings: Sequence[str], tag_indices: dict[str, int]) -> dict[int, float]:
    """Return the weights, by tag index, of the tag that a genre's name is or ends with."""
    names = [normalize_genre(spelling) for spelling in spellings]
    words = names[0].split()
    candidates = [(name, 1.0) for name in names]
    candidates += [(" ".join(words[start:]), _SUFFIX_WEIGHT) for start in range(1, len(words))]
    tags_without_spaces = {tag.replace(" ", ""): tag for tag in tag_indices}
    for name, scale in candidates:
        if tag := tags_without_spaces.get(name.replace(" ", "")):
            weights = expand_genre(tag).items()
            return {tag_indices[key]: scale * value for key, value in weights if key in tag_indices}
    return {}


def list_extended_tags(catalog: Catalog) -> list[str]:
    """Return the tags of the trained `catalog`, then those that only genres.toml defines."""
    return list(dict.fromkeys([*catalog.names.tag, *GENRE_PARENTS]))


def learn_genre_tags(wikipedia: WikipediaGenres, catalog: Catalog) -> dict[str, Array]:
    """Return each genre's weights over `list_extended_tags(catalog)`, from 0 to 1.

    They come from its name, from listeners' tags of its artists in the trained `catalog`, and, in
    proportion as it has few such artists, from its origins in the genre graph.
    """
    tag_indices = {tag: index for index, tag in enumerate(list_extended_tags(catalog))}
    members = defaultdict(list)
    for artist, genres in wikipedia.artist_genres:
        node = catalog.find_artist(artist, by_surname=False)
        if node is not None and catalog.renown[node] >= _MIN_MEMBER_RENOWN:
            for genre in genres:
                members[genre].append(node)
    name_tags = {genre: np.zeros(len(tag_indices)) for genre in wikipedia.aliases}
    member_tags = {genre: np.zeros(len(tag_indices)) for genre in wikipedia.aliases}
    for genre, aliases in wikipedia.aliases.items():
        weights = _match_genre_name([genre, *aliases], tag_indices)
        name_tags[genre][list(weights)] = list(weights.values())
        if members[genre]:
            tag_sum = catalog.sum_artist_tags(dict.fromkeys(members[genre], 1.0))
            member_tags[genre][: len(tag_sum)] = tag_sum

    genre_tags = name_tags
    for _ in range(_PROPAGATION_STEP_COUNT):
        previous_tags = genre_tags
        genre_tags = {}
        for genre, tags in name_tags.items():
            inherited = tags.copy()
            for origin, weight in wikipedia.origins.get(genre, {}).items():
                inherited += weight * previous_tags[origin]
            inferred = member_tags[genre] + _PRIOR_MEMBER_COUNT * _scale_to_one(inherited)
            combined = np.maximum(tags, _INFERRED_TAG_WEIGHT * _scale_to_one(inferred))
            genre_tags[genre] = _scale_to_one(combined)
    return genre_tags


def combine_genre_tags(genres: Sequence[str], genre_tags: dict[str, Array]) -> Array:
    """Return the tag weights, from 0 to 1, of an artist with `genres`."""
    return _scale_to_one(np.sum([genre_tags[genre] for genre in genres], axis=0))


def _scale_to_one(weights: Array) -> Array:
    return np.asarray(weights / (weights.max() or 1))


class GenreRegression:
    """Ridge regression from an artist's genres to its state and popularity in a trained catalog."""

    def __init__(self, wikipedia: WikipediaGenres, catalog: Catalog) -> None:
        self.genre_tags = learn_genre_tags(wikipedia, catalog)
        self._genre_indices = {genre: index for index, genre in enumerate(self.genre_tags)}
        examples = [
            (node, genres)
            for artist, genres in wikipedia.artist_genres
            if (node := catalog.find_artist(artist, by_surname=False)) is not None
            and catalog.renown[node]
        ]
        nodes = [node for node, _ in examples]
        features = self._build_features([genres for _, genres in examples])
        weighted = features * np.log1p(catalog.renown[nodes])[:, None]
        targets = np.column_stack([catalog.states[nodes], catalog.popularity[nodes]])
        gram = features.T @ weighted + _RIDGE * np.eye(features.shape[1])
        self._coefficients = np.linalg.solve(gram, weighted.T @ targets)

    def _build_features(self, genre_lists: Sequence[Sequence[str]]) -> Array:
        """Return [artists, features]: the genres, their tags, their count and an intercept."""
        indicators = np.zeros((len(genre_lists), len(self._genre_indices)))
        for row, genres in enumerate(genre_lists):
            indicators[row, [self._genre_indices[genre] for genre in genres]] = 1
        tags = np.array([combine_genre_tags(genres, self.genre_tags) for genres in genre_lists])
        return np.column_stack(
            [
                l2_normalize(indicators),
                l2_normalize(tags),
                np.log(indicators.sum(axis=1)),
                np.full(len(genre_lists), _INTERCEPT_SCALE),
            ]
        )

    def predict(self, genre_lists: Sequence[Sequence[str]]) -> tuple[Array, Array]:
        """Return the states [artists, width] and popularity [artists] for `genre_lists`."""
        predictions = self._build_features(genre_lists) @ self._coefficients
        return predictions[:, :-1], predictions[:, -1]
