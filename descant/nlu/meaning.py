"""Conversion of a parsed description to a query of the taste graph."""

from dataclasses import dataclass, field

from descant.models.presets import PRESETS
from descant.models.tags import TAG_GROUPS, TAGS
from descant.models.taste.catalog import Catalog
from descant.models.taste.query import Query
from descant.models.text.encoder import EncoderError, get_encoder_name, load_encoder
from descant.nlu.description import Description
from descant.nlu.hints import match_hints
from descant.nlu.styles import get_tag_group

_MAX_HINTS = {"genres": 1, "moods": 2}


@dataclass(frozen=True)
class Meaning:
    """`hints` are tags and presets. `artists` and `negated_artists` are catalog nodes."""

    description: Description
    hints: dict[str, float] = field(default_factory=dict)
    avoided: set[str] = field(default_factory=set)
    artists: list[int] = field(default_factory=list)
    negated_artists: list[int] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def tags(self) -> dict[str, float]:
        """Those named, those that a preset implies, and those hinted at."""
        tags = dict(self.description.tags)
        stated = dict.fromkeys(sorted(self.description.presets), 1.0)
        for name, weight in (stated | self.hints).items():
            implied_tags = PRESETS.get(name, {}).get("tags", {}) | (
                {name: 1} if name in TAGS else {}
            )
            for tag, share in implied_tags.items():
                tags[tag] = max(tags.get(tag, 0), round(weight * share, 2))
        return {tag: weight for tag, weight in tags.items() if tag not in self.avoided}

    def build_query(self, catalog: Catalog) -> Query:
        tags = {catalog.find_tag(tag): weight for tag, weight in self.tags.items()}
        avoided = [
            *filter(None, map(catalog.find_tag, sorted(self.avoided))),
            *self.negated_artists,
        ]
        return Query(
            {node: node_weight for node, node_weight in tags.items() if node}, avoided, self.artists
        )


def build_meaning(description: Description, artist: str | None, catalog: Catalog) -> Meaning:
    """Resolve `description` in `catalog`. `artist`, a stated control, replaces its first artist."""
    meaning = Meaning(description, avoided=set(description.avoided))
    for name in [artist, *description.artists[1:]] if artist else description.artists:
        if (node := catalog.find_artist(name)) is not None:
            meaning.artists.append(node)
        else:
            near_names = " or ".join(catalog.find_similar_names(name, ("artist",)))
            hint = f" Did you mean {near_names}?" if near_names else ""
            meaning.notices.append(f"I do not know {name}'s style, so it played no part.{hint}")
    negated_nodes = map(catalog.find_artist, description.negated_artists)
    meaning.negated_artists.extend(node for node in negated_nodes if node is not None)

    # A hint fills only what the request leaves open: its genre, its mood, or both.
    stated = Meaning(description).tags.keys() & set(TAGS) - set(TAG_GROUPS["eras"])
    capacity = (
        _MAX_HINTS
        | {get_tag_group(tag): 0 for tag in stated}
        | ({"genres": 0} if meaning.artists or meaning.hints else {})
    )
    phrases = [
        phrase for phrase in description.phrases if phrase.is_negated or any(capacity.values())
    ]
    if not phrases:
        return meaning
    try:
        encoder = load_encoder(get_encoder_name())
    except EncoderError as error:
        meaning.notices.append(f"{error} Only words that name a style counted.")
        return meaning
    hint_weights, avoided = match_hints(phrases, encoder)
    meaning.avoided.update(avoided - stated - description.presets)
    for name, weight in hint_weights.items():
        if capacity[get_tag_group(name)] and name not in meaning.avoided:
            capacity[get_tag_group(name)] -= 1
            meaning.hints[name] = weight
    return meaning
