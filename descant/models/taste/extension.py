"""Folding artists, genres and profiles that the training data lacks into a trained graph.

An artist of the tables is embedded as a new listener is: from edges to the tags of its genres and
to the older artists that it resembles. One of Wikipedia's has a state predicted from its genres.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from descant.models.taste.artist_tables import (
    GENRE_PARENTS,
    HOUSEHOLD_NAMES_FILE,
    RECENT_ARTISTS_FILE,
    ArtistGroup,
    expand_genre,
    expand_genres,
    load_artist_groups,
)
from descant.models.taste.graph import MIN_FAMOUS_RENOWN, Array, NodeNames, PreferenceGraph
from descant.models.taste.learned_artists import LearnedArtists
from descant.utils.text import normalize_name

#: Below this renown, an artist's genres replace what its few listeners taught.
MIN_RELIABLE_RENOWN = 5
_MIN_BLENDED_RENOWN = 10  # from which a recent artist keeps half of its trained state
_TRAINED_TAG_WEIGHT = 0.6  # in a blended artist
_FOLDED_STATE_NORM = 0.75  # about that of a trained artist with dozens of listeners
_FAMOUS_COUNT_PER_GROUP = 6
_TABLE_RENOWN = 10
_LEARNED_RENOWN = 3
_TOP_TABLE_POPULARITY = 1.9
_POPULARITY_PER_LOG_RANK = 0.6
#: The regression learns from artists who had listeners, and so overestimates those who had none.
_LEARNED_POPULARITY_OFFSET = -2.0
_UNUSED_TAG_LOGIT = -12.0
#: Genres that get a profile to follow, unless the trained graph has one.
_PROFILE_GENRES = (
    "jazz", "classical", "country", "reggae", "funk", "trap", "edm", "reggaeton", "afrobeats",
    "bollywood",
)  # fmt: skip
_PROFILE_ARTIST_COUNT = 12
_MIN_PROFILE_TAG_WEIGHT = 0.95


@dataclass
class _ArtistRows:
    """The artist arrays of a graph, with spare rows for new artists."""

    names: list[str]
    keys: list[str]
    states: Array
    popularity: Array
    renown: Array
    main_tags: Array
    main_tag_weights: Array
    nodes_by_key: dict[str, int]

    def add_artist(self, name: str, key: str) -> int:
        """Return the node of `key`, appending one if there is none."""
        node = self.nodes_by_key.setdefault(key, len(self.names))
        if node == len(self.names):
            self.names.append(name)
            self.keys.append(key)
        return node

    def set_tags(self, nodes: list[int], weights: Mapping[int, float]) -> None:
        top_tags = sorted(weights, key=lambda tag: -weights[tag])[: self.main_tags.shape[1]]
        self.main_tags[nodes] = 0
        self.main_tag_weights[nodes] = 0
        self.main_tags[nodes, : len(top_tags)] = top_tags
        self.main_tag_weights[nodes, : len(top_tags)] = [weights[tag] for tag in top_tags]


def _pad_rows(array: Array, row_count: int) -> Array:
    return np.concatenate([array, np.zeros((row_count, *array.shape[1:]), array.dtype)])


class _Extender[Graph: PreferenceGraph]:
    def __init__(
        self, graph: Graph, learned: LearnedArtists, find_artist: Callable[[str], int | None]
    ) -> None:
        self._graph = graph
        self._learned = learned
        self._find_trained_artist = find_artist
        self._tags = list(dict.fromkeys([*learned.tags, *GENRE_PARENTS]))
        self._tag_indices = {tag: index for index, tag in enumerate(self._tags)}
        self._trained_count = len(graph.names.artist)
        self._aliases: dict[str, int] = {}
        self._folded: set[int] = set()
        self._table_nodes: set[int] = set()
        groups = load_artist_groups(RECENT_ARTISTS_FILE) + load_artist_groups(HOUSEHOLD_NAMES_FILE)
        spare_count = len(learned.names) + sum(len(group.artists) for group in groups)
        arrays = (
            graph.get_states("artist"),
            graph.popularity,
            graph.renown,
            graph.main_tags,
            graph.main_tag_weights,
        )
        states, popularity, renown, tags, weights = (
            _pad_rows(array, spare_count) for array in arrays
        )
        keys = list(graph.names.keys)
        nodes_by_key = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        self._rows = _ArtistRows(
            list(graph.names.artist), keys, states, popularity, renown, tags, weights, nodes_by_key
        )

    def add_learned_artists(self) -> None:
        rows = self._rows
        learned = self._learned
        nodes = [rows.add_artist(*pair) for pair in zip(learned.names, learned.keys, strict=True)]
        rows.states[nodes] = learned.states
        rows.popularity[nodes] = learned.popularity + _LEARNED_POPULARITY_OFFSET
        rows.renown[nodes] = np.maximum(rows.renown[nodes], _LEARNED_RENOWN)
        rows.main_tags[nodes] = learned.main_tags
        rows.main_tag_weights[nodes] = learned.main_tag_weights
        self._folded.update(nodes)

    def _get_trained_renown(self, node: int | None) -> int:
        is_trained = node is not None and node < self._trained_count
        return int(self._graph.renown[node]) if is_trained else 0

    def _embed_genres(self, tags: Mapping[str, float], similar_artists: list[str]) -> Array:
        tag_nodes = self._graph.get_nodes("tag")
        edges = {
            tag_nodes[self._tag_indices[tag]]: weight
            for tag, weight in tags.items()
            if self._tag_indices[tag] < len(tag_nodes)
        }
        edges |= {self._rows.nodes_by_key[normalize_name(name)]: 1 for name in similar_artists}
        return _FOLDED_STATE_NORM * self._graph.embed(edges)

    def add_group(self, group: ArtistGroup, is_recent: bool) -> None:
        """Add the artists of `group`. A recent one also updates what the graph knows of them."""
        rows = self._rows
        tags = expand_genres(group.genres)
        tag_weights = {self._tag_indices[tag]: weight for tag, weight in tags.items()}
        state = self._embed_genres(tags, group.similar_artists)
        replaced_nodes = []
        for rank, (name, *aliases) in enumerate(group.artists):
            key = normalize_name(name)
            node = rows.nodes_by_key.get(key)
            if node is None and not is_recent:
                node = self._find_trained_artist(name)  # by surname, as for "Bach"
                aliases.append(name)
            trained_renown = self._get_trained_renown(node)
            if node is None:
                node = rows.add_artist(name, key)
            self._aliases |= {normalize_name(alias): node for alias in aliases}
            if node in self._table_nodes or (
                not is_recent and trained_renown >= MIN_RELIABLE_RENOWN
            ):
                continue
            self._table_nodes.add(node)
            popularity = _TOP_TABLE_POPULARITY - _POPULARITY_PER_LOG_RANK * np.log1p(rank)
            is_famous = rank < _FAMOUS_COUNT_PER_GROUP or not is_recent
            rows.renown[node] = max(
                trained_renown, MIN_FAMOUS_RENOWN if is_famous else _TABLE_RENOWN
            )
            if trained_renown >= _MIN_BLENDED_RENOWN:
                self._blend_artist(node, state, tag_weights)
                rows.popularity[node] = max(rows.popularity[node], popularity)
            else:
                replaced_nodes.append(node)
                rows.popularity[node] = popularity
                if key == rows.keys[node]:
                    rows.names[node] = name
        rows.states[replaced_nodes] = state
        rows.set_tags(replaced_nodes, tag_weights)
        self._folded.update(replaced_nodes)

    def _blend_artist(self, node: int, state: Array, tag_weights: dict[int, float]) -> None:
        rows = self._rows
        weights = dict(tag_weights)
        for tag, weight in zip(rows.main_tags[node], rows.main_tag_weights[node], strict=True):
            weights[int(tag)] = max(weights.get(int(tag), 0), _TRAINED_TAG_WEIGHT * weight)
        rows.set_tags([node], weights)
        rows.states[node] = (rows.states[node] + state) / 2

    def _embed_profile(self, genre: str) -> Array:
        """Embed a listener who likes the best-known artists whose main tag is `genre`."""
        rows = self._rows
        has_genre = rows.main_tags == self._tag_indices[genre]
        is_main = (has_genre & (rows.main_tag_weights >= _MIN_PROFILE_TAG_WEIGHT)).any(axis=1)
        nodes = np.flatnonzero(is_main)
        nodes = nodes[np.argsort(-rows.popularity[nodes], kind="stable")[:_PROFILE_ARTIST_COUNT]]
        mean_state = rows.states[nodes].mean(axis=0)
        return np.asarray(mean_state / np.linalg.norm(mean_state))

    def build_graph(self) -> Graph:
        graph = self._graph
        rows = self._rows
        artist_count = len(rows.names)
        new_tags = self._tags[len(graph.names.tag) :]
        profile_genres = [
            genre for genre in _PROFILE_GENRES if f"{genre} listeners" not in graph.names.profile
        ]
        profiles = [*graph.names.profile, *(f"{genre} listeners" for genre in profile_genres)]
        states = np.vstack(
            [
                rows.states[:artist_count],
                graph.get_states("song"),
                graph.get_states("tag"),
                *(self._embed_genres(expand_genre(tag), []) for tag in new_tags),
                graph.get_states("profile"),
                *map(self._embed_profile, profile_genres),
            ]
        )
        song_start = graph.get_nodes("song").start
        profile_start = graph.get_nodes("profile").start
        salience = np.concatenate(
            [
                _pad_rows(graph.salience[:song_start], artist_count - song_start),
                _pad_rows(graph.salience[song_start:profile_start], len(new_tags)),
                np.full(len(profiles), graph.salience[-1]),
            ]
        )
        tag_links = np.pad(graph.tag_links, ((0, 0), (0, len(new_tags))))
        tag_links[-1, len(graph.names.tag) :] = _UNUSED_TAG_LOGIT
        learned = self._learned
        return replace(
            graph,
            names=NodeNames(rows.names, graph.names.song, self._tags, profiles, rows.keys),
            states=states,
            salience=salience,
            popularity=rows.popularity[:artist_count],
            renown=rows.renown[:artist_count],
            main_tags=rows.main_tags[:artist_count],
            main_tag_weights=rows.main_tag_weights[:artist_count],
            tag_links=tag_links,
            aliases=self._aliases,
            folded_artists=frozenset(self._folded),
            folded_tags=frozenset(new_tags),
            unknown_artists=frozenset(learned.untagged_nodes.tolist()) - self._folded,
        )


def extend_graph[Graph: PreferenceGraph](
    graph: Graph, learned: LearnedArtists, find_artist: Callable[[str], int | None]
) -> Graph:
    """Return `graph` with the artists of `learned` and of the tables, and their genres as tags.

    `find_artist` resolves a name in `graph`. Trained artists keep their node numbers.
    """
    extender = _Extender(graph, learned, find_artist)
    extender.add_learned_artists()
    for group in load_artist_groups(RECENT_ARTISTS_FILE):
        extender.add_group(group, is_recent=True)
    for group in load_artist_groups(HOUSEHOLD_NAMES_FILE):
        extender.add_group(group, is_recent=False)
    return extender.build_graph()
