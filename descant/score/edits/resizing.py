"""Changes of length that need no model: cut-downs, stings, and reopening an ending."""

from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score.edits.endings import (
    BUTTON_SECONDS,
    FADE_CUE,
    RITARDANDO_CUE,
    add_button,
    remove_gradual_ending,
    set_ending,
)
from descant.score.edits.parts import canonicalize_piece
from descant.score.edits.scope import Scope, get_onset_bars, get_parse_graph
from descant.score.edits.sections import find_section_marker, replace_section
from descant.score.edits.splicing import splice_bars
from descant.score.edits.tempo_scaling import scale_tempo
from descant.score.graph import FRAMING_KINDS, PHRASE_BARS, Section
from descant.score.piece import IntArray, Piece

_CUE_POINT = 0x07
_CADENCE_BARS = 2  # the dominant and the closing chord
_MIN_BARS_FOR_CADENCE = 6  # a shorter cut-down keeps only the closing bar
_MIN_STING_ONSETS = 4
_MAX_STING_SPEEDUP = 2
_STING_SPEEDUP_MARGIN = 1.001
_ROUNDING_MARGIN_SECONDS = 0.001


def get_melody_onsets(piece: Piece) -> IntArray:
    """Return the distinct onsets of the melody or, if there is none, of every part."""
    roles = get_parse_graph(piece).roles
    melodies = [part for part, role in zip(piece.parts, roles, strict=True) if role == "melody"]
    return np.unique(np.concatenate([part.notes["start"] for part in melodies or piece.parts]))


def get_last_onset_bar(piece: Piece) -> int:
    last_onset = max(part.notes["start"].max(initial=0) for part in piece.parts)
    return int(get_onset_bars(piece, last_onset))


