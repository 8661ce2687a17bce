"""A listener's taste: preferences, history and follows, as an embedding and as tag weights."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from descant.models.presets import PRESETS
from descant.models.tags import TAG_SYNONYMS
from descant.models.taste.artist_tables import expand_genre
from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.query import (
    Query,
    build_query_node,
    select_top_indices,
    subtract_dislikes,
)
from descant.utils.text import normalize_name

#: A history with a smaller share of recognized plays is ignored, as it would misrepresent the rest.
MIN_HISTORY_COVERAGE = 0.2
FULL_HISTORY_COVERAGE = 0.6
#: Separates the artist from the title in the name of a song preference.
SONG_SEPARATOR = " - "
_PIECE_WEIGHT = 0.5  # relative to a stated artist
_FAVORITE_ARTIST_COUNT = 15  # artists whose tags describe a followed taste
_MAX_EXPANDED_TAGS = 8
_ARTISTS_PER_EXPANDED_TAG = 3
_EXPANDED_ARTIST_WEIGHT = 0.5
_DISLIKED_TAG_FACTOR = 0.5
_MIN_EXPLAINING_TAG_WEIGHT = 0.4


class Preference(NamedTuple):
    """`kind` is artist, song, tag, instrument, piece, profile, listener or description.

    A stated `weight` is 1 or -1, and a history's is the play count. A piece has `tags`, and a song
    is named "Artist - Title". A description has weight 0, and says what an unknown artist is like:
    its `tags`, and the "artists" of its `attributes`. A piece's `attributes` are its traits.
    """

    kind: str
    name: str
    weight: float
    tags: dict[str, float] | None = None
    attributes: dict[str, Any] | None = None


class TasteSource(NamedTuple):
    """One preference's contribution to a taste. `tags` has a weight for each catalog tag."""

    preference: Preference
    weight: float
    tags: Array


