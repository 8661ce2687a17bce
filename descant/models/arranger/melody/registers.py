"""The register in which an instrument plays a melody."""

import numpy as np

from descant.models.arranger.grooves import GUITAR_PROGRAMS
from descant.models.arranger.selection import get_groove
from descant.models.plan import Plan, Player

RANGE_POSITION = 0.56  # of an instrument's range, at which a verse lies
MAX_VERSE_PITCH = 73
MIN_VERSE_PITCH = 68
MIN_VERSE_HEADROOM_SEMITONES = 11
KEYBOARD_PITCH = 73
LEAD_GUITAR_PITCH = 70
FINGERSTYLE_PITCH = 65
MIN_FLOOR_SEMITONES = 7
#: Semitones by which a section of each kind lifts the melody.
LIFTS = {"chorus": 5, "bridge": 1, "solo": 4}
OTHER_THEME_LIFT = 3
MAX_FALL_SEMITONES, MAX_RISE_SEMITONES = 9, 12  # from the center
MIN_OWN_MELODY_PITCH = 62  # above the player's own left hand
MAX_COMFORTABLE_PITCH = 88  # on an instrument that is not a high one
FINGERSTYLE_RANGE = 59, 71  # within reach of the open chord shapes
#: Each piece lowers its melody by up to this many semitones, if its verse lies this high.
MAX_DROP, MIN_DROPPED_PITCH = 3, 71
#: A high lead leaves this many more semitones for inner voices.
ENSEMBLE_LIFT, MIN_LIFTED_MAX_PITCH = 3, 89
_REGISTER_STREAM = 23


def choose_theme_pitch(plan: Plan, section_index: int) -> float:
    """Choose the sounding pitch around which the theme of a section lies."""
    section, lead = plan.sections[section_index], plan.select_section(section_index).get_player(0)
    pitch = choose_melody_pitch(lead, section.kind, is_first_theme=section.letter == "A")
    if (register := get_groove(plan.spec).register) < 0:  # A restrained style also lifts less.
        pitch = (pitch + choose_melody_pitch(lead, "verse", is_first_theme=True)) / 2
    pitch += register
    harmonies = (player for player in plan.players if player.roles == ("harmony",))
    if any(player.instrument.max_polyphony == 1 for player in harmonies):
        return pitch + ENSEMBLE_LIFT * (lead.instrument.max_pitch >= MIN_LIFTED_MAX_PITCH)
    if len(lead.roles) == 1 and choose_melody_pitch(lead, "verse", True) >= MIN_DROPPED_PITCH:
        return pitch - np.random.default_rng([plan.spec.seed, _REGISTER_STREAM]).uniform(
            0, MAX_DROP
        )
    return pitch


def choose_melody_pitch(lead: Player, kind: str, is_first_theme: bool) -> float:
    """Choose the sounding pitch around which a theme of `kind` lies for `lead`."""
    low, high = lead.instrument.min_pitch, lead.instrument.max_pitch
    pitch = max(min(low + RANGE_POSITION * (high - low), MAX_VERSE_PITCH), MIN_VERSE_PITCH)
    if lead.program in GUITAR_PROGRAMS:
        pitch = LEAD_GUITAR_PITCH
    pitch = min(pitch, high - MIN_VERSE_HEADROOM_SEMITONES)
    lift: float = LIFTS.get(kind, 0 if is_first_theme else OTHER_THEME_LIFT)
    if len(lead.roles) > 1 and lead.program in GUITAR_PROGRAMS:
        pitch, lift = FINGERSTYLE_PITCH, lift / 2
    elif len(lead.roles) > 1:
        pitch = KEYBOARD_PITCH
    return max(pitch, low + MIN_FLOOR_SEMITONES) + lift


def choose_melody_range(lead: Player, center: float) -> range:
    """Choose the pitches that `lead` may use in a melody around `center`."""
    low, high = lead.instrument.min_pitch, lead.instrument.max_pitch
    if low < MIN_OWN_MELODY_PITCH:
        high = min(high, MAX_COMFORTABLE_PITCH)
    if len(lead.roles) > 1:
        is_guitar = lead.program in GUITAR_PROGRAMS
        low, high = FINGERSTYLE_RANGE if is_guitar else (max(low, MIN_OWN_MELODY_PITCH), high)
    middle = min(max(round(center), low), high)
    floor = min(middle - MAX_FALL_SEMITONES, high - 11)  # It has every pitch class.
    return range(max(low, floor), min(high, middle + MAX_RISE_SEMITONES) + 1)
