"""Split lyrics into syllables, with the stresses of the CMU Pronouncing Dictionary.

A word that the dictionary lacks is split at its vowel groups and stressed on its first syllable
or, with three or more, on its last but one.
"""

import lzma
import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

from descant.errors import DescantError

UNSTRESSED, SECONDARY_STRESS, PRIMARY_STRESS = 0.0, 0.5, 1.0
_STRESS_BY_DIGIT = {"0": UNSTRESSED, "1": PRIMARY_STRESS, "2": SECONDARY_STRESS}
#: Words of one syllable that the dictionary stresses but a sentence does not.
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\S+",
        """a am an and are as at be been but by can could did do does for from had has have he he's
        her him his i i'd i'll i'm i've if in is it it's its me my nor of on or our shall she
        she's should so than that the their them they they're to us was we we'll we're were will
        with would you you'll you're you've your""",
    )
)
_VOWEL_GROUP = re.compile(r"(?:(?<!q)u|[aeioаеиоуыэюяαεηιουω]|(?<!^)y(?![aeiou]))+|y$")
#: Consonants that start a syllable together.
_ONSET_CLUSTER = re.compile(r"(?:[bcfgp][lr]|[dt]r|[cpstw]h|qu|.)$")
_CODA_CLUSTER = re.compile(r"(?:ck|ng|x|[eo]w|gh)$")
_SILENT_E = re.compile(r"(?<=[^aeiou])e(?=[sd]?$|[^aeiou])")
#: Han, kana and Hangul, in which each character is a syllable; small kana join the one before.
_SYLLABIC_CHARACTER = r"[\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3][ゃゅょャュョ]?"
_LINE_BREAK = re.compile(r"[\r\n]+|\s[/|]\s")
_CLAUSE_END = re.compile(r"(?<=[.!?;,。！？、，])\s+")
_MAX_LINE_SYLLABLES = 16


@dataclass(frozen=True)
class Syllable:
    """`text` keeps its punctuation. `stress` is from 0 to 1."""

    text: str
    stress: float
    ends_word: bool


type LyricLine = tuple[Syllable, ...]


def parse_lyrics(text: str) -> tuple[LyricLine, ...]:
    """Split `text` into lines, at line breaks or " / ". A long line is split at its punctuation."""
    lines = []
    for text_line in _LINE_BREAK.split(unicodedata.normalize("NFC", text)):
        line = _parse_line(text_line)
        if len(line) > _MAX_LINE_SYLLABLES:
            for clause in _CLAUSE_END.split(text_line):
                lines += _halve_long_line(_parse_line(clause))
        else:
            lines.append(line)
    if not any(lines):
        raise DescantError(f"The lyrics {text[:40]!r} contain no words.")
    return tuple(line for line in lines if line)


