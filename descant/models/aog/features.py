"""The feature bank, and the energy of equation 11 as a sum over nodes and relations.

Each occurrence adds its bin's weight, so the energy is local and grows with the music's length. The
functions run as plain Python on lists, and compiled on arrays by the sampler. They also count each
bin in `bin_counts`, unless it is empty.
"""

from itertools import accumulate
from typing import Any

from descant.models.aog.slot_grid import BASS, DRUM, HOLD, SLOTS_PER_BEAT, VARIATION_LAGS, SlotGrid

#: Each feature's bins.
FEATURE_SIZES = {
    # Attributes of radicals
    "scale degree": 12, "register": 13, "duration": 3 * 7, "place in the chord": 2 * 6,
    "bass in the chord": 2 * 6,
    # Succession
    "top interval": 17, "inner interval": 17, "bass interval": 17, "contour": 25,
    "duration ratio": 3, "resolution": 2 * 4,
    # Diads
    "harmonic interval": 2 * 12, "spacing": 9, "motion": 4, "chord tones sounding": 5,
    # Synchronization
    "metrical level": 4 * 3, "drum placement": 4 * 16,
    # Or-nodes and variation
    "children of a beat": 4 * 5, "variation edge": len(VARIATION_LAGS), "variation": 2 * 3,
}  # fmt: skip
FEATURE_OFFSETS = (0, *accumulate(FEATURE_SIZES.values()))
BIN_COUNT = FEATURE_OFFSETS[-1]
(
    _DEGREE, _REGISTER, _DURATION, _FIT, _BASS_FIT, _INTERVAL, _, _, _CONTOUR, _RATIO, _RESOLUTION,
    _DIAD, _SPACING, _MOTION, _FULLNESS, _LEVEL, _DRUM, _CHILDREN, _EDGE, _VARIATION,
) = FEATURE_OFFSETS[:-1]  # fmt: skip
_SCALE_MASK = 0b101010110101
_LENGTH_EDGES = (1, 2, 3, 4, 8, 16)  # in slots
_ROOT, _THIRD, _FIFTH, _OTHER_CHORD_TONE, _IN_SCALE, _CHROMATIC = range(6)
_MAX_KICK_PITCH, _MAX_SNARE_PITCH = 36, 40
_CYMBAL_PITCHES = (42, 44, 46, 51)


def _count_bin(index: int, weights: Any, bin_counts: Any) -> Any:
    if len(bin_counts):
        bin_counts[index] += 1
    return weights[index]


def find_next_radical(grid: SlotGrid, stream: int, slot: int) -> int:
    """Find the slot where the next radical starts, or else the number of slots."""
    tokens, slot = grid.tokens[stream], slot + 1
    while slot < len(tokens) and tokens[slot] == HOLD:
        slot += 1
    return slot


def _get_sounding_token(grid: SlotGrid, stream: int, slot: int) -> Any:
    if 0 <= slot < len(grid.metrical_levels):
        return grid.tokens[stream][grid.start_slots[stream][slot]]
    return 0


def _classify_chord_fit(grid: SlotGrid, slot: int, pitch: int) -> int:
    """Classify `pitch` by its function in the chord of `slot`."""
    if not grid.chord_masks[slot] >> pitch % 12 & 1:
        return _IN_SCALE if _SCALE_MASK >> pitch % 12 & 1 else _CHROMATIC
    interval = (pitch - grid.chord_roots[slot]) % 12
    if interval == 0:
        return _ROOT
    if interval in (3, 4):
        return _THIRD
    return _FIFTH if interval == 7 else _OTHER_CHORD_TONE


def _classify_drum(pitch: int) -> int:
    """Classify a drum as a kick, a snare, a timekeeping cymbal or another one."""
    if pitch <= _MAX_SNARE_PITCH:
        return int(pitch > _MAX_KICK_PITCH)
    return 2 if pitch in _CYMBAL_PITCHES else 3


