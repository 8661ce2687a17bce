"""The graph transformer with edge features, and its link predictors."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from descant.models.representation.quantized_score import TASTE_SIZE as WIDTH
from descant.models.taste.fold_in import (
    FOLD_IN_TYPE_COUNT,
    LOGIT_SCALE,
    STRENGTH_COUNT,
    FoldInLayer,
)
from descant.score.piece import IntArray
from descant.training.taste.graph import (
    EDGE_TYPE_COUNT,
    SOURCE,
    STRENGTH,
    TARGET,
    TYPE,
    CommunityGraph,
    encode_edge_features,
)

_POPULARITY_CLASS_COUNT = 24
_CLASSES_PER_DOUBLING = 1.5
_HIDDEN_SIZE = 128
_MAX_ATTENTION_LOGIT = 20
_LEAKY_RELU_SLOPE = 0.2
_INITIAL_SCALE = 0.1
_INITIAL_LOG_GAINS = [[0.0], [-0.6], [-0.6]]  # likes, tags, follows
# These multipliers set the effective learning rate of the parameters that they scale.
_PROJECTION_SCALE = 0.1
_SCALAR_SCALE = 3
_DOWN_SCALE = 0.3
# The popularity prior, from the fan count.
_LOG_FAN_WEIGHT = 0.7
_FAN_SMOOTHING = 0.3
_SINGLE_FAN_PENALTY = 2
_ARTIST_KIND, _TAG_KIND = 0, 2


@dataclass(frozen=True)
class TasteConfig:
    """`settings.toml` explains the fields."""

    layers: int
    heads: int
    by_type: bool
    predictor: str
    learning_rate: float
    steps: int
    weight_decay: float
    max_nodes: int


def _attend(
    values: Tensor, sources: Tensor, groups: Tensor, size: int, scores: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each group's sum of `values` weighted by exp(`scores`), and the weights' total."""
    weights = scores.clamp(max=_MAX_ATTENTION_LOGIT).exp()
    offsets = torch.searchsorted(groups, torch.arange(size))
    sums = F.embedding_bag(sources, values, offsets, mode="sum", per_sample_weights=weights)
    return sums, weights.new_zeros(size).index_add(0, groups, weights)[:, None]


class GraphAttentionLayer(nn.Module):
    """The paper's equations 4 to 6, with a residual."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.projection = nn.Parameter(torch.zeros(WIDTH, WIDTH))  # W_h minus the identity
        self.attention = nn.Parameter(torch.zeros(WIDTH, 2 * heads))
        self.edge_attention = nn.Linear(WIDTH, heads)
        self.edge_update = nn.Linear(WIDTH, WIDTH)

    def forward(self, nodes: Tensor, edges: Tensor, links: EdgeIndex) -> tuple[Tensor, Tensor]:
        values = nodes + _PROJECTION_SCALE * nodes @ self.projection
        target_scores, source_scores = (values @ self.attention).chunk(2, 1)
        scores = F.leaky_relu(
            target_scores.index_select(0, links.targets)
            + source_scores.index_select(0, links.sources)
            + self.edge_attention(edges).index_select(0, links.features),
            _LEAKY_RELU_SLOPE,
        )
        heads = []
        for head, part in enumerate(values.chunk(self.heads, 1)):
            sums, mass = _attend(
                part, links.sources, links.groups, len(links.group_nodes), scores[:, head]
            )
            heads.append(sums / (mass + 1))
        gathered = torch.zeros_like(nodes).index_add(0, links.group_nodes, torch.cat(heads, 1))
        return nodes + gathered.tanh(), edges + self.edge_update(edges).tanh()


class EdgeIndex:
    """Sorted edges as tensors. Attention is normalized within each group of a node's edges."""

    def __init__(self, edges: IntArray, by_type: bool) -> None:
        starts_group = (
            np.diff(edges[:, TARGET] * EDGE_TYPE_COUNT + edges[:, TYPE] * by_type, prepend=-1) > 0
        )
        columns = (
            edges[:, TARGET],
            edges[:, SOURCE],
            encode_edge_features(edges),
            starts_group.cumsum() - 1,
        )
        self.targets, self.sources, self.features, self.groups = map(torch.tensor, columns)
        self.group_nodes = torch.tensor(edges[starts_group, TARGET])


