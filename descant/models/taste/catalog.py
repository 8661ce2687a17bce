"""The preference graph with name resolution, and its file format."""

import hashlib
import json
import os
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from descant.errors import DescantError
from descant.models.tags import TAG_SYNONYMS
from descant.models.taste.artist_tables import expand_genre
from descant.models.taste.extension import extend_graph
from descant.models.taste.fold_in import FoldInLayer
from descant.models.taste.graph import (
    MIN_FAMOUS_RENOWN,
    NODE_KINDS,
    Array,
    NodeNames,
    PreferenceGraph,
)
from descant.models.taste.learned_artists import LEARNED_ARTISTS_FILE_NAME, LearnedArtists
from descant.utils.atomic_write import write_atomically
from descant.utils.text import normalize_name, normalize_text, normalize_title

__all__ = [
    "CATALOG_FILE_NAME",
    "MIN_FAMOUS_RENOWN",
    "NODE_KINDS",
    "SHIPPED_CATALOG_PATH",
    "Array",
    "Catalog",
    "get_catalog",
    "load_catalog",
]

CATALOG_FILE_NAME = "taste.safetensors"
SHIPPED_CATALOG_PATH = Path(__file__).parents[1] / "weights" / CATALOG_FILE_NAME
#: The key of each array field in the file.
_FILE_KEYS = {
    "states": "states",
    "salience": "salience",
    "popularity": "popularity",
    "renown": "renown",
    "song_artists": "artist_of",
    "main_tags": "main_tags",
    "main_tag_weights": "main_weights",
    "tag_links": "tag_links",
}
_FOLD_IN_FILE_KEYS = tuple(f"centre.{key}" for key in ("edges", "gains", "up", "up_bias", "down"))
_STYLIZED_LETTER = re.compile("[$Øø]")
_ID_STATE_STRIDE = 16
_ID_LENGTH = 12
_SURNAME_ARTIST_COUNT = 6000  # the best-known artists, whom a surname alone can name
_MIN_SURNAME_RENOWN_RATIO = 3  # over the next artist with that surname
_MIN_SUGGESTED_RENOWN = 5
_MIN_CORRECTED_LENGTH = 4
_CHARACTERS_PER_TYPO = 12  # beyond the one typo that any name may have
_MIN_MISSPELLING_SCORE = 88  # of 100


