"""The word lists that the templates draw from, and the messages that training must not see."""

import json
from importlib.resources import files

from descant.models.tags import TAG_GROUPS
from descant.models.taste.catalog import get_catalog
from descant.nlu.spelling import load_english_words
from descant.nlu.styles import PRESET_WORDS
from descant.score.instruments import INSTRUMENT_ALIASES

_ARTIST_COUNT = 1200
_MIN_RANDOM_WORD_LENGTH = 5
_MAIN_GENRE_WEIGHT = 4


def build_word_lists(template_text: str) -> dict[str, list[str]]:
    """Build each list. `word` has the English words that `template_text` does not."""
    catalog = get_catalog()
    artists = sorted(catalog.get_nodes("artist"), key=lambda node: -catalog.renown[node])
    moods = {word for tag, words in TAG_GROUPS["moods"].items() for word in (tag, *words)}
    styles = {word for tag, words in TAG_GROUPS["genres"].items() for word in (tag, *words)}
    styles = (styles | PRESET_WORDS.keys()) - moods - INSTRUMENT_ALIASES.keys()
    main_genres = sorted(styles & TAG_GROUPS["genres"].keys())
    reserved_text = " ".join([template_text.lower(), *styles, *moods, *INSTRUMENT_ALIASES])
    return {
        "instrument": sorted(INSTRUMENT_ALIASES),
        "mood": sorted(moods),
        "style": [*sorted(styles), *main_genres * _MAIN_GENRE_WEIGHT],
        "artist": [
            name for name in map(catalog.get_name, artists[:_ARTIST_COUNT]) if name.isascii()
        ],
        "word": sorted(
            word
            for word in load_english_words()
            if len(word) >= _MIN_RANDOM_WORD_LENGTH and word[:-2] not in reserved_text
        ),
    }


def read_evaluation_messages() -> list[str]:
    """Read every message of the evaluation sets."""
    messages = []
    for path in files("descant.evaluation.interpreter").iterdir():
        if path.name.endswith(".jsonl"):
            for row in map(json.loads, path.read_text("utf-8").splitlines()):
                messages += [turn["text"] for turn in row.get("turns", [row])]
    return messages