class TasteNetwork(nn.Module):
    """Artists and tags have learned embeddings; users and songs start from zero."""

    fans: Tensor
    popularity_classes: Tensor
    rows: Tensor

    def __init__(self, graph: CommunityGraph, config: TasteConfig) -> None:
        super().__init__()
        self.config = config
        kinds = np.searchsorted(graph.starts, graph.ids, "right") - 1
        embedded = (kinds == _TAG_KIND) | (kinds == _ARTIST_KIND) & (graph.fans > 0)
        self.register_buffer("rows", torch.tensor(embedded.cumsum() * embedded))
        self.register_buffer("fans", torch.tensor(graph.fans).float())
        self.register_buffer(
            "popularity_classes",
            (_CLASSES_PER_DOUBLING * (self.fans + 1).log2())
            .long()
            .clamp(max=_POPULARITY_CLASS_COUNT - 1),
        )
        self.table = nn.Parameter(_INITIAL_SCALE * torch.randn(int(embedded.sum()), WIDTH))
        self.edges = nn.Parameter(
            _INITIAL_SCALE * torch.randn(EDGE_TYPE_COUNT * STRENGTH_COUNT, WIDTH)
        )
        self.layers = nn.ModuleList(GraphAttentionLayer(config.heads) for _ in range(config.layers))
        self.class_biases = nn.Parameter(torch.zeros(2, _POPULARITY_CLASS_COUNT))
        self.fold_in_attention = nn.Parameter(torch.zeros(WIDTH))
        self.fold_in_edges = nn.Parameter(torch.zeros(FOLD_IN_TYPE_COUNT, STRENGTH_COUNT))
        self.fold_in_gains = nn.Parameter(torch.tensor(_INITIAL_LOG_GAINS))
        self.up = nn.Linear(WIDTH, _HIDDEN_SIZE)
        self.down = nn.Parameter(torch.zeros(_HIDDEN_SIZE, WIDTH))
        self.pairs = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def compute_states(self, graph: CommunityGraph, edges: IntArray) -> Tensor:
        """Return the states [nodes, width] after message passing along `edges`."""
        nodes = F.pad(self.table, (0, 0, 1, 0)).index_select(0, self.rows[graph.ids])
        links = EdgeIndex(edges, self.config.by_type)
        edge_states = self.edges
        for layer in self.layers:
            nodes, edge_states = layer(nodes, edge_states, links)
        return nodes

    @property
    def fold_in(self) -> FoldInLayer:
        gains = (_SCALAR_SCALE * self.fold_in_gains).exp()
        return FoldInLayer(
            _SCALAR_SCALE * self.fold_in_edges,
            gains,
            self.up.weight.T,
            self.up.bias,
            _DOWN_SCALE * self.down,
        )

    def compute_salience(self, graph: CommunityGraph, states: Tensor) -> Tensor:
        """Return the bias [nodes] that each node adds to a new node's attention logits."""
        return (
            _SCALAR_SCALE * self.class_biases[0, self.popularity_classes[graph.ids]]
            + states @ self.fold_in_attention
        )

    def compute_popularity(self, graph: CommunityGraph) -> Tensor:
        """Return the like logits [nodes] of an empty listener, as in the paper's equation 10."""
        fans = self.fans[graph.ids]
        # No loss reaches an artist with one fan, so a prior lowers its logit.
        return (
            _SCALAR_SCALE * self.class_biases[1, self.popularity_classes[graph.ids]]
            + _LOG_FAN_WEIGHT * (fans + _FAN_SMOOTHING).log()
            - _SINGLE_FAN_PENALTY * (fans < 2)
        )

    def fold_in_users(
        self, graph: CommunityGraph, states: Tensor, salience: Tensor, edges: IntArray
    ) -> Tensor:
        """Embed each user as a new node with `edges`, giving [users, width]."""
        first_user, layer = int(graph.starts[3]), self.fold_in
        target, kind, source, level = torch.tensor(
            edges[:, [TARGET, TYPE, SOURCE, STRENGTH]].T.copy()
        )
        scores = layer.edges[kind, level] + salience[source]
        size = (graph.size - first_user) * FOLD_IN_TYPE_COUNT
        sums, mass = _attend(
            states, source, (target - first_user) * FOLD_IN_TYPE_COUNT + kind, size, scores
        )
        embeddings: Tensor = layer.embed(
            sums.view(-1, FOLD_IN_TYPE_COUNT, WIDTH), mass.view(-1, FOLD_IN_TYPE_COUNT, 1)
        )
        return embeddings

    def compute_like_logits(self, users: Tensor, items: Tensor, popularity: Tensor) -> Tensor:
        """Return the logits [users, items] of the dot-product predictor."""
        return torch.addmm(popularity, LOGIT_SCALE * users, items.T)

    def compute_pair_logits(self, users: Tensor, items: Tensor) -> Tensor:
        """Return a logit for each pair, by the paper's equation 8."""
        logits: Tensor = self.pairs(torch.cat([users, items], -1))[..., 0]
        return logits

    def compute_penalty(self) -> Tensor:
        projections = (
            value for name, value in self.named_parameters() if name.endswith(".projection")
        )
        return torch.stack([weights.square().sum() for weights in (self.table, *projections)]).sum()
