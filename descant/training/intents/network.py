"""The parser's network: a BERT encoder with one linear layer for all of its outputs."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from descant.models.text.tokenization import SHAPE_COUNT

WIDTH = 384
HEAD_COUNT = 12
LAYER_COUNT = 6
VOCABULARY_SIZE = 30_522
MAX_POSITIONS = 256
_NORM_EPSILON = 1e-12
_MASKED_LOGIT = -1e4
#: This network's name for each module of a BERT layer, other than the attention's inputs.
_BERT_LAYER_NAMES = {
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
_INITIAL_WEIGHT_DEVIATION = 0.02


class Projection(nn.Module):
    """A linear layer with a weight [inputs, outputs], so that ONNX export keeps its name."""

    def __init__(self, input_count: int, output_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            _INITIAL_WEIGHT_DEVIATION * torch.randn(input_count, output_count)
        )
        self.bias = nn.Parameter(torch.zeros(output_count))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight + self.bias


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_input = Projection(WIDTH, 3 * WIDTH)
        self.attention_output = Projection(WIDTH, WIDTH)
        self.attention_norm = nn.LayerNorm(WIDTH, _NORM_EPSILON)
        self.expand = Projection(WIDTH, 4 * WIDTH)
        self.contract = Projection(4 * WIDTH, WIDTH)
        self.output_norm = nn.LayerNorm(WIDTH, _NORM_EPSILON)

    def forward(self, states: Tensor, attention_bias: Tensor) -> Tensor:
        inputs = self.attention_input(states).unflatten(-1, (3, HEAD_COUNT, -1))
        query, key, value = inputs.permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(
            query, key, value, attention_bias.to(query.dtype)
        )
        update = self.attention_output(attended.transpose(1, 2).flatten(2))
        states = self.attention_norm(states + update)
        update = self.contract(functional.gelu(self.expand(states)))
        outputs: Tensor = self.output_norm(states + update)
        return outputs


class ParserNetwork(nn.Module):
    def __init__(self, output_count: int) -> None:
        super().__init__()
        # Frozen, so that a synonym that training never shows stays near the words that it does.
        self.tokens = nn.Embedding(VOCABULARY_SIZE, WIDTH).requires_grad_(False)
        self.positions = nn.Embedding(MAX_POSITIONS, WIDTH)
        self.shapes = nn.Embedding(SHAPE_COUNT, WIDTH)
        self.dialogue_states = nn.Embedding(2, WIDTH)
        self.input_norm = nn.LayerNorm(WIDTH, _NORM_EPSILON)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(LAYER_COUNT))
        self.head = Projection(WIDTH, output_count)

    def forward(self, token_ids: Tensor, shape_ids: Tensor, has_piece: Tensor) -> Tensor:
        """Compute logits [batch, tokens, outputs] from ids [batch, tokens]; 0 is padding."""
        positions = self.positions(torch.arange(token_ids.shape[1], device=token_ids.device))
        states = self.tokens(token_ids) + positions + self.shapes(shape_ids)
        states = self.input_norm(states + self.dialogue_states(has_piece)[:, None])
        attention_bias = _MASKED_LOGIT * (token_ids == 0)[:, None, None].float()
        for layer in self.layers:
            states = layer(states, attention_bias)
        logits: Tensor = self.head(states)
        return logits


def convert_bert_weights(bert_weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Rename a BERT checkpoint's weights to those of `ParserNetwork`, less its head."""
    weights = {
        "tokens.weight": bert_weights["embeddings.word_embeddings.weight"],
        "positions.weight": bert_weights["embeddings.position_embeddings.weight"][:MAX_POSITIONS],
        "shapes.weight": torch.zeros(SHAPE_COUNT, WIDTH),
        "dialogue_states.weight": bert_weights["embeddings.token_type_embeddings.weight"][[0, 0]],
    }
    for kind in ("weight", "bias"):
        weights[f"input_norm.{kind}"] = bert_weights[f"embeddings.LayerNorm.{kind}"]
        for index in range(LAYER_COUNT):
            prefix = f"encoder.layer.{index}"
            attention_inputs = [
                bert_weights[f"{prefix}.attention.self.{name}.{kind}"]
                for name in ("query", "key", "value")
            ]
            weights[f"layers.{index}.attention_input.{kind}"] = torch.cat(attention_inputs).t()
            for name, bert_name in _BERT_LAYER_NAMES.items():
                weight = bert_weights[f"{prefix}.{bert_name}.{kind}"]
                weights[f"layers.{index}.{name}.{kind}"] = weight.t()
    return weights
