"""Derive a piece's tags, style preset and embedding from a request and a listener's taste.

Stated words take precedence, then named artists, then hints. Taste fills what they leave open.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from descant.models.presets import PRESETS, PRESETS_BY_COMPOSER, StylePreset
from descant.models.tags import MAIN_GENRES, TAGS
from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.listener import Taste
from descant.models.taste.query import build_query_node
from descant.tools.text_arguments import Meaning
from descant.utils.text import format_list

_GENRE_INDICES = [TAGS.index(genre) for genre in MAIN_GENRES]
_MIN_TAG_WEIGHT, _MAX_INFERRED_TAGS = 0.45, 3
_MIN_IMPLIED_GENRE_WEIGHT = 0.7  # among the artists that are typical of a fine tag
_MIN_SUBGENRE_WEIGHT = 0.9
_TASTE_QUERY_WEIGHT = 0.7
#: Added to a preference's weight in the whole taste, its fit to the request and its strongest tag.
_TASTE_SMOOTHING, _FIT_SMOOTHING, _STRENGTH_SMOOTHING = 0.25, 0.2, 0.1


@dataclass
class StyleConditioning:
    """`reasons` explain what the request implied.

    Taste added `taste_tags` and `added_instruments`, and removed `removed_instruments`.
    Liked and disliked pieces changed the `piece_traits`.
    """

    tags: dict[str, float]
    style: StylePreset
    embedding: Array = field(default_factory=lambda: np.zeros(0))
    reasons: list[str] = field(default_factory=list)
    taste_tags: list[str] = field(default_factory=list)
    added_instruments: list[str] = field(default_factory=list)
    removed_instruments: list[str] = field(default_factory=list)
    piece_traits: list[str] = field(default_factory=list)
    uses_taste_embedding: bool = False

    @property
    def has_genre(self) -> bool:
        return bool(self.style.groove or self.style.lineup or self.tags.keys() & set(MAIN_GENRES))

    def apply_preset(self, preset_name: str) -> None:
        """Use a preset's priors where the current style has none, unless the two conflict."""
        if preset_name in PRESETS and self.style.is_compatible_with(
            preset := StylePreset.merge_named([preset_name])
        ):
            self.style = self.style.merge_over(preset)

    def add_inferred_tags(self, weights: Array, avoided: set[str]) -> list[str]:
        """Add the tags with the highest `weights` and, if it has none, their genre's preset."""
        weights = weights[: len(TAGS)] * [tag not in avoided for tag in TAGS]
        if not weights.any():
            return []
        genre = max(_GENRE_INDICES, key=weights.__getitem__)
        tag_indices = [genre] if weights[genre] else []
        weights = weights / (weights[genre] or weights.max())
        tag_indices += [
            index
            for index in np.argsort(-weights, kind="stable")
            if weights[index] >= _MIN_TAG_WEIGHT
        ]
        compatible_tags = [
            TAGS[index]
            for index in dict.fromkeys(tag_indices)
            if index == genre
            or self.style.is_compatible_with(StylePreset.merge_named([TAGS[index]]))
        ][:_MAX_INFERRED_TAGS]
        if compatible_tags and not self.has_genre:
            self.apply_preset(compatible_tags[0])
        self.tags = self.tags | {
            tag: round(min(float(weights[TAGS.index(tag)]), 1), 2)
            for tag in compatible_tags
            if tag not in self.tags
        }
        return compatible_tags


