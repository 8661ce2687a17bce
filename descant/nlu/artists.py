"""Recognition of artist names. Many are common words, so the context decides."""

import re
from functools import cache, lru_cache

from descant.models.tags import TAG_SYNONYMS
from descant.models.taste.artist_tables import HOUSEHOLD_NAMES_FILE, load_artist_groups
from descant.models.taste.catalog import MIN_FAMOUS_RENOWN, Catalog, get_catalog
from descant.nlu.negation import find_negation
from descant.nlu.scanner import TextScanner
from descant.nlu.spelling import is_english
from descant.nlu.styles import PRESET_WORDS
from descant.score.graph import SECTION_KIND_BY_WORD
from descant.score.instruments import find_instrument_alias
from descant.utils.text import normalize_name, normalize_text

_STRONG_CUE = (
    r"\b(?:(?:style|vein|manner|spirit) of|(?:inspired|influenced) by|similar to|[aà] la|artists?:?"
    r"|fans? of|modell?ed on|reminiscent of) $"
)
_WEAK_CUE = (
    r"\b(?:like|by|think|loves?|adores?|enjoys?|into|listen(?:ing)? to|not|no|without|except|than"
    r"|hate) $"
)
_TRAILING_CUE = r"[ -](?:type beat|style|esque|ish|inspired|vibes?|would|kind of|kinda|fans?)\b"
_NAME_SEPARATOR = r"(?:,|,? and|,? or| meets| x| ?[/+&]) ?"
_WORD = re.compile(r"[\w&$][\w&'./!$]*|\+")
_MIN_RENOWN = 3
_MAX_NAME_WORDS = 6


@cache
def _load_household_names() -> dict[str, str]:
    """Return the display name for each normalized name and alias."""
    return {
        _normalize_in_order(spelling): spellings[0]
        for group in load_artist_groups(HOUSEHOLD_NAMES_FILE)
        for spellings in group.artists
        for spelling in spellings
    }


@lru_cache(maxsize=20_000)
def _normalize_in_order(name: str) -> str:
    """Normalize `name` and keep its word order."""
    return " ".join(
        normalize_name(word) for word in normalize_text(name).split() if word not in ("the", "and")
    )


def _find_household_name(name: str) -> str | None:
    """Find `name` among the artists whom a request can name without a cue."""
    return _load_household_names().get(_normalize_in_order(name))


def parse_artists(
    scanner: TextScanner, expects_artists: bool = False
) -> tuple[list[str], list[str]]:
    """Consume artist names and return the requested and the negated ones.

    After a strong cue such as "style of", an unknown name counts too. With `expects_artists`, no
    cue is needed.
    """
    text, words, catalog = scanner.remaining, list(_WORD.finditer(scanner.remaining)), get_catalog()
    matches: list[tuple[str, bool]] = []
    remaining_text, position, negation = "", 0, ""
    for index, word in enumerate(words):
        if word.start() < position:
            continue
        before = text[position : word.start()]
        has_strong_cue = bool(re.search(_STRONG_CUE, before[-20:], re.I))
        is_listed = bool(matches and re.fullmatch(_NAME_SEPARATOR, before))
        has_cue = is_listed or bool(re.search(_WEAK_CUE, before[-20:], re.I))
        # A capital that opens a sentence tells nothing.
        is_opening = not text[: word.start()].strip()[-1:].strip(".!?")
        has_cue |= expects_artists and not (is_opening and catalog.is_common_words(word[0]))
        names = [
            text[word.start() : last_word.end()]
            for last_word in words[index : index + _MAX_NAME_WORDS]
        ]
        names = [re.sub(r"(?:'s)?[.!']*$", "", name) for name in reversed(names)]
        names = [
            name
            for name in names
            if not re.search(r"(?i)\b(?:and|the|a)$|^(?:and|an?(?! tribe)|[iw]) ", name)
        ]
        for name in names:
            is_marked = has_strong_cue or bool(
                re.match(_TRAILING_CUE, text[word.start() + len(name) :], re.I)
            )
            if artist_name := _match_known_artist(
                name, is_marked or has_cue or expects_artists
            ) or _match_catalog_artist(name, is_marked, has_cue, catalog):
                break
        else:
            name, artist_name = _match_unknown_artist(
                names, text[word.start() :], has_strong_cue, has_cue
            )
            if len(name) < 3 or _is_music_term(name):
                continue
        position = word.start() + len(name)
        negation = find_negation(
            normalize_text(f"<{before}>")[1:-1], text[position:], negation * is_listed
        )
        matches.append((artist_name, bool(negation)))
        remaining_text += before + " ¦ "
    scanner.remaining = remaining_text + text[position:]
    return [name for name, is_negated in matches if not is_negated], [
        name for name, is_negated in matches if is_negated
    ]


