"""Build a plan from a spec. The network makes each choice that the spec leaves open."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from descant.models.arranger.progressions import ProgressionChooser
from descant.models.arranger.sections import is_derived
from descant.models.arranger.selection import apply_groove, get_groove
from descant.models.arranger.style_data import choose_item
from descant.models.backends.base import InferenceBackend
from descant.models.generation_spec import GenerationSpec
from descant.models.plan import NO_SLASH_BASS, Plan
from descant.models.planner import harmony
from descant.models.planner.arrangement import (
    add_rubato,
    choose_theme_textures,
    lay_out_by_energy,
)
from descant.models.planner.chord_layout import Progression, write_chords
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.given_melody import (
    fit_lead_to_melodies,
    insert_given_melodies,
    insert_primer,
    match_textures_to_given_melodies,
)
from descant.models.planner.layout import Layout, PieceDefaults, build_layout
from descant.models.planner.lineup import choose_players
from descant.models.planner.lyric_rhythm import choose_melody_onsets
from descant.models.planner.melody_fit import compute_melody_fit
from descant.models.planner.modal_harmony import choose_modal_progression
from descant.models.planner.section_lineup import assign_section_voices, enforce_section_voices
from descant.models.planner.texture import VoiceAssignment, assign_voices, sample_theme_textures
from descant.models.planner.tokens import MAX_THEME_MEASURES, PlannerQuery, encode_meter
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import FEELS, QuantizedScore, Voice
from descant.models.tags import build_tag_vector
from descant.score.graph import SECTION_KINDS
from descant.score.instruments import DRUM_KIT_PROGRAM
from descant.score.piece import ROLES
from descant.score.theory import Chord, Key, Meter

#: Classes of velocity spread, from even to very expressive.
_PROGRAMMED_SPREADS, _PLAYED_SPREADS = (1, 1, 2, 3, 4), (2, 3, 3, 4, 4)
_MIN_PLAYED_LOOSENESS = 6
_MAX_FREE_KEY_ACCIDENTALS = 3
_MIN_PROGRESSION_BARS = 2


def build_plan(
    planner: InferenceBackend, spec: GenerationSpec, rng: Generator, is_arranged: bool = False
) -> Plan:
    """Choose the layout, players, chords and textures. Only given notes are in the score so far.

    If it `is_arranged`, the groove decides the chords and who plays, in place of the network.
    """
    spec = apply_groove(spec)
    is_free = is_arranged and not (spec.has_exact_timing or spec.style.steady)
    has_rubato = is_free and get_groove(spec).rubato
    if has_rubato:
        spec = replace(spec, ending="ritardando")
    elif is_free and get_groove(spec).stinger and not (spec.bar_count or spec.theme):
        spec = replace(spec, ending="button")
    decoder = PlannerDecoder(planner, spec, rng)
    key = _choose_key(decoder, spec)
    minor = int(key.is_minor)
    meter, feel = _choose_meter(decoder, spec, minor)
    tempo = _choose_tempo(decoder, spec, minor)
    players = fit_lead_to_melodies(choose_players(decoder, spec, minor), spec)
    voices = assign_voices(players)
    defaults = PieceDefaults(key, meter, feel, tempo, len(_get_style_cycle(spec, key)))
    layout = build_layout(decoder, spec, defaults)
    score = _build_empty_score(spec, layout, defaults, voices, rng)
    plan = Plan(
        spec=spec,
        score=score,
        key=key,
        meter=meter,
        sections=layout.sections,
        players=tuple(players),
        player_indices=tuple(voice.player_index for voice in voices),
        bass_voice_index=next(
            (index for index, voice in enumerate(voices) if voice.is_foundation), None
        ),
        slash_basses=np.full(score.chords.shape, NO_SLASH_BASS),
        section_plans=tuple(
            assign_section_voices(section, spec, players, voices)
            for section in layout.section_plans
        ),
        timing=layout.timing,
    )
    insert_given_melodies(plan)
    choosers = {
        is_minor: ProgressionChooser(get_groove(spec).harmony, is_minor, bool(spec.key), rng)
        for is_minor in (False, True)
        if is_arranged
    }
    theme_indices = _list_theme_indices(plan)
    progressions: dict[str, Progression] = {}
    for index in theme_indices:
        chooser = choosers.get(plan.section_plans[index].key.is_minor)
        progression = _choose_progression(decoder, plan, index, progressions, chooser)
        progressions[plan.sections[index].letter] = progression
    if is_arranged:
        textures = {
            plan.sections[index].letter: choose_theme_textures(plan, index)
            for index in theme_indices
        }
    else:
        textures = sample_theme_textures(decoder, plan, voices, theme_indices)
    for voice, voice_textures in zip(score.voices, lay_out_by_energy(plan, textures), strict=True):
        voice.texture = voice_textures
    enforce_section_voices(plan, textures)
    match_textures_to_given_melodies(plan)
    plan = write_chords(plan, progressions, choosers)
    if has_rubato:
        plan = add_rubato(plan)
    if spec.primer:
        insert_primer(plan, spec.primer)
    return replace(plan, melody_onsets=choose_melody_onsets(plan))


def _build_empty_score(
    spec: GenerationSpec,
    layout: Layout,
    defaults: PieceDefaults,
    voices: list[VoiceAssignment],
    rng: Generator,
) -> QuantizedScore:
    """Build the grid of `layout`, with no chords, textures or notes."""
    measure_steps: list[int] = []
    beat_groups: list[int] = []
    section_indices: list[int] = []
    for index, section in enumerate(layout.sections):
        beats_per_bar = layout.section_plans[index].meter.beats_per_bar
        bar = score_layout.split_bar(int(beats_per_bar * score_layout.STEPS_PER_BEAT))
        measure_steps += bar * section.bar_count
        beat_groups += [*range(len(bar))] * section.bar_count
        section_indices += [index] * (len(bar) * section.bar_count)
    is_programmed = spec.style.band and spec.style.looseness < _MIN_PLAYED_LOOSENESS
    velocity_spread = int(rng.choice(_PROGRAMMED_SPREADS if is_programmed else _PLAYED_SPREADS))
    letters = list(dict.fromkeys(section.letter for section in layout.sections))
    return QuantizedScore(
        measure_steps=np.array(measure_steps),
        beat_groups=np.array(beat_groups),
        section_indices=np.array(section_indices),
        chords=np.zeros((len(measure_steps), score_layout.MAX_MEASURE_BEATS), np.int64),
        section_names=np.array([SECTION_KINDS.index(section.kind) for section in layout.sections]),
        section_letters=np.array([letters.index(section.letter) for section in layout.sections]),
        voices=[
            Voice(
                ROLES.index(voice.role),
                voice.player.program % DRUM_KIT_PROGRAM,
                velocity_spread,
                np.zeros((len(layout.sections), len(score_layout.TEXTURE_EDGES)), np.int64),
            )
            for voice in voices
        ],
        tempo=float(np.median(layout.timing.beat_tempos)),
        is_minor=defaults.key.is_minor,
        feel=defaults.feel,
        tags=build_tag_vector(spec.tags),
        is_loop=spec.is_loop,
    )


def _choose_progression(
    decoder: PlannerDecoder,
    plan: Plan,
    section_index: int,
    earlier: dict[str, Progression],
    chooser: ProgressionChooser | None,
) -> Progression:
    """Choose the chords that the theme of a section repeats."""
    view = plan.select_section(section_index)
    section, stated = plan.sections[section_index], plan.section_plans[section_index].stated
    spec, minor = view.spec, int(view.key.is_minor)
    start_measure, end_measure = plan.score.section_bounds[section_index : section_index + 2]
    measure_steps = plan.score.measure_steps[start_measure:end_measure]
    measures_per_bar = len(measure_steps) // section.bar_count
    melody_fit = None
    if stated.melody:
        melody_fit = compute_melody_fit(plan.score)[2 * start_measure : 2 * end_measure]
    cycle = [bar[0].transpose(-view.shift) for bar in stated.chart]
    if not stated.melody:
        cycle = cycle or _get_style_cycle(spec, view.key)
    if cycle:
        chords = np.repeat(list(map(score_layout.encode_chord, cycle)), measures_per_bar)
        progression = np.stack([chords, chords], axis=1)
    elif spec.primer and section.letter == plan.sections[0].letter:
        progression = spec.primer.chords
    elif view.key.church_mode:
        progression = choose_modal_progression(
            view.key, spec.seed, len(earlier), measures_per_bar, melody_fit
        )
    elif chooser and melody_fit is None:
        is_episode = view.key != plan.key and not spec.sections
        return chooser.choose_theme("episode" if is_episode else section.kind, section.bar_count)
    else:
        bar_count = max(section.bar_count, _MIN_PROGRESSION_BARS)
        measure_count = min(
            min(bar_count, spec.style.vamp or bar_count) * measures_per_bar, MAX_THEME_MEASURES
        )
        if melody_fit is None:
            steps = np.resize(measure_steps, measure_count)
            sampled = [item for item in earlier.values() if isinstance(item, np.ndarray)]
            return harmony.choose_progression(decoder, section.kind, steps, minor, sampled, spec)
        chunks = [
            harmony.choose_progression(
                decoder,
                section.kind,
                measure_steps[start : start + MAX_THEME_MEASURES],
                minor,
                [],
                spec,
                melody_fit[2 * start : 2 * (start + MAX_THEME_MEASURES)],
            )
            for start in range(0, len(measure_steps), MAX_THEME_MEASURES)
        ]
        return np.concatenate(chunks)
    bar_chords = [score_layout.CHORDS[index] for index in progression[::measures_per_bar, 0]]
    harmony.force_progression(decoder, section.kind, bar_chords, minor)
    return progression


def _get_style_cycle(spec: GenerationSpec, key: Key) -> list[Chord]:
    """Return the style's fixed progression on the white keys, such as a blues, if it has one."""
    if key.church_mode or not spec.style.chords:
        return []
    return [Chord.parse(symbol) for symbol in spec.style.chords[key.is_minor].split()]