def build_conditioning(
    meaning: Meaning, taste: Taste, rng: Generator, has_style: bool = False
) -> StyleConditioning:
    """Build the conditioning. Taste picks no genre if the request names a style (`has_style`)."""
    catalog = taste.catalog
    request, requested_tags = meaning.description, meaning.tags
    conditioning = StyleConditioning(
        {tag: weight for tag, weight in requested_tags.items() if tag in TAGS},
        StylePreset.merge_named(request.presets),
    )
    avoided = meaning.avoided | (taste.avoided - requested_tags.keys() - request.presets)
    for name in meaning.hints:
        conditioning.apply_preset(name)
    if meaning.hints:
        conditioning.reasons.append(f"Your words suggested {format_list(list(meaning.hints))}.")
    for name in sorted(avoided & PRESETS.keys()):
        conditioning.apply_preset(PRESETS[name].get("otherwise", ""))
    if meaning.avoided:
        conditioning.reasons.append(f"I kept away from {format_list(sorted(meaning.avoided))}.")

    query = meaning.build_query(catalog)
    if meaning.artists:
        if not conditioning.has_genre:
            subgenre = _find_subgenre_preset(catalog, next(iter(meaning.artists)))
            conditioning.apply_preset("" if subgenre in meaning.avoided else subgenre)
        tags = conditioning.add_inferred_tags(
            catalog.sum_artist_tags(dict.fromkeys(meaning.artists, 1.0)), meaning.avoided
        )
        if tags:
            names = format_list([catalog.get_name(node) for node in meaning.artists])
            conditioning.reasons.append(f"I know {names} as {format_list(tags)}.")
    elif not conditioning.has_genre and requested_tags.keys() - set(TAGS):
        fine_tags = {
            node: weight
            for node, weight in query.tags.items()
            if catalog.get_name(node) not in TAGS
        }
        typical_artists = build_query_node(catalog, query._replace(tags=fine_tags)).artists
        weights = catalog.sum_artist_tags(
            dict.fromkeys(typical_artists, 1 / max(len(typical_artists), 1))
        )
        # A tag like "shoegaze" belongs to a genre, where one like "beautiful" does not.
        if weights[_GENRE_INDICES].max() >= _MIN_IMPLIED_GENRE_WEIGHT and all(
            catalog.is_specific(node) for node in fine_tags
        ):
            conditioning.add_inferred_tags(weights, avoided)
    listener_embedding = taste.embedding
    conditioning.uses_taste_embedding = listener_embedding is not None
    is_genre_open = not (conditioning.has_genre or has_style)
    if (
        is_genre_open
        and (sampled_tags := _sample_taste_tags(conditioning, taste, avoided, rng)) is not None
    ):
        conditioning.taste_tags = conditioning.add_inferred_tags(sampled_tags, avoided)
        added_tags = {
            catalog.get_nodes("tag")[TAGS.index(tag)]: _TASTE_QUERY_WEIGHT * conditioning.tags[tag]
            for tag in conditioning.taste_tags
        }
        query = query._replace(tags=added_tags | dict(query.tags))
    conditioning.embedding = build_query_node(catalog, query, listener_embedding).embedding
    return conditioning


def _find_subgenre_preset(catalog: Catalog, artist: int | None) -> str:
    """Return the preset for a composer, or for a folded-in `artist`'s subgenre, or ""."""
    if artist is None:
        return ""
    surname = catalog.get_name(artist).split()[-1]
    is_classical = catalog.sum_artist_tags({artist: 1.0})[TAGS.index("classical")] > 0
    if is_classical and surname in PRESETS_BY_COMPOSER:
        return PRESETS_BY_COMPOSER[surname]
    if artist not in catalog.folded_artists:
        return ""
    for index, weight in zip(
        catalog.main_tags[artist], catalog.main_tag_weights[artist], strict=True
    ):
        tag = catalog.names.tag[int(index)]
        if weight >= _MIN_SUBGENRE_WEIGHT and tag not in TAGS and "groove" in PRESETS.get(tag, {}):
            return str(tag)
    return ""


def _sample_taste_tags(
    conditioning: StyleConditioning, taste: Taste, avoided: set[str], rng: Generator
) -> Array | None:
    """Sample the tags of one preference, as a mean of metal and jazz is neither."""
    options = []
    for preference, weight, tags in taste.sources:
        # Of an artist's genres, the one that runs through the listener's taste comes first.
        tags = (
            tags[: len(TAGS)]
            * (_TASTE_SMOOTHING + taste.tags[: len(TAGS)])
            * (taste.tags[: len(TAGS)] > 0)
        )
        genre = max(_GENRE_INDICES, key=tags.__getitem__)
        genre_name = TAGS[genre] if tags[genre] else ""
        preset_name = preference.name if preference.kind == "tag" else genre_name
        if preference.kind == "artist":
            artist = taste.catalog.find_artist(preference.name, by_surname=False)
            preset_name = _find_subgenre_preset(taste.catalog, artist) or preset_name
        if (
            weight > 0
            and conditioning.style.is_compatible_with(StylePreset.merge_named([preset_name]))
            and (tags.any() or preset_name in PRESETS)
        ):
            fit = _FIT_SMOOTHING + sum(tags[TAGS.index(tag)] for tag in conditioning.tags)
            options.append(
                (weight * fit * (_STRENGTH_SMOOTHING + tags.max()) ** 2, tags, preset_name)
            )
    if not options:
        return None
    sampling_weights = np.array([option[0] for option in options])
    _, tags, preset_name = options[
        rng.choice(len(options), p=sampling_weights / sampling_weights.sum())
    ]
    if preset_name not in avoided:
        conditioning.apply_preset(preset_name)
    return np.asarray(tags)
