"""Answers that state a fact: a key, a tempo, a chord, a part, a note or the form."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from descant.agent.interpreter.answers.inquiry import (
    MAX_LISTED_ITEMS,
    MAX_LISTED_SPANS,
    Inquiry,
    format_clock,
    format_items,
    format_spans,
)
from descant.nlu.positions import Position
from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.tools.piece_loader import describe_piece
from descant.utils.text import format_count, format_list


def answer_key(inquiry: Inquiry) -> str:
    if inquiry.position:
        key = inquiry.graph.get_key_at_bar(inquiry.list_bar_indices(inquiry.position)[0])
        return f"The key of {inquiry.format_where()} is {key}."
    (_, first_key), *changes = inquiry.graph.key_changes.items()
    moves = [f"{key} at bar {inquiry.piece.bars.get_number(index)}" for index, key in changes]
    if not moves:
        return f"It is in {first_key} throughout."
    return f"It starts in {first_key}, and moves to {format_list(moves[:MAX_LISTED_SPANS])}."


def answer_tempo(inquiry: Inquiry) -> str:
    indices = inquiry.list_bar_indices(inquiry.position)
    ticks = inquiry.piece.bars.line_ticks
    changes = sorted(inquiry.piece.tempos)
    tempos = [
        round(
            MICROSECONDS_PER_MINUTE
            / inquiry.piece.tempos[changes[np.searchsorted(changes, ticks[index], "right") - 1]]
            / float(inquiry.piece.meter.quarters_per_beat)
        )
        for index in indices
    ]
    if min(tempos) == max(tempos):
        return f"The tempo{inquiry.format_suffix()} is {tempos[0]} bpm."
    extremes = {min(tempos), max(tempos)} - {tempos[0], tempos[-1]}
    between = f", and reaches {format_list(list(map(str, sorted(extremes))))}" if extremes else ""
    return (
        f"The tempo{inquiry.format_suffix()} starts at {tempos[0]} bpm and ends at "
        f"{tempos[-1]}{between}."
    )


def answer_meter(inquiry: Inquiry) -> str:
    meters = [
        str(meter)
        for meter, _ in groupby(inquiry.piece.bars.meters[inquiry.piece.bars.has_pickup :])
    ]
    return f"It is in {', then '.join(meters[:MAX_LISTED_SPANS])}."


def answer_length(inquiry: Inquiry) -> str:
    lines = inquiry.outline.bar_line_seconds
    sentences = []
    for position in filter(
        lambda item: item is not None, (inquiry.position, inquiry.find_other_position())
    ):
        assert position is not None
        first, last = inquiry.resolve_spans(position)[0]
        duration = format_clock(lines[last] - (lines[first - 1] if position else 0))
        subject = inquiry.format_where(position).capitalize()
        sentences.append(f"{subject}: {format_count(last - first + 1, 'bar')}, lasting {duration}.")
    return " ".join(sentences)


def answer_chords(inquiry: Inquiry) -> str:
    sections = describe_piece(inquiry.piece)["sections"]
    if not inquiry.position:
        themes = {section["letter"]: section for section in reversed(sections)}
        return " ".join(
            f"{section['name'].capitalize()}: {_format_chart(section['chords'])}."
            for section in sorted(themes.values(), key=lambda section: section["bars"])[
                :MAX_LISTED_SPANS
            ]
        )
    chart = [bar for section in sections for bar in section["chords"]]
    first, last = inquiry.resolve_spans(inquiry.position)[0]
    offset = inquiry.piece.bars.get_number(0)
    bars = chart[first - offset : last - offset + 1]
    if first == last:
        return f"Bar {first} has {' then '.join(bars[0].split()) or 'no chord'}."
    return f"The chords of {inquiry.format_where()} are {_format_chart(bars)}."


def _format_chart(bars: Sequence[str]) -> str:
    return format_items([chord for chord, _ in groupby(" ".join(bars).split())]) or "none"


def answer_parts(inquiry: Inquiry) -> str:
    indices = inquiry.select_notes(inquiry.parts, inquiry.position)
    if not indices:
        return f"Nothing plays that{inquiry.format_suffix()}."
    if inquiry.parts:
        names = format_list([inquiry.names[index] for index in indices])
        return (
            f"The {format_list(inquiry.parts)}{inquiry.format_suffix()} is played by the {names}."
        )
    names = format_list(
        [
            inquiry.names[index]
            if inquiry.graph.roles[index] in inquiry.names[index]
            else f"{inquiry.names[index]} ({inquiry.graph.roles[index]})"
            for index in indices
        ]
    )
    return f"You hear {names}{inquiry.format_suffix()}."


def answer_has_part(inquiry: Inquiry) -> str:
    if not inquiry.parts:
        return answer_parts(inquiry)
    sentences = []
    for name in inquiry.parts:
        if inquiry.outline.find_played_bars([name]) is None:
            sentences.append(f"No, there is no {name}; it has {format_list(inquiry.names)}.")
        elif not inquiry.select_notes([name], inquiry.position):
            sentences.append(f"No, you do not hear the {name}{inquiry.format_suffix()}.")
        else:
            scope_text = inquiry.format_suffix() or f" in {_format_played_bars(inquiry, name)}"
            sentences.append(f"Yes, you hear the {name}{scope_text}.")
    return " ".join(sentences)


def _format_played_bars(inquiry: Inquiry, name: str) -> str:
    bars = sorted(inquiry.outline.find_played_bars([name]) or ())
    runs = [list(run) for _, run in groupby(enumerate(bars), lambda item: item[1] - item[0])]
    return format_spans([(run[0][1], run[-1][1]) for run in runs])


def answer_entry(inquiry: Inquiry) -> str:
    sentences = []
    for name in inquiry.parts or inquiry.names:
        notes = inquiry.select_notes([name], Position())
        if not notes:
            sentences.append(f"You never hear the {name}.")
            continue
        start = min(int(part_notes["start"].min()) for part_notes in notes.values())
        sentence = f"You first hear the {name} at {inquiry.format_tick(start)}"
        played = f", and in all in {_format_played_bars(inquiry, name)}" if inquiry.parts else ""
        sentences.append(f"{sentence}{played}.")
    return " ".join(sentences)


def answer_range(inquiry: Inquiry) -> str:
    is_vocal = re.search(r"(?i)sing|vocal|range", inquiry.clause.source)
    parts = inquiry.parts or (["melody"] if is_vocal and "melody" in inquiry.graph.roles else [])
    notes = inquiry.select_pitched_notes(parts)
    subject = (f"the {format_list(parts)}" if parts else "the piece") + inquiry.format_suffix()
    if not len(notes):
        return f"There are no pitched notes in {subject}."
    lowest, highest = notes[notes["pitch"].argmin()], notes[notes["pitch"].argmax()]
    extreme = inquiry.clause.get_slot("value").lower() or inquiry.clause.source.lower()
    is_high, is_low = (
        bool(re.search(words, extreme)) for words in ("high|top|above", "low|bottom")
    )
    if is_high == is_low:
        return (
            f"The range of {subject} is {inquiry.format_pitch(lowest['pitch'])} to "
            f"{inquiry.format_pitch(highest['pitch'])}."
        )
    word, note = ("highest", highest) if is_high else ("lowest", lowest)
    sentence = (
        f"The {word} note of {subject} is {inquiry.format_pitch(note['pitch'])}, first in "
        f"{inquiry.format_tick(note['start'])}."
    )
    if (
        not parts
        and "melody" in inquiry.graph.roles
        and len(melody := inquiry.select_pitched_notes(["melody"]))
    ):
        pitch = melody["pitch"].max() if is_high else melody["pitch"].min()
        sentence += (
            "" if pitch == note["pitch"] else f" The melody's is {inquiry.format_pitch(pitch)}."
        )
    return sentence


def answer_notes(inquiry: Inquiry) -> str:
    parts = inquiry.parts or ["melody"]
    notes = inquiry.select_pitched_notes(parts)
    subject = f"the {format_list(parts)}{inquiry.format_suffix()}"
    if not len(notes):
        return f"There are no pitched notes in {subject}."
    if note := inquiry.position.note:
        indices = {
            "last": -1,
            "highest": int(notes["pitch"].argmax()),
            "lowest": int(notes["pitch"].argmin()),
        }
        index = indices.get(note, int(note) - (int(note) > 0) if note.lstrip("-").isdigit() else 0)
        selected = notes[min(index, len(notes) - 1)]
        return (
            f"That note is {inquiry.format_pitch(selected['pitch'])}, in "
            f"{inquiry.format_tick(selected['start'])}."
        )
    names = [
        "+".join(inquiry.format_pitch(note["pitch"]) for note in chord)
        for _, chord in groupby(notes, lambda note: note["start"])
    ]
    return f"There are {format_count(len(notes), 'note')} in {subject}: {format_items(names)}"


def answer_form(inquiry: Inquiry) -> str:
    lines = inquiry.outline.bar_line_seconds
    number = inquiry.piece.bars.get_number
    if not inquiry.position:
        labels = [
            f"{section.name} ({number(section.start_bar)}–{number(section.end_bar - 1)})"
            for section in inquiry.graph.sections[:MAX_LISTED_ITEMS]
        ]
        return f"The sections, with their bars, are {format_list(labels)}."
    spans = inquiry.resolve_spans(inquiry.position)
    starts = format_list(
        [format_clock(lines[max(first - 1, 0)]) for first, _ in spans[:MAX_LISTED_SPANS]]
    )
    if inquiry.position.section:
        return (
            f"{inquiry.format_where().capitalize()} is in {format_spans(spans)}, starting at "
            f"{starts}."
        )
    index = inquiry.list_bar_indices(inquiry.position)[0]
    name = next(
        section.name for section in reversed(inquiry.graph.sections) if section.start_bar <= index
    )
    return f"That is bar {spans[0][0]}, which starts at {starts}, in the {name}."
