"""Each style's defining pattern, as a textbook states it, checked on a piece's notes.

Nothing here reads the arranger's data. Steps count twelve to the beat, from 0 on the downbeat.
"""

from collections import Counter
from collections.abc import Callable
from itertools import combinations

import numpy as np

from descant.evaluation.styles.bars import (
    BASS_PROGRAMS,
    Bar,
    PieceBars,
    find_chords,
    find_hits,
    list_intervals,
    list_low_pitches,
)

KICKS = (35, 36)
SNARES = (37, 38, 39, 40)
HATS = (42, 44, 46)
OPEN_HAT = (46,)
RIDES = (51, 53, 59)
STICKS = (37, 75)
TOMS = (41, 43, 45, 47, 48, 50)
GUITARS = range(24, 29)
DISTORTED = (29, 30)
PIANOS = range(6)
SYNTHS = range(80, 96)
BEATS = {0, 12, 24, 36}
BACKBEATS = {12, 36}
OFFBEATS = {6, 18, 30, 42}
FIDDLE_KEY_SHARPS = range(4)
#: For a pattern that only the verses, or only the choruses, have.
SECTION_SHARE = 0.25
MIN_RISE_RATIO = 2.5
MIN_DROP_RATIO = 2.0
MAX_PARALLEL_SHARE = 0.6
MAX_CALM_NOTES_PER_SECOND = 6


def has_backbeat(piece: PieceBars) -> bool:
    return piece.has_drums(
        lambda bar: find_hits(bar, SNARES) >= BACKBEATS and 0 in find_hits(bar, KICKS)
    )


def has_four_on_the_floor(piece: PieceBars) -> bool:
    return piece.has_drums(lambda bar: find_hits(bar, KICKS) == BEATS)


def has_half_time_snare(piece: PieceBars) -> bool:
    return piece.has_drums(lambda bar: find_hits(bar, SNARES) & BEATS == {24})


def has_power_chords(piece: PieceBars) -> bool:
    def has_fifth(bar: Bar) -> bool:
        return any(len(notes) > 1 and notes[1] - notes[0] == 7 for notes in bar.values())

    return piece.has_part(has_fifth, DISTORTED)


def has_low_riff(piece: PieceBars) -> bool:
    """Check for a distorted guitar that drives a low pedal note."""

    def has_pedal(bar: Bar) -> bool:
        pitch, count = Counter(list_low_pitches(bar)).most_common(1)[0]
        return pitch < 52 and count >= 5

    return has_power_chords(piece) and piece.has_part(has_pedal, DISTORTED)


def has_one_drop_and_skank(piece: PieceBars) -> bool:
    has_one_drop = piece.has_drums(
        lambda bar: find_hits(bar, KICKS) == {24} <= find_hits(bar, SNARES)
    )
    return has_one_drop and piece.has_part(lambda bar: find_chords(bar) & BEATS == BACKBEATS)


def has_offbeat_chords(piece: PieceBars) -> bool:
    return piece.has_part(lambda bar: len(bar) > 1 and set(bar) == find_chords(bar) <= OFFBEATS)


def has_bossa_clave_and_bass(piece: PieceBars) -> bool:
    has_clave = piece.has_drums(lambda bar: find_hits(bar, STICKS) in ({0, 18, 36}, {12, 30}))
    return has_clave and piece.has_bass(lambda bar: set(bar) == {0, 18, 24, 42})


def has_samba_bass(piece: PieceBars) -> bool:
    return piece.has_drums(lambda bar: find_hits(bar, KICKS) >= {0, 9, 12, 21}) and piece.has_bass(
        lambda bar: set(bar) >= {0, 9, 12, 21}
    )


def has_clave_and_tumbao(piece: PieceBars) -> bool:
    has_clave = piece.has_drums(lambda bar: find_hits(bar, (75,)) in ({0, 18, 36}, {12, 24}))
    return has_clave and piece.has_bass(lambda bar: set(bar) == {18, 36})


def has_dembow(piece: PieceBars) -> bool:
    has_snare = piece.has_drums(lambda bar: find_hits(bar, SNARES) == {9, 18, 33, 42})
    return has_snare and has_four_on_the_floor(piece)


def has_walking_bass(piece: PieceBars) -> bool:
    return piece.has_bass(lambda bar: set(bar) == BEATS and len(set(list_low_pitches(bar))) > 2)


def has_swing_ride_and_walk(piece: PieceBars) -> bool:
    has_ride = piece.has_drums(lambda bar: find_hits(bar, RIDES) == BEATS | {20, 44})
    return has_ride and has_walking_bass(piece) and has_two_five_one(piece)


def has_two_five_one(piece: PieceBars) -> bool:
    """Check for bass notes that fall by two fifths, on strong beats, into the tonic."""
    key = piece.piece.first_key_signature
    bars = (
        bar for part in piece.pitched if part.program in BASS_PROGRAMS for bar in part.bars.values()
    )
    tonic = key.tonic if key else 0
    strong = [[(bar[step][0] - tonic) % 12 for step in (0, 24) if step in bar] for bar in bars]
    return any(
        2 in first + second and 7 in second and third[:1] == [0]
        for first, second, third in zip(strong, strong[1:], strong[2:], strict=False)
    )


