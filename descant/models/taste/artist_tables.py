"""The model-labelled tables of artists and genres in `data/`."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from descant.models.tags import TAG_SYNONYMS

RECENT_ARTISTS_FILE = "recent_artists.toml"
HOUSEHOLD_NAMES_FILE = "artists.toml"
_GENRE_RANK_DECAY = 0.85  # the weight of each listed genre, relative to the one before it
_PARENT_RANK_DECAY = 0.6


class ArtistGroup(NamedTuple):
    """Artists with the same `genres` and `similar_artists`. Each is a name, then its aliases."""

    genres: list[str]
    similar_artists: list[str]
    artists: list[list[str]]


def _read_table(file_name: str) -> dict[str, Any]:
    return tomllib.loads((files("descant.models") / "data" / file_name).read_text("utf-8"))


def _split_list(text: str, separator: str) -> list[str]:
    return [stripped for item in text.split(separator) if (stripped := item.strip())]


_GENRE_TABLE = _read_table("genres.toml")
#: The broader tags that each genre or region implies.
GENRE_PARENTS: dict[str, list[str]] = _GENRE_TABLE["genres"] | _GENRE_TABLE["regions"]


@cache
def load_artist_groups(file_name: str) -> list[ArtistGroup]:
    groups = []
    for key, listing in _read_table(file_name).items():
        genres, _, similar_artists = key.partition("|")
        artists = [entry.split("=") for entry in _split_list(listing, ";")]
        groups.append(
            ArtistGroup(_split_list(genres, ","), _split_list(similar_artists, ","), artists)
        )
    return groups


def expand_genre(genre: str) -> dict[str, float]:
    """Return `genre` and every broader tag that it implies, with weights from 0 to 1."""
    weights = {genre: 1.0}
    synonym = TAG_SYNONYMS.get(genre, genre)
    parents = GENRE_PARENTS.get(genre) or ([synonym] if synonym != genre else [])
    for rank, parent in enumerate(parents):
        for tag, weight in expand_genre(parent).items():
            weights[tag] = max(weights.get(tag, 0), weight * _PARENT_RANK_DECAY**rank)
    return weights


def expand_genres(genres: Sequence[str]) -> dict[str, float]:
    """Return the tag weights of an artist with `genres`, the main genre first."""
    weights: dict[str, float] = {}
    for rank, genre in enumerate(genres):
        for tag, weight in expand_genre(genre).items():
            weights[tag] = max(weights.get(tag, 0), weight * _GENRE_RANK_DECAY**rank)
    return weights
