"""The graph transformer's last layer, which folds in a new node: a listener or a query.

It uses only operators that numpy and torch share, so training and serving share the code.
"""

from typing import Any, NamedTuple

#: The edge types into a new node: from liked items, from used tags and from followed users.
LIKE, USE, FOLLOW = range(3)
FOLD_IN_TYPE_COUNT = 3
#: Edge strength classes: the halvings from the node's largest edge weight of the same type.
STRENGTH_COUNT = 6
#: A like logit is this scale times the embedding's dot product with a state, plus popularity.
LOGIT_SCALE = 7.5
_NORM_EPSILON = 1e-12


class FoldInLayer(NamedTuple):
    """The layer's parameters, as arrays or tensors."""

    edges: Any  # [edge types, strengths]: attention logits
    gains: Any  # [edge types, 1]
    up: Any  # [width, hidden]
    up_bias: Any
    down: Any  # [hidden, width]

    def embed(self, sums: Any, mass: Any) -> Any:
        """Return unit vectors from attention-weighted `sums` [..., edge types, width].

        `mass` [..., edge types, 1] is each type's total attention weight. Adding 1 to it acts as a
        null edge, so that a type with few edges has less influence.
        """
        state = l2_normalize((self.gains * sums / (mass + 1)).sum(-2))
        hidden = state @ self.up + self.up_bias
        return l2_normalize(state + (hidden + abs(hidden)) @ self.down / 2)  # ReLU


def l2_normalize(vectors: Any) -> Any:
    return vectors / ((vectors**2).sum(-1)[..., None] + _NORM_EPSILON) ** 0.5
