"""Resolving the names of artists, songs, genres, instruments and pieces to preferences."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from descant.errors import DescantError
from descant.models.moods import estimate_moods
from descant.models.representation.quantize import quantize_piece
from descant.models.tags import TAG_SYNONYMS
from descant.models.taste.catalog import Catalog, get_catalog
from descant.models.taste.listener import SONG_SEPARATOR, Preference
from descant.score.instruments import INSTRUMENT_ALIASES, find_instrument_alias
from descant.tools.base import Caller
from descant.tools.piece_loader import load_piece
from descant.tools.taste.piece_traits import measure_traits
from descant.tools.text_arguments import PRESET_WORDS
from descant.utils.text import normalize_text

ItemName = Annotated[str, Field(max_length=500)]
#: A list of names, or one. A string is not split at commas, as in "Earth, Wind & Fire".
ItemList = Annotated[
    list[ItemName],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
]
THIS_PIECE = ("this", "it", "that", "this piece", "this one")
_KIND_PREFIX = re.compile(
    r"(artist|song|tag|instrument|piece|profile|listener):\s*(.+)", re.I | re.S
)
_NAME_SEPARATOR = re.compile(
    r"(\s*[,;]\s*(?:and |or )?|\s+(?:and|or|nor|&|\+|plus)\s+|\s*/\s*)", re.I
)
_FILLER_WORDS = re.compile(r"^(?:the|some|a|good) | (?:music|songs|stuff|tunes|beats)$")
_SONG_FORMS = (
    re.compile(r"(?P<artist>.+?) [-–—] (?P<title>.+)"),
    re.compile(r"(?P<title>.+) by (?P<artist>.+)", re.I),
    re.compile(r"(?P<artist>.+?)['’]s (?P<title>.+)", re.I),
)
_PIECE_ID = re.compile("[0-9a-f]{12}")
_QUOTES = '"“” '
_MAX_TOKENS_PER_NAME = 11  # words between separators, and the separators
_MEASURED_TAG_WEIGHT = 0.5


def split_kind_prefix(text: str) -> tuple[str | None, str]:
    """Split "artist:Piano" into its kind and name. The kind is None if there is no prefix."""
    match = _KIND_PREFIX.fullmatch(text.strip())
    return (match[1].lower(), match[2].strip()) if match else (None, text.strip())


def resolve_items(text: str, caller: Caller) -> list[Preference | str]:
    """Resolve `text`, one name or a list of names, to preferences. Unknown names stay strings."""
    catalog = get_catalog()
    kind, name = split_kind_prefix(text)
    if kind == "artist":
        return [_resolve_artist(name.strip(_QUOTES), catalog) or name.strip(_QUOTES)]
    if kind == "song":
        return [_resolve_song(name, catalog) or name]
    tokens = _NAME_SEPARATOR.split(name)
    is_long = len(tokens) > _MAX_TOKENS_PER_NAME
    if is_long and (song := _resolve_song(name, catalog)) and _is_catalog_song(song):
        return [song]
    items: list[Preference | str] = []
    start = 0
    while start < len(tokens):
        preference, end = _match_longest_name(tokens, start, caller)
        token = tokens[start]
        is_doubtful = preference is None or (
            preference.kind == "artist" and end == start + 1 and _is_obscure_word(token, catalog)
        )
        if is_doubtful and items and isinstance(items[-1], str) and "," not in tokens[start - 1]:
            items[-1] += tokens[start - 1] + token  # one unknown name that contains "and"
        elif preference:
            items.append(preference)
        elif token:
            items += _resolve_word_pair(token, caller)
        start = end + 1
    return items


def _match_longest_name(
    tokens: list[str], start: int, caller: Caller
) -> tuple[Preference | None, int]:
    """Return the preference that the longest run of `tokens` from `start` names, and its end.

    Names alternate with separators in `tokens`, so "Simon and Garfunkel" is a run of three.
    """
    for end in range(min(len(tokens), start + _MAX_TOKENS_PER_NAME), start, -2):
        preference = _resolve_item("".join(tokens[start:end]), caller)
        if preference is None:
            continue
        # Any words can be a title, so "The Cure and Creep by Radiohead" is tried as two names.
        may_be_two_names = (
            preference.kind == "song" and end > start + 1 and not _is_catalog_song(preference)
        )
        if not (may_be_two_names and _resolve_item(tokens[start], caller)):
            return preference, end
    return None, start + 1


def _is_catalog_song(song: Preference) -> bool:
    artist_name, _, title = song.name.partition(SONG_SEPARATOR)
    artist = get_catalog().find_artist(artist_name)
    return artist is not None and get_catalog().find_song(artist, title) is not None


def _is_obscure_word(name: str, catalog: Catalog) -> bool:
    return catalog.is_common_words(name) and not catalog.is_famous(name)


def _resolve_word_pair(name: str, caller: Caller) -> list[Preference | str]:
    """Resolve a `name` such as "80s pop" or "jazz piano" to two preferences, or return it."""
    first_word, _, remainder = name.partition(" ")
    items: list[Preference | str] = []
    for words in (first_word, remainder):
        preference = _resolve_item(words, caller)
        if preference is None or preference.kind not in ("tag", "instrument"):
            return [name]
        items.append(preference)
    return items


def _resolve_item(name: str, caller: Caller) -> Preference | None:
    catalog = get_catalog()
    name = name.strip(_QUOTES)
    text = normalize_text(name)
    if text in THIS_PIECE or _PIECE_ID.fullmatch(text):
        return _resolve_piece(None if text in THIS_PIECE else text, caller)
    if not text:
        return None
    bare_text = _FILLER_WORDS.sub("", text)
    for spelling in (text, bare_text):
        if preference := _resolve_style(spelling, catalog):
            return preference
        if catalog.find_artist(spelling, by_surname=False) is not None:
            break
    if preference := _resolve_artist(name, catalog):
        return preference
    if tags := catalog.find_genre_tags(bare_text):
        return Preference("tag", bare_text, 1, tags)
    return _resolve_song(name, catalog)


def _resolve_style(text: str, catalog: Catalog) -> Preference | None:
    """Resolve normalized `text` to an instrument, a preset or a tag."""
    alias = find_instrument_alias(text)
    if alias and len(INSTRUMENT_ALIASES[alias]) == 1:
        return Preference("instrument", INSTRUMENT_ALIASES[alias][0], 1)
    if text in PRESET_WORDS and text not in TAG_SYNONYMS and text not in catalog.folded_tags:
        return Preference("tag", PRESET_WORDS[text], 1)
    if (tag := catalog.find_tag(text)) is not None:
        return Preference("tag", catalog.get_name(tag), 1)
    return None


def _resolve_artist(name: str, catalog: Catalog) -> Preference | None:
    node = catalog.find_artist(name)
    return None if node is None else Preference("artist", catalog.get_name(node), 1)


def _resolve_song(name: str, catalog: Catalog) -> Preference | None:
    """Resolve a `name` in one of `_SONG_FORMS` whose artist is known, or a unique title."""
    for form in _SONG_FORMS:
        match = form.fullmatch(name)
        if match and (artist := catalog.find_artist(match["artist"])) is not None:
            title = match["title"].strip(_QUOTES)
            song = catalog.find_song(artist, title)
            title = title if song is None else catalog.get_name(song)
            return Preference("song", catalog.get_name(artist) + SONG_SEPARATOR + title, 1)
    titles = catalog.names.song
    song_indices = [index for index, title in enumerate(titles) if title.lower() == name.lower()]
    if len(song_indices) == 1 and " " in name:
        artist_name = catalog.get_name(catalog.song_artists[song_indices[0]])
        return Preference("song", artist_name + SONG_SEPARATOR + titles[song_indices[0]], 1)
    return None


def _resolve_piece(name: str | None, caller: Caller) -> Preference:
    """Resolve a piece to its requested tags, those measured in it, and its traits."""
    loaded = load_piece(name, caller)
    if not loaded.version:
        raise DescantError(f"{name!r} is not a stored piece's id.")
    score = quantize_piece(loaded.piece, loaded.version.graph)
    moods = estimate_moods(score)
    measured_tags = [*moods]
    measured_tags += [part.name for part in loaded.piece.parts if part.name in ("piano", "guitar")]
    tags = dict.fromkeys(measured_tags, _MEASURED_TAG_WEIGHT) | loaded.origin.get("tags", {})
    return Preference("piece", loaded.version.piece_id, 1, tags, measure_traits(loaded, moods))
