"""Link prediction: hide some likes from the graph, and predict them from the rest."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from descant.errors import DescantError
from descant.models.taste.fold_in import FOLD_IN_TYPE_COUNT, LIKE
from descant.score.piece import IntArray
from descant.training.taste.graph import (
    LIKED_BY,
    SETTINGS,
    SOURCE,
    STRENGTH,
    TARGET,
    TYPE,
    CommunityGraph,
    split_graph,
)
from descant.training.taste.network import TasteConfig, TasteNetwork
from descant.utils.progress_bar import ProgressBar

#: The `TasteConfig` field of each key in settings.toml whose name differs.
_CONFIG_FIELD_NAMES = {"rate": "learning_rate", "decay": "weight_decay", "most_nodes": "max_nodes"}
_HIDDEN_SHARE = 0.4
_DENSE_RATE_FACTOR = 0.05  # scales the learning rate of all but the embedding table
_NEW_USER_LOSS_WEIGHT = 0.3
_MAX_USERS_PER_STEP = 2048
_ADAM_BETAS = (0.9, 0.99)
_MIN_STEPS_PER_SUBGRAPH = 8
_FINAL_RATE_FACTOR = 0.02  # reached by linear decay over the second half of training
_NOISE_TABLE_SIZE = 1 << 20
_NOISE_HASH_PRIME = 1_048_573
_MIN_PREDICTED_FANS = 2
_MASKED_LOGIT = -30.0
#: For a simulated new listener: the probability of having likes, tags and follows, and the range
#: of the edge count of each type.
_NEW_USER_TYPE_PROBABILITIES = np.array([0.6, 0.3, 0.3])
_NEW_USER_EDGE_COUNT_RANGE = (2, 9)


def load_taste_config(name: str) -> TasteConfig:
    if name not in (configs := SETTINGS["configs"]):
        raise DescantError(f"There is no configuration {name!r}; use {' or '.join(configs)}.")
    values = configs[name].items()
    return TasteConfig(**{_CONFIG_FIELD_NAMES.get(key, key): value for key, value in values})


def fit_network(graph: CommunityGraph, config: TasteConfig) -> TasteNetwork:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = TasteNetwork(graph, config)
    dense_parameters = [
        parameter for parameter in network.parameters() if parameter is not network.table
    ]
    groups: list[dict[str, Any]] = [
        {"params": [network.table]},
        {"params": dense_parameters, "lr": config.learning_rate * _DENSE_RATE_FACTOR},
    ]
    optimizer = torch.optim.Adam(groups, config.learning_rate, betas=_ADAM_BETAS, fused=True)
    subgraphs = split_graph(graph, config.max_nodes)
    steps = max(config.steps, _MIN_STEPS_PER_SUBGRAPH * len(subgraphs))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step_index: min(1, 2 + _FINAL_RATE_FACTOR - 2 * step_index / steps)
    )
    with ProgressBar() as progress_bar:
        for step in range(1, steps + 1):
            loss = _compute_loss(network, subgraphs[rng.integers(len(subgraphs))], rng)
            torch.autograd.backward(loss + config.weight_decay * network.compute_penalty())
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            progress_bar.update(step / steps, f"Training taste, loss {loss.item():.3f}")
    return network


def compute_node_states(
    network: TasteNetwork, graph: CommunityGraph, edges: IntArray
) -> tuple[Tensor, Tensor]:
    """Return every node's state and salience. A user's state embeds only their likes."""
    states = network.compute_states(graph, edges)
    users = network.fold_in_users(
        graph, states, network.compute_salience(graph, states), edges[edges[:, TYPE] == LIKE]
    )
    states = torch.cat([states[: graph.starts[3]], users])
    return states, network.compute_salience(graph, states)


def _compute_loss(network: TasteNetwork, graph: CommunityGraph, rng: Generator) -> Tensor:
    edges = graph.edges
    first_user = graph.starts[3]
    # One draw decides both directions of a like.
    uniform_noise = rng.random(_NOISE_TABLE_SIZE)[
        (edges[:, TARGET] * edges[:, SOURCE] + edges[:, TARGET] + edges[:, SOURCE])
        % _NOISE_HASH_PRIME
    ]
    is_hidden = np.isin(edges[:, TYPE], (LIKE, LIKED_BY)) & (uniform_noise < _HIDDEN_SHARE)
    visible_edges, target_edges = edges[~is_hidden], edges[is_hidden & (edges[:, TYPE] == LIKE)]
    states, salience = compute_node_states(network, graph, visible_edges)
    user_edges = visible_edges[visible_edges[:, TYPE] < FOLD_IN_TYPE_COUNT]
    views = [
        network.fold_in_users(graph, states, salience, view)
        for view in (user_edges, _subsample_user_edges(graph, user_edges, rng))
    ]
    if network.config.predictor == "mlp":
        fans = views[0][target_edges[:, TARGET] - first_user]
        others = rng.integers(graph.starts[1], size=len(target_edges))
        liked, other = (
            network.compute_pair_logits(fans, states[items])
            for items in (target_edges[:, SOURCE], others)
        )
        return (F.softplus(-liked) + F.softplus(other)).sum() / max(2 * len(target_edges), 1)

    # An artist with one fan cannot be predicted once that like is hidden.
    counts = graph.fans[: graph.starts[1]]
    artists = np.flatnonzero(counts >= min(_MIN_PREDICTED_FANS, int(counts.max())))
    users = np.sort(rng.permutation(graph.size - first_user)[:_MAX_USERS_PER_STEP])
    index_by_node = np.full(graph.size, -1)
    index_by_node[artists] = np.arange(len(artists))
    index_by_node[first_user + users] = np.arange(len(users))

    def index_cells(likes: IntArray) -> Tensor:
        pairs = index_by_node[likes[:, [TARGET, SOURCE]]]
        return torch.tensor(pairs[(pairs >= 0).all(axis=1)].T)

    known_cells = index_cells(user_edges[user_edges[:, TYPE] == LIKE])
    target_cells = index_cells(target_edges)
    losses = []
    for view in views:
        logits = network.compute_like_logits(
            view[users], states[artists], network.compute_popularity(graph)[artists]
        )
        logits[*known_cells] = _MASKED_LOGIT
        losses.append(-logits.log_softmax(1)[*target_cells].sum() / max(target_cells.shape[1], 1))
    return (1 - _NEW_USER_LOSS_WEIGHT) * losses[0] + _NEW_USER_LOSS_WEIGHT * losses[1]


def _subsample_user_edges(graph: CommunityGraph, edges: IntArray, rng: Generator) -> IntArray:
    """Subsample `edges` so that users resemble new listeners, with a few likes, tags or follows."""
    slots = edges[:, TARGET] * FOLD_IN_TYPE_COUNT + edges[:, TYPE]
    has_edge_type = rng.random((graph.size, FOLD_IN_TYPE_COUNT)) < _NEW_USER_TYPE_PROBABILITIES
    has_edge_type[~has_edge_type.any(axis=1), LIKE] = True
    counts = np.bincount(slots, minlength=has_edge_type.size).clip(1)
    shares = (
        has_edge_type.ravel()
        * rng.integers(*_NEW_USER_EDGE_COUNT_RANGE, has_edge_type.size)
        / counts
    )
    kept_edges = edges[rng.random(len(edges)) < shares[slots]]
    kept_edges[:, STRENGTH] = 0  # a stated like has no play count
    return np.asarray(kept_edges)
