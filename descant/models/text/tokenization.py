"""Splitting of text into words, and of words into the parser's input tokens."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tokenizers import Tokenizer

WORD_PATTERN = r"\d+|[^\W\d_]+|\S"
#: Lowercase, capitalized and uppercase words, each with or without a space before it.
SHAPE_COUNT = 6
MAX_TOKENS_PER_WORD = 6
_WORD_CACHE_SIZE = 50_000


class Word(NamedTuple):
    """A run of letters, a run of digits or one symbol, and whether it follows without a space."""

    text: str
    is_attached: bool

    @property
    def shape(self) -> int:
        """The case and spacing, which tell "Am" from "am" and "0:31" from "0: 31"."""
        case = int(self.text[0].isupper()) + int(len(self.text) > 1 and self.text.isupper())
        return 2 * case + int(self.is_attached)


class TokenSequence(NamedTuple):
    """`token_ids` and `shape_ids` have one item per token, and `word_starts` one per word."""

    token_ids: list[int]
    shape_ids: list[int]
    word_starts: list[int]


def split_words(text: str) -> tuple[list[Word], list[tuple[int, int]]]:
    """Return the words of `text` and their character spans."""
    spans = [match.span() for match in re.finditer(WORD_PATTERN, text)]
    words = [Word(text[start:end], bool(text[start - 1 : start].strip())) for start, end in spans]
    return words, spans


class WordEncoder:
    """A WordPiece encoder that keeps the index of each word's first token."""

    def __init__(self, tokenizer_json: str) -> None:
        tokenizer = Tokenizer.from_str(tokenizer_json)
        tokenizer.padding, tokenizer.truncation = None, None
        self._tokenizer = tokenizer.compile()
        self._start_id, self._unknown_id, self._end_id = self._tokenizer.encode("[UNK]").ids
        self._encode_word = lru_cache(_WORD_CACHE_SIZE)(self._encode_uncached)

    def _encode_uncached(self, text: str) -> list[int]:
        token_ids = self._tokenizer.encode(text.encode(errors="replace").decode()).ids[1:-1]
        return list(token_ids[:MAX_TOKENS_PER_WORD]) or [self._unknown_id]

    def encode_words(self, words: Sequence[Word]) -> TokenSequence:
        sequence = TokenSequence([self._start_id], [0], [])
        for word in words:
            token_ids = self._encode_word(word.text)
            sequence.word_starts.append(len(sequence.token_ids))
            sequence.token_ids.extend(token_ids)
            sequence.shape_ids.extend([word.shape] * len(token_ids))
        sequence.token_ids.append(self._end_id)
        sequence.shape_ids.append(0)
        return sequence