def _choose_key(decoder: PlannerDecoder, spec: GenerationSpec) -> Key:
    key = spec.key or (harmony.estimate_key(spec.chords) if spec.chords else None)
    modes = {"major": [0], "minor": [1]}.get(spec.style.mode or "", [0, 1])
    minor = decoder.sample_value(PlannerQuery("minor"), [int(key.is_minor)] if key else modes)
    if key:
        return key
    if keys := [item for item in map(Key.parse, get_groove(spec).keys) if item.is_minor == minor]:
        return choose_item(keys, decoder.rng)
    sharps = decoder.rng.integers(-_MAX_FREE_KEY_ACCIDENTALS, _MAX_FREE_KEY_ACCIDENTALS + 1)
    return Key(int(sharps), bool(minor))


def _choose_meter(decoder: PlannerDecoder, spec: GenerationSpec, minor: int) -> tuple[Meter, int]:
    """Feed the meter and the index of its feel to `decoder`, and return them."""
    meter = spec.meter or Meter.parse(str(spec.style.meter))
    answer = encode_meter(float(meter.beats_per_bar), meter.is_compound)
    decoder.sample_value(PlannerQuery("meter", minor), [answer])
    feel = str(spec.style.feel)
    if spec.primer:
        feel = FEELS[spec.primer.feel]
    elif meter.denominator == 8:
        feel = "compound" if meter.is_compound else "straight"
    return meter, decoder.sample_value(PlannerQuery("feel", minor), [FEELS.index(feel)])


def _choose_tempo(decoder: PlannerDecoder, spec: GenerationSpec, minor: int) -> float:
    low, high = (spec.tempo, spec.tempo) if spec.tempo else spec.style.tempo
    classes = range(
        score_layout.bucketize(low, score_layout.TEMPO_EDGES),
        score_layout.bucketize(high, score_layout.TEMPO_EDGES) + 1,
    )
    tempo_class = decoder.sample_value(PlannerQuery("tempo", minor), classes)
    edges = (low, *score_layout.TEMPO_EDGES, high)
    slowest, fastest = np.clip(edges[tempo_class - 1 : tempo_class + 1], low, high).tolist()
    return spec.tempo or round(float(decoder.rng.uniform(slowest, fastest)))


def _list_theme_indices(plan: Plan) -> list[int]:
    """List, for each letter, the index of the section that first states its material in full."""
    indices: dict[str, int] = {}
    for index in sorted(range(len(plan.sections)), key=lambda index: is_derived(plan, index)):
        indices.setdefault(plan.sections[index].letter, index)
    return list(indices.values())
