"""Importing a listening history: matching its credits to the catalog, and the report."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from descant.errors import DescantError
from descant.listening_history.reader import read_history
from descant.models.taste.catalog import Catalog, get_catalog
from descant.store.tastes import TasteChange
from descant.tools.base import Result

_MAX_UNRECOGNIZED_ARTISTS = 10
#: Any table can pass for scrobbles with no header, so this share of its artists must be known.
_MIN_HEADERLESS_KNOWN_SHARE = 0.25
_CREDIT_SEPARATOR = re.compile(r"(\s*[,/&+、]\s*|\s+(?:and|x|with|vs\.?)\s+)", re.I)
_MAX_TOKENS_PER_NAME = 7
_MIN_CO_ARTIST_RENOWN = 10


def split_credit(credit: str, catalog: Catalog) -> list[str]:
    """Return the artists of a `credit`, the known ones under their catalog names.

    A credit that is not itself known is split at ";". It is split at "&", "," and the like only if
    every part is known, or one is a distinctive name, since these also occur within band names.
    """
    if (node := catalog.find_artist(credit, by_surname=False)) is not None:
        return [catalog.get_name(node)]
    if len(parts := [part.strip() for part in credit.split(";") if part.strip()]) > 1:
        return [name for part in parts for name in split_credit(part, catalog)]
    tokens = _CREDIT_SEPARATOR.split(credit)
    names = []
    nodes = []
    start = 0
    while start < len(tokens):
        for end in range(min(len(tokens), start + _MAX_TOKENS_PER_NAME), start, -2):
            name = "".join(tokens[start:end])
            if name and (node := catalog.find_artist(name, by_surname=False)) is not None:
                name = catalog.get_name(node)
                nodes.append(node)
                break
        if name:
            names.append(name)
        start = end + 1
    has_distinctive_name = any(
        catalog.renown[node] >= _MIN_CO_ARTIST_RENOWN
        and (catalog.is_famous(name) or not catalog.is_common_words(name))
        for node, name in zip(nodes, map(catalog.get_name, nodes), strict=True)
    )
    return names if has_distinctive_name or len(nodes) == len(names) > 0 else [credit]


def import_history(path: Path, change: TasteChange) -> Result:
    """Add the plays of the history at `path` to `change`, and return the import report."""
    history = read_history(path)
    catalog = get_catalog()
    played: dict[tuple[str, str], list[int]] = defaultdict(list)
    unrecognized_rows = Counter[str]()
    for credit, row_count in history.rows.items():
        names = [name for artist in credit.artists for name in split_credit(artist, catalog)]
        items = [("artist", name) for name in dict.fromkeys(names)]
        if all(catalog.find_artist(name, by_surname=False) is None for name in names):
            tags = {_find_main_tag(genre, catalog) for genre in credit.genres} - {""}
            items += [("tag", tag) for tag in sorted(tags)]
            if not tags:
                unrecognized_rows[names[0]] += row_count
        for item in items:
            played[item] += history.plays[credit]
    change.played = played
    change.play_times = history.times
    usable_count = history.rows.total()
    used_count = usable_count - unrecognized_rows.total()
    if history.is_headerless and used_count < _MIN_HEADERLESS_KNOWN_SHARE * usable_count:
        raise DescantError(
            f"{path.name} is not a listening history that I can use: I recognise the artist in "
            f"{used_count:,} of its {usable_count:,} rows."
        )
    return {
        "rows": usable_count + history.skipped.total(),
        "used": used_count,
        "skipped": history.skipped.total(),
        "unrecognised": unrecognized_rows.total(),
        "skipped_why": dict(history.skipped.most_common()),
        "unrecognised_artists": [
            name for name, _ in unrecognized_rows.most_common(_MAX_UNRECOGNIZED_ARTISTS)
        ],
    }


def _find_main_tag(genre: str, catalog: Catalog) -> str:
    """Return the tag that best matches `genre`, or "" if it is unknown."""
    tags = catalog.find_genre_tags(genre)
    return max(tags, key=tags.__getitem__, default="")