class Taste:
    """`followed` has the embeddings of followed listeners, by name. Unknown names are ignored."""

    def __init__(
        self,
        catalog: Catalog,
        stated: Sequence[Preference] = (),
        played: Sequence[Preference] = (),
        followed: Mapping[str, Array] | None = None,
    ) -> None:
        self.catalog = catalog
        self.stated = stated
        self.played = played
        self.followed = followed or {}
        #: Catalog nodes, with weights from 0 to 1.
        self.liked: dict[int, float] = {}
        self.disliked: dict[int, float] = {}
        self.sources: list[TasteSource] = []
        self._descriptions = {
            normalize_name(preference.name): preference
            for preference in stated
            if preference.kind == "description"
        }
        #: The share of the played items' plays whose artist or genre is known.
        self.history_coverage = 1.0
        self._add_history()
        for preference in stated:
            scale = _PIECE_WEIGHT if preference.kind == "piece" else 1
            if preference.kind == "artist" and preference.weight < 0:
                scale = self._get_dislike_scale(preference)
            self._add_source(preference, scale * preference.weight, self._resolve_nodes(preference))

    def _get_dislike_scale(self, artist: Preference) -> float:
        """Disliking a described artist must not rule out its whole genre."""
        return _PIECE_WEIGHT if normalize_name(artist.name) in self._descriptions else 1

    def _add_history(self) -> None:
        """Add the played items that no stated preference overrides."""
        stated_nodes = {
            node
            for preference in self.stated
            if preference.kind != "piece"
            for node in self._resolve_nodes(preference)
        }
        resolved = [(preference, self._resolve_nodes(preference)) for preference in self.played]
        if total := sum(item.weight for item in self.played if item.kind == "artist"):
            known_count = sum(preference.weight for preference, nodes in resolved if nodes)
            self.history_coverage = min(known_count / total, 1)
        if self.history_coverage < MIN_HISTORY_COVERAGE:
            return
        usable = [item for item in resolved if item[1].keys() - stated_nodes]
        max_play_count = max((preference.weight for preference, _ in usable), default=1)
        # Relative to stated likes, a history counts in proportion as it is recognized.
        scale = min(self.history_coverage / FULL_HISTORY_COVERAGE, 1) / max_play_count
        for preference, nodes in usable:
            self._add_source(preference, scale * preference.weight, nodes)

    def _resolve_nodes(self, preference: Preference) -> dict[int, float]:
        """Return the catalog nodes that `preference` refers to, each with its share."""
        catalog = self.catalog
        name = preference.name
        weights: dict[int | None, float] = {}
        match preference.kind:
            case "artist":
                weights = self._resolve_artist(name)
            case "song":
                artist, _, title = name.partition(SONG_SEPARATOR)
                if (node := catalog.find_artist(artist, by_surname=False)) is not None:
                    weights = {catalog.find_song(node, title) or node: 1}
            case "profile" if name in catalog.names.profile:
                weights = {catalog.get_nodes("profile")[catalog.names.profile.index(name)]: 1}
            case "tag" | "piece":
                tags = preference.tags or PRESETS.get(name, {}).get("tags", {})
                if name in catalog.folded_tags:
                    tags = tags | expand_genre(name)
                elif name in TAG_SYNONYMS or not tags:
                    tags = tags | {name: 1, TAG_SYNONYMS.get(name, name): 1}
                if (
                    preference.kind == "tag"
                    and preference.weight < 0
                    and name in catalog.folded_tags
                ):
                    tags = {name: 1}  # disliking drill is not disliking hip hop
                weights = {catalog.find_tag(tag): weight for tag, weight in tags.items()}
        return {node: weight for node, weight in weights.items() if node is not None}

    def _resolve_artist(self, name: str) -> dict[int | None, float]:
        """Return the node of the artist `name`, or else the nodes of the listener's description."""
        catalog = self.catalog
        description = self._descriptions.get(normalize_name(name))
        if description is None:
            return {catalog.find_artist(name, by_surname=False): 1}
        similar_artists = (description.attributes or {}).get("artists", [])
        tags = {catalog.find_tag(tag): weight for tag, weight in (description.tags or {}).items()}
        return tags | {catalog.find_artist(artist): 1 for artist in similar_artists}

    def is_known(self, preference: Preference) -> bool:
        """Return whether the catalog or a description gives `preference` a meaning."""
        return bool(self._resolve_nodes(preference))

    def _add_source(self, preference: Preference, weight: float, nodes: dict[int, float]) -> None:
        node_weights = self.liked if weight > 0 else self.disliked
        for node, share in nodes.items():
            node_weights[node] = min(node_weights.get(node, 0) + abs(weight) * share, 1)
        if preference.kind == "listener" and preference.name in self.followed:
            tags = self._compute_embedding_tags(self.followed[preference.name])
            self.sources.append(TasteSource(preference, weight, tags))
        elif nodes:
            tag_sum = sum(share * self._compute_node_tags(node) for node, share in nodes.items())
            self.sources.append(TasteSource(preference, weight, np.minimum(tag_sum, 1)))

    def _compute_node_tags(self, node: int) -> Array:
        catalog = self.catalog
        if node in catalog.get_nodes("profile"):
            return self._compute_embedding_tags(catalog.states[node])
        if node in catalog.get_nodes("tag"):
            return np.asarray(np.array(catalog.get_nodes("tag")) == node, float)
        if node in catalog.get_nodes("song"):
            song_index = node - catalog.get_nodes("song").start
            song_tags = catalog.predict_song_tags(np.array([song_index]))[0]
            artist_tags = self._compute_node_tags(catalog.song_artists[song_index])
            return np.asarray((song_tags + artist_tags) / 2)
        return catalog.sum_artist_tags({node: 1.0})

    def _compute_embedding_tags(self, embedding: Array) -> Array:
        logits = self.catalog.compute_like_logits(embedding)
        favorites = select_top_indices(logits, _FAVORITE_ARTIST_COUNT)
        tags = self.catalog.sum_artist_tags(dict.fromkeys(favorites, 1.0))
        return np.asarray(tags / max(tags.max(), 1))

    @cached_property
    def embedding(self) -> Array | None:
        """None if nothing is liked. A liked tag also adds its covering artists, as in U2A."""
        if not self.liked and not self.followed:
            return None
        edges = dict(self.liked)
        liked_tags = [node for node in edges if node in self.catalog.get_nodes("tag")]
        for tag in sorted(liked_tags, key=lambda node: -edges[node])[:_MAX_EXPANDED_TAGS]:
            artists = build_query_node(self.catalog, Query({tag: 1.0})).artists
            for artist in artists[:_ARTISTS_PER_EXPANDED_TAG]:
                edges.setdefault(artist, _EXPANDED_ARTIST_WEIGHT * edges[tag])
        embedding = self.catalog.embed(edges, list(self.followed.values()))
        return subtract_dislikes(self.catalog, embedding, self.disliked)

    @cached_property
    def avoided(self) -> set[str]:
        """The tags that are disliked outright, or in more pieces than they are liked in."""
        return {
            self.catalog.get_name(node)
            for node, weight in self.disliked.items()
            if node in self.catalog.get_nodes("tag") and weight >= 1 and self.liked.get(node, 0) < 1
        }

    @cached_property
    def tags(self) -> Array:
        """The weight [tags] of each catalog tag in this taste, from 0 to 1."""
        total = np.zeros(len(self.catalog.names.tag))
        for _, weight, tags in self.sources:
            total += tags * (weight**0.5 if weight > 0 else _DISLIKED_TAG_FACTOR * weight)
        total[[self.catalog.names.tag.index(tag) for tag in self.avoided]] = 0
        return np.asarray(total.clip(0) / (total.max() if total.max() > 0 else 1))

    def explain_tag(self, tag: str, max_count: int = 3) -> list[Preference]:
        """Return up to `max_count` preferences that contribute to `tag`, the largest first."""
        tag_index = self.catalog.names.tag.index(tag)
        sources = [
            source
            for source in self.sources
            if source.weight > 0 and source.tags[tag_index] >= _MIN_EXPLAINING_TAG_WEIGHT
        ]
        sources.sort(key=lambda source: -source.weight * source.tags[tag_index])
        return [source.preference for source in sources[:max_count]]

    def get_stated_names(self, kind: str, liked: bool = True) -> list[str]:
        return [
            preference.name
            for preference in self.stated
            if preference.kind == kind and (preference.weight > 0) == liked
        ]