def _is_music_term(name: str) -> bool:
    word = normalize_text(name).removeprefix("the ")
    return (
        word in TAG_SYNONYMS
        or word in PRESET_WORDS
        or word in SECTION_KIND_BY_WORD
        or bool(find_instrument_alias(word))
    )


def _match_known_artist(name: str, has_cue: bool) -> str | None:
    """Match `name`. A common word or phrase, such as "oasis" or "take that", needs `has_cue`."""
    if not (artist := _find_household_name(name)):
        return None
    is_short = " " not in artist or _normalize_in_order(name) != _normalize_in_order(artist)
    if get_catalog().is_common_words(name) and is_short:
        return artist if has_cue else None
    return None if artist in ("Take That", "Fred again") and name != artist else artist


def _match_unknown_artist(
    names: list[str], text: str, has_strong_cue: bool, has_cue: bool
) -> tuple[str, str]:
    """Return a misspelled or unknown name, as written and as corrected."""
    from rapidfuzz import fuzz, process

    candidates = [
        candidate
        for candidate in names[-3:]
        if len(candidate) > 5 and (" " in candidate or not is_english(normalize_text(candidate)))
    ]
    for name in reversed(candidates):
        min_similarity = 88 if has_strong_cue or has_cue else 92
        match = process.extractOne(
            _normalize_in_order(name),
            _load_household_names().keys(),
            scorer=fuzz.ratio,
            score_cutoff=min_similarity,
        )
        if match and match[1] < 100 and match[0].count(" ") == name.count(" "):
            return name, _load_household_names()[match[0]]
    if not (has_strong_cue or has_cue):
        return "", ""
    capitals = re.match(rf"(?:(?=[A-Z]){_WORD.pattern[:-3]} ?)+", text)
    name = capitals[0].strip(" .!") if capitals else ""
    # With less to point to it, it takes a full name, and one that is not English words.
    is_full = " " in name and not any(map(is_english, normalize_text(name).split()[-1:]))
    name *= has_strong_cue or is_full
    if not name:
        candidates = [candidate for candidate in candidates if not _is_prefixed_name(candidate)]
        name = min(filter(get_catalog().is_famous_misspelling, candidates), key=len, default="")
    return name, _capitalize_name(name)


def _is_prefixed_name(words: str) -> bool:
    """Test for a known name after an extra word, as in "to Nina Simone"."""
    first_word, _, remainder = words.partition(" ")
    is_known = remainder and (_find_household_name(remainder) or get_catalog().is_famous(remainder))
    return bool(is_known and (len(first_word) < 3 or is_english(first_word.lower())))


def _capitalize_name(name: str) -> str:
    return name if name != name.lower() else name.title()


def _match_catalog_artist(
    name: str, has_strong_cue: bool, has_cue: bool, catalog: Catalog
) -> str | None:
    return (
        _capitalize_name(name)
        if _is_catalog_artist(name, has_strong_cue, has_cue, catalog)
        else None
    )


def _is_catalog_artist(name: str, has_strong_cue: bool, has_cue: bool, catalog: Catalog) -> bool:
    is_capitalized = name[:1].isupper() or name[:1].isdigit()
    if not (has_strong_cue or has_cue or is_capitalized):
        return False
    if name.islower() and " " not in name and is_english(name) and not catalog.is_famous(name):
        return False
    node = catalog.find_artist(name, by_surname=has_strong_cue or (has_cue and is_capitalized))
    if (
        node is None
        or _is_music_term(name)
        or catalog.find_tag(name)
        or name.isdigit() > has_strong_cue
    ):
        return False
    renown, is_multiword = catalog.renown[node], " " in normalize_name(name)
    if catalog.is_common_words(name) or len(name) < 2:
        # Everyday words name a band only with capitals or fame, and something that points to one.
        is_title_case = all(
            word[0].isupper() or word in ("the", "and", "of") for word in name.split()
        )
        is_recognizable = (is_title_case and len(name) > 1) or (
            renown >= MIN_FAMOUS_RENOWN and (is_multiword or has_strong_cue)
        )
        return bool(
            is_recognizable
            and (has_strong_cue or has_cue or (is_multiword and renown >= MIN_FAMOUS_RENOWN))
            and renown >= _MIN_RENOWN
        )
    if has_strong_cue:
        return True
    if has_cue:
        is_uncommon = len(name) > 6 and not is_english(name.lower())
        return bool(
            renown >= _MIN_RENOWN
            and (is_capitalized or is_multiword or is_uncommon or renown >= MIN_FAMOUS_RENOWN)
        )
    if is_multiword:
        return bool(renown >= _MIN_RENOWN and name.split()[-1][0].isupper())
    return bool(renown >= MIN_FAMOUS_RENOWN and len(name) > 6)
