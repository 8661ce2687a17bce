"""Voice a passage's chords for one instrument: smoothly led, and clear of the melody."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from descant.models.arranger.grooves import classify_instrument
from descant.models.arranger.guitar import find_guitar_shape
from descant.models.arranger.passage import Note, Passage, fold_pitch, select_sounding
from descant.models.representation.pattern import Pattern
from descant.score.instruments import Instrument
from descant.score.theory import CHORD_QUALITIES, Chord

#: The highest note that a voicing aims for, by the pattern's register.
TOP_PITCHES = {"low": 62, "mid": 70, "stab": 72, "above": 74, "high": 82}
_NOTE_COUNTS = {"dyad": 2, "triad": 3}
#: Common root motions in a major and in a minor key, as semitones from the tonic.
_USUAL_ROOTS = (0, 11, 9, 7, 5, 4, 2, 7, 0, 5, 7, 9), (0, 10, 8, 7, 0, 5, 7, 8, 10, 0, 3, 5)
MIN_TOP_PITCH = 59
MAX_LOW_MELODY_PITCH = 65
MIN_STAB_TOP_PITCH = 65
MIN_COLORED_MELODY_PITCH = 70  # Under a lower melody, added notes would be muddy.
MAX_FLOOR_RAISE, FLOOR_RAISE_COST = 7, 0.25  # semitones, and the cost of each in semitones a leap
MIN_CEILING = 63  # A low melody does not push another player's chords below this.
MAX_HIGH_TOP_PITCH = 87
MIN_CLOSE_PITCH = 48  # Thirds below this are muddy.
HIGH_REGISTER_MARGIN = 9  # semitones above the melody's top
LAYER_OFFSET = 4  # semitones from one part's voicings down to the next part's
MIN_LEFT_HAND_PITCH = 36
MIN_OPEN_ROOT_PITCH = 43  # when another part has the bass
MIN_BASS_PITCH = 28
MIN_LOW_LINE_PITCH = 41
MAX_OPEN_SEMITONES = 22
MIN_GUITAR_NOTES = 3
MIN_TREBLE_STRING_PITCH = 55
MIN_FIFTH_STRING_ROOT = 47
MIN_CLUSTER_PITCH = 58  # Seconds below this are muddy.
MAX_LOW_CLUSTER_SEMITONES = 2

# Costs, in semitones of voice motion.
REGISTER_COST = 0.6
CROSSING_COST = 5.0
MUD_COST = 5.0
INVERSION_COST = 14.0
OUTER_SEMITONE_COST = 6.0
MELODY_CLASH_COST = 6.0
CLUSTER_COST = 6.0
SHARED_NOTE_COST = 2.0
PART_CLASH_COST = 3.0


@dataclass(frozen=True)
class Performer:
    """An instrument and its job. `layer` counts the chord parts that are voiced above it.

    With `has_color`, it adds sevenths and ninths to triads.
    """

    instrument: Instrument
    program: int
    carries_bass: bool = False
    has_melody: bool = False
    layer: int = 0
    has_color: bool = False
    floor_raise: int = 0  # semitones added to `bass_floor`

    @property
    def kind(self) -> str:
        return classify_instrument(self.instrument, self.program)

    def fold(self, pitch: int) -> int:
        return fold_pitch(pitch, self.instrument.min_pitch, self.instrument.max_pitch)

    @property
    def bass_floor(self) -> int:
        """The lowest pitch on which a bass line's roots stand."""
        floor = MIN_LEFT_HAND_PITCH if self.carries_bass else MIN_OPEN_ROOT_PITCH
        if self.instrument.kind == "bass":
            floor = MIN_BASS_PITCH
        elif self.instrument.kind == "low line":
            floor = MIN_LOW_LINE_PITCH
        elif self.kind in ("guitar", "distorted"):
            floor = self.instrument.min_pitch
        return max(floor, self.instrument.min_pitch) + self.floor_raise

    def get_root(self, chord: Chord) -> int:
        return self.bass_floor + (chord.root - self.bass_floor) % 12


def build_power_chord(root: int, has_fifth: bool = True) -> tuple[int, ...]:
    return (root, root + 7, root + 12) if has_fifth else (root, root + 12)


