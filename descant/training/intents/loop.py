"""The fine-tuning loop. The learning rate follows the clock, so a run ends fully annealed."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from descant.models.text.outputs import OutputLayout
from descant.models.text.tokenization import TokenSequence, WordEncoder
from descant.nlu import intents
from descant.training.intents.examples import Example
from descant.training.intents.network import MAX_POSITIONS, ParserNetwork
from descant.training.intents.sampling import MessageSampler

LAYOUT = OutputLayout(
    intents=tuple(sorted(intents.INTENTS)),
    tags=("O", *(f"{position}-{slot}" for slot in intents.SLOTS for position in "BI")),
    stances=intents.STANCES,
)
_UNLABELLED = -100
_BATCHES_PER_POOL = 8  # Examples are sorted by length within a pool, to save padding.
_WARM_UP_FRACTION = 0.06
_HEAD_RATE_FACTOR = 10
_LABEL_SMOOTHING = 0.01
_REQUIRED_INTENT_WEIGHT = 0.5
_CLAUSE_START_WEIGHT = 3.0
_LOSS_SMOOTHING = 0.98
_LOG_ZERO = -1e4
_STANCE_LOSS_WEIGHT = 0.2


class Batch(NamedTuple):
    """Inputs and targets, as [batch, tokens] except where noted."""

    token_ids: Tensor
    shape_ids: Tensor
    has_piece: Tensor  # [batch]
    allowed_intents: Tensor  # [batch, tokens, intents]
    required_intents: Tensor  # [batch, intents]
    tags: Tensor
    clause_starts: Tensor
    stances: Tensor  # [batch]
    is_foreign: Tensor  # [batch]


class BatchStream(IterableDataset[Batch]):
    """Endless batches. Each worker calls `build_sampler` with a seed of its own."""

    def __init__(
        self, build_sampler: Callable[[int], MessageSampler], tokenizer_json: str, batch_size: int
    ) -> None:
        self.build_sampler = build_sampler
        self.tokenizer_json = tokenizer_json
        self.batch_size = batch_size

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        seed = worker.id if worker else 0
        sampler, encoder = self.build_sampler(seed), WordEncoder(self.tokenizer_json)
        rng = np.random.default_rng(seed)
        while True:
            pool: list[tuple[Example, TokenSequence]] = []
            while len(pool) < self.batch_size * _BATCHES_PER_POOL:
                example = sampler.sample_example()
                sequence = encoder.encode_words([item.word for item in example.words])
                if len(sequence.token_ids) <= MAX_POSITIONS:
                    pool.append((example, sequence))
            pool.sort(key=lambda row: len(row[1].token_ids))
            for index in rng.permutation(_BATCHES_PER_POOL):
                yield build_batch(pool[index * self.batch_size : (index + 1) * self.batch_size])


def build_batch(rows: Sequence[tuple[Example, TokenSequence]]) -> Batch:
    shape = len(rows), max(len(sequence.token_ids) for _, sequence in rows)
    token_ids, shape_ids = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    tags, clause_starts = np.full(shape, _UNLABELLED), np.full(shape, _UNLABELLED)
    allowed_intents = np.zeros((*shape, len(LAYOUT.intents)), bool)
    required_intents = np.zeros((len(rows), len(LAYOUT.intents)), bool)
    intent_indices = {intent: index for index, intent in enumerate(LAYOUT.intents)}
    for row, (example, sequence) in enumerate(rows):
        token_ids[row, : len(sequence.token_ids)] = sequence.token_ids
        shape_ids[row, : len(sequence.shape_ids)] = sequence.shape_ids
        for intent in example.required_intents:
            required_intents[row, intent_indices[intent]] = True
        for item, column in zip(example.words, sequence.word_starts, strict=True):
            for intent in item.intents:
                allowed_intents[row, column, intent_indices[intent]] = True
            if item.tag is not None:
                tags[row, column] = LAYOUT.tags.index(item.tag)
            if item.is_clause_start is not None:
                clause_starts[row, column] = item.is_clause_start
    examples = [example for example, _ in rows]
    stances = [
        LAYOUT.stances.index(example.stance) if example.stance else _UNLABELLED
        for example in examples
    ]
    return Batch(
        torch.from_numpy(token_ids),
        torch.from_numpy(shape_ids),
        torch.tensor([int(example.has_piece) for example in examples]),
        torch.from_numpy(allowed_intents),
        torch.from_numpy(required_intents),
        torch.from_numpy(tags),
        torch.from_numpy(clause_starts),
        torch.tensor(stances),
        torch.tensor([float(example.is_foreign) for example in examples]),
    )


def _compute_masked_mean(losses: Tensor, mask: Tensor) -> Tensor:
    return (losses * mask).sum() / mask.sum().clamp(min=1)


def compute_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Sum the losses of `logits` [batch, tokens, outputs].

    A word's intent loss is the marginal likelihood of its allowed intents, which lets a message
    that is labelled only as a whole train the finer intents.
    """
    log_probs = logits[..., LAYOUT.intent_columns].log_softmax(-1)
    is_labelled = batch.allowed_intents.any(-1)
    allowed = log_probs.masked_fill(~batch.allowed_intents, _LOG_ZERO).logsumexp(-1)
    intent_losses = -allowed - _LABEL_SMOOTHING * log_probs.mean(-1)
    required = log_probs.masked_fill(~batch.required_intents[:, None], _LOG_ZERO).logsumexp(-1)
    required_losses = -required.masked_fill(~is_labelled, _LOG_ZERO).amax(-1)
    tag_losses = functional.cross_entropy(
        logits[..., LAYOUT.tag_columns].transpose(1, 2), batch.tags, reduction="none"
    )
    start_losses = functional.binary_cross_entropy_with_logits(
        logits[..., LAYOUT.clause_start_column], (batch.clause_starts > 0).float(), reduction="none"
    )
    stance_losses = functional.cross_entropy(
        logits[:, 0, LAYOUT.stance_columns], batch.stances, reduction="none"
    )
    foreign_loss = functional.binary_cross_entropy_with_logits(
        logits[:, 0, LAYOUT.foreign_column], batch.is_foreign
    )
    return (
        _compute_masked_mean(intent_losses, is_labelled)
        + _REQUIRED_INTENT_WEIGHT * (required_losses * batch.required_intents.any(-1)).mean()
        + _compute_masked_mean(tag_losses, batch.tags >= 0)
        + _CLAUSE_START_WEIGHT * _compute_masked_mean(start_losses, batch.clause_starts >= 0)
        + _STANCE_LOSS_WEIGHT * _compute_masked_mean(stance_losses, batch.stances >= 0)
        + foreign_loss
    )


