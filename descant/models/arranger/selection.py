"""Choose the groove of a new piece, and fill in what its presets leave open."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from descant.models.arranger.grooves import (
    BLENDS,
    GROOVES_BY_TAG,
    Groove,
    find_groove,
    load_groove,
)
from descant.models.arranger.style_data import choose_item
from descant.models.generation_spec import GenerationSpec
from descant.models.presets import PRESETS, StylePreset
from descant.models.tags import GENRES
from descant.score.piece import ROLES

#: For a request that names neither a style nor a mood.
DEFAULT_GROOVES = ("pop", "pop", "soft rock", "soul", "folk")
DEFAULT_GROOVES_WITHOUT_DRUMS = ("piano", "folk")
GENRE_PRIORITY = 1.0  # Added to a genre tag's weight, so that it counts before a mood or an era.
MIN_BLEND_WEIGHT = 0.6
MAX_SLOW_TEMPO = 80
MIN_ENSEMBLE_SIZE = 3
_GROOVE_STREAM = 6


def apply_stated_groove(spec: GenerationSpec) -> GenerationSpec:
    """Make the style that `spec.groove` names the piece's. A feel such as half-time is no style."""
    groove = find_groove(spec.groove) if spec.groove else None
    if groove is None or not groove.is_style:
        return spec
    preset = StylePreset.merge_named([groove.name])
    style = replace(
        spec.style.merge_over(preset), groove=groove.name, meter=groove.meter, feel=preset.feel
    )
    return replace(spec, style=style)


def apply_groove(spec: GenerationSpec) -> GenerationSpec:
    """Return `spec` with a groove, and with its meter, feel and tempo where they are open."""
    rng = np.random.default_rng([spec.seed, _GROOVE_STREAM])
    groove = _choose_groove(spec, rng)
    defaults = StylePreset(
        groove=groove.name,
        mode=groove.mode,
        meter=groove.meter,
        feel=choose_item(groove.feel, rng),
        tempo=groove.tempo or StylePreset.merge_named([groove.name]).tempo,
    )
    style = replace(spec.style.merge_over(defaults), groove=groove.name)
    if spec.meter and str(spec.meter) != groove.meter and not spec.is_bluesy:
        style = replace(style, feel=spec.style.feel or "straight")  # Swing would blur the meter.
    return replace(spec, style=style)


def get_groove(spec: GenerationSpec) -> Groove:
    """Return the groove that `apply_groove` gave `spec`."""
    return load_groove(spec.style.groove or DEFAULT_GROOVES[0])


def _choose_groove(spec: GenerationSpec, rng: Generator) -> Groove:
    tags = {tag for tag, weight in spec.tags.items() if weight >= MIN_BLEND_WEIGHT}
    line_count = sum(instrument.max_polyphony == 1 for instrument in spec.instruments)
    is_ensemble = line_count >= MIN_ENSEMBLE_SIZE
    name = spec.style.groove
    if name is None and is_ensemble and not _has_drums(spec) and tags.isdisjoint(GENRES):
        name = "classical"
    if name is None:
        names = _list_tag_grooves(spec)
        counts = [_count_suited_instruments(load_groove(name), spec) for name in names]
        name = choose_item(
            [name for name, count in zip(names, counts, strict=True) if count == max(counts)], rng
        )
    if is_ensemble:
        name = load_groove(name).ensemble or name
    if (spec.tempo or spec.style.tempo[1]) <= MAX_SLOW_TEMPO:
        tags.add("slow")
    blends = {} if spec.groove else BLENDS.get(name, {})
    return load_groove(next((blend for tag, blend in blends.items() if tag in tags), name))


def _has_drums(spec: GenerationSpec) -> bool:
    """Return whether the line-up has drums, or is open so that it may get them."""
    return spec.fill_lineup or any(instrument.kind == "drums" for instrument in spec.instruments)


def _count_suited_instruments(groove: Groove, spec: GenerationSpec) -> int:
    programs = {program for item in groove.list_instruments(ROLES) for program in item.programs}
    return sum(not programs.isdisjoint(instrument.programs) for instrument in spec.instruments)


def _list_tag_grooves(spec: GenerationSpec) -> tuple[str, ...]:
    """List the grooves for the strongest tag of `spec` that has any."""
    preset_grooves = {
        name: (preset["groove"],) for name, preset in PRESETS.items() if "groove" in preset
    }
    grooves = {
        tag: names for tag, names in (preset_grooves | GROOVES_BY_TAG).items() if tag in spec.tags
    }
    if grooves:
        tag = max(
            grooves, key=lambda tag: spec.tags[tag] + (GENRE_PRIORITY if tag in GENRES else 0)
        )
        return grooves[tag]
    return DEFAULT_GROOVES if _has_drums(spec) else DEFAULT_GROOVES_WITHOUT_DRUMS