def raise_bass_floor(performer: Performer, passage: Passage) -> Performer:
    """Move the octave break of `performer`'s roots to where the key's chords leap across it least.

    It depends on the key alone, so that a line leads into the next section's first note.
    """
    is_minor = (passage.tonic + 3) % 12 in passage.scale

    def compute_cost(candidate: Performer) -> float:
        roots = [candidate.get_root(Chord(passage.tonic + step)) for step in _USUAL_ROOTS[is_minor]]
        leaps = [abs(later - earlier) for earlier, later in pairwise(roots)]
        return sum(leaps) / len(leaps) + FLOOR_RAISE_COST * candidate.floor_raise

    if performer.kind in ("guitar", "distorted"):
        return performer
    raises = range(MAX_FLOOR_RAISE + 1)
    return min((replace(performer, floor_raise=amount) for amount in raises), key=compute_cost)


def _find_melody_floor(passage: Passage) -> int:
    """Find the lower quartile of the melody's pitches."""
    return sorted(note.pitch for note in passage.melody)[len(passage.melody) // 4]


def choose_top_pitch(passage: Passage, register: str, performer: Performer) -> int:
    """Choose the pitch that the top of a part in `register` aims for."""
    top = MIN_TOP_PITCH if performer.has_melody and register == "low" else TOP_PITCHES[register]
    pitches = sorted(note.pitch for note in passage.melody)
    if pitches and register == "high":
        top = max(top - LAYER_OFFSET, pitches[-1] + HIGH_REGISTER_MARGIN)
    elif register == "above":
        return min(max(top, pitches[-1] + HIGH_REGISTER_MARGIN - 2), performer.instrument.max_pitch)
    elif pitches and register != "stab":
        top = min(top, _find_melody_floor(passage) - 3)
    top = max(top - LAYER_OFFSET * (performer.layer % 2), MIN_TOP_PITCH)
    return min(top, performer.instrument.max_pitch - 3)


def choose_register(passage: Passage, pattern: Pattern, performer: Performer) -> str:
    """Return the pattern's register, "above" over a low melody, or "mid" under a high one."""
    melody_top = max((note.pitch for note in passage.melody), default=0)
    max_top = min(MAX_HIGH_TOP_PITCH, performer.instrument.max_pitch)
    is_crowded = pattern.register == "high" and melody_top + HIGH_REGISTER_MARGIN > max_top
    is_left_hand = performer.carries_bass or pattern.voicing in ("triad", "rootless")
    if performer.has_melody and is_left_hand:
        return "low"
    is_low_melody = 0 < melody_top <= MAX_LOW_MELODY_PITCH and not performer.carries_bass
    is_low_melody = is_low_melody and performer.kind != "guitar"
    if is_low_melody and pattern.register == "mid" and not performer.has_melody:
        return "above"
    if pattern.register == "stab" and passage.melody:
        if _find_melody_floor(passage) - 2 >= MIN_STAB_TOP_PITCH:
            return "mid"
        return "above" if melody_top <= TOP_PITCHES["stab"] else "mid"
    return "mid" if is_crowded or performer.has_melody else pattern.register


def voice_chords(passage: Passage, pattern: Pattern, performer: Performer) -> list[tuple[int, ...]]:
    """Voice each chord of `passage`, from the bottom up."""
    register = choose_register(passage, pattern, performer)
    top = choose_top_pitch(passage, register, performer)
    voicings: list[tuple[int, ...]] = []
    for index, chord in enumerate(passage.chords):
        start, end = passage.chord_starts[index], passage.get_chord_end(index)
        melody = select_sounding(passage.melody, start, end)
        ceiling = performer.instrument.max_pitch
        if melody and register in ("low", "mid"):
            ceiling = min(ceiling, min(note.pitch for note in melody) - 1)
        if not performer.has_melody:
            ceiling = max(ceiling, MIN_CEILING)
        voicing = _build_fixed_voicing(chord, passage, pattern, performer, ceiling)
        if not voicing:
            tones = _select_tones(chord, passage, pattern, performer)
            previous = voicings[-1] if voicings else ()
            taken = {note.pitch for note in passage.chord_notes if start <= note.start < end}
            voicing = min(
                _list_inversions(tones, performer.instrument),
                key=lambda pitches: (
                    _compute_cost(pitches, previous, top, ceiling, melody)
                    + _compute_bass_cost(pitches[0], chord, performer)
                    + _compute_overlap_cost(pitches, taken)
                ),
            )
        if performer.carries_bass and (passage.is_strict or chord.bass is not None):
            voicing = _put_bass_lowest(voicing, chord, performer)
        voicings.append(voicing)
    return voicings


def _put_bass_lowest(
    voicing: tuple[int, ...], chord: Chord, performer: Performer
) -> tuple[int, ...]:
    """Put the root of `chord`, or its slash bass, under `voicing`."""
    pitch_class = chord.root if chord.bass is None else chord.bass
    if voicing[0] % 12 == pitch_class:
        return voicing
    bass = performer.fold(voicing[0] - (voicing[0] - pitch_class) % 12)
    upper = [pitch for pitch in voicing if pitch > bass + MAX_LOW_CLUSTER_SEMITONES]
    return (bass, *upper)[: max(performer.instrument.max_polyphony, len(voicing))]


def _build_fixed_voicing(
    chord: Chord, passage: Passage, pattern: Pattern, performer: Performer, ceiling: int
) -> tuple[int, ...]:
    """Build a power chord, guitar shape or open voicing; return none for a close voicing."""
    intervals = CHORD_QUALITIES[chord.quality]
    root = performer.get_root(chord)
    if performer.kind == "distorted":
        tenths = [root + 12 + step for step in (3, 4, 5) if step in intervals and passage.is_strict]
        return (*build_power_chord(root, 7 in intervals), *tenths[:1])  # A stated chord needs it.
    if performer.kind == "guitar":
        if pattern.voicing in _NOTE_COUNTS and not performer.has_melody:
            return ()
        if pattern.voicing == "rootless" and not performer.has_melody:
            return _build_shell_voicing(chord, passage, root)
        shape = find_guitar_shape(chord if performer.carries_bass else replace(chord, bass=None))
        shape = shape[: max(sum(pitch <= ceiling for pitch in shape), MIN_GUITAR_NOTES)]
        return shape[1:5] if pattern.voicing == "rootless" else shape
    if pattern.voicing != "open" or performer.instrument.min_pitch > MIN_CLOSE_PITCH + 7:
        return ()
    if chord.bass is not None and performer.carries_bass:
        bass = performer.get_root(Chord(chord.bass))
        upper = range(
            max(bass + 3, min(bass + 7, MIN_CLOSE_PITCH)),
            min(max(ceiling, bass + 17), bass + MAX_OPEN_SEMITONES) + 1,
        )
        tones = set(chord.pitch_classes) - {chord.bass}
        return (bass, *[pitch for pitch in upper if pitch % 12 in tones][:4])
    third = next((step for step in (4, 3, 5, 2) if step in intervals), 7)
    fifth = next((step for step in (7, 6, 8) if step in intervals), 7)
    color = next((step for step in (10, 11, 9) if step in intervals), 12)
    if 2 in intervals and color == 12:
        color = 14
    if root + color < MIN_CLOSE_PITCH + 2 and color < 12:
        color += 12
    steps = sorted({0, fifth, color, 12 + third, 12 + fifth})
    if (
        root + 12 + third > ceiling and root + third >= MIN_CLOSE_PITCH
    ):  # The tenth does not fit, so the third moves down.
        steps = sorted({0, third, fifth, min(color, 12)})
    pitches = [root + step for step in steps if step <= MAX_OPEN_SEMITONES]
    return tuple(pitches[: max(sum(pitch <= ceiling for pitch in pitches), 3)])


def _build_shell_voicing(chord: Chord, passage: Passage, root: int) -> tuple[int, ...]:
    """Build a guitar's three-string jazz grip over a root on its sixth or its fifth string."""
    intervals = CHORD_QUALITIES[chord.quality]
    third = next((step for step in (4, 3, 5, 2) if step in intervals), 7)
    fifth = next((step for step in (7, 6, 8) if step in intervals), 7)
    seventh = next((step for step in (10, 11, 9) if step in intervals), 12)
    if root < MIN_FIFTH_STRING_ROOT:
        return root + seventh, root + 12 + third, root + 12 + fifth
    ninth = _find_ninth(chord, passage)
    return root + third, root + seventh, root + 12 + (fifth if ninth is None else ninth)


def _find_ninth(chord: Chord, passage: Passage) -> int | None:
    """Find the ninth, in semitones over the octave, that `chord` can take in its key."""
    scale = passage.get_chord_scale(chord)
    steps = (2, 1) if chord.quality == "7" else (2,)
    if passage.is_strict or chord.quality in ("dim", "dim7", "m7b5", "sus2", "add9", "madd9"):
        return None
    return next((step for step in steps if (chord.root + step) % 12 in scale), None)


def _select_tones(
    chord: Chord, passage: Passage, pattern: Pattern, performer: Performer
) -> list[int]:
    """Select the pitch classes of a close voicing. The root or the fifth is left out first."""
    tones = list(chord.pitch_classes)
    ninth = _find_ninth(chord, passage)
    is_extended = pattern.voicing == "rootless" or (
        performer.has_color and not performer.carries_bass
    )
    has_room = not passage.melody or _find_melody_floor(passage) >= MIN_COLORED_MELODY_PITCH
    is_extended = is_extended and (has_room or pattern.voicing == "rootless")
    if chord.quality.endswith("add9") and not (performer.carries_bass or passage.is_strict):
        tones.remove(chord.root)
    elif is_extended and len(tones) == 4 and ninth:
        tones[0] = (chord.root + ninth) % 12
    elif is_extended and pattern.voicing == "close" and len(tones) == 3 and not passage.is_strict:
        seventh = (chord.root + 10) % 12
        colors = [seventh] if chord.is_minor else [(chord.root + 2) % 12]
        tones += [tone for tone in colors if tone in passage.scale and tone not in tones]
    max_count = min(_NOTE_COUNTS.get(pattern.voicing, 4), performer.instrument.max_polyphony)
    if performer.kind == "line":  # It arpeggiates the voicing.
        max_count = 3
    fifth = (chord.root + 7) % 12
    keeps_root = performer.carries_bass or passage.is_strict
    for tone in (*((fifth, chord.root) if keeps_root else (chord.root, fifth)), *reversed(tones)):
        if len(tones) > max_count and tone in tones and not (keeps_root and tone == chord.bass):
            tones.remove(tone)
    return tones


def _list_inversions(tones: list[int], instrument: Instrument) -> list[tuple[int, ...]]:
    pitches = [
        pitch
        for pitch in range(instrument.min_pitch, instrument.max_pitch + 1)
        if pitch % 12 in tones
    ]
    size = min(len(tones), len(pitches))
    return [tuple(pitches[index : index + size]) for index in range(len(pitches) - size + 1)]


def _compute_overlap_cost(pitches: tuple[int, ...], taken: set[int]) -> float:
    """Compute the cost of doubling or rubbing on the `taken` pitches of other chord parts."""
    return sum(
        SHARED_NOTE_COST
        if pitch in taken
        else PART_CLASH_COST * bool({pitch - 1, pitch + 1} & taken)
        for pitch in pitches
    )


def _compute_bass_cost(pitch: int, chord: Chord, performer: Performer) -> float:
    """Compute the cost of an inversion in the part with the bass, or of a low second part."""
    if performer.kind == "guitar" or (performer.layer and not performer.carries_bass):
        return MUD_COST * max(MIN_TREBLE_STRING_PITCH - pitch, 0)
    bass = chord.root if chord.bass is None else chord.bass
    return INVERSION_COST * (performer.carries_bass and pitch % 12 != bass)


def _compute_cost(
    pitches: tuple[int, ...],
    previous: tuple[int, ...],
    top: int,
    ceiling: int,
    melody: Sequence[Note],
) -> float:
    motion = sum(min((abs(pitch - old) for old in previous), default=0) for pitch in pitches)
    intervals = [upper - lower for lower, upper in pairwise(pitches)]
    clash_steps = sum(
        note.end - note.start
        for note in melody
        if any(abs(note.pitch - pitch) in (1, 13) for pitch in pitches)
    )
    return (
        motion / 2
        + REGISTER_COST * abs(pitches[-1] - top)
        + CROSSING_COST * max(pitches[-1] - ceiling, 0)
        + MUD_COST * max(MIN_CLOSE_PITCH - pitches[0], 0)
        + CLUSTER_COST
        * sum(
            second - first <= 2 and first < MIN_CLUSTER_PITCH for first, second in pairwise(pitches)
        )
        + OUTER_SEMITONE_COST * intervals[-1:].count(1)
        + MELODY_CLASH_COST * min(clash_steps / 24, 1)
    )
