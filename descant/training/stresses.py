"""Extract the table of syllable stresses from the CMU Pronouncing Dictionary."""

import lzma
import re
from pathlib import Path

from descant.errors import DescantError
from descant.utils.atomic_write import write_atomically

#: A word's first pronunciation. Later ones, such as "read(2)", and comments do not match.
_ENTRY = re.compile(r"^([^\s(]+) ([A-Z012 ]*[012][A-Z ]*?) *(?:#.*)?$", re.MULTILINE)


def write_stress_table(dictionary_path: Path, output_path: Path) -> int:
    """Write a line with each word of `cmudict.dict` and its stress digits; return their count."""
    entries = _ENTRY.findall(dictionary_path.read_text("utf-8", errors="replace"))
    if not entries:
        raise DescantError(f"{dictionary_path} has no line like 'music M Y UW1 Z IH0 K'.")
    lines = (f"{word} {re.sub(r'\D', '', phonemes)}\n" for word, phonemes in entries)
    write_atomically(output_path, lzma.compress("".join(lines).encode()))
    return len(entries)