def fine_tune(
    network: ParserNetwork,
    stream: BatchStream,
    budget_seconds: float,
    learning_rate: float,
    worker_count: int,
) -> dict[str, float]:
    """Train `network` on its own device, and return the example count and the final loss."""
    device = network.head.weight.device
    groups: dict[int, list[Tensor]] = {1: [], _HEAD_RATE_FACTOR: []}
    for name, parameter in network.named_parameters():
        is_new = name.startswith(("head", "shapes", "dialogue_states"))
        if parameter.requires_grad:
            groups[_HEAD_RATE_FACTOR if is_new else 1].append(parameter)
    optimizer = torch.optim.AdamW(
        [{"params": parameters, "factor": factor} for factor, parameters in groups.items()],
        fused=True,
    )
    network.train()
    example_count, start_time, mean_loss = 0, None, None
    for cpu_batch in DataLoader(stream, batch_size=None, num_workers=worker_count):
        start_time = start_time or time.monotonic()
        progress = (time.monotonic() - start_time) / budget_seconds
        if progress >= 1:
            break
        rate = learning_rate * min(progress / _WARM_UP_FRACTION, 1 - progress)
        for group in optimizer.param_groups:
            group["lr"] = rate * group["factor"]
        batch = Batch(*(tensor.to(device, non_blocking=True) for tensor in cpu_batch))
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            logits = network(batch.token_ids, batch.shape_ids, batch.has_piece)
        loss = compute_loss(logits.float(), batch)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        example_count += len(batch.token_ids)
        mean_loss = loss.detach() if mean_loss is None else mean_loss
        mean_loss = torch.lerp(loss.detach(), mean_loss, _LOSS_SMOOTHING)
    network.eval()
    return {"examples": example_count, "loss": round(float(mean_loss or 0), 3)}
