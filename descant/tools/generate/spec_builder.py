"""Validate the resolved arguments of music_generate and build a generation spec from them."""

import secrets
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.models.arranger.selection import apply_stated_groove
from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO, GenerationSpec
from descant.models.primer import Primer, extract_primer
from descant.models.taste.listener import Taste
from descant.score.theory import Key, Meter
from descant.tools.base import Caller
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.conditioning import StyleConditioning, build_conditioning
from descant.tools.generate.exclusions import apply_exclusions
from descant.tools.generate.feedback import Feedback, name_field
from descant.tools.generate.lineup import (
    apply_instrument_preferences,
    apply_lineup,
    apply_section_lineups,
    apply_voiceover,
)
from descant.tools.generate.notation import parse_form
from descant.tools.generate.parsed_text import ParsedText
from descant.tools.generate.ranges import check_numeric_ranges
from descant.tools.generate.reference_style import apply_reference_lineup, apply_reference_style
from descant.tools.generate.stanzas import distribute_theme
from descant.tools.generate.timeline import apply_timeline, check_timeline_conflicts
from descant.tools.piece_loader import load_piece
from descant.tools.taste.piece_traits import apply_piece_traits
from descant.tools.taught_styles import apply_taught_style
from descant.tools.text_arguments import build_meaning

_MAX_RANDOM_SEED = 1_000_000
_RNG_STREAM = 1


def build_spec(
    arguments: GenerateArguments, taste: Taste, caller: Caller, feedback: Feedback
) -> tuple[GenerationSpec, StyleConditioning]:
    """Build the spec and its style conditioning from resolved `arguments`.

    What is not met literally is added to `feedback`.
    """
    parsed_text = arguments.parsed_text or ParsedText()
    request = parsed_text.to_description()
    for control in request.unmet:
        feedback.add_unmet(control, f"I cannot set {control}, so I left that out.")
    check_numeric_ranges(arguments)
    check_timeline_conflicts(arguments)
    arguments = distribute_theme(arguments)
    if arguments.tempo and arguments.tempo == parsed_text.step_tempo:
        feedback.notices.append(
            f"I took that as {arguments.tempo:g} steps a minute, with a beat for each step."
        )
    seed = secrets.randbelow(_MAX_RANDOM_SEED) if arguments.seed is None else arguments.seed
    taste = taste if arguments.taste else Taste(taste.catalog)
    meaning = build_meaning(request, arguments.artist, taste.catalog)
    feedback.notices += meaning.notices
    if arguments.artist and not meaning.artists:
        feedback.add_unmet(f"like {arguments.artist}", "That artist is not in the taste model.")
    rng = np.random.default_rng([seed, _RNG_STREAM])
    conditioning = build_conditioning(meaning, taste, rng, bool(arguments.style or arguments.like))
    has_content = request.has_content or parsed_text.has_controls
    if request.phrases and not (has_content or meaning.hints or meaning.avoided):
        choice = "went by your taste" if conditioning.taste_tags else "chose freely"
        feedback.notices.append(f"I recognised no style or control in those words, so I {choice}.")
    spec = GenerationSpec(
        seed=seed,
        tags=conditioning.tags,
        taste_embedding=conditioning.embedding,
        style=conditioning.style,
        tempo=arguments.tempo,
        end_tempo=arguments.end_tempo,
        key=Key.parse(arguments.key) if arguments.key else None,
        meter=Meter.parse(arguments.meter) if arguments.meter else None,
        seconds=arguments.seconds,
        bar_count=arguments.bars,
        form=parse_form(arguments.form) if arguments.form else (),
        energy=arguments.energy,
        end_energy=arguments.end_energy,
        groove=arguments.groove,
        hit_seconds=tuple(sorted(set(arguments.hits))),
        ending=arguments.ending or "cadence",
        is_ending_stated=bool(arguments.ending),
        is_loop=arguments.loop,
    )
    with name_field("groove"):
        spec = apply_stated_groove(spec)
    if arguments.style:
        spec = apply_taught_style(spec, arguments.style, caller)
    spec = apply_lineup(spec, arguments, feedback)
    if arguments.like:
        with name_field("like"):
            reference = load_piece(arguments.like, caller)
            spec = apply_reference_lineup(
                apply_reference_style(spec, arguments, reference), reference
            )
    if arguments.voiceover:
        spec = apply_voiceover(spec, arguments)
    spec = apply_section_lineups(apply_timeline(spec, arguments, caller), arguments, feedback)
    spec = apply_exclusions(spec, request.exclusions, rng, feedback)
    if arguments.primer:
        spec = _apply_primer(spec, extract_primer(load_piece(arguments.primer, caller).piece))
    else:
        spec = apply_instrument_preferences(spec, taste, conditioning, rng)
        if not (arguments.like or arguments.style):
            spec, conditioning.piece_traits = apply_piece_traits(spec, taste, rng)
    return spec, conditioning


def _apply_primer(spec: GenerationSpec, primer: Primer) -> GenerationSpec:
    """Take from `primer` the key, meter and tempo that `spec` does not state."""
    if spec.chords:
        raise DescantError("A primer brings its own chords; give one or the other.")
    if spec.meter and spec.meter != primer.meter:
        raise DescantError(
            f"The primer is in {primer.meter}, so the piece cannot be in {spec.meter}."
        )
    if spec.key and spec.key.mode != primer.key.mode:
        raise DescantError(
            f"The primer is in {primer.key}, so it cannot be transposed to {spec.key}."
        )
    return replace(
        spec,
        primer=primer,
        key=spec.key or primer.key,
        meter=Meter.parse(str(primer.meter)),
        tempo=spec.tempo or min(max(primer.tempo, MIN_TEMPO), MAX_TEMPO),
    )
