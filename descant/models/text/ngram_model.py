"""A linear classifier of one clause's intent from its word n-grams.

It memorizes rare wordings that the network, which generalizes, has seen too seldom. The parser
multiplies the two distributions.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from descant.models.text.tokenization import Word

#: The logit that one step of an int8 weight stands for.
WEIGHT_STEP = 0.08
_STEM_LENGTH = 4
_FIRST_IDEOGRAPH = "\u2e80"
#: A text's summed weights are divided by its n-gram count to this power.
LENGTH_EXPONENT = 0.25


def extract_ngrams(words: Sequence[Word], has_piece: bool) -> set[str]:
    """Extract words, stems, pairs and gapped pairs. All numbers of one length are the same word."""
    texts = ["0" * len(word.text) if word.text.isdigit() else word.text.lower() for word in words]
    texts = [text for text in texts if text not in (",", ".", "!", "'")]
    pairs = {f"{first} {second}" for first, second in pairwise(["^", *texts, "$"])}
    gapped_pairs = {f"{first} * {second}" for first, second in zip(texts, texts[2:], strict=False)}
    stems = {f"{text[:_STEM_LENGTH]}-" for text in texts if len(text) >= _STEM_LENGTH}
    characters = {
        character for text in texts for character in text if character >= _FIRST_IDEOGRAPH
    }
    return {f"has_piece={has_piece}", *texts, *pairs, *gapped_pairs, *stems, *characters}


@dataclass(frozen=True)
class NgramModel:
    ngrams: Sequence[str]
    weights: NDArray[np.int8]  # [ngrams, intents]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {ngram: row for row, ngram in enumerate(self.ngrams)}

    def compute_logits(self, words: Sequence[Word], has_piece: bool) -> NDArray[np.float64]:
        """Compute a logit for each intent. Each n-gram, known or not, dilutes the others."""
        ngrams = extract_ngrams(words, has_piece)
        rows = [self._rows[ngram] for ngram in ngrams if ngram in self._rows]
        return np.asarray(
            WEIGHT_STEP * self.weights[rows].sum(axis=0) / len(ngrams) ** LENGTH_EXPONENT
        )

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        names = np.frombuffer("\n".join(self.ngrams).encode(), np.uint8)
        np.savez_compressed(buffer, names=names, weights=self.weights)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as arrays:
            return cls(arrays["names"].tobytes().decode().split("\n"), arrays["weights"])
