"""Chord shapes and fingerstyle parts that one hand can finger on a guitar in standard tuning."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product

from descant.models.arranger.passage import Note, select_sounding
from descant.models.representation.quantized_score import MAX_MEASURE_STEPS, STEPS_PER_BEAT
from descant.score.theory import Chord

OPEN_STRINGS = (40, 45, 50, 55, 59, 64)
FRET_SPAN = 4
MAX_POSITION = 10
MAX_FRET = 14
MAX_THUMB_PITCH = 57
MIN_MELODY_DISTANCE = 3  # semitones
MIN_FILL_DISTANCE = 6  # steps from a melody note
MAX_FINGERS = 4
MIN_STRING_COUNT = 4
MUTED_STRING_COST = 1.2  # in frets
MIN_LOW_THIRD_PITCH, MUDDY_THIRD_COST = 43, 3.0


@cache
def find_guitar_shape(chord: Chord) -> tuple[int, ...]:
    """Find the pitches of the lowest full shape for `chord`, or none if it has no shape."""
    bass = chord.root if chord.bass is None else chord.bass
    tones = set(chord.pitch_classes)
    required = tones - {(chord.root + 7) % 12} if len(tones) > 3 else tones
    shapes = []
    for position, first_string in product(range(MAX_POSITION), range(7 - MIN_STRING_COUNT)):
        frets = range(position, position + FRET_SPAN)
        strings = OPEN_STRINGS[first_string:]
        choices = [
            [fret for fret in frets if (string + fret) % 12 in (tones if index else {bass})]
            for index, string in enumerate(strings)
        ]
        for fingering in product(*choices):
            pitches = tuple(map(sum, zip(strings, fingering, strict=True)))
            is_complete = required <= {pitch % 12 for pitch in pitches}
            if is_complete and _count_fingers(fingering) <= MAX_FINGERS:
                cost = max(fingering) + sum(fingering) / 12 + MUTED_STRING_COST * first_string
                is_muddy = pitches[0] < MIN_LOW_THIRD_PITCH and pitches[1] - pitches[0] <= 4
                cost += MUDDY_THIRD_COST * is_muddy
                shapes.append((cost, tuple(sorted(set(pitches)))))
    return min(shapes)[1] if shapes else ()


def _count_fingers(frets: tuple[int, ...]) -> int:
    """Count the fingers that `frets` take. Without open strings, one bars the lowest fret."""
    barre = min(frets)
    return sum(fret > barre for fret in frets) + (barre > 0)


@cache
def is_fingerable(pitches: frozenset[int]) -> bool:
    """Return whether `pitches` lie on different strings, open or within `FRET_SPAN` frets."""
    for strings in combinations(OPEN_STRINGS, len(pitches)):
        frets = [pitch - string for pitch, string in zip(sorted(pitches), strings, strict=True)]
        stopped = [fret for fret in frets if fret] or [1]
        if min(frets) >= 0 and max(frets) <= MAX_FRET and max(stopped) - min(stopped) <= FRET_SPAN:
            return True
    return False


def fit_under_melody(notes: Sequence[Note], melody: Sequence[Note]) -> list[Note]:
    """Keep what the guitarist who plays `melody` can add of `notes`, which are sorted.

    The thumb's notes move up an octave if they must. The fingers only fill the melody's gaps.
    """
    retained: list[Note] = []
    for note in notes:
        tops = {top.pitch for top in select_sounding(melody, note.start, note.start + 1)}
        is_first = not retained or retained[-1].start != note.start
        is_thumb = is_first and note.start % STEPS_PER_BEAT == 0 and note.pitch <= MAX_THUMB_PITCH
        is_crowded = any(abs(top.start - note.start) < MIN_FILL_DISTANCE for top in melody)
        if is_crowded and not is_thumb and note.end - note.start < MAX_MEASURE_STEPS:
            continue
        neighbors = (other for other in notes if 0 < abs(other.start - note.start) < STEPS_PER_BEAT)
        if not is_thumb and any(
            o.pitch == note.pitch and not o.start % STEPS_PER_BEAT for o in neighbors
        ):
            continue
        together = tops | {other.pitch for other in retained if other.start == note.start}
        options = [
            pitch
            for pitch in (note.pitch, note.pitch + 12)[: 1 + (note.pitch + 12 <= MAX_THUMB_PITCH)]
            if pitch <= min(tops, default=127) - MIN_MELODY_DISTANCE
            and is_fingerable(frozenset({pitch, *together}))
        ]
        if not options:
            continue
        conflicts = (
            top.start
            for top in melody
            if top.start > note.start
            and (top.pitch <= options[0] or not is_fingerable(frozenset({top.pitch, options[0]})))
        )
        retained.append(
            note._replace(pitch=options[0], end=min(note.end, next(conflicts, note.end)))
        )
    return retained