@dataclass(eq=False)
class Catalog(PreferenceGraph):
    """A preference graph whose nodes can be found by name."""

    #: The id of the trained graph and the learned genres, in a catalog that extends one.
    trained_id: str | None = None
    learned: LearnedArtists | None = None

    def save(self, path: Path) -> None:
        arrays = {key: getattr(self, field_name) for field_name, key in _FILE_KEYS.items()}
        arrays |= zip(_FOLD_IN_FILE_KEYS, self.fold_in, strict=True)
        packed_arrays = {
            key: np.ascontiguousarray(array, np.float16 if array.dtype.kind == "f" else np.int32)
            for key, array in arrays.items()
        }
        names_json = json.dumps(self.names, ensure_ascii=False).encode()
        packed_arrays["names"] = np.frombuffer(zlib.compress(names_json), "u1")
        write_atomically(path, save(packed_arrays))

    @cached_property
    def id(self) -> str:
        """A hash of the embedding space, which checkpoints record to detect a mismatch."""
        if self.trained_id:
            return self.trained_id
        sampled_states = self.states[::_ID_STATE_STRIDE].astype(np.float16)
        return hashlib.sha256(sampled_states.tobytes()).hexdigest()[:_ID_LENGTH]

    @cached_property
    def artists(self) -> dict[str, int]:
        """The node of each normalized artist name."""
        nodes = dict(
            zip(reversed(self.names.keys), reversed(self.get_nodes("artist")), strict=True)
        )
        for key, node in self.aliases.items():
            if nodes.get(key, node) != node:
                del nodes[key]
        for node in self.unknown_artists:
            if nodes.get(self.names.keys[node]) == node:
                del nodes[self.names.keys[node]]
        return nodes

    @cached_property
    def tags(self) -> dict[str, int]:
        """The node of each tag, excluding tags that are famous artists' names."""
        famous_keys = set(self._famous_keys)
        return {
            tag: node
            for tag, node in zip(self.names.tag, self.get_nodes("tag"), strict=True)
            if tag in TAG_SYNONYMS or normalize_name(tag) not in famous_keys
        }

    @cached_property
    def _tags_without_spaces(self) -> dict[str, int]:
        return {tag.replace(" ", ""): node for tag, node in self.tags.items()}

    @cached_property
    def _artists_by_surname(self) -> dict[str, list[int]]:
        nodes: dict[str, list[int]] = {}
        for node, name in enumerate(self.names.artist[:_SURNAME_ARTIST_COUNT]):
            nodes.setdefault(normalize_name("".join(name.split()[-1:])), []).append(node)
        return nodes

    @cached_property
    def _artists_by_stylized_key(self) -> dict[str, int]:
        """Artists by the plain spelling of a stylized name: "asaprocky" for "A$AP Rocky"."""
        return {
            normalize_name(name.replace("$", "s").replace("Ø", "o").replace("ø", "o")).replace(
                " ", ""
            ): node
            for node, name in enumerate(self.names.artist)
            if _STYLIZED_LETTER.search(name) and node not in self.unknown_artists
        }

    @cached_property
    def _famous_keys(self) -> list[str]:
        return [self.names.keys[node] for node in np.flatnonzero(self.renown >= MIN_FAMOUS_RENOWN)]

    @cached_property
    def _title_word_counts(self) -> Counter[str]:
        titles = re.sub(r"\(.*", "", "\n".join(self.names.song))
        return Counter(re.findall(r"\w+", titles.lower()))

    def find_artist(self, name: str, by_surname: bool = True) -> int | None:
        """Return the node of `name`. With `by_surname`, an unambiguous surname also matches."""
        key = normalize_name(name)
        exact_node = self.aliases.get(key, self.artists.get(key))
        if exact_node is None:
            exact_node = self._artists_by_stylized_key.get(key.replace(" ", ""))
        if not by_surname or exact_node is not None or " " in key or self.is_common_words(key):
            return exact_node
        nodes = self._artists_by_surname.get(key, [])
        top_renown, second_renown = [*self.renown[nodes[:2]], 0, 0][:2]
        is_unambiguous = top_renown >= _MIN_SURNAME_RENOWN_RATIO * second_renown
        return nodes[0] if nodes and is_unambiguous else None

    def is_common_words(self, name: str) -> bool:
        """Return whether every word of `name` is common in song titles."""
        return all(self._title_word_counts[word] > 1 for word in normalize_name(name).split())

    def is_famous(self, name: str) -> bool:
        node = self.find_artist(name, by_surname=False)
        return node is not None and bool(self.renown[node] >= MIN_FAMOUS_RENOWN)

    def find_tag(self, word: str) -> int | None:
        """Return the node of the tag `word`, or else of the tag that it is a synonym of."""
        word = normalize_text(word)
        for spelling in (word, TAG_SYNONYMS.get(word, "")):
            if (node := self._tags_without_spaces.get(spelling.replace(" ", ""))) is not None:
                return node
        return None

    def find_genre_tags(self, genre: str) -> dict[str, float]:
        """Return the tags, with weights, that `genre` stands for; empty if it is unknown."""
        if (node := self.find_tag(genre)) is not None:
            tags = expand_genre(self.get_name(node))
            return {tag: weight for tag, weight in tags.items() if tag in self.tags}
        if not self.learned or (row := self.learned.genre_rows.get(normalize_name(genre))) is None:
            return {}
        pairs = zip(self.learned.genre_tags[row], self.learned.genre_tag_weights[row], strict=True)
        return {self.names.tag[tag]: round(float(weight), 2) for tag, weight in pairs if weight}

    def find_song(self, artist: int, title: str) -> int | None:
        title_key = normalize_title(title)
        for song_index in np.flatnonzero(self.song_artists == artist).tolist():
            if normalize_title(self.names.song[song_index]) == title_key:
                return self.get_nodes("song").start + int(song_index)
        return None

    def find_similar_names(self, name: str, kinds: Sequence[str], count: int = 3) -> list[str]:
        """Return up to `count` artists or tags, by `kinds`, within a few typos of `name`."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        text = _normalize_spelling(name)
        if len(text) < _MIN_CORRECTED_LENGTH:
            return []
        names = [other for kind in kinds for other in self._suggestible_names[kind]]
        matches = process.extract(
            text,
            [spelling for spelling, _ in names],
            scorer=OSA.distance,
            limit=count,
            score_cutoff=1 + len(text) // _CHARACTERS_PER_TYPO,
        )
        return list(dict.fromkeys(names[index][1] for _, _, index in matches))

    @cached_property
    def _suggestible_names(self) -> dict[str, list[tuple[str, str]]]:
        """By kind, each name's normalized spelling and display form, the best known first."""
        nodes = np.argsort(-self.renown, kind="stable")[
            : (self.renown >= _MIN_SUGGESTED_RENOWN).sum()
        ]
        names_by_kind = {
            "artist": [self.names.artist[node] for node in nodes],
            "tag": list(self.tags),
        }
        return {
            kind: [(_normalize_spelling(name), name) for name in names]
            for kind, names in names_by_kind.items()
        }

    def is_famous_misspelling(self, name: str) -> bool:
        """Return whether `name` is within a typing error of a famous artist's name."""
        from rapidfuzz import fuzz, process

        match = process.extractOne(
            normalize_name(name),
            self._famous_keys,
            scorer=fuzz.ratio,
            score_cutoff=_MIN_MISSPELLING_SCORE,
        )
        return bool(match) and not self.is_common_words(name)


