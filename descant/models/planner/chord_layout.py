"""Write the chord of every beat: stated charts, themes' progressions, lead-ins and the cadence."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil

import numpy as np

from descant.models.arranger.progressions import Chart, ProgressionChooser
from descant.models.arranger.sections import count_skipped_bars
from descant.models.plan import NO_SLASH_BASS, Plan, SectionPlan
from descant.models.planner import harmony
from descant.models.planner.modal_harmony import get_modal_cadence_chord
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import MAX_MEASURE_BEATS, STEPS_PER_BEAT
from descant.score.chord_chart import assign_chords_to_beats
from descant.score.graph import PHRASE_BARS
from descant.score.keys import choose_lead_in
from descant.score.piece import IntArray
from descant.score.theory import Chord, Key, Meter

#: A lead-in replaces at most one in so many beats of a section that has a stated chart.
_BEATS_PER_LEAD_IN_BEAT = 16

#: The sounding chord on each beat of each bar.
type BarChords = list[list[Chord]]
#: A theme's chords on the white keys: the planner's indices [measures, 2], or an idiom's chart.
type Progression = IntArray | Chart


def write_chords(
    plan: Plan, progressions: Mapping[str, Progression], choosers: Mapping[bool, ProgressionChooser]
) -> Plan:
    """Fill the score's chords and the plan's slash basses, and decide on a closing chord.

    `progressions` are by letter. In an arranged piece, `choosers` has the idiom of each mode, by
    whether it is minor, for the final cadence and the links between sections.
    """
    bars: BarChords = []
    for index, (section, section_plan) in enumerate(
        zip(plan.sections, plan.section_plans, strict=True)
    ):
        if chart := section_plan.stated.chart:
            offset = section.start_bar - section_plan.graph_section.start_bar
            bars += [
                assign_chords_to_beats(chart[bar % len(chart)], section_plan.meter)
                for bar in range(offset, offset + section.bar_count)
            ]
        else:
            chooser = choosers.get(section_plan.key.is_minor)
            bars += _lay_out_progression(plan, index, progressions[section.letter], chooser)
    for index in range(len(plan.sections) - (not plan.spec.is_loop)):
        _add_lead_in(plan, bars, index)
        if chooser := choosers.get(plan.section_plans[index].key.is_minor):
            _add_link(plan, bars, index, chooser)
    has_final_chord = plan.spec.ending != "fade" and not plan.spec.is_loop
    if has_final_chord:
        _end_on_tonic(plan, bars)
    _encode_chords(plan, bars)
    return replace(plan, has_final_chord=has_final_chord and len(set(bars[-1])) == 1)


def _lay_out_progression(
    plan: Plan, section_index: int, progression: Progression, chooser: ProgressionChooser | None
) -> BarChords:
    section, section_plan = plan.sections[section_index], plan.section_plans[section_index]
    key, meter, spec = section_plan.key, section_plan.meter, plan.spec
    has_style_cycle = bool(spec.style.chords) and not key.church_mode
    has_cadence = section_index == len(plan.sections) - 1 and not (
        section_plan.stated.melody or has_style_cycle or spec.ending == "fade"
    )
    has_tonal_cadence = has_cadence and not key.church_mode
    if isinstance(progression, np.ndarray):
        measure_steps = score_layout.split_bar(int(meter.beats_per_bar * STEPS_PER_BEAT))
        halves = np.resize(progression, (section.bar_count * len(measure_steps), 2))
        if has_tonal_cadence and chooser is None:
            harmony.add_final_cadence(halves, measure_steps, int(key.is_minor), spec)
        bars = [
            [
                score_layout.CHORDS[measure[beat // 2]]
                for measure, steps in zip(bar, measure_steps, strict=True)
                for beat in range(ceil(steps / STEPS_PER_BEAT))
            ]
            for bar in halves.reshape(section.bar_count, -1, 2).tolist()
        ]
    else:
        first_bar = count_skipped_bars(plan, section_index)
        bars = [
            _spread_chords(progression[bar % len(progression)], meter)
            for bar in range(first_bar, first_bar + section.bar_count)
        ]
    if has_tonal_cadence and chooser and (ending := chooser.choose_ending(spec.is_loop)):
        bars[-len(ending) :] = [_spread_chords(bar, meter) for bar in ending[-len(bars) :]]
    bars = [[chord.transpose(section_plan.shift) for chord in bar] for bar in bars]
    if has_cadence and key.church_mode and len(bars) > 1:
        bars[-1 if spec.is_loop else -2] = [get_modal_cadence_chord(key)] * len(bars[0])
    return bars


def _spread_chords(chords: list[Chord], meter: Meter) -> list[Chord]:
    """Spread the chords of an idiom's bar over the beats. A bar of three has only the last."""
    beat_count = ceil(meter.beats_per_bar)
    retained = chords[-1:] if beat_count == 3 else chords[-beat_count:]
    return assign_chords_to_beats(tuple(retained), meter)