def has_twelve_bar_form(piece: PieceBars) -> bool:
    """Check for I in bars 1 and 3, IV in bar 5, I in bar 7 and V in bar 9 or 10, twice."""
    key = piece.piece.first_key_signature
    tonic = key.tonic if key else 0
    lowest = min(
        piece.pitched,
        key=lambda part: min(min(list_low_pitches(bar)) for bar in part.bars.values()),
    )
    roots = {index: (bar[0][0] - tonic) % 12 for index, bar in lowest.bars.items() if 0 in bar}
    starts = [
        index
        for index in roots
        if [roots.get(index + bar) for bar in (0, 2, 4, 6)] == [0, 0, 5, 0]
        and 7 in (roots.get(index + 8), roots.get(index + 9))
    ]
    return len(starts) >= 2


def has_shuffle(piece: PieceBars) -> bool:
    return piece.has_drums(lambda bar: find_hits(bar, HATS + RIDES) >= {8, 12, 20, 24})


def has_boogie_left_hand(piece: PieceBars) -> bool:
    def has_sixth(bar: Bar) -> bool:
        low = {step: [pitch for pitch in notes if pitch < 64] for step, notes in bar.items()}
        classes = {(pitch - bar[0][0]) % 12 for notes in low.values() for pitch in notes}
        return sum(map(bool, low.values())) >= 8 and classes >= {7, 9}

    return piece.has_part(lambda bar: 0 in bar and has_sixth(bar), PIANOS)


def has_sixteenth_bass(piece: PieceBars) -> bool:
    return has_backbeat(piece) and piece.has_bass(
        lambda bar: len(bar) > 4 and any(symbol % 6 for symbol in bar)
    )


def has_open_offbeat_hat(piece: PieceBars) -> bool:
    has_hat = piece.has_drums(lambda bar: find_hits(bar, OPEN_HAT) == OFFBEATS)
    return has_hat and has_four_on_the_floor(piece)


def has_boom_bap(piece: PieceBars) -> bool:
    def is_syncopated(bar: Bar) -> bool:
        return find_hits(bar, SNARES) >= BACKBEATS and bool(find_hits(bar, KICKS) - BEATS)

    return piece.has_drums(is_syncopated) and 65 <= piece.piece.tempo <= 105


def has_hat_rolls(piece: PieceBars) -> bool:
    return has_half_time_snare(piece) and piece.has_drums(lambda bar: len(find_hits(bar, HATS)) > 8)


def has_two_step_break(piece: PieceBars) -> bool:
    return piece.piece.tempo >= 160 and piece.has_drums(
        lambda bar: find_hits(bar, KICKS) >= {0, 30} and find_hits(bar, SNARES) >= BACKBEATS
    )


def has_drop(piece: PieceBars) -> bool:
    """Check for a snare roll that leads to four bars far more intense than an earlier four."""
    intensity = np.convolve(piece.measure_intensity(), np.ones(4), "valid")
    return any(
        len(find_hits(bar, SNARES)) >= 8
        and index + 1 < len(intensity)
        and 0 in find_hits(part.bars.get(index + 1, {}), (49, 57))
        and intensity[index + 1] >= MIN_DROP_RATIO * intensity[: index + 1].min()
        for part in piece.parts
        if part.is_drum
        for index, bar in part.bars.items()
    )


def has_rise(piece: PieceBars) -> bool:
    """Check for drums and a climax in the second half that dwarfs the opening."""
    intensity = np.convolve(piece.measure_intensity(), np.ones(4), "valid")
    has_climax = 2 * intensity.argmax() >= len(intensity)
    has_drums = piece.has_drums(lambda bar: find_hits(bar, TOMS))
    return bool(has_drums and has_climax and intensity.max() >= MIN_RISE_RATIO * intensity[0])


def has_bass_and_two_chords(piece: PieceBars) -> bool:
    has_chords = piece.has_part(lambda bar: find_chords(bar) >= {12, 24})
    return (
        piece.piece.meter.beats_per_bar == 3
        and has_chords
        and piece.has_bass(lambda bar: set(bar) == {0})
    )


def has_running_fiddle(piece: PieceBars, min_note_count: int) -> bool:
    key = piece.piece.first_key_signature
    is_fiddle_key = key is not None and key.sharps in FIDDLE_KEY_SHARPS
    return is_fiddle_key and piece.has_part(lambda bar: len(bar) >= min_note_count, (40, 110))


def has_alberti_bass(piece: PieceBars) -> bool:
    def has_figure(bar: Bar) -> bool:
        size = 3 if 3 in bar and 9 in bar and 15 in bar else 6
        if not all(size * index in bar for index in range(4)):
            return False
        low, high, middle, last = (bar[size * index][0] for index in range(4))
        return low < middle < high == last

    return piece.has_part(has_figure, PIANOS)