def _normalize_spelling(name: str) -> str:
    return re.sub(r"^the |[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def get_catalog() -> Catalog:
    """Return the catalog at `DESCANT_TASTE`, or else the shipped one with its folded-in artists."""
    # The training loop imports this module on machines without pydantic, hence not descant.config.
    if path := os.environ.get("DESCANT_TASTE"):
        return load_catalog(Path(path).expanduser())
    return _load_extended_catalog()


@cache
def _load_extended_catalog() -> Catalog:
    trained = load_catalog.__wrapped__(SHIPPED_CATALOG_PATH)
    learned = LearnedArtists.load(SHIPPED_CATALOG_PATH.with_name(LEARNED_ARTISTS_FILE_NAME))
    extended = extend_graph(trained, learned, trained.find_artist)
    return replace(extended, trained_id=trained.id, learned=learned)


@lru_cache(maxsize=2)
def load_catalog(path: Path) -> Catalog:
    """Load a catalog from `path`, a file or the directory that contains it."""
    try:
        arrays = load((path / CATALOG_FILE_NAME if path.is_dir() else path).read_bytes())
        names = NodeNames(*json.loads(zlib.decompress(arrays.pop("names").tobytes())))
        arrays = {
            key: array.astype(np.float32) if array.dtype.kind == "f" else array
            for key, array in arrays.items()
        }
        fold_in = FoldInLayer(*(arrays[key] for key in _FOLD_IN_FILE_KEYS))
        fields: dict[str, Any] = {name: arrays[key] for name, key in _FILE_KEYS.items()}
        return Catalog(names, fold_in, **fields)
    except OSError, SafetensorError, KeyError, TypeError, ValueError, zlib.error:
        raise DescantError(f"{path} is not a model made by `descant train taste`.") from None