def has_closing_chord(piece: Piece) -> bool:
    """Return whether the last bar with onsets has them only on its downbeat."""
    last_onset = max(part.notes["start"].max(initial=0) for part in piece.parts)
    offset_ticks = last_onset - piece.bars.line_ticks[get_last_onset_bar(piece)]
    return bool(offset_ticks < piece.ticks_per_quarter // 2)


def detect_ending(piece: Piece) -> str:
    """Return "fade", "ritardando" or "button" if `set_ending` gave that ending, else "cadence"."""
    cues = {event.data[2:] for event in piece.get_meta_events(_CUE_POINT)}
    if FADE_CUE in cues:
        return "fade"
    if RITARDANDO_CUE in cues:
        return "ritardando"
    final_seconds = piece.convert_to_seconds(piece.bars.line_ticks[get_last_onset_bar(piece)])
    return "button" if piece.seconds - final_seconds <= 2 * BUTTON_SECONDS else "cadence"


def choose_open_bar(piece: Piece, closing_bar: int) -> int:
    """Choose a bar that can stand for `closing_bar` and lead on: the end of an earlier phrase."""
    section = next(
        section
        for section in reversed(get_parse_graph(piece).sections)
        if section.start_bar <= closing_bar
    )
    offset = closing_bar - section.start_bar
    candidates = [closing_bar - PHRASE_BARS] if offset >= PHRASE_BARS else []
    candidates += [
        other.start_bar + offset
        for other in reversed(get_parse_graph(piece).sections)
        if other.end_bar <= section.start_bar
        and (other.letter, other.key) == (section.letter, section.key)
        and other.kind not in FRAMING_KINDS
        and offset < other.bar_count
    ]
    return [*candidates, max(closing_bar - 1, 0)][0]


def reopen_ending(piece: Piece) -> Piece:
    """Undo a fade or ritardando, replace a closing chord with a bar that leads on, and relabel a
    final outro as an interlude."""
    piece = remove_gradual_ending(piece)
    graph, bar_count = get_parse_graph(piece), len(piece.bars)
    closing_bar = get_last_onset_bar(piece)
    if closing_bar > piece.bars.has_pickup and has_closing_chord(piece):
        open_bar = choose_open_bar(piece, closing_bar)
        spans = [(0, closing_bar), *[(open_bar, open_bar + 1)] * (bar_count - closing_bar)]
        piece = _merge_into_sections(splice_bars(piece, spans), graph.sections)
    if (last := get_parse_graph(piece).sections[-1]).kind == "outro":
        piece = replace_section(piece, last, replace(last, name="interlude", kind="interlude"))
    return piece


def _merge_into_sections(piece: Piece, sections: tuple[Section, ...]) -> Piece:
    """Give `piece` these `sections`, and remove the markers of the sections that they absorb."""
    graph = get_parse_graph(piece)
    starts = {section.start_bar for section in sections}
    stale_markers = {
        find_section_marker(piece, section)
        for section in graph.sections
        if section.start_bar not in starts
    }
    events = [event for event in piece.events if event not in stale_markers]
    return canonicalize_piece(
        replace(piece, events=events, graph=replace(graph, sections=sections))
    )


def resize_span(piece: Piece, start: int, end: int, bar_count: int, has_ending: bool) -> Piece:
    """Give the bars `start` to `end` a length of `bar_count`, keeping how they open and close.

    The middle is cut, or the last bars repeat. With `has_ending`, no closing chord is repeated.
    """
    if bar_count < end - start:
        bars = [*range(start, start + (bar_count + 1) // 2), *range(end - bar_count // 2, end)]
        if end == len(piece.bars):
            bars[-1] = end - 1
    else:
        repeat_count, remainder = divmod(bar_count, end - start)
        bars = [*range(start, end)] * repeat_count + [*range(end - remainder, end)]
    ending = detect_ending(piece) if end == len(piece.bars) else "cadence"
    if ending in ("fade", "ritardando"):
        piece = remove_gradual_ending(piece)
    if has_ending and end == len(piece.bars) and has_closing_chord(piece):
        open_bar = choose_open_bar(piece, end - 1)
        bars[:-1] = [open_bar if bar == end - 1 else bar for bar in bars[:-1]]
    spliced = splice_bars(
        piece, [(0, start), *((bar, bar + 1) for bar in bars), (end, len(piece.bars))]
    )
    old_sections = get_parse_graph(piece).sections
    is_within_section = any(
        section.start_bar <= start and end <= section.end_bar for section in old_sections
    )
    sections: list[Section] = []
    for section in get_parse_graph(spliced).sections:
        if is_within_section and start < section.start_bar < start + bar_count:
            sections[-1] = replace(sections[-1], end_bar=section.end_bar)
        else:
            sections.append(section)
    resized = _merge_into_sections(spliced, tuple(sections))
    return set_ending(resized, ending) if ending in ("fade", "ritardando") else resized


def find_theme(piece: Piece) -> Section:
    """Find the main theme: a chorus with a melody if there is one, in the key of the ending."""
    graph = get_parse_graph(piece)
    melody_bars = get_onset_bars(piece, get_melody_onsets(piece))
    final_key = graph.get_key_at_bar(len(piece.bars) - 1)

    def rank_section(section: Section) -> tuple[bool, ...]:
        return (
            bool(((melody_bars >= section.start_bar) & (melody_bars < section.end_bar)).any()),
            section.kind not in (*FRAMING_KINDS, "interlude"),
            section.bar_count >= PHRASE_BARS,
            section.kind == "chorus",
            graph.get_key_at_bar(section.start_bar) == final_key,
        )

    return max(graph.sections, key=rank_section)


def find_theme_start(piece: Piece) -> int:
    """Find the index of the first bar of the main theme in which the melody plays."""
    melody_bars = get_onset_bars(piece, get_melody_onsets(piece))
    return int(melody_bars[melody_bars >= find_theme(piece).start_bar].min())


def plan_cut_down(piece: Piece, seconds: float) -> list[tuple[int, int]]:
    """Choose two bar ranges that last at most `seconds`: one around the theme, and the ending."""
    bar_count = len(piece.bars)
    line_seconds = piece.convert_to_seconds(piece.bars.line_ticks)
    line_seconds[-1] = piece.seconds
    closing_bar = get_last_onset_bar(piece)
    ending_start = closing_bar
    if seconds >= _MIN_BARS_FOR_CADENCE * piece.seconds / bar_count:
        ending_start = max(closing_bar + 1 - _CADENCE_BARS, 0)
    budget_seconds = seconds - (piece.seconds - line_seconds[ending_start])
    start = end = min(find_theme_start(piece), max(ending_start - 1, 0))

    def fits_budget(first: int, last: int) -> bool:
        return last <= ending_start and line_seconds[last] - line_seconds[first] <= budget_seconds

    if not fits_budget(start, end + 1):
        needed_seconds = seconds - budget_seconds + line_seconds[start + 1] - line_seconds[start]
        raise DescantError(
            f"One bar of the theme and the ending take {needed_seconds:.1f} seconds, more than "
            f"{seconds:g}; make_sting gives a shorter form."
        )
    # In order of priority: the theme, whole phrases before it, then the bars after it.
    while end < find_theme(piece).end_bar and fits_budget(start, end + 1):
        end += 1
    phrase_starts = [
        phrase.start_bar
        for section in get_parse_graph(piece).sections
        for phrase in section.phrases
    ]
    start = min(bar for bar in (start, *phrase_starts) if bar == start or fits_budget(bar, end))
    # Then the rest of the final phrase, so that the theme is not cut in the middle of a phrase.
    next_phrase_end = min((bar for bar in phrase_starts if bar > end), default=bar_count)
    while fits_budget(start, next_phrase_end):
        end = next_phrase_end
        next_phrase_end = min((bar for bar in phrase_starts if bar > end), default=bar_count)
    budget_seconds -= line_seconds[end] - line_seconds[start]
    earliest_seconds = line_seconds[ending_start] - budget_seconds
    ending_start = max(int(np.searchsorted(line_seconds, earliest_seconds)), end)
    return [(start, end), (ending_start, bar_count)]


def build_sting(piece: Piece, seconds: float) -> Piece:
    """Build the first notes of the theme and a closing stab, lasting at most `seconds`.

    The tempo rises if too few notes would fit.
    """
    piece = remove_gradual_ending(piece)
    head = canonicalize_piece(splice_bars(piece, [(find_theme_start(piece), len(piece.bars))]))
    stab_seconds = seconds - BUTTON_SECONDS - _ROUNDING_MARGIN_SECONDS
    onsets, beat_ticks = get_melody_onsets(head), head.bars.beat_ticks
    min_tick = beat_ticks[beat_ticks > onsets[:_MIN_STING_ONSETS][-1]].min(initial=beat_ticks[-1])
    if (min_seconds := float(head.convert_to_seconds(min_tick))) > stab_seconds > 0:
        speedup = min(_STING_SPEEDUP_MARGIN * min_seconds / stab_seconds, _MAX_STING_SPEEDUP)
        head = scale_tempo(head, Scope.from_piece(head), speedup)
    stab_tick = int(beat_ticks[head.convert_to_seconds(beat_ticks) <= stab_seconds].max(initial=0))
    if stab_tick <= onsets[0]:
        raise DescantError(f"No note of the theme fits in a sting of {seconds:g} seconds.")
    return add_button(head, stab_tick, get_parse_graph(head).get_key_at_bar(0).build_triad(0))
