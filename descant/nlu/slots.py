"""Decoding of the parser's BIO tags to slots."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from descant.models.text.tokenization import Word

_INCOMPLETE_END = (
    r"(?:^(?:on|over|an?|some)|\b(?:in|for|at|to|from|during|before|after|into|until|the))$"
)
_SPLIT_TOKEN_PENALTY = 6  # In nats.


@dataclass(frozen=True)
class Slot:
    """A tagged span. `start` and `end` are character offsets into its clause's `source`."""

    name: str
    text: str
    start: int
    end: int


def decode_tags(
    words: Sequence[Word], probabilities: NDArray[np.float32], names: Sequence[str]
) -> list[str]:
    """Find the likeliest valid BIO sequence by Viterbi. No slot starts inside "5-8"."""
    slots = np.array([name[2:] for name in names])
    is_inside = np.array([name.startswith("I-") for name in names])
    is_start = np.array([name.startswith("B-") for name in names])
    free_transitions = np.where(is_inside & (slots[:, None] != slots), -np.inf, 0)
    attached_transitions = free_transitions - _SPLIT_TOKEN_PENALTY * (
        is_start & (slots[:, None] != "")
    )
    log_probs = np.log(probabilities + np.finfo(np.float32).tiny)
    scores, back_pointers = np.where(is_inside, -np.inf, log_probs[0]), []
    for word, word_log_probs in zip(words[1:], log_probs[1:], strict=True):
        totals = scores[:, None] + (attached_transitions if word.is_attached else free_transitions)
        back_pointers.append(totals.argmax(axis=0))
        scores = totals.max(axis=0) + word_log_probs
    indices = [int(scores.argmax())]
    for pointers in reversed(back_pointers):
        indices.append(int(pointers[indices[-1]]))
    return [names[index] for index in reversed(indices)]


def collect_slots(
    source: str, spans: Sequence[tuple[int, int]], tags: Sequence[str]
) -> Iterator[Slot]:
    """Merge the BIO `tags` of the words at `spans` into slots."""
    name, start, end = "", 0, 0
    for (word_start, word_end), tag in zip([*spans, (0, 0)], [*tags, "O"], strict=True):
        # No slot ends in a preposition or an article, so the next word completes it.
        is_incomplete = (
            re.search(_INCOMPLETE_END, source[start:end]) and source[word_start:word_end].isalnum()
        )
        if name and (tag.startswith("I-") or is_incomplete):
            end = word_end
            continue
        if name:
            yield Slot(name, source[start:end], start, end)
        name, start, end = tag[2:], word_start, word_end
