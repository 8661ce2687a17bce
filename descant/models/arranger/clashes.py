"""Take out the accompaniment's notes that would blur or collide with the melody."""

from collections import Counter
from collections.abc import Sequence

from descant.models.arranger.passage import Note, Passage, select_sounding
from descant.models.representation.quantized_score import STEPS_PER_BEAT

MIN_CLASH_STEPS = STEPS_PER_BEAT // 2
#: A semitone and a minor ninth. Under a blue third, the major seventh too.
CLASH_INTERVALS, BLUE_CLASH_INTERVAL = (1, 13), 11


def remove_clashes(notes: Sequence[Note], passage: Passage) -> list[Note]:
    """Drop each note of a chord that clashes with a melody note, or end it where that starts.

    A single note stays if it belongs to the chord and the melody's does not. Stated chords stay.
    """
    if passage.is_strict:
        return list(notes)
    chord_sizes = Counter(note.start for note in notes)
    intervals = [*CLASH_INTERVALS]
    if passage.melody_scale == "blues":
        intervals.append(BLUE_CLASH_INTERVAL)
    retained = []
    for note in notes:
        clashes = [
            top
            for top in select_sounding(passage.melody, note.start, note.end)
            if abs(top.pitch - note.pitch) in intervals and _is_exposed(top, note, passage)
        ]
        if chord_sizes[note.start] > 1 and _blurs_chord_part(note, passage):
            chord_sizes[note.start] -= 1
        elif not clashes:
            retained.append(note)
        elif clashes[0].start - note.start >= STEPS_PER_BEAT:
            retained.append(note._replace(end=clashes[0].start))
        elif chord_sizes[note.start] > 1:
            chord_sizes[note.start] -= 1
        elif note.pitch % 12 in passage.get_note_chord(note.start, note.end).pitch_classes[:3]:
            retained.append(note)
    return retained


def follow_pushes(notes: Sequence[Note], passage: Passage) -> list[Note]:
    """End the old chord's `notes` wherever the bass takes the next chord early."""
    for change, chord in zip(passage.chord_starts, passage.chords, strict=True):
        for push in passage.bass:
            if change - MIN_CLASH_STEPS <= push.start < change < push.end:
                notes = [
                    note if is_clear else note._replace(end=push.start)
                    for note in notes
                    if (
                        is_clear := note.pitch % 12 in chord.pitch_classes
                        or not (note.start < change and note.end > push.start)
                    )
                    or note.start < push.start
                ]
    return list(notes)


def _blurs_chord_part(note: Note, passage: Passage) -> bool:
    """Return whether `note` starts a semitone from a note that an earlier chord part holds."""
    return any(
        abs(other.pitch - note.pitch) == 1
        and other.start <= note.start < other.end - MIN_CLASH_STEPS // 2
        for other in passage.chord_notes
    )


def _is_exposed(top: Note, note: Note, passage: Passage) -> bool:
    """Return whether the melody's `top` is more than a passing note while `note` sounds."""
    overlap = min(top.end, note.end) - max(top.start, note.start)
    is_chord_tone = top.pitch % 12 in passage.get_note_chord(top.start, top.end).pitch_classes
    is_long = top.end - top.start > MIN_CLASH_STEPS
    return overlap >= min(MIN_CLASH_STEPS, note.end - note.start) - 2 and (is_long or is_chord_tone)


def keep_below(left: Sequence[Note], right: Sequence[Note]) -> list[Note]:
    """Drop the `left` hand's notes that start at or above the `right` hand's."""
    retained = []
    for note in left:
        sounding = select_sounding(right, note.start, note.start + 1)
        if all(other.pitch > note.pitch for other in sounding):
            retakes = (o.start for o in right if o.pitch == note.pitch and o.start > note.start)
            retained.append(note._replace(end=min(note.end, min(retakes, default=note.end))))
    return retained
