"""Write the drums of one section: its patterns, fills, crashes, riser and ending."""

import numpy as np

from descant.models.arranger import drums
from descant.models.arranger.grooves import GroovePart
from descant.models.arranger.passage import Note
from descant.models.arranger.patterns import DRUM_KEYS
from descant.models.arranger.section_frame import SectionFrame, cut_notes
from descant.models.arranger.sections import is_build
from descant.models.representation.pattern import Pattern
from descant.models.representation.quantized_score import STEPS_PER_BEAT

MIN_LONG_FILL_RISE = 0.12
MIN_CRASH_ENERGY = 0.55
MIN_TURNAROUND_ENERGY = 0.5
TURNAROUND_PROBABILITY = 0.3
RISER_BARS = 4
ENTRY_FILL_STEPS = 2 * STEPS_PER_BEAT
_FILL_STREAM = 9


def arrange_drums(frame: SectionFrame, voice_index: int, part: GroovePart) -> list[Note]:
    spec, passage = frame.plan.spec, frame.passage
    is_subdued = spec.is_gentle or spec.has_voiceover
    phrases = frame.list_phrases(part)
    notes: list[Note] = []
    fill = Pattern.fill
    for start, end, energy in phrases:
        pattern = frame.choose_pattern(part.get_patterns(energy), voice_index)
        fill = "light" if is_subdued and pattern.fill == "toms" else pattern.fill
        rendered = drums.render_drums(pattern, passage.measure_steps, passage.feel, frame.seed)
        notes += [note for note in rendered if start <= note.start < end]
    first_step = phrases[0][0]
    if is_build(frame.plan, frame.index):
        notes = _add_riser(frame, notes)
    elif not spec.has_voiceover:
        notes = _add_fills(frame, notes, fill, first_step)
    if (frame.energy[0] >= MIN_CRASH_ENERGY or frame.index > 0) and not is_subdued:
        notes = drums.add_crash(notes, first_step, fill)
    if first_step:
        notes += write_entry_fill(frame, voice_index, part, first_step)
    if spec.style.steady:
        beats = range(0, frame.end_step, STEPS_PER_BEAT)
        notes += [drums.build_hit(step, drums.KICK) for step in beats]
    if frame.hits:
        notes = _add_hits(frame, notes)
    if frame.has_final_chord:
        final_step = frame.bar_steps[-2]
        notes = drums.add_crash(
            cut_notes(notes, final_step), final_step, "light" if is_subdued else fill
        )
        notes.append(drums.build_hit(final_step, drums.KICK))
    return [note for note in notes if spec.style.kit.get(str(note.pitch), 0) > -np.inf]


def _add_riser(frame: SectionFrame, notes: list[Note]) -> list[Note]:
    """End a build with a snare roll, under the second half of which the kick drops out."""
    start = frame.bar_steps[max(len(frame.bar_steps) - 1 - RISER_BARS, 0)]
    riser = drums.render_riser(start, frame.end_step, frame.passage.feel)
    kicks = [note for note in notes if note.pitch == drums.KICK and note.start >= start]
    notes = cut_notes(notes, start) + cut_notes(kicks, (start + frame.end_step) // 2) + riser
    return cut_notes(notes, frame.stop_step or frame.end_step)


def _add_fills(frame: SectionFrame, notes: list[Note], kind: str, first_step: int) -> list[Note]:
    """Lead into the next section with a fill, and sometimes into a later phrase."""
    rng = frame.build_rng(_FILL_STREAM, frame.index)
    end = frame.bar_steps[-2] if frame.has_final_chord else frame.end_step
    end = frame.hits[0].start if frame.hits else end
    beat_counts = {end: 2 if frame.rise >= MIN_LONG_FILL_RISE or frame.is_last else 1}
    if frame.hits:
        beat_counts.clear()
    for step in frame.phrase_steps[1:]:
        if frame.energy[0] >= MIN_TURNAROUND_ENERGY and rng.random() < TURNAROUND_PROBABILITY:
            beat_counts.setdefault(step, 1)
    for step, beat_count in beat_counts.items():
        bar_start = max((bar for bar in frame.bar_steps if bar < step), default=step)
        bar_beats = -((bar_start - step) // STEPS_PER_BEAT)
        start = bar_start + max(bar_beats - beat_count, 1) * STEPS_PER_BEAT
        if first_step < start < step:
            fill = drums.render_fill(kind, start, step, frame.passage.feel, rng)
            notes = drums.replace_with_fill(notes, fill, start, step)
    return notes


def _add_hits(frame: SectionFrame, notes: list[Note]) -> list[Note]:
    """Play the band's hits on the kick, with a crash if they are held and else with the snare."""
    notes = cut_notes(notes, frame.hits[0].start)
    for cell in frame.hits:
        is_held = cell.end - cell.start > STEPS_PER_BEAT
        keys = drums.KICK, DRUM_KEYS["crash" if is_held else "snare"]
        notes += [drums.build_hit(cell.start, key) for key in keys]
    return notes


def write_entry_fill(
    frame: SectionFrame, voice_index: int, part: GroovePart, end: int
) -> list[Note]:
    """Write the fill with which the drums come in at step `end`, after a rest."""
    spec, start = frame.plan.spec, end - ENTRY_FILL_STEPS
    is_free = not (spec.sections or spec.is_gentle or spec.has_voiceover or spec.is_loop)
    if not is_free or start <= max(step for step in frame.bar_steps if step < end):
        return []
    kind = frame.choose_pattern(part.main, voice_index).fill
    rng = frame.build_rng(_FILL_STREAM, frame.index, end)
    return drums.render_fill(kind, start, end, frame.passage.feel, rng)