def _add_link(plan: Plan, bars: BarChords, section_index: int, chooser: ProgressionChooser) -> None:
    """Lead from a section that has reached its tonic towards the next one's first chord."""
    section, section_plan = plan.sections[section_index], plan.section_plans[section_index]
    next_key = plan.section_plans[(section_index + 1) % len(plan.sections)].key
    is_given = (
        section_plan.has_stated_chords or section_plan.stated.melody or plan.spec.style.chords
    )
    if is_given or next_key != section_plan.key or next_key.church_mode:
        return
    link = chooser.choose_link(bars[section.end_bar % len(bars)][0].transpose(-section_plan.shift))
    link = [chord.transpose(section_plan.shift) for chord in link]
    if not link or section.bar_count < PHRASE_BARS:
        return
    before, last = bars[section.end_bar - 2 : section.end_bar]
    if last[0].root == next_key.tonic and len(link) <= len(last) // 2:
        last[-(len(last) // 2) :] = [link[0]] * (len(last) // 2 - 1) + link[-1:]
    elif len(link) > 1 and all(chord.root == next_key.tonic for chord in before):
        last[:] = _spread_chords(link, section_plan.meter)


def _add_lead_in(plan: Plan, bars: BarChords, section_index: int) -> None:
    """End a section on the dominant of the next one's key, if that differs.

    A stated chord that the two keys share is already a pivot, and stays.
    """
    section_plan = plan.section_plans[section_index]
    next_key = plan.section_plans[(section_index + 1) % len(plan.sections)].key
    bar_index = plan.sections[section_index].end_bar - 1
    bar = bars[bar_index]
    subdominant, dominant = choose_lead_in(next_key)
    if next_key.church_mode:
        dominant = get_modal_cadence_chord(next_key)
    if next_key == section_plan.key or (bar[-1].root == dominant.root and not bar[-1].is_minor):
        return
    # An episode of the style's form starts in its related key directly, and keeps its own cadence.
    is_related = not plan.spec.sections and abs(next_key.sharps - section_plan.key.sharps) <= 1
    if is_related and next_key != plan.key:
        return
    beat_count = max(len(bar) // 2, 1)
    if section_plan.has_stated_chords:
        if _is_diatonic(bar[-1], next_key):
            return
        section_beats = section_plan.graph_section.bar_count * len(bar)
        beat_count = min(
            beat_count, section_beats // _BEATS_PER_LEAD_IN_BEAT, bar.count(bar[-1]) - 1
        )
    if not beat_count or _clashes_with_melody(
        plan, bar_index, len(bar) - beat_count, dominant, next_key
    ):
        return
    is_free = not (section_plan.has_stated_chords or section_plan.stated.melody or is_related)
    if is_free and _is_diatonic(subdominant, section_plan.key):
        bar[:] = [subdominant] * len(bar)
    bar[-beat_count:] = [dominant] * beat_count


def _end_on_tonic(plan: Plan, bars: BarChords) -> None:
    """Give the last bar the tonic, unless a stated chord would go unplayed or the melody clash."""
    section_plan = plan.section_plans[-1]
    key = section_plan.key
    tonic = _choose_final_tonic(plan, section_plan, bars)
    is_button = plan.spec.ending == "button"
    earlier_bars = {tuple(bar) for bar in bars[:-1]}
    would_go_unplayed = section_plan.has_stated_chords and tuple(bars[-1]) not in earlier_bars
    if would_go_unplayed or (not is_button and _ends_off_chord(plan, tonic)):
        if is_button:
            bars[-1] = [bars[-1][-1]] * len(bars[-1])
    elif any(chord.root != key.tonic or chord.bass is not None for chord in bars[-1]):
        bars[-1] = [tonic] * len(bars[-1])


def _choose_final_tonic(plan: Plan, section_plan: SectionPlan, bars: BarChords) -> Chord:
    """Prefer the tonic chord of a stated chart or a style's cycle, such as a seventh."""
    key = section_plan.key
    if section_plan.has_stated_chords:
        chords = [chord for bar in section_plan.stated.chart for chord in bar]
    else:
        chords = [bar[0] for bar in bars[plan.sections[-1].start_bar :] if plan.spec.style.chords]
    tonics = (chord for chord in chords if chord.root == key.tonic and chord.bass is None)
    return next(tonics, key.build_triad(0))


def _is_diatonic(chord: Chord, key: Key) -> bool:
    return all(map(key.contains, chord.pitch_classes))


def _list_given_pitch_classes(plan: Plan, bar_index: int, first_beat: int) -> list[int]:
    """List the sounding pitch classes that a given melody has in a bar from `first_beat` on."""
    score = plan.score
    start_measure, end_measure = plan.bar_measures[bar_index : bar_index + 2]
    notes = score.voices[0].select_measures(start_measure, end_measure)
    measures = notes[:, score_layout.MEASURE]
    end_steps = score.measure_times[measures] + notes[:, score_layout.ONSET]
    end_steps += score_layout.LENGTH_CLASS_STEPS[notes[:, score_layout.LENGTH]]
    is_sounding = end_steps > score.measure_times[start_measure] + first_beat * STEPS_PER_BEAT
    pitches = notes[:, score_layout.PITCH] + plan.measure_shifts[measures]
    return list(pitches[is_sounding] % 12)


def _clashes_with_melody(
    plan: Plan, bar_index: int, first_beat: int, chord: Chord, key: Key
) -> bool:
    return not all(
        key.contains(pitch_class) or pitch_class in chord.pitch_classes
        for pitch_class in _list_given_pitch_classes(plan, bar_index, first_beat)
    )


def _ends_off_chord(plan: Plan, chord: Chord) -> bool:
    pitch_classes = _list_given_pitch_classes(plan, plan.sections[-1].end_bar - 1, 0)
    return bool(pitch_classes) and pitch_classes[-1] not in chord.pitch_classes


def _encode_chords(plan: Plan, bars: BarChords) -> None:
    """Write `bars` into the plan's arrays. Beats that a short measure lacks repeat its last."""
    beat_chords = [chord for bar in bars for chord in bar]
    beat_counts = -(-plan.score.measure_steps // STEPS_PER_BEAT)
    first_beats = np.cumsum(beat_counts) - beat_counts
    for measure, shift in enumerate(plan.measure_shifts.tolist()):
        for beat in range(MAX_MEASURE_BEATS):
            chord = beat_chords[first_beats[measure] + min(beat, beat_counts[measure] - 1)]
            chord = chord.transpose(-shift)
            plan.score.chords[measure, beat] = score_layout.encode_chord(chord)
            plan.slash_basses[measure, beat] = NO_SLASH_BASS if chord.bass is None else chord.bass