def _halve_long_line(line: LyricLine) -> list[LyricLine]:
    if len(line) <= _MAX_LINE_SYLLABLES:
        return [line]
    word_ends = [index + 1 for index, syllable in enumerate(line[:-1]) if syllable.ends_word]
    middle = min(word_ends or [len(line) // 2], key=lambda index: abs(2 * index - len(line)))
    return [*_halve_long_line(line[:middle]), *_halve_long_line(line[middle:])]


def _parse_line(text: str) -> LyricLine:
    syllables = []
    for word in text.split():
        if any(map(str.isalnum, word)):
            texts, stresses = _split_word(word)
            syllables += [
                Syllable(texts[index], stress, index == len(texts) - 1)
                for index, stress in enumerate(stresses)
            ]
    return tuple(syllables)


def _split_word(word: str) -> tuple[list[str], list[float]]:
    """Return the syllables of `word` and their stresses. Hyphens always separate syllables."""
    if len(characters := re.findall(rf"\W*(?:{_SYLLABIC_CHARACTER}|\w)\W*", word)) and all(
        re.search(_SYLLABIC_CHARACTER, character) for character in characters
    ):
        return characters, [SECONDARY_STRESS] * len(characters)
    if len(segments := re.split(r"(?<=\w)-(?=\w)", word)) > 1:
        stresses = _find_stresses("".join(segments))
        if stresses and len(stresses) == len(segments):
            return segments, stresses
        texts, stress_lists = zip(*map(_split_word, segments), strict=True)
        return [text for group in texts for text in group], [
            stress for group in stress_lists for stress in group
        ]
    stresses = _find_stresses(word)
    texts_of_word = _split_spelling(word, len(stresses) if stresses else None)
    count = len(texts_of_word)
    if not stresses or len(stresses) != count:
        stresses = [float(index == max(count - 2, 0)) for index in range(count)]
    return texts_of_word, stresses


def _fold_letters(word: str) -> str:
    """Lower-case `word` and drop its accents, keeping its length."""
    return "".join(unicodedata.normalize("NFD", letter.lower())[0] for letter in word)


@cache
def _load_stress_table() -> dict[str, str]:
    """Map each word to a digit for each of its syllables."""
    compressed = (files("descant.score") / "data" / "stresses.txt.xz").read_bytes()
    fields = lzma.decompress(compressed).decode().split()
    return dict(zip(fields[::2], fields[1::2], strict=True))


def _find_stresses(word: str) -> list[float] | None:
    letters = re.sub(r"^\W+|\W+$", "", _fold_letters(word).replace("’", "'"))
    if letters in _FUNCTION_WORDS:
        return [UNSTRESSED]
    table = _load_stress_table()
    digits = table.get(letters) or table.get(letters + "g", "")  # "runnin'"
    return [_STRESS_BY_DIGIT[digit] for digit in digits] or None


def _split_spelling(word: str, syllable_count: int | None) -> list[str]:
    """Split the letters of `word` into `syllable_count` syllables, as far as its vowels allow."""
    letters = re.sub(r"\W+$", "", _fold_letters(word))
    nuclei = [match.span() for match in _VOWEL_GROUP.finditer(letters)]
    silent = [match.span() for match in _SILENT_E.finditer(letters) if match.span() in nuclei[1:]]
    if syllable_count is None:
        has_final_silent_e = word.isascii() and re.search(r"[aeiouy][^aeiou]e[sd]?$", letters)
        syllable_count = max(len(nuclei) - bool(has_final_silent_e), 1)
    while len(nuclei) > syllable_count:
        nuclei.remove(silent.pop() if silent else nuclei[-1])
    while len(nuclei) < syllable_count and (
        pairs := [span for span in nuclei if span[1] - span[0] > 1]
    ):
        start, end = pairs[-1]
        middle = end - 1 if letters[end - 1 :].startswith("ing") else start + 1
        nuclei = sorted(
            [*(span for span in nuclei if span != (start, end)), (start, middle), (middle, end)]
        )
    if len(nuclei) == syllable_count - 1 and (tail := re.search(r"(?:n['’]t|m|re)$", letters)):
        start = tail.end() - 1 if tail[0] == "re" else tail.start()  # "didn't", "rhythm"
        if nuclei and start > nuclei[-1][1]:
            nuclei.append((start, len(letters)))
    cuts = [_find_cut(letters, first[1], second[0]) for first, second in pairwise(nuclei)]
    return [word[start:end] for start, end in pairwise([0, *cuts, len(word)])]


def _find_cut(letters: str, start: int, end: int) -> int:
    """Find the syllable boundary in the consonants `letters[start:end]`."""
    consonants = letters[start:end]
    if (
        not consonants
        or _CODA_CLUSTER.search(letters[start - 1 : end])
        or letters[end:].startswith("n")
    ):
        return end
    if re.fullmatch(r".l", consonants[-2:]) and re.fullmatch(r"e[sd]?", letters[end:]):
        return end - 2  # "lit-tle"
    onset = _ONSET_CLUSTER.search(consonants)
    return end - len(onset[0]) if onset else end
