"""The hands of a keyboard that has a track for each."""

import re
from itertools import pairwise
from typing import Literal

from descant.score.piece import Part, Piece

type Hand = Literal["left", "right"]

KEYBOARD_PROGRAMS = frozenset((*range(8), *range(16, 22), 46))
_HAND_NAMES: dict[Hand, re.Pattern[str]] = {
    "left": re.compile(r"(?i)left|\bl\.?h\b|\bl$|link[se]|gauche|izquierda|sinistra|lower|左"),
    "right": re.compile(
        r"(?i)(?<![bp])right|\br\.?h\b|\br$|recht[se]|droite|derecha|destra|upper|右"
    ),
}
#: The least distance in semitones between the mean pitches of two hands. Named tracks that are
#: closer are the left and right of a stereo pair.
_MIN_HAND_DISTANCE, _MIN_NAMED_HAND_DISTANCE = 7, 3


def find_hands(piece: Piece) -> dict[int, Hand]:
    """Find the parts that are one hand of a keyboard, by index. A pair's indices are adjacent."""
    hands: dict[int, Hand] = {}
    for (index, first), (_, second) in pairwise(enumerate(piece.parts)):
        if index not in hands and (order := _order_hands(first, second)):
            hands[index], hands[index + 1] = order
    return hands


def _order_hands(first: Part, second: Part) -> tuple[Hand, Hand] | None:
    for part in first, second:
        if part.is_drum or part.program not in KEYBOARD_PROGRAMS or not len(part.notes):
            return None
    if first.program != second.program:
        return None
    lower, upper = sorted((first, second), key=lambda part: part.notes["pitch"].mean())
    distance = upper.notes["pitch"].mean() - lower.notes["pitch"].mean()
    if _HAND_NAMES["left"].search(lower.name) and _HAND_NAMES["right"].search(upper.name):
        is_pair = distance >= _MIN_NAMED_HAND_DISTANCE
    else:
        is_one_channel = (first.port, first.channel) == (second.port, second.channel)
        has_one_name = first.name == second.name or (is_one_channel and not second.name)
        is_pair = first.track != second.track and has_one_name and distance >= _MIN_HAND_DISTANCE
    if not is_pair:
        return None
    return ("right", "left") if first is upper else ("left", "right")