def _classify_interval_size(semitones: int) -> int:
    """Classify a size: each up to a fourth, then sixths, fifths and octaves, and the rest."""
    if semitones <= 5:
        return semitones
    if semitones in (8, 9):
        return 6
    return 7 if semitones in (7, 12) else 8


def _classify_motion(interval: int) -> int:
    """Classify `interval` as a leap down, a step down, a unison, a step up or a leap up."""
    return 2 + int(interval > 0) + int(interval > 2) - int(interval < 0) - int(interval < -2)


def compute_radical_energy(
    grid: SlotGrid, stream: int, slot: int, weights: Any, bin_counts: Any
) -> Any:
    """Compute the energy of a note's attributes and of its relations along its stream."""
    pitch = grid.tokens[stream][slot]
    kind = grid.stream_kinds[stream]
    energy = compute_variation_energy(grid, stream, slot, weights, bin_counts)
    if kind == DRUM:
        drum_bin = _DRUM + 16 * _classify_drum(pitch) + grid.bar_positions[slot] % 16
        return energy + _count_bin(drum_bin, weights, bin_counts)
    level = grid.metrical_levels[slot]
    end_slot = find_next_radical(grid, stream, slot)
    chord_fit = _classify_chord_fit(grid, slot, pitch)
    length_class = 0
    for edge in _LENGTH_EDGES:
        length_class += end_slot - slot > edge
    register = min(max((pitch - grid.center_pitches[stream] + 13) // 2, 0), 12)
    fit_bin = (_BASS_FIT if kind == BASS else _FIT) + 6 * int(level > 1) + chord_fit
    level_bin = _LEVEL + 3 * level + int(length_class > 0) + int(length_class > 2)
    next_pitch = _get_sounding_token(grid, stream, end_slot)
    resolution = 3 if next_pitch <= 0 else abs(_classify_motion(next_pitch - pitch) - 2)
    resolution_bin = _RESOLUTION + 4 * int(chord_fit >= _IN_SCALE) + resolution
    energy += _count_bin(_DEGREE + pitch % 12, weights, bin_counts)
    energy += _count_bin(_REGISTER + register, weights, bin_counts)
    energy += _count_bin(_DURATION + 7 * kind + length_class, weights, bin_counts)
    energy += _count_bin(fit_bin, weights, bin_counts)
    energy += _count_bin(level_bin, weights, bin_counts)
    energy += _count_bin(resolution_bin, weights, bin_counts)

    previous_pitch = _get_sounding_token(grid, stream, slot - 1)
    if previous_pitch <= 0:
        return energy
    previous_slot = grid.start_slots[stream][slot - 1]
    interval = pitch - previous_pitch
    size_class = _classify_interval_size(abs(interval))
    interval_bin = _INTERVAL + 17 * kind + 8 + (size_class if interval > 0 else -size_class)
    energy += _count_bin(interval_bin, weights, bin_counts)
    length_change = (end_slot - slot) - (slot - previous_slot)
    ratio_bin = _RATIO + int(length_change >= 0) + int(length_change > 0)
    energy += _count_bin(ratio_bin, weights, bin_counts)
    second_previous_pitch = _get_sounding_token(grid, stream, previous_slot - 1)
    if second_previous_pitch > 0:
        previous_motion = _classify_motion(previous_pitch - second_previous_pitch)
        contour_bin = _CONTOUR + 5 * previous_motion + _classify_motion(interval)
        energy += _count_bin(contour_bin, weights, bin_counts)
    return energy


def compute_variation_energy(
    grid: SlotGrid, stream: int, slot: int, weights: Any, bin_counts: Any
) -> Any:
    """Compute the energy of a note against the same slot of the phrase that its own varies."""
    phrase = grid.phrase_indices[slot]
    lag = VARIATION_LAGS[grid.lag_indices[stream][phrase]]
    if lag == 0:
        return 0.0
    source_slot = grid.phrase_starts[phrase - lag] + slot - grid.phrase_starts[phrase]
    source_token = grid.tokens[stream][source_slot]
    # No onset there, another pitch, or the same pitch.
    match_class = int(source_token > 0) + int(source_token == grid.tokens[stream][slot])
    is_drum = grid.stream_kinds[stream] == DRUM
    return _count_bin(_VARIATION + 3 * int(is_drum) + match_class, weights, bin_counts)


def compute_edge_energy(
    grid: SlotGrid, stream: int, phrase: int, weights: Any, bin_counts: Any
) -> Any:
    """Compute the energy of the variation edge of `phrase`. The first phrase has none."""
    if phrase == 0:
        return 0.0
    return _count_bin(_EDGE + grid.lag_indices[stream][phrase], weights, bin_counts)


def compute_diad_energy(
    grid: SlotGrid, stream: int, other_stream: int, slot: int, weights: Any, bin_counts: Any
) -> Any:
    """Compute the energy between the note that starts at `slot` and the note of `other_stream`."""
    pitch = grid.tokens[stream][slot]
    other_pitch = _get_sounding_token(grid, other_stream, slot)
    has_drum = grid.stream_kinds[stream] == DRUM or grid.stream_kinds[other_stream] == DRUM
    if other_pitch <= 0 or other_stream == stream or has_drum:
        return 0.0
    interval = abs(pitch - other_pitch) % 12
    is_weak = grid.metrical_levels[slot] > 1
    energy = _count_bin(_DIAD + 12 * int(is_weak) + interval, weights, bin_counts)
    if grid.upper_streams[stream] == other_stream:
        spacing = min(max((other_pitch - pitch + 5) // 3, 0), 8)
        energy += _count_bin(_SPACING + spacing, weights, bin_counts)
    previous_pitch = _get_sounding_token(grid, stream, slot - 1)
    other_previous_pitch = _get_sounding_token(grid, other_stream, slot - 1)
    if previous_pitch > 0 and other_previous_pitch > 0:
        product = (pitch - previous_pitch) * (other_pitch - other_previous_pitch)
        previous_interval = abs(previous_pitch - other_previous_pitch) % 12
        is_parallel = product > 0 and interval in (0, 7) and previous_interval == interval
        # Contrary, oblique, similar, or parallel fifths and octaves.
        motion = int(product >= 0) + int(product > 0) + int(is_parallel)
        energy += _count_bin(_MOTION + motion, weights, bin_counts)
    return energy


def compute_children_energy(
    grid: SlotGrid, stream: int, beat: int, weights: Any, bin_counts: Any
) -> Any:
    """Compute the energy of a beat's note count: the or-node of equation 7."""
    note_count = 0
    for slot in range(beat * SLOTS_PER_BEAT, (beat + 1) * SLOTS_PER_BEAT):
        note_count += grid.tokens[stream][slot] > 0
    return _count_bin(_CHILDREN + 5 * grid.stream_kinds[stream] + note_count, weights, bin_counts)


def compute_fullness_energy(grid: SlotGrid, beat: int, weights: Any, bin_counts: Any) -> Any:
    """Compute the energy of the number of chord tones that sound on `beat`."""
    slot = beat * SLOTS_PER_BEAT
    sounding_mask = tone_count = 0
    for stream in range(len(grid.stream_kinds)):
        pitch = _get_sounding_token(grid, stream, slot)
        if (
            pitch > 0
            and grid.stream_kinds[stream] != DRUM
            and (grid.chord_masks[slot] & ~sounding_mask) >> pitch % 12 & 1
        ):
            sounding_mask |= 1 << pitch % 12
            tone_count += 1
    return _count_bin(_FULLNESS + min(tone_count, 4), weights, bin_counts)


def compute_total_energy(grid: SlotGrid, weights: Any, bin_counts: Any) -> Any:
    """Compute the energy of the whole graph."""
    energy = 0.0
    stream_count = len(grid.stream_kinds)
    for beat in range(len(grid.metrical_levels) // SLOTS_PER_BEAT):
        energy += compute_fullness_energy(grid, beat, weights, bin_counts)
        for stream in range(stream_count):
            energy += compute_children_energy(grid, stream, beat, weights, bin_counts)
    for stream in range(stream_count):
        for phrase in range(len(grid.phrase_starts) - 1):
            energy += compute_edge_energy(grid, stream, phrase, weights, bin_counts)
        for slot in range(len(grid.metrical_levels)):
            if grid.tokens[stream][slot] > 0:
                energy += compute_radical_energy(grid, stream, slot, weights, bin_counts)
                for other_stream in range(stream_count):
                    energy += compute_diad_energy(
                        grid, stream, other_stream, slot, weights, bin_counts
                    )
    return energy


def compute_local_energy(
    grid: SlotGrid, stream: int, first_slot: int, last_slot: int, weights: Any, bin_counts: Any
) -> Any:
    """Sum every term that depends on a stream's tokens from `first_slot` to `last_slot`."""
    tokens = grid.tokens[stream]
    slot_count = len(grid.metrical_levels)
    energy = 0.0
    end_slot = find_next_radical(grid, stream, last_slot)
    # A radical's energy depends on the one after it and on the two before it.
    min_slot = grid.start_slots[stream][max(first_slot - 1, 0)]
    max_slot = slot_count - 1
    if end_slot < slot_count:
        max_slot = min(find_next_radical(grid, stream, end_slot), max_slot)
    for slot in range(min_slot, max_slot + 1):
        if tokens[slot] > 0:
            energy += compute_radical_energy(grid, stream, slot, weights, bin_counts)
    is_drum = grid.stream_kinds[stream] == DRUM
    diad_end_slot = first_slot if is_drum else min(end_slot + 1, slot_count)
    for slot in range(first_slot, diad_end_slot):
        for other_stream in range(len(grid.stream_kinds)):
            if tokens[slot] > 0:
                energy += compute_diad_energy(grid, stream, other_stream, slot, weights, bin_counts)
            if grid.tokens[other_stream][slot] > 0:
                energy += compute_diad_energy(grid, other_stream, stream, slot, weights, bin_counts)
        if slot % SLOTS_PER_BEAT == 0:
            energy += compute_fullness_energy(grid, slot // SLOTS_PER_BEAT, weights, bin_counts)
    for beat in range(first_slot // SLOTS_PER_BEAT, last_slot // SLOTS_PER_BEAT + 1):
        energy += compute_children_energy(grid, stream, beat, weights, bin_counts)
    for slot in range(first_slot, last_slot + 1):  # the later phrases that vary this one
        for source in range(max(grid.phrase_indices[slot] - 1, 0), grid.phrase_indices[slot] + 1):
            for index in range(1, len(VARIATION_LAGS)):
                phrase = source + VARIATION_LAGS[index]
                if (
                    phrase < len(grid.phrase_starts) - 1
                    and grid.lag_indices[stream][phrase] == index
                ):
                    varied_slot = grid.phrase_starts[phrase] + slot - grid.phrase_starts[source]
                    if (
                        max_slot < varied_slot < grid.phrase_starts[phrase + 1]
                        and tokens[varied_slot] > 0
                    ):
                        energy += compute_variation_energy(
                            grid, stream, varied_slot, weights, bin_counts
                        )
    return energy


JIT_FUNCTIONS = (
    _count_bin, find_next_radical, _get_sounding_token, _classify_chord_fit, _classify_drum,
    _classify_interval_size, _classify_motion, compute_radical_energy, compute_variation_energy,
    compute_edge_energy, compute_diad_energy, compute_children_energy, compute_fullness_energy,
    compute_total_energy, compute_local_energy,
)  # fmt: skip
