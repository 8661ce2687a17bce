"""Recognition of the artists, songs, styles and instruments in a statement of taste."""

import re

from descant.models.taste.catalog import get_catalog
from descant.nlu.artists import parse_artists
from descant.nlu.lineup import INSTRUMENT, replace_instrument_aliases
from descant.nlu.scanner import TextScanner
from descant.nlu.spelling import correct_spelling, is_english
from descant.nlu.styles import compile_style_pattern, singularize_forms
from descant.score.instruments import find_instrument_alias
from descant.utils.text import normalize_text

#: After these comes a name, even one that is not known, or a song's.
_NAMING = (
    r"\b(?:love|like|adore|enjoy|hate|dislike|stand|listen(?:ing)? to|into|fan of|forget"
    r"(?: about)?)"
    r" (?!(?:it|this|that|the (?:way|sound)|how|what|when|to|some\w*|an?|you|your|my|me)\b"
    r"|i (?-i:[a-z]))(\S+(?: \S+){0,8}?)(?: a lot| too| so much| very much| at all| any ?more)?$"
)
_SONG = r" by (?!far\b|the way\b)|(?<!\bit)(?<!\bthat)(?<!\bhe)(?<!\bshe)'s \w| [-–—] "
#: The verb in "I love metal", which is not the style "love metal".
_LOVE_VERB = r"(?:^|\b(?:i|we|and|but|now|do|just|also|still|always|\w+ly) )love\b"
#: Words that would pass for a band, a style or an instrument.
_IDIOMS = (
    r"\b(?:(?:[Ii]n )my country|(?:soft|sweet) spot|(?:minor|major) keys|(?:I|tastes?) runs?"
    r"|[Mm]y m[ou]m|everything(?! everything)|anything|nothing|them)\b"
)
#: A song's title, or a name like "Nothing But Thieves", after a word in lower case.
_TITLED = (
    r"(?<=[a-z] )(?:[A-Z][\w']*(?: [A-Z][\w']*)+(?= by )|[A-Z]\w+ But (?!Not|Hate)[A-Z]\w+"
    r'|["“][^"”]{1,60}["”])'
)


def mask_names(message: str) -> str:
    """Replace each multiword name in `message` with X's, to hide the separators inside it."""
    artists, negated_artists = parse_artists(TextScanner(message), expects_artists=True)
    names = [
        re.findall(r"\b(?!(?:the|and)\b)\w+", name.lower()) for name in artists + negated_artists
    ]
    between = r"\W+(?:(?:and|the|n)\W+)*"
    patterns = [rf"(?i:\b{between.join(words)}\b)" for words in names if len(words) > 1]
    patterns.sort(key=len, reverse=True)
    return re.sub("|".join([_TITLED, *patterns]), lambda name: "X" * len(name[0]), message)


def find_mentions(clause: str) -> list[str]:
    verb_object = re.search(_NAMING, clause, re.I)
    if verb_object and re.search(_SONG, verb_object[1]):
        return [verb_object[1]]
    scanner = TextScanner(re.sub(_IDIOMS, ";", clause))
    artists, negated_artists = parse_artists(scanner, expects_artists=True)
    remaining_text = singularize_forms(
        re.sub(
            _LOVE_VERB,
            ",",
            normalize_text(replace_instrument_aliases(correct_spelling(scanner.remaining))),
        )
    )
    styles = [match[1] for match in compile_style_pattern(get_catalog()).finditer(remaining_text)]
    styles = [word for word in styles if not find_instrument_alias(word)]
    for word in styles:
        remaining_text = remaining_text.replace(word, ",") if " " in word else remaining_text
    instruments = [
        find_instrument_alias(word) or word for word in re.findall(INSTRUMENT, remaining_text)
    ]
    names = list(dict.fromkeys([*artists, *negated_artists, *styles, *instruments]))
    if not verb_object:
        return names
    if not names:
        return [] if _is_common_phrase(verb_object[1]) else [verb_object[1]]
    # The tool says which names it does not know, and suggests others.
    items = re.split(r",? (?:and|or) |, ", verb_object[1])
    unknown_names = [item for item in items if item.istitle() and item in scanner.remaining]
    unknown_names = [
        item
        for item in unknown_names
        if not any(normalize_text(name) in normalize_text(item) for name in names)
    ]
    # Side by side they may be one name, like "Of Monsters and Men".
    joined = " and ".join(unknown_names)
    return names + ([joined] if joined and joined in scanner.remaining else unknown_names)


def _is_common_phrase(text: str) -> bool:
    """Test for lowercase English words, which are not taken for a band's name."""
    return text.islower() and all(map(is_english, normalize_text(text).split()))
