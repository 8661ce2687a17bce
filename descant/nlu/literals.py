"""Exact parsers for the chords, notes and quoted text in a slot."""

import re

_NOTE_NAME = (
    r"(?<![\w'#])(?:(middle|high|low) )?([A-Ga-g])(#|♯|b|♭|[ -]sharp|[ -]flat)?(\d)?(?![\w'#])"
)
_TIMED_NOTE = r"[A-G][#b]?\d(?::\d+(?:\.\d+)?)?"
#: Two or more note names with octaves, each with any duration, as in "C4:2 G4".
NOTE_SEQUENCE = rf"\b{_TIMED_NOTE}(?:,? {_TIMED_NOTE})+"
_ACCIDENTALS = {"♯": "#", "sharp": "#", "♭": "b", "flat": "b"}
_OCTAVE_WORDS = {"middle": "4", "high": "5", "low": "3"}
_SPLIT_BAR = r"(?i)(?:two|2) beats of (.+?),? (?:and )?(?:then )?(?:two|2) (?:beats )?of (.+)"
_CHORD_WORDS = (
    (r"(?<=[A-G])[ -]sharp", "#"),
    (r"(?<=[A-G])[ -]flat", "b"),
    (r" (?:major|maj) ?(?=[79])", "maj"),
    (r" (?:minor|min)\b ?(?=\d)| (?:minor|min)\b", "m"),
    (r" (?:major|maj)\b", ""),
    (r" diminished\b", "dim"),
    (r" augmented\b", "aug"),
    (r",? (?:and then|and|then|to|into) ", " "),
)


def parse_pitches(text: str) -> list[str]:
    """Parse the note names in `text`, as "F#4" or, without an octave, "F#"."""
    text = re.sub(r"\ban? (?=[A-Ga-g]|high|low|middle)", "", text)
    pitches = []
    for register, letter, accidental, octave in re.findall(_NOTE_NAME, text):
        sign = _ACCIDENTALS.get(accidental.strip(" -"), accidental)
        pitches.append(f"{letter.upper()}{sign}{octave or _OCTAVE_WORDS.get(register, '')}")
    return pitches


def normalize_chart(text: str) -> str:
    """Write chords that are spelled in words or in lower case as symbols."""
    text = re.sub(r"^an? (?=[A-G]\S*(?: (?:major|minor|chord))*\W*$)| chord\W*$", "", text)
    if match := re.fullmatch(_SPLIT_BAR, text.strip(" .")):
        return f"| {normalize_chart(match[1])} {normalize_chart(match[2])} |"
    text = re.sub(
        r"(?<![\w#])(?!and\b|b[IViv]|flat|dim|aug)[a-g]", lambda match: match[0].upper(), text
    )
    for pattern, replacement in _CHORD_WORDS:
        text = re.sub(pattern, replacement, text)
    return text.strip(" .,;:")


def normalize_notes(text: str) -> str:
    """Normalize a list of note names with octaves; return anything else, such as ABC, as it is."""
    text = strip_quotes(text)
    if re.fullmatch(r"(?:[A-Ga-g][#b]?\d[ ,-]*)+", text) and (
        "," in text or "-" in text or text.islower()
    ):
        return " ".join(parse_pitches(text.replace("-", " ")))
    return text


def strip_quotes(text: str) -> str:
    return text.strip(' "“”`').removeprefix("'").removesuffix("'").strip()


def find_lyrics(source: str, tagged_text: str) -> str:
    """Find the lyrics in `source`: in quotes, else after a colon, else the `tagged_text`."""
    after_colon = source.partition(": ")[2]
    text = after_colon if tagged_text in after_colon else tagged_text
    return find_quoted_text(source) or strip_quotes(text)


def find_quoted_text(text: str) -> str | None:
    """Find the text between the outermost quotation marks."""
    match = re.search(r"[\"“](.+)[\"”]|(?<!\w)'(.+)'(?!\w)", text)
    return (match[1] or match[2]).strip() if match else None
