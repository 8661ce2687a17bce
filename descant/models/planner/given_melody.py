"""Put a melody or a primer that the request gives into the plan, for the composer to accompany."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np

from descant.models.generation_spec import GenerationSpec
from descant.models.plan import Plan, Player
from descant.models.primer import Primer
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import MEASURE, ONSET, PITCH, STEPS_PER_BEAT
from descant.score.graph import Section
from descant.score.instruments import INSTRUMENTS, Instrument
from descant.score.notation.fragment import Fragment
from descant.score.piece import ROLES, FloatArray, IntArray
from descant.score.theory import Meter

#: Where the steps of a straight beat fall in each swung feel.
_SWING_STEPS = {"swing": (0, 4, 8, 10, 12), "swung sixteenths": (0, 4, 6, 10, 12)}
_STRAIGHT_STEPS = (0, 3, 6, 9, 12)
_FALLBACK_LEAD = INSTRUMENTS["piano"]


def count_melody_bars(melody: Fragment, meter: Meter) -> int:
    """Count the bars of one turn of `melody`, without its pickup."""
    return max(ceil((melody.length - melody.pickup) / meter.quarters_per_bar), 1)


def fit_lead_to_melodies(players: Sequence[Player], spec: GenerationSpec) -> list[Player]:
    """Replace a lead that the planner chose with a piano, if it cannot reach a given melody."""
    sections = [*spec.sections, *filter(None, [spec.theme])]
    pitches = [note.pitch for item in sections if item.melody for note in item.melody.notes]
    named = {instrument.name for instrument in spec.instruments}
    (program,) = _FALLBACK_LEAD.programs
    return [
        Player(_FALLBACK_LEAD, program, player.roles)
        if "melody" in player.roles
        and player.instrument.name not in named
        and program not in spec.banned_programs
        and not _is_playable(np.array(pitches), player.instrument).all()
        else player
        for player in players
    ]


def iterate_given_melodies(
    plan: Plan,
) -> Iterator[tuple[Section, FloatArray, FloatArray, IntArray]]:
    """Yield each section that has a given melody, with its notes' start and end steps and pitches.

    Steps count from the start of the piece, and a pickup lies before its section. Pitches sound as
    given, or the fewest octaves away that suit the instrument.
    """
    bar_steps = plan.score.measure_times[plan.bar_measures]
    for index, (block, section_plan) in enumerate(
        zip(plan.sections, plan.section_plans, strict=True)
    ):
        section, melody = section_plan.graph_section, section_plan.stated.melody
        if melody is None or block.start_bar != section.start_bar:
            continue
        meter = section_plan.meter
        turn_bars = count_melody_bars(melody, meter)
        steps_per_quarter = STEPS_PER_BEAT / meter.quarters_per_beat
        spans = [(note.onset - melody.pickup, note.end - melody.pickup) for note in melody.notes]
        turn_steps = _apply_feel(
            np.array(spans, float) * float(steps_per_quarter), section_plan.feel
        )
        turn_starts = bar_steps[section.start_bar : section.end_bar : turn_bars]
        starts, ends = (turn_starts[:, None, None] + turn_steps.round(3)).reshape(-1, 2).T
        pitches = np.array([note.pitch for note in melody.notes])
        pitches = _move_into_range(pitches, plan.select_section(index).get_player(0).instrument)
        end_step = bar_steps[section.end_bar]
        is_inside = (starts >= 0) & (starts < end_step)
        all_pitches = np.tile(pitches, len(turn_starts))
        yield section, starts[is_inside], ends[is_inside].clip(max=end_step), all_pitches[is_inside]


def insert_given_melodies(plan: Plan) -> None:
    """Write the top line of each given melody into the melody voice, which is the first."""
    score = plan.score
    voice = score.voices[0]
    for section, starts, ends, pitches in iterate_given_melodies(plan):
        steps = np.rint(starts).astype(np.int64)
        order = np.lexsort((pitches, steps))
        order = order[np.diff(steps[order], append=-1) != 0]
        measures = np.searchsorted(score.measure_times, steps[order], "right") - 1
        first_measure, end_measure = plan.bar_measures[[section.start_bar, section.end_bar]]
        is_inside = (measures >= first_measure) & (measures < end_measure)
        order, measures = order[is_inside], measures[is_inside]
        lengths = (ends - starts)[order, None]
        notes = np.zeros((len(order), voice.notes.shape[1]), np.int64)
        notes[:, MEASURE] = measures
        notes[:, ONSET] = steps[order] - score.measure_times[measures]
        notes[:, PITCH] = (pitches[order] - plan.measure_shifts[measures]).clip(1, 127)
        notes[:, score_layout.LENGTH] = np.abs(lengths - score_layout.LENGTH_CLASS_STEPS).argmin(1)
        notes[:, score_layout.VELOCITY] = score_layout.MEDIAN_VELOCITY_CLASS
        voice.notes = np.concatenate([voice.notes, notes])


def match_textures_to_given_melodies(plan: Plan) -> None:
    """Give the melody voice the texture of its given notes wherever it has any."""
    voice = plan.score.voices[0]
    measured = plan.score.compute_textures(voice)
    for index, section_plan in enumerate(plan.section_plans):
        if section_plan.stated.melody:
            voice.texture[index] = measured[index]


def insert_primer(plan: Plan, primer: Primer) -> None:
    """Give the primer's notes to the voices of their roles, and its textures to their repeats."""
    score = plan.score
    unassigned = list(primer.voices)
    end_measure = score.section_bounds[1]
    for voice_index, voice in enumerate(score.voices):
        primer_voice = next((other for other in unassigned if other.role == voice.role), None)
        if primer_voice is None:
            continue
        unassigned.remove(primer_voice)
        voice.notes = primer_voice.select_measures(0, end_measure).copy()
        if not len(voice.notes):
            continue
        if ROLES[voice.role] != "drums":
            instrument = plan.get_player(voice_index).instrument
            instrument.fold_into_range(voice.notes[:, PITCH], plan.key.shift)
            voice.notes = voice.notes[np.lexsort(voice.notes[:, PITCH::-1].T)]
        texture = score_layout.compute_texture(voice.notes, score.measure_steps[:end_measure])
        voice.texture[score.section_letters == score.section_letters[0]] = texture


def _apply_feel(steps: FloatArray, feel: int) -> FloatArray:
    """Swing written eighths or sixteenths, unless the melody already has triplets."""
    swung_steps = _SWING_STEPS.get(score_layout.FEELS[feel])
    if swung_steps is None or (steps[:, 0] % _STRAIGHT_STEPS[1]).any():
        return steps
    beats, offsets = np.divmod(steps, STEPS_PER_BEAT)
    return np.asarray(beats * STEPS_PER_BEAT + np.interp(offsets, _STRAIGHT_STEPS, swung_steps))


def _is_playable(pitches: IntArray, instrument: Instrument) -> np.ndarray:
    return (instrument.min_pitch <= pitches) & (pitches <= instrument.max_pitch)


def _move_into_range(pitches: IntArray, instrument: Instrument) -> IntArray:
    octaves = sorted(range(-8, 9), key=abs)
    octave = max(octaves, key=lambda count: _is_playable(pitches + 12 * count, instrument).sum())
    moved = pitches + 12 * octave
    instrument.fold_into_range(moved)
    return moved
