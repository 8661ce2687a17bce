"""A community as numbered nodes and typed edges, whole or in overlapping subgraphs."""

import re
import tomllib
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from descant.corpus.community import NO_SONG, NO_USER, Community
from descant.models.tags import TAG_SYNONYMS, TAGS
from descant.models.taste.fold_in import FOLLOW, LIKE, STRENGTH_COUNT, USE
from descant.models.taste.graph import quantize_strength
from descant.score.piece import IntArray
from descant.utils.text import normalize_text

SETTINGS = tomllib.loads((files("descant.training.taste") / "settings.toml").read_text("utf-8"))
#: Edge types beyond those that lead to a user: to an artist or song, from its fans, its tags, and
#: to a song from its artist.
LIKED_BY, TAGGED, MADE_BY = range(3, 6)
EDGE_TYPE_COUNT = 6
#: Columns of `CommunityGraph.edges`.
TARGET, TYPE, SOURCE, STRENGTH = range(4)
_MAX_SONG_VOTES = 8  # the total vote of an artist's songs for one of the artist's tags
_MAX_VOTE_PER_SONG = 0.5
_MIN_TAG_SHARE = 0.06  # of the votes for an artist's most frequent tag
_TAGGINGS_PER_REQUIRED_VOTER = 2000
_MAX_SELF_TAG_SHARE = 1 / 3
_SONG_LIKE_SCORE = 3  # a tagging scores 1
_MIN_SONG_SCORE = 3
_SUBGRAPH_SONGS_PER_ARTIST = 3


@dataclass
class CommunityGraph:
    """Nodes are artists, songs, tags, then users; `starts` has each kind's offset and the total.

    `edges` are sorted. `ids` has each node's number in the whole graph.
    """

    starts: IntArray
    edges: IntArray
    ids: IntArray

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    def select_edges(self, edge_type: int) -> IntArray:
        return np.asarray(self.edges[self.edges[:, TYPE] == edge_type])

    @property
    def fans(self) -> IntArray:
        """The number of users who like each node."""
        return np.bincount(self.select_edges(LIKE)[:, SOURCE], minlength=self.size)

    def induce_subgraph(self, nodes: IntArray) -> CommunityGraph:
        """Return the subgraph induced by the sorted `nodes`."""
        index_by_node = np.full(self.size, -1)
        index_by_node[nodes] = np.arange(len(nodes))
        edges = self.edges.copy()
        edges[:, [TARGET, SOURCE]] = index_by_node[edges[:, [TARGET, SOURCE]]]
        inside = edges[(edges[:, [TARGET, SOURCE]] >= 0).all(axis=1)]
        return CommunityGraph(np.searchsorted(nodes, self.starts), inside, self.ids[nodes])


def map_words_to_tags(community: Community) -> dict[str, set[str]]:
    """Map each usable word to its own tag node and to the composer's synonym for it."""
    voters = defaultdict(set)
    uses = Counter[str]()
    self_tag_counts = Counter[str]()
    names = [normalize_text(name) for name in community.artists]
    for user, artist, _, word in community.taggings:
        voters[word].add((user, artist if user == NO_USER else 0))
        uses[word] += 1
        self_tag_counts[word] += word in names[artist]
    min_voters = min(
        SETTINGS["tags"]["least_voters"],
        1 + len(community.taggings) // _TAGGINGS_PER_REQUIRED_VOTER,
    )
    ignored_tag_pattern = re.compile(SETTINGS["tags"]["junk"], re.X)
    spellings = {tag.replace(" ", ""): tag for tag in TAGS}
    nodes: dict[str, set[str]] = {}
    for word in sorted(voters, key=lambda word: (-len(voters[word]), word)):
        nodes[word] = {TAG_SYNONYMS[word]} if word in TAG_SYNONYMS else set()
        # Fans tag a band with its own name; a band named for a genre has few of that tag's uses.
        is_name = (
            self_tag_counts[word] / uses[word] > _MAX_SELF_TAG_SHARE and word not in TAG_SYNONYMS
        )
        if (
            len(voters[word]) >= min_voters
            and not is_name
            and not ignored_tag_pattern.fullmatch(word)
        ):
            nodes[word].add(spellings.setdefault(word.replace(" ", ""), word))
    return nodes


class GraphData(NamedTuple):
    """A graph with its tags' names, its songs' numbers, and the votes [artists, tags]."""

    graph: CommunityGraph
    tags: list[str]
    songs: list[int]
    votes: NDArray[np.float32]


def _select_main_songs(community: Community, nodes: dict[str, set[str]]) -> list[int]:
    """Select each artist's most liked and most tagged songs, which become nodes."""
    song_scores = Counter(row.song for row in community.taggings if nodes[row.tag])
    song_scores.update(_SONG_LIKE_SCORE * [like.song for like in community.likes])
    by_artist = defaultdict(list)
    for song, count in song_scores.most_common():
        if song != NO_SONG and count >= _MIN_SONG_SCORE:
            by_artist[community.songs[song][0]].append(song)
    return sorted(
        song for songs in by_artist.values() for song in songs[: SETTINGS["songs_an_artist"]]
    )


