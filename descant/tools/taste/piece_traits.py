"""The tempo, energy, groove and lead of liked and disliked pieces, and their effect on new ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from descant.models.arranger.grooves import GROOVE_NAMES, load_groove
from descant.models.arranger.selection import apply_groove, get_groove
from descant.models.generation_spec import GenerationSpec
from descant.models.presets import PRESETS, StylePreset
from descant.models.tags import MAIN_GENRES
from descant.models.taste.listener import Taste
from descant.score.instruments import INSTRUMENT_BY_PROGRAM, INSTRUMENTS
from descant.tools.piece_loader import LoadedPiece

#: A dislike does not say which trait was at fault, so it takes two to equal a like.
_DISLIKE_WEIGHT = -0.5
_TEMPO_KERNEL_OCTAVES = 0.15
_TEMPO_TOLERANCE = 1.04
_MIN_TEMPO_SCORE = 0.85  # from 0 at the worst tempo of the style's range to 1 at the best
_LIKED_LEAD_PROBABILITY = 0.6
_BROAD_GROOVES = {PRESETS[genre].get("groove") for genre in MAIN_GENRES if genre in PRESETS}


class PieceTraits(NamedTuple):
    """`energy` is -1 for a calm piece, 1 for an energetic one, and otherwise 0."""

    tempo: float
    energy: int
    groove: str | None
    lead: str | None


type _Votes = Sequence[tuple[float, PieceTraits]]


def measure_traits(loaded: LoadedPiece, moods: Collection[str]) -> dict[str, Any]:
    """Return the `PieceTraits` of a stored piece with the measured `moods`, as JSON values."""
    assert loaded.version is not None
    leads = (
        INSTRUMENT_BY_PROGRAM.get(part.program)
        for part, role in zip(loaded.piece.parts, loaded.version.graph.roles, strict=True)
        if role == "melody" and not part.is_drum
    )
    return PieceTraits(
        tempo=round(loaded.piece.tempo, 1),
        energy=("energetic" in moods) - ("calm" in moods),
        groove=loaded.origin.get("groove"),
        lead=next((lead.name for lead in leads if lead), None),
    )._asdict()


def apply_piece_traits(
    spec: GenerationSpec, taste: Taste, rng: Generator
) -> tuple[GenerationSpec, list[str]]:
    """Move what `spec` leaves open toward liked pieces of its genre, and away from disliked ones.

    Return the new spec and the names of the traits that changed it.
    """
    votes = [
        (1 if preference.weight > 0 else _DISLIKE_WEIGHT, PieceTraits(**preference.attributes))
        for preference in taste.stated
        if preference.kind == "piece"
        and preference.attributes
        and _has_common_genre(preference.tags or {}, spec.tags)
    ]
    if not votes:
        return spec, []
    steps: dict[str, Callable[[GenerationSpec], GenerationSpec | None]] = {
        "groove": lambda spec: _apply_groove(spec, votes),
        "energy": lambda spec: _apply_energy(spec, votes),
        "tempo": lambda spec: _apply_tempo(spec, votes, rng),
        "lead": lambda spec: _apply_lead(spec, votes, rng),
    }
    changed_traits = []
    for trait, apply_trait in steps.items():
        if changed_spec := apply_trait(spec):
            spec = changed_spec
            changed_traits.append(trait)
    return spec, changed_traits


def _has_common_genre(tags: Collection[str], other_tags: Collection[str]) -> bool:
    """Return whether the two share a genre, or either has none."""
    genres, other_genres = (set(MAIN_GENRES).intersection(names) for names in (tags, other_tags))
    return not (genres and other_genres and genres.isdisjoint(other_genres))


def _sum_votes(votes: _Votes, trait: str) -> dict[str, float]:
    totals = defaultdict[str, float](float)
    for weight, traits in votes:
        if value := getattr(traits, trait):
            totals[value] += weight
    return totals


def _apply_groove(spec: GenerationSpec, votes: _Votes) -> GenerationSpec | None:
    """Replace a whole genre's groove, such as latin, with a liked one, such as reggaeton."""
    if spec.groove or spec.style.groove not in _BROAD_GROOVES | {None}:
        return None
    current = get_groove(apply_groove(spec))
    genre_style = StylePreset.merge_named([current.name])
    has_stated_pace = spec.style.tempo not in (genre_style.tempo, StylePreset().tempo)
    totals = _sum_votes(votes, "groove")
    for name in sorted(totals, key=totals.__getitem__, reverse=True):
        if totals[name] <= max(totals.get(current.name, 0), 0):
            break
        if name not in GROOVE_NAMES or load_groove(name).meter != current.meter:
            continue
        preset = StylePreset.merge_named([name])
        if not has_stated_pace:
            style = replace(spec.style.merge_over(preset), tempo=preset.tempo)
        elif spec.style.is_compatible_with(preset):
            style = spec.style.merge_over(preset)
        else:
            continue
        return replace(spec, style=replace(style, groove=name, feel=preset.feel))
    return None


