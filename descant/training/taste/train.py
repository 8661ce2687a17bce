"""Training the preference graph of Ma, Wang and Wang by link prediction."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from descant.corpus.community import Community, sort_by_renown
from descant.errors import DescantError
from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.fold_in import FoldInLayer, l2_normalize
from descant.models.taste.graph import NodeNames
from descant.models.taste.query import select_top_indices
from descant.training.taste.fitting import compute_node_states, fit_network
from descant.training.taste.graph import (
    SOURCE,
    TAGGED,
    TARGET,
    CommunityGraph,
    GraphData,
    build_graph,
)
from descant.training.taste.network import TasteConfig, TasteNetwork
from descant.utils.text import normalize_name

_MAIN_TAG_COUNT = 10
_MIN_NEIGHBOR_VOTES = 3.0  # for an artist's tags to smooth those of its neighbors
_NEIGHBOR_COUNT = 8
_NEIGHBOR_VOTE_WEIGHT = 1.5
_SIMILARITY_BATCH_SIZE = 1000
_UNUSED_TAG_LOGIT = -12.0
_TAG_LINK_ITERATION_COUNT = 120
_TAG_LINK_RIDGE = 0.05
_MAX_PROFILES = 48
_MIN_PROFILE_MEMBERS = 10  # a smaller cluster could identify its users
_KMEANS_ITERATION_COUNT = 30
_PROFILE_FAVORITE_COUNT = 25
_TAG_FREQUENCY_SMOOTHING = 0.5


def train_catalog(community: Community, config: TasteConfig) -> Catalog:
    return _train_network(community, config)[1]


def train_for_scoring(
    community: Community, config: TasteConfig
) -> tuple[Catalog, Callable[[Array], Array]]:
    """Return the catalog and the link predictor, which scores each artist for an embedding.

    A catalog recommends by dot product, whichever predictor trained it.
    """
    network, catalog = _train_network(community, config)
    artists = torch.tensor(catalog.get_states("artist")).float()

    def score_pairs(embedding: Array) -> Array:
        with torch.no_grad():
            return network.compute_pair_logits(
                torch.tensor(embedding).float().expand_as(artists), artists
            ).numpy()

    return catalog, score_pairs if config.predictor == "mlp" else catalog.compute_like_logits


def _train_network(community: Community, config: TasteConfig) -> tuple[TasteNetwork, Catalog]:
    if not community.likes:
        raise DescantError(
            "The community has no likes: it needs a likes.csv with rows, or HetRec's files."
        )
    graph_data = build_graph(community)
    network = fit_network(graph_data.graph, config)
    return network, _build_catalog(network, graph_data, community)


def _build_catalog(network: TasteNetwork, graph_data: GraphData, community: Community) -> Catalog:
    """Build the catalog of a trained `network`, replacing the users by anonymous profiles."""
    graph = graph_data.graph
    _, first_song, first_tag, first_user, _ = graph.starts
    with torch.no_grad():
        trained, salience = compute_node_states(network, graph, graph.edges)
        popularity = network.compute_popularity(graph).numpy()
        fold_in = FoldInLayer(*(tensor.detach().numpy() for tensor in network.fold_in))
    states = trained.numpy()
    order, renown = sort_by_renown(community)
    main_tags, main_tag_weights = _compute_main_tags(graph_data, l2_normalize(states[:first_song]))
    profiles = _cluster_users(states[first_user:][states[first_user:].any(axis=1)])
    catalog_nodes = np.concatenate([order, np.arange(first_song, first_user)])
    artists = [community.artists[index] for index in order]
    songs = [community.songs[index] for index in graph_data.songs]
    catalog = Catalog(
        NodeNames(
            artists,
            [title for _, title in songs],
            graph_data.tags,
            [],
            list(map(normalize_name, artists)),
        ),
        fold_in,
        np.vstack([states[catalog_nodes], profiles]),
        np.append(
            salience[catalog_nodes], np.full(max(len(profiles), 1), salience[first_user:].mean())
        ),
        popularity[order],
        renown[order],
        np.argsort(order)[[artist for artist, _ in songs]],
        main_tags[order],
        main_tag_weights[order],
        _fit_tag_links(graph, trained[first_song:first_tag]),
    )
    names = catalog.names._replace(profile=_name_profiles(catalog, profiles))
    return replace(catalog, names=names)


def _compute_main_tags(graph_data: GraphData, directions: Array) -> tuple[Array, Array]:
    """Return each artist's most frequent tags and their weights, smoothed with tagged neighbors."""
    votes = graph_data.votes
    shares = votes / votes.max(axis=1, keepdims=True).clip(1)
    if (
        tagged_artists := np.flatnonzero(
            votes.max(axis=1) >= min(_MIN_NEIGHBOR_VOTES, float(votes.max()))
        )
    ).size:
        for rows in np.array_split(np.arange(len(votes)), len(votes) // _SIMILARITY_BATCH_SIZE + 1):
            similarity = torch.tensor(directions[rows] @ directions[tagged_artists].T)
            nearest = tagged_artists[
                similarity.topk(min(_NEIGHBOR_COUNT, len(tagged_artists))).indices.numpy()
            ]
            votes[rows] += (
                _NEIGHBOR_VOTE_WEIGHT
                * shares[nearest].mean(axis=1)
                * directions[rows].any(axis=1, keepdims=True)
            )
    tags = np.argsort(-votes, axis=1, kind="stable")[:, :_MAIN_TAG_COUNT]
    top = np.take_along_axis(votes, tags, axis=1)
    return tags, top / top[:, :1].clip(1)


def _fit_tag_links(graph: CommunityGraph, songs: Tensor) -> Array:
    """Fit a logistic link predictor from the states `songs` [songs, width] to their tags."""
    _, first_song, first_tag, first_user, _ = graph.starts
    edges = graph.select_edges(TAGGED)
    edges = edges[edges[:, TARGET] >= first_song]
    linked = torch.zeros(len(songs), first_user - first_tag)
    linked[edges[:, TARGET] - first_song, edges[:, SOURCE] - first_tag] = 1.0
    inputs = F.pad(songs, (0, 1), value=1.0)
    links = torch.zeros(songs.shape[1] + 1, linked.shape[1])
    links[-1] = _UNUSED_TAG_LOGIT
    used = linked.any(dim=0)
    weights = torch.zeros(len(links), int(used.sum()), requires_grad=True)
    solver = torch.optim.LBFGS(
        [weights], max_iter=_TAG_LINK_ITERATION_COUNT, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> Tensor:
        solver.zero_grad()
        cross_entropy = F.binary_cross_entropy_with_logits(
            inputs @ weights, linked[:, used], reduction="sum"
        )
        torch.autograd.backward(
            total := cross_entropy + _TAG_LINK_RIDGE * weights[:-1].square().sum()
        )
        return total

    if used.any():
        solver.step(compute_loss)  # type: ignore[no-untyped-call]
        links[:, used] = weights.detach()
    return links.numpy()


def _cluster_users(users: Array) -> Array:
    """Return the spherical k-means centroids of `users` [users, width], the largest first."""
    count = min(_MAX_PROFILES, len(users) // (2 * _MIN_PROFILE_MEMBERS))
    if not count:
        return users[:0]
    centroids = users[np.random.default_rng(0).permutation(len(users))[:count]]
    for _ in range(_KMEANS_ITERATION_COUNT):
        members = np.eye(count)[(users @ centroids.T).argmax(axis=1)]
        centroids = l2_normalize(members.T @ users)
    sizes = members.sum(axis=0)
    return np.asarray(centroids[np.argsort(-sizes)[: (sizes >= _MIN_PROFILE_MEMBERS).sum()]])


def _name_profiles(catalog: Catalog, profiles: Array) -> list[str]:
    """Name each profile, like "thrash metal listeners", by its most distinctive unused tag."""
    if not len(profiles):
        return []
    favorites = (
        select_top_indices(catalog.compute_like_logits(profile), _PROFILE_FAVORITE_COUNT)
        for profile in profiles
    )
    tags = np.array([catalog.sum_artist_tags(dict.fromkeys(row, 1.0)) for row in favorites])
    distinctiveness = tags / (tags.mean(axis=0) + _TAG_FREQUENCY_SMOOTHING) ** 0.5
    names = []
    for row in distinctiveness:
        best = int(row.argmax())
        names.append(f"{catalog.names.tag[best]} listeners")
        distinctiveness[:, best] = -1
    return names
