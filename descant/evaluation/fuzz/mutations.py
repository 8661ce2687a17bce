"""Mutations of valid samples: deletion, crossover, repetition and insertion of edge cases."""

import re
from collections.abc import Sequence
from random import Random
from typing import Any

_EDGE_CASE_TEXT = (
    "0", "00", "-1", "1/0", "0/4", "0.0", "1e309", "nan", "inf", "１２", "音楽", "%s", "{0}",
    "null", *"²½٣①İßſ\u212a♭♯🎹\\",
    *" \t\n\r\0\xa0\u0301\u200b\u2028\ud800'\"“.,:;=-–/|()[]{}<>#@*+?$^_",
    "9" * 12, "9" * 400, "9" * 5000, "0." + "0" * 400 + "1",
)  # fmt: skip
_EDGE_CASE_BYTES = (
    *(bytes([byte]) for byte in (0, 1, 0x7F, 0x80, 0x90, 0x99, 0xB0, 0xC0, 0xF0, 0xF7, 0xFF)),
    b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\xff\x2f\0", b"\xff\xfe", b"MTrk", b"PK\3\4",
)  # fmt: skip
_MUTATION_COUNTS = (1, 1, 2, 3, 6)
_REPLACED_TOKEN_COUNTS = (0, 1, 1, 2, 4)
_REPEATED_TOKEN_COUNTS = (1, 1, 2, 3, 4, 8)
_MAX_CROSSOVER_TOKENS, _MAX_RANDOM_NUMBER = 12, 300
_REPETITION_PROBABILITY = 0.1


def mutate_sample(samples: Sequence[Any], max_length: int, rng: Random) -> Any:
    """Mutate one of `samples`, all text or all bytes, to at most `max_length`."""
    sample = rng.choice(samples)
    is_text = isinstance(sample, str)
    edge_cases: Sequence[Any] = _EDGE_CASE_TEXT if is_text else _EDGE_CASE_BYTES
    tokens = _split_tokens(sample)
    for _ in range(rng.choice(_MUTATION_COUNTS)):
        start = rng.randrange(len(tokens) + 1)
        end = start + rng.choice(_REPLACED_TOKEN_COUNTS)
        donor_tokens = _split_tokens(rng.choice(samples))
        donor_tokens = donor_tokens[rng.randrange(len(donor_tokens)) :]
        noise = str(rng.randrange(_MAX_RANDOM_NUMBER)) if is_text else rng.randbytes(1)
        replaced_count = len(tokens[start:end])
        replacements: tuple[list[Any], ...] = (
            [rng.choice(edge_cases)],
            [noise] * replaced_count,  # an equal length keeps a binary file's offsets valid
            donor_tokens[:replaced_count],
            donor_tokens[: rng.randrange(_MAX_CROSSOVER_TOKENS)],
            [],
        )
        tokens[start:end] = rng.choice(replacements)
    empty = sample[:0]
    if rng.random() < _REPETITION_PROBABILITY:
        start = rng.randrange(len(tokens) + 1)
        unit = empty.join(tokens[start : start + rng.choice(_REPEATED_TOKEN_COUNTS)])
        remaining_length = max_length - sum(map(len, tokens))
        tokens.insert(start, unit * (remaining_length // max(len(unit), 1)))
    return empty.join(tokens)[:max_length]


def _split_tokens(sample: Any) -> list[Any]:
    if isinstance(sample, bytes):
        return [bytes([byte]) for byte in sample]
    return re.findall(r"\d+|[^\W\d]+|.", sample, re.S)
