"""Parsing of the genres, moods and presets that a description names or negates."""

import re
from functools import cache
from typing import NamedTuple

from descant.models.presets import PRESETS
from descant.models.tags import MAIN_GENRES, TAG_GROUPS, TAG_SYNONYMS
from descant.models.taste.catalog import Catalog, get_catalog
from descant.nlu.negation import find_negation
from descant.score.instruments import INSTRUMENT_ALIASES, find_instrument_alias
from descant.utils.text import normalize_text

#: Tags as listeners write them, which mean something else in a request.
_AMBIGUOUS = {
    "love",
    "score",
    "musical",
    "composer",
    "lied",
    "grand",
    "english",
    "world",
    "garage",
    "band",
    "icon",
    "heavy",
    "acid",
}
_LONG_DESCRIPTION_WORDS = 30  # words
_SETTING = (
    r"\b(?:could|can|may|might|would) (?:be |have been )?(?:play|us|hear|fit|suit|work)[^.]*$"
)
#: Kinds of piece, which have a plural. "Rocks" and "houses" are no styles.
PLURALS = (
    r"\b(?:(lullab|symphon|shant)ies|(waltz|march)es|(ballad|tango|polka|samba|jig|hymn|anthem"
    r"|fanfare|carol|nocturne|minuet|sonata|fugue|chorale|soundtrack|jingle)s)\b"
)
#: Ways to ask or to like, whose words would otherwise name or hint at a mood.
_LIKING = (
    r"\b(?P<who>(?:(?:i|we|they)(?:d|ll|ve|m)?|would|will|dont|doesnt|kids|who|am) )"
    r"(?:(?:\w+ly|just|do|also|so|still|always|been) ){0,3}lov(?:e|ed|ing)\b(?! you\b)"
    r"|(?:^|(?<=[,.!] ))love(?= (?:an?|some|to|the|it|that|this)\b)"
    r"|\b(?:loves|ador(?:es?|ed)|enjoy(?:s|ed|ing)?|(?<!\ba )fanc(?:y|ies)(?= (?:an?|some\w*)\b)"
    r"|appreciate[sd]?|crav(?:es?|ing)|prefer(?:s|red)?|(?:crazy|mad|passionate|wild) about"
    r"|(?:dying|hoping|longing|kill|die) (?:for|to hear)|obsessed with|keen on|fond of"
    r"|(?:(?<!to )be|am|im) (?:\w+ly |very |so |quite )?(?:happy|glad|delighted|thrilled|grateful)"
    r" (?:with|to|if|for)(?! (?:my|be|her|him|you)\b)"
    r"|(?<=would )(?:be|make me) (?:\w+ly |so )?(?:sweet|fun|lovely|grand|happy|awesome|amazing"
    r"|wonderful|brilliant|cool|perfect)(?=$|[,.!?]| please| thanks))\b"
)
#: Everyday things that share a genre's name.
_NO_GENRES = (
    r"\b(?:haunted|my|our|your|their|doll|tree|beach|open|empty|the) house\b(?! music| track| beat)"
    r"|\bhouse(?= (?:party|warming|cleaning|plant))|\b(?:in|into) a trance\b(?! \w)"
    r"|\b(?:booby|mouse) trap"
)
#: A mood for one section, which is not that of the piece.
SECTION_MOOD = (
    r"\bwith an? (?:quiet|soft|gentle|calm|slow|fast|loud|big|heavy|sad|dark)"
    r"(?= (?:intro|outro|ending|bridge|chorus|verse|breakdown|middle section)\b)"
)
_MANNERS = ("groovy", "groove", "acoustic", "electronic")
PRESET_WORDS = {
    word: name for name, preset in PRESETS.items() for word in (name, *preset.get("words", ()))
}


class ParsedStyles(NamedTuple):
    """`tags` are the composer's and the catalogue's finer ones. `avoided` has presets too."""

    tags: dict[str, float]
    presets: set[str]
    avoided: set[str]
    remaining_text: str


@cache
def compile_style_pattern(catalog: Catalog) -> re.Pattern[str]:
    words = {*TAG_SYNONYMS, *PRESET_WORDS, *catalog.tags} - _AMBIGUOUS
    # Instruments are matched too, so that an "acoustic guitar" does not make a piece acoustic.
    words |= {name for name, members in INSTRUMENT_ALIASES.items() if len(members) == 1}
    ordered = sorted(words, key=len, reverse=True)
    return re.compile(rf"\b({'|'.join(map(re.escape, ordered))})(?:y|ish)?\b(?! seconds?\b)")


