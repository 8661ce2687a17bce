"""The words that the arguments of an amendment accept, shared with the English parser."""

from descant.score.lines import LEFT_HAND, RIGHT_HAND
from descant.score.piece import ROLES

BACK = "back"
#: The directions that change the number or order of bars.
REARRANGING = ("longer", "shorter", "repeat", "drop", "move")
DIRECTIONS = (
    "rewrite", "calmer", "busier", "simpler", "happier", "sadder", "higher", "lower", "louder",
    "softer", "faster", "slower", "swung", "straight", "quantise", "humanise", "fade in",
    "fade out", "crescendo", "diminuendo", "accelerando", "ritardando", "major", "minor",
    "my taste", "accompany", "reharmonise", BACK, *REARRANGING,
)  # fmt: skip
#: The roles that each word selects.
ROLE_WORDS = {
    "melody": ("melody",), "tune": ("melody",), "lead": ("melody",), "topline": ("melody",),
    "bass": ("bass",), "bassline": ("bass",), "bass line": ("bass",), "drums": ("drums",),
    "harmony": ("harmony",), "chords": ("harmony", "pad"), "pad": ("pad",), "counter": ("counter",),
    "countermelody": ("counter",), "rhythm section": ("bass", "drums"),
    "everything": ROLES,
    **dict.fromkeys(("accompaniment", "backing", "band"), ROLES[1:]),
}  # fmt: skip
HANDS = (RIGHT_HAND, LEFT_HAND)
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1, "final": -1}
#: The items of `keep` that are neither parts nor bars.
ASPECTS = ("tempo", "key", "length", "meter", "mood")
#: As an item of `keep` in `set_tempo`: scale the tempo changes in the scope, not flatten them.
RUBATO = "rubato"
#: A regular expression for some of a section's bars.
PORTION = (
    r"(?:first|last|final) (?:\d{1,4} )?(?:bar|measure)s?|(?:first|second|last) half|start"
    r"|beginning|end|(?:bar|measure)s? \d{1,4}(?: ?(?:-|to) ?\d{1,4})?"
)
