"""Names of the pieces of a drum kit."""

import re

_NAME_PATTERNS = {
    "hi-hat": r"(?:hi|high)[ -]?hats?(?: cymbals?)?|hats(?! off)",
    "crash": r"crash cymbals?|cymbal crash(?:es)?|(?<=the )crash",
    "ride": r"ride cymbals?",
    "cymbals": r"cymbals?",
    "snare": r"snares?(?: drums?)?",
    "toms": r"tom[ -]toms?|toms",
    "kick": r"(?:double[ -])?(?:kick|bass)[ -]drums?"
    r"|(?:(?<=\bno )|(?<=without )|(?<=the )|(?<=more )|(?<=less ))"
    r"kicks?(?![ -]?off)|kick(?= (?:and|&|\+) (?:snare|bass|hi|hat)| is| too|\W*$)(?<!a kick)",
    "claps": r"(?:hand ?)?claps",
    "cowbell": r"cowbells?",
    "tambourine": r"tambourines?",
    "shaker": r"shakers?|maracas",
}
KIT_PIECE = rf"\b(?:{'|'.join(_NAME_PATTERNS.values())})\b"


def find_kit_piece(word: str) -> str | None:
    """Find the canonical name of the kit piece that `word` names."""
    word = word.lower()
    matching_names = (
        name
        for name, pattern in _NAME_PATTERNS.items()
        if re.fullmatch(f"{name}s?|{pattern}", word)
    )
    return next(matching_names, None)


def get_drum_names(piece: str) -> tuple[str, ...]:
    """Return the names of `piece` in `score.lines.DRUMS`."""
    return ("hi-hat", "crash", "ride") if piece == "cymbals" else (piece,)