def has_stride(piece: PieceBars) -> bool:
    def alternates(bar: Bar) -> bool:
        return find_chords(bar) >= {12} and 0 in bar and bar[0][0] < min(bar[12][0], 49)

    return piece.has_part(alternates, PIANOS)


def has_root_and_fifth(piece: PieceBars) -> bool:
    return piece.has_bass(lambda bar: bool(set(list_intervals(bar)[:1]) & {-5, 7}))


def has_strum_or_picking(piece: PieceBars) -> bool:
    return piece.has_part(lambda bar: len(bar) >= 5, GUITARS)


def has_broken_chords(piece: PieceBars) -> bool:
    return piece.has_part(
        lambda bar: sum(abs(step) > 2 for step in list_intervals(bar)) >= 2, share=SECTION_SHARE
    )


def has_synth_arpeggio(piece: PieceBars) -> bool:
    return piece.has_part(lambda bar: len(bar) >= 8 and 0 not in list_intervals(bar)[:3], SYNTHS)


def has_independent_voices(piece: PieceBars) -> bool:
    """Check for four single lines, no two of which mostly share their rhythm and direction."""

    def describe(bar: Bar) -> tuple[list[int], list[int]]:
        return list(bar), np.sign(list_intervals(bar)).tolist()

    shares = [
        np.mean(
            [
                describe(bar) == describe(second.bars.get(index, {}))
                for index, bar in first.bars.items()
            ]
        )
        for first, second in combinations(piece.pitched, 2)
    ]
    return len(piece.pitched) == 4 and bool(max(shares) < MAX_PARALLEL_SHARE)


def is_sparse(piece: PieceBars) -> bool:
    note_count = sum(len(part.notes) for part in piece.piece.parts)
    is_calm = note_count / piece.piece.seconds < MAX_CALM_NOTES_PER_SECOND
    return is_calm and piece.pitched == piece.parts


#: By the words that request a style.
CHECKS: dict[str, Callable[[PieceBars], bool]] = {
    "pop": has_backbeat,
    "rock": lambda piece: has_backbeat(piece) and has_power_chords(piece),
    "hard rock": lambda piece: has_backbeat(piece) and has_power_chords(piece),
    "grunge": has_power_chords,
    "punk": lambda piece: has_power_chords(piece) and piece.has_bass(lambda bar: len(bar) == 8),
    "metal": has_low_riff,
    "thrash metal": lambda piece: has_low_riff(piece) and piece.piece.tempo >= 160,
    "blues": lambda piece: has_twelve_bar_form(piece) and has_shuffle(piece),
    "boogie woogie": lambda piece: has_twelve_bar_form(piece) and has_boogie_left_hand(piece),
    "rock and roll": lambda piece: has_twelve_bar_form(piece) and has_walking_bass(piece),
    "funk": has_sixteenth_bass,
    "soul": lambda piece: has_backbeat(piece) and piece.has_part(lambda bar: set(bar) == BACKBEATS),
    "disco": has_open_offbeat_hat,
    "hip hop": has_boom_bap,
    "lo-fi": has_boom_bap,
    "trap": has_hat_rolls,
    "edm": lambda piece: has_four_on_the_floor(piece) and has_drop(piece),
    "house": has_open_offbeat_hat,
    "techno": has_four_on_the_floor,
    "trance": lambda piece: has_synth_arpeggio(piece) and has_drop(piece),
    "drum and bass": has_two_step_break,
    "dubstep": lambda piece: has_half_time_snare(piece) and has_drop(piece),
    "synthwave": has_synth_arpeggio,
    "chiptune": has_synth_arpeggio,
    "reggae": has_one_drop_and_skank,
    "ska": has_offbeat_chords,
    "reggaeton": has_dembow,
    "bossa nova": has_bossa_clave_and_bass,
    "samba": has_samba_bass,
    "salsa": has_clave_and_tumbao,
    "tango": lambda piece: piece.has_part(
        lambda bar: find_chords(bar) == BEATS, share=SECTION_SHARE
    ),
    "jazz": has_swing_ride_and_walk,
    "bebop": has_swing_ride_and_walk,
    "big band": has_swing_ride_and_walk,
    "ragtime": has_stride,
    "country": lambda piece: has_root_and_fifth(piece) and has_backbeat(piece),
    "bluegrass": lambda piece: piece.has_part(lambda bar: len(bar) >= 8, (105,)),
    "folk": has_strum_or_picking,
    "jig": lambda piece: piece.piece.meter.is_compound and has_running_fiddle(piece, 5),
    "celtic": lambda piece: has_running_fiddle(piece, 8),
    "polka": lambda piece: has_root_and_fifth(piece) and has_offbeat_chords(piece),
    "march": lambda piece: (
        has_root_and_fifth(piece) and piece.has_drums(lambda bar: len(find_hits(bar, SNARES)) > 8)
    ),
    "waltz": has_bass_and_two_chords,
    "classical": has_alberti_bass,
    "string quartet": has_independent_voices,
    "ballad": has_broken_chords,
    "movie trailer": has_rise,
    "ambient": is_sparse,
}