def _apply_energy(spec: GenerationSpec, votes: _Votes) -> GenerationSpec | None:
    """Take the dynamic and note rate of the calm or the energetic preset, if it suits the style."""
    total = sum(weight * traits.energy for weight, traits in votes)
    if abs(total) < 1 or spec.energy is not None or spec.style.dynamic:
        return None
    preset = StylePreset.merge_named(["energetic" if total > 0 else "calm"])
    if not apply_groove(spec).style.is_compatible_with(preset):
        return None
    pace = min(spec.style.pace, preset.pace)
    return replace(spec, style=replace(spec.style, dynamic=preset.dynamic, pace=pace))


def _apply_tempo(spec: GenerationSpec, votes: _Votes, rng: Generator) -> GenerationSpec | None:
    """Narrow the style's tempo range around a tempo that `votes` score well."""
    slowest, fastest = apply_groove(spec).style.tempo
    if spec.tempo or slowest == fastest:
        return None
    candidates = np.arange(slowest, fastest + 1)
    octaves = np.log2(candidates[:, None] / [traits.tempo for _, traits in votes])
    scores = np.exp(-0.5 * (octaves / _TEMPO_KERNEL_OCTAVES) ** 2) @ [weight for weight, _ in votes]
    tempo = float(
        rng.choice(candidates[scores >= scores.min() + _MIN_TEMPO_SCORE * np.ptp(scores)])
    )
    tempo_range = max(tempo / _TEMPO_TOLERANCE, slowest), min(tempo * _TEMPO_TOLERANCE, fastest)
    return replace(spec, style=replace(spec.style, tempo=tempo_range))


def _apply_lead(spec: GenerationSpec, votes: _Votes, rng: Generator) -> GenerationSpec | None:
    """In an open line-up, often use a liked lead, or else leave out repeatedly disliked ones."""
    if spec.instruments or not (spec.fill_lineup and spec.has_melody):
        return None
    totals = {
        name: total for name, total in _sum_votes(votes, "lead").items() if name in INSTRUMENTS
    }
    excluded_programs = spec.banned_programs | spec.style.unsuited_programs
    liked = [
        INSTRUMENTS[name]
        for name, total in totals.items()
        if total > 0 and excluded_programs.isdisjoint(INSTRUMENTS[name].programs)
    ]
    if liked and rng.random() < _LIKED_LEAD_PROBABILITY:
        lead = liked[rng.integers(len(liked))]
        return replace(spec, instruments=(lead,), lead=lead)
    # A chord instrument stays, as the accompaniment may depend on it.
    disliked = [
        name
        for name, total in totals.items()
        if total <= -1 and INSTRUMENTS[name].max_polyphony == 1
    ]
    if not disliked:
        return None
    return replace(spec, style=replace(spec.style, without=(*spec.style.without, *disliked)))