def build_graph(community: Community) -> GraphData:
    nodes = map_words_to_tags(community)
    tags = [*TAGS, *sorted(set[str]().union(*nodes.values()) - set(TAGS))]
    songs = _select_main_songs(community, nodes)
    sizes = len(community.artists), len(songs), len(tags), community.users
    _, first_song, first_tag, first_user, _ = starts = np.cumsum([0, *sizes]).tolist()
    tag_node = {tag: node for node, tag in enumerate(tags, first_tag)}
    song_node = {song: node for node, song in enumerate(songs, first_song)}
    weights: list[dict[tuple[int, int], float]] = [
        defaultdict(float) for _ in range(EDGE_TYPE_COUNT)
    ]
    for user, artist, song, plays in community.likes:
        for item in {artist, song_node.get(song, artist)}:
            weights[LIKE][first_user + user, item] += plays
    weights[FOLLOW] = {
        (first_user + user, first_user + followed): 1
        for user, followed in community.follows
        if user != followed
    }
    song_counts = Counter(artist for artist, _ in community.songs)
    votes = np.zeros((first_song, len(tags)), np.float32)
    for user, artist, song, node in {
        (*row[:3], tag_node[tag]) for row in community.taggings for tag in nodes[row.tag]
    }:
        votes[artist, node - first_tag] += (
            1 if song == NO_SONG else min(_MAX_VOTE_PER_SONG, _MAX_SONG_VOTES / song_counts[artist])
        )
        if song in song_node:
            weights[TAGGED][song_node[song], node] = 1
        if user != NO_USER:
            weights[USE][first_user + user, node] += 1
    for artist, tag in np.argwhere(
        votes > votes.max(axis=1, keepdims=True) * _MIN_TAG_SHARE
    ).tolist():
        weights[TAGGED][artist, first_tag + tag] = votes[artist, tag]
    weights[MADE_BY] = {(node, community.songs[song][0]): 1 for song, node in song_node.items()}
    edges = [
        _build_edges(kind, list(rows), list(rows.values())) for kind, rows in enumerate(weights)
    ]
    graph = CommunityGraph(
        np.array(starts), add_reverse_edges(np.concatenate(edges)), np.arange(starts[-1])
    )
    return GraphData(graph, tags, songs, votes)


def _build_edges(edge_type: int, pairs: ArrayLike, weights: ArrayLike) -> IntArray:
    target, source = np.array(pairs, np.int64).reshape(-1, 2).T
    max_weights = np.zeros(target.max(initial=0) + 1)
    np.maximum.at(max_weights, target, weights)
    shares = np.asarray(weights) / max_weights[target]
    return np.stack(
        [target, np.full_like(target, edge_type), source, quantize_strength(shares)], axis=1
    )


def add_reverse_edges(edges: IntArray) -> IntArray:
    """Return `edges` with a reverse edge for each like, sorted."""
    reverse_edges = edges[edges[:, TYPE] == LIKE][:, [SOURCE, TYPE, TARGET, STRENGTH]]
    reverse_edges[:, TYPE] = LIKED_BY
    all_edges = np.concatenate([edges, reverse_edges])
    return np.asarray(all_edges[np.lexsort(all_edges.T[::-1])])


def encode_edge_features(edges: IntArray) -> IntArray:
    """Encode each edge's type and strength as one index."""
    return edges[:, TYPE] * STRENGTH_COUNT + edges[:, STRENGTH]


def split_graph(graph: CommunityGraph, max_nodes: int) -> list[CommunityGraph]:
    """Split `graph` into half-overlapping subgraphs of about `max_nodes` nodes, if it is larger."""
    if graph.size <= max_nodes:
        return [graph]
    neighbors: list[dict[int, list[int]]] = [defaultdict(list) for _ in range(EDGE_TYPE_COUNT)]
    for target, edge_type, source, _ in graph.edges.tolist():
        if edge_type == MADE_BY:  # from the artist to its songs
            target, source = source, target
        neighbors[edge_type][target].append(source)
    users = list(_traverse_users(graph, neighbors))
    subgraphs = []
    first = 0
    while True:
        nodes, last = set(range(*graph.starts[2:4])), first
        while last < len(users) and (len(nodes) < max_nodes or last < first + 2):
            liked = neighbors[LIKE][users[last]]
            nodes.update(
                [users[last], *liked],
                *(neighbors[MADE_BY][item][:_SUBGRAPH_SONGS_PER_ARTIST] for item in liked),
            )
            last += 1
        subgraphs.append(graph.induce_subgraph(np.array(sorted(nodes))))
        if last == len(users):
            return subgraphs
        first = (first + last) // 2


def _traverse_users(graph: CommunityGraph, neighbors: list[dict[int, list[int]]]) -> Iterator[int]:
    """Yield users breadth-first along follows, from the most active: the paper's center users."""
    visited: set[int] = set()
    users = range(*graph.starts[3:])
    for center in sorted(
        users, key=lambda user: -sum(len(edges[user]) for edges in neighbors[:LIKED_BY])
    ):
        queue = deque([center])
        while queue:
            if (user := queue.popleft()) not in visited:
                visited.add(user)
                queue += neighbors[FOLLOW][user]
                yield user
