"""Compare a generated piece with its spec, and report each difference."""

import numpy as np

from descant.models.generation_spec import GenerationSpec, SectionSpec
from descant.models.planner.given_melody import count_melody_bars
from descant.models.planner.timing import LENGTH_TOLERANCE_SECONDS
from descant.score.chord_chart import assign_chords_to_beats
from descant.score.graph import ParseGraph, Section, infer_section_kind
from descant.score.piece import Piece
from descant.tools.generate.feedback import Feedback
from descant.tools.generate.notation import contradicts_key, list_chords

#: A free tempo this far outside the style's range gets a notice.
_MIN_TEMPO_RATIO, _MAX_TEMPO_RATIO = 0.7, 1.3
_PICKUP_REASON = "No bar comes before it; put a section, such as an intro, first."


def report_differences(spec: GenerationSpec, piece: Piece, feedback: Feedback) -> None:
    """Add to `feedback` where `piece` departs from the literal reading of `spec`."""
    assert piece.graph is not None
    graph = piece.graph
    if spec.sections:
        for stated, section in zip(spec.sections, graph.sections, strict=True):
            _report_section(stated, section, piece, graph, feedback)
    else:
        _report_final_chord(spec, piece, graph, feedback)
        is_sting = spec.ending == "button" and len(graph.sections) == 1  # only the theme's opening
        if spec.theme and not is_sting:
            _report_theme(spec.theme, piece, graph, feedback)
    if spec.seconds and spec.seconds - piece.seconds > LENGTH_TOLERANCE_SECONDS:
        feedback.notices.append(
            f"Whole bars at this tempo make {piece.seconds:.1f} seconds, not {spec.seconds:g}."
        )
    if spec.primer:
        first_bar, bar_count = spec.primer.first_bar_number, graph.sections[0].bar_count
        last_bar = first_bar + bar_count - 1
        bar_range = f"bars {first_bar}–{last_bar}" if bar_count > 1 else f"bar {first_bar}"
        feedback.notices.append(f"It opens with {bar_range} of the primer.")
    slowest, fastest = spec.style.tempo
    is_tempo_free = not (spec.tempo or spec.end_tempo or spec.sections)
    is_usual = _MIN_TEMPO_RATIO * slowest <= piece.tempo <= _MAX_TEMPO_RATIO * fastest
    if is_tempo_free and not is_usual:
        feedback.notices.append(f"It takes a tempo of {piece.tempo:.0f} to fit that length.")


def _report_final_chord(
    spec: GenerationSpec, piece: Piece, graph: ParseGraph, feedback: Feedback
) -> None:
    if spec.chart:
        start_bar = graph.sections[-1].start_bar if spec.theme else 0
        expected = spec.chart[(len(piece.bars) - 1 - start_bar) % len(spec.chart)][-1]
        if (actual := graph.chords[-1].chord) != expected:
            symbol = actual.format_symbol(graph.key)
            feedback.notices.append(f"The last bar is {symbol}, to end on the tonic.")


def _report_theme(theme: SectionSpec, piece: Piece, graph: ParseGraph, feedback: Feedback) -> None:
    kind = infer_section_kind(theme.name)
    sections = [section for section in graph.sections if section.kind == kind]
    inner = [section for section in graph.sections if section.kind not in ("intro", "interlude")]
    section = (sections or inner or graph.sections)[0]
    if not sections:
        feedback.notices.append(
            f"The form has no {theme.name}, so the theme is the {section.name}."
        )
    _report_melody(theme, section, piece, feedback)


def _report_section(
    stated: SectionSpec, section: Section, piece: Piece, graph: ParseGraph, feedback: Feedback
) -> None:
    start_tick, end_tick = piece.bars.line_ticks[[section.start_bar, section.end_bar]].tolist()
    start_seconds, end_seconds = piece.convert_to_seconds(
        [start_tick, min(end_tick, piece.end_tick)]
    )
    if (
        stated.seconds
        and abs(end_seconds - start_seconds - stated.seconds) > LENGTH_TOLERANCE_SECONDS
    ):
        _add_notice(
            feedback,
            f"Whole bars at its tempo make the {section.name} {end_seconds - start_seconds:.1f} "
            f"seconds, not {stated.seconds:g}.",
        )
    if stated.chart and not stated.is_chart_borrowed:
        _report_chart(stated, section, piece, graph, feedback)
    _report_melody(stated, section, piece, feedback)


def _report_chart(
    stated: SectionSpec, section: Section, piece: Piece, graph: ParseGraph, feedback: Feedback
) -> None:
    key = graph.get_key_at_bar(section.start_bar)
    if len(stated.chart) > section.bar_count:
        feedback.add_unmet(
            f"the chords of the {section.name} after bar {section.bar_count}",
            f"The chart has {len(stated.chart)} bars, and the section {section.bar_count}.",
        )
    if contradicts_key(list_chords(stated.chart), key):
        _add_notice(
            feedback, f"The chords of the {section.name} are played as written, outside {key}."
        )
    last_bar = stated.chart[(section.bar_count - 1) % len(stated.chart)]
    expected = assign_chords_to_beats(last_bar, piece.bars.meters[section.end_bar - 1])[-1]
    end_tick = piece.bars.line_ticks[section.end_bar]
    actual = next(span.chord for span in reversed(graph.chords) if span.start_tick < end_tick)
    if actual == expected:
        return
    if section.end_bar == len(piece.bars) and actual.root == key.tonic:
        _add_notice(feedback, f"The last bar is {actual.format_symbol(key)}, to end on the tonic.")
    else:
        next_key = graph.get_key_at_bar(section.end_bar % len(piece.bars))
        symbol = actual.format_symbol(next_key)
        _add_notice(feedback, f"The {section.name} ends on {symbol}, to lead into {next_key}.")


def _report_melody(stated: SectionSpec, section: Section, piece: Piece, feedback: Feedback) -> None:
    melody = stated.melody
    if melody is None:
        return
    meter = piece.bars.meters[section.start_bar]
    if (bar_count := count_melody_bars(melody, meter)) > section.bar_count:
        feedback.add_unmet(
            f"the melody of the {section.name} after bar {section.bar_count}",
            f"The melody has {bar_count} bars, and the section {section.bar_count}.",
        )
    if section.start_bar == 0 and melody.notes[0].onset < melody.pickup:
        feedback.add_unmet("the pickup of the melody", _PICKUP_REASON)
    start_tick, end_tick = piece.bars.line_ticks[[section.start_bar, section.end_bar]].tolist()
    end_quarters = (
        melody.pickup
        + (min(end_tick, piece.bars.line_ticks[-2]) - start_tick) / piece.ticks_per_quarter
    )
    pitches = [note.pitch for note in melody.notes if melody.pickup <= note.onset < end_quarters]
    has_pitches = any(
        np.isin(
            pitches,
            part.notes["pitch"][
                (part.notes["start"] >= start_tick) & (part.notes["start"] < end_tick)
            ],
        ).all()
        for part in piece.parts
        if not part.is_drum
    )
    if not has_pitches:
        _add_notice(feedback, "The melody is moved by octaves into its instrument's range.")


def _add_notice(feedback: Feedback, notice: str) -> None:
    if notice not in feedback.notices:
        feedback.notices.append(notice)