def singularize_forms(text: str) -> str:
    return re.sub(PLURALS, lambda match: match[2] or match[3] or f"{match[1]}y", text)


def parse_styles(message: str) -> ParsedStyles:
    """Parse the styles in `message`, and return them with the normalized remaining text."""
    text, catalog = (
        re.sub(_LIKING, r"\g<who>like", singularize_forms(normalize_text(message))),
        get_catalog(),
    )
    literal_ends = {match.end() for match in re.finditer(f"{_NO_GENRES}|{SECTION_MOOD}", text)}
    tags, asides, is_long = dict[str, float](), [], text.count(" ") > _LONG_DESCRIPTION_WORDS
    presets, avoided, negation, position = set[str](), set[str](), "", 0
    for match in compile_style_pattern(catalog).finditer(text):
        is_manner = match[1] in _MANNERS and _is_part_modifier(text[match.end() :])
        if find_instrument_alias(match[1]) or is_manner or match.end() in literal_ends:
            continue
        negation = find_negation(text[position : match.start()], text[match.end() :], negation)
        position = match.end()
        matched_tags, matched_presets = resolve_style_word(match[1], catalog)
        if negation:  # "no death metal" does not rule out all metal, nor "no boogie" the blues
            avoided |= (
                {*matched_tags[-1:], *matched_presets}
                if len(matched_tags) < 2 or " " not in match[1]
                else {matched_tags[-1]}
            )
        elif is_long and _is_aside(text[: match.start()], text[match.end() :]):
            asides.append((matched_tags, matched_presets))
        else:
            tags |= dict.fromkeys(matched_tags, 1.0)
            presets |= matched_presets
    # An aside counts where the request has no other word on its mood, or on its genre.
    stated_groups = {
        get_tag_group(name)
        for name in [*tags, *presets]
        if name in (*TAG_GROUPS["moods"], *MAIN_GENRES)
    }
    for matched_tags, matched_presets in asides:
        if get_tag_group([*matched_tags, *matched_presets, ""][0]) not in stated_groups:
            tags |= dict.fromkeys(matched_tags, 1.0)
            presets |= matched_presets
    return ParsedStyles(
        tags,
        presets,
        avoided - tags.keys() - presets,
        compile_style_pattern(catalog).sub(
            lambda match: " " if find_instrument_alias(match[1]) else ",", text
        ),
    )


def _is_part_modifier(after: str) -> bool:
    """Test whether the text `after` a style word names a part, as in "groovy bass line"."""
    words = re.split(r"[,;]|\b(?:with|for|on|no|without|featuring)\b", after)[0].split()[:2]
    return any(
        find_instrument_alias(word.strip(".,")) or word.startswith(("rhythm", "beat"))
        for word in words
    )


def _is_aside(before: str, after: str) -> bool:
    """In a long description, what is said of one part or of a setting is not its point."""
    return _is_part_modifier(after) or bool(re.search(_SETTING, before[-120:]))


def get_tag_group(name: str) -> str:
    return "moods" if TAG_SYNONYMS.get(name) in TAG_GROUPS["moods"] else "genres"


def resolve_style_word(word: str, catalog: Catalog) -> tuple[list[str], set[str]]:
    """Return the tags that `word` names, the composer's first, and its presets."""
    if word not in TAG_SYNONYMS and word not in PRESET_WORDS:  # a finer tag, like "doom metal"
        parts = (
            TAG_SYNONYMS.get(part) for part in reversed(word.split()) if part not in _AMBIGUOUS
        )
        broad_tag = next(filter(None, parts), None)
    else:
        broad_tag = TAG_SYNONYMS.get(word)
    is_fine_tag = (word in TAG_SYNONYMS or word not in PRESET_WORDS) and word in catalog.tags
    tags = [broad_tag] if broad_tag else []
    if is_fine_tag and word != broad_tag:
        tags.append(word)
    unplugged = {"acoustic"} & set(word.split())
    return tags, PRESETS.keys() & {PRESET_WORDS.get(word, word), broad_tag or word, *unplugged}
