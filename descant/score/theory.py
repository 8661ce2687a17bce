"""Keys, meters and chords, and their text forms. Pitch classes count from C = 0."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from descant.errors import DescantError

_LETTER_PITCH_CLASSES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
WHITE_KEYS = frozenset(_LETTER_PITCH_CLASSES.values())
_LETTERS_BY_FIFTHS = "FCGDAEB"
_NOTE_NAME_PATTERN = r"([A-Ga-g])((?:[ -]?(?i:sharp|flat))|[#♯b♭]?)"
_SHARP_NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_FLAT_NAMES = ("C", "Db", "D", "Eb", "E", "F", "Gb", "G", "Ab", "A", "Bb", "B")
_MAJOR_TONIC_NAMES = ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
_MINOR_TONIC_NAMES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "G#", "A", "Bb", "B")
_NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII")
_MAJOR_SCALE = (0, 2, 4, 5, 7, 9, 11)
_TRIAD_QUALITIES = {(4, 7): "", (3, 7): "m", (3, 6): "dim"}
MAX_SIGNATURE_ACCIDENTALS = 7
#: Fifths from the major tonic of a key signature up to the tonic of each mode.
MODE_FIFTHS = {
    "major": 0, "minor": 3, "dorian": 2, "phrygian": 4, "lydian": -1, "mixolydian": 1, "locrian": 5,
}  # fmt: skip
_MINOR_MODES = ("minor", "dorian", "phrygian", "locrian")
_MODE_ALIASES = {
    "": "major", "M": "major", "m": "minor", "ionian": "major", "ion": "major", "aeolian": "minor",
    "aeo": "minor", "natural minor": "minor",
    **{alias: mode for mode in MODE_FIFTHS for alias in (mode, mode[:3])},
}  # fmt: skip

#: Semitones above the root, by chord symbol.
CHORD_QUALITIES: dict[str, tuple[int, ...]] = {
    "": (0, 4, 7),
    "m": (0, 3, 7),
    "7": (0, 4, 7, 10),
    "maj7": (0, 4, 7, 11),
    "m7": (0, 3, 7, 10),
    "dim": (0, 3, 6),
    "m7b5": (0, 3, 6, 10),
    "sus4": (0, 5, 7),
    "sus2": (0, 2, 7),
    "aug": (0, 4, 8),
    "dim7": (0, 3, 6, 9),
    "6": (0, 4, 7, 9),
    "m6": (0, 3, 7, 9),
    "5": (0, 7),
    "add9": (0, 2, 4, 7),
    "madd9": (0, 2, 3, 7),
    "7sus4": (0, 5, 7, 10),
    "9": (0, 2, 4, 7, 10),
    "maj9": (0, 2, 4, 7, 11),
    "m9": (0, 2, 3, 7, 10),
    "mmaj7": (0, 3, 7, 11),
    "7b9": (0, 1, 4, 7, 10),
    "7#9": (0, 3, 4, 7, 10),
    "11": (0, 2, 5, 7, 10),
    "m11": (0, 3, 5, 7, 10),
    "13": (0, 4, 7, 9, 10),
}
_QUALITY_ALIASES = {
    "M": "", "maj": "", "min": "m", "-": "m", "M7": "maj7", "Maj7": "maj7", "Δ": "maj7",
    "Δ7": "maj7", "min7": "m7", "-7": "m7", "°": "dim", "o": "dim", "°7": "dim7", "o7": "dim7",
    "ø": "m7b5", "ø7": "m7b5", "sus": "sus4", "+": "aug", "2": "sus2", "7sus": "7sus4",
    "M9": "maj9", "min9": "m9", "min6": "m6", "mM7": "mmaj7", "dom7": "7",
}  # fmt: skip


def _parse_accidental(accidental: str) -> int:
    accidental = accidental.strip(" -").lower()
    if not accidental:
        return 0
    return 1 if accidental in ("#", "♯", "sharp") else -1


def _parse_pitch_class(letter: str, accidental: str) -> int:
    return (_LETTER_PITCH_CLASSES[letter.upper()] + _parse_accidental(accidental)) % 12


@dataclass(frozen=True)
class Key:
    """A key signature (`sharps`, negative for flats) and a mode.

    `is_minor` is the quality of the tonic's third. `church_mode` is None for major and minor.
    """

    sharps: int
    is_minor: bool
    church_mode: str | None = None

    @classmethod
    def from_tonic(cls, tonic: int, is_minor: bool) -> Self:
        """Build the major or minor key on the pitch class `tonic`, in its usual spelling."""
        name = (_MINOR_TONIC_NAMES if is_minor else _MAJOR_TONIC_NAMES)[tonic % 12]
        return cls._from_spelling(name[0], name[1:], "minor" if is_minor else "major")

    @classmethod
    def from_mode(cls, tonic: int, mode: str) -> Self:
        """Build the key in any of `MODE_FIFTHS` on the pitch class `tonic`."""
        if mode in ("major", "minor"):
            return cls.from_tonic(tonic, mode == "minor")
        relative_major = cls.from_tonic(tonic - 7 * MODE_FIFTHS[mode], False)
        return cls(relative_major.sharps, mode in _MINOR_MODES, mode)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse "F# minor", "Bbm", "e flat major", "D dorian" or a bare tonic, which is major."""
        match = re.fullmatch(_NOTE_NAME_PATTERN + r"[ _:-]*(.*?)(?i: mode)?", text.strip())
        mode = match and (_MODE_ALIASES.get(match[3]) or _MODE_ALIASES.get(match[3].lower()))
        if not (match and mode):
            raise DescantError(
                f"{text!r} is not a key; expected a tonic and one of {', '.join(MODE_FIFTHS)}, "
                "like 'Bb major'."
            )
        key = cls._from_spelling(match[1], match[2], mode)
        if abs(key.sharps) > MAX_SIGNATURE_ACCIDENTALS:
            return cls.from_mode(key.tonic, mode)
        return key

    @classmethod
    def _from_spelling(cls, letter: str, accidental: str, mode: str) -> Self:
        tonic_fifths = _LETTERS_BY_FIFTHS.index(letter.upper()) - 1
        sharps = tonic_fifths + 7 * _parse_accidental(accidental) - MODE_FIFTHS[mode]
        return cls(sharps, mode in _MINOR_MODES, None if mode in ("major", "minor") else mode)

    @property
    def mode(self) -> str:
        """One of `MODE_FIFTHS`."""
        return self.church_mode or ("minor" if self.is_minor else "major")

    @property
    def tonic(self) -> int:
        return 7 * (self.sharps + MODE_FIFTHS[self.mode]) % 12

    @property
    def shift(self) -> int:
        """Semitones, -5 to 6, to this key from the key of the same mode on the white keys."""
        return (7 * self.sharps + 5) % 12 - 5

    @property
    def scale(self) -> tuple[int, ...]:
        """Semitones from the tonic to each of the seven degrees."""
        return tuple(sorted((step + self.shift - self.tonic) % 12 for step in _MAJOR_SCALE))

    def contains(self, pitch_class: int) -> bool:
        """Return whether `pitch_class` is in the key's scale."""
        return (pitch_class - self.shift) % 12 in WHITE_KEYS

    def transpose(self, semitones: int) -> Key:
        """Return the key of the same mode `semitones` higher."""
        return Key.from_mode(self.tonic + semitones, self.mode) if semitones % 12 else self

    def build_triad(self, degree: int) -> Chord:
        """Build the diatonic triad on `degree`, which counts from 0 at the tonic."""
        root, third, fifth = (self.scale[(degree + step) % 7] for step in (0, 2, 4))
        quality = _TRIAD_QUALITIES[(third - root) % 12, (fifth - root) % 12]
        return Chord((self.tonic + root) % 12, quality)

    def __str__(self) -> str:
        accidental_index, letter_index = divmod(self.sharps + 1 + MODE_FIFTHS[self.mode], 7)
        accidental = ("", "#", "b")[accidental_index]
        return f"{_LETTERS_BY_FIFTHS[letter_index]}{accidental} {self.mode}"


@dataclass(frozen=True)
class Meter:
    """A time signature. The felt beat is a dotted quarter in 6/8, 9/8 and 12/8, else a quarter."""

    numerator: int = 4
    denominator: int = 4

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,2})\s*/\s*(2|4|8)", text.strip())
        if not match or not 2 <= int(match[1]) <= 12:
            raise DescantError(
                f"{text!r} is not a supported meter; expected 2 to 12 over 2, 4 or 8, like 3/4."
            )
        return cls(int(match[1]), int(match[2]))

    @property
    def is_compound(self) -> bool:
        return self.denominator == 8 and self.numerator in (6, 9, 12)

    @property
    def quarters_per_bar(self) -> Fraction:
        """Quarter notes in a bar."""
        return Fraction(4 * self.numerator, self.denominator)

    @property
    def quarters_per_beat(self) -> Fraction:
        """Quarter notes in the felt beat."""
        return Fraction(3, 2) if self.is_compound else Fraction(1)

    @property
    def beats_per_bar(self) -> Fraction:
        """Felt beats in a bar."""
        return self.quarters_per_bar / self.quarters_per_beat

    def __str__(self) -> str:
        return f"{self.numerator}/{self.denominator}"


@dataclass(frozen=True)
class Chord:
    """A root, a quality from `CHORD_QUALITIES` and, for a slash chord, a bass pitch class."""

    root: int
    quality: str = ""
    bass: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(
            rf"{_NOTE_NAME_PATTERN}([^/]*)(?:/{_NOTE_NAME_PATTERN})?", text.strip()
        )
        quality = re.sub("[()]", "", match[3]).replace("♭", "b") if match else "?"
        quality = _QUALITY_ALIASES.get(quality, quality)
        if not match or quality not in CHORD_QUALITIES:
            raise DescantError(f"{text!r} is not a known chord; expected one like Am or G7.")
        bass = _parse_pitch_class(match[4], match[5]) if match[4] else None
        return cls(_parse_pitch_class(match[1], match[2]), quality, bass)

    @classmethod
    def from_numeral(cls, text: str, key: Key) -> Self:
        """Parse "V7", "vi" or "bVII". Lower case is minor; a flat is from the major scale."""
        match = re.fullmatch(
            r"([b#]?)(VII|VI|IV|V|III|II|I|vii|vi|iv|v|iii|ii|i)([^IViv]*|dim7?)", text
        )
        if not match:
            raise DescantError(f"{text!r} is not a known chord; expected one like Am or V7.")
        accidental, numeral, quality = match.groups()
        scale = _MAJOR_SCALE if accidental else key.scale
        interval = scale[_NUMERALS.index(numeral.upper())] + _parse_accidental(accidental)
        if numeral.islower() and not quality.startswith(("°", "o", "ø", "dim", "m")):
            quality = "m" + quality
        return cls.parse(_SHARP_NAMES[(key.tonic + interval) % 12] + quality)

    @property
    def pitch_classes(self) -> tuple[int, ...]:
        return tuple((self.root + step) % 12 for step in CHORD_QUALITIES[self.quality])

    @property
    def is_minor(self) -> bool | None:
        """Whether its third is minor, or None if it has no third."""
        steps = CHORD_QUALITIES[self.quality]
        if 4 in steps:
            return False
        return True if 3 in steps else None

    def transpose(self, semitones: int) -> Chord:
        bass = None if self.bass is None else (self.bass + semitones) % 12
        return Chord((self.root + semitones) % 12, self.quality, bass)

    def format_symbol(self, key: Key) -> str:
        """Format the chord symbol with the sharps or flats that suit `key`."""

        def format_note_name(pitch_class: int) -> str:
            # Twelve steps of the circle of fifths: Db to F# in C major, Eb to G# in A minor.
            flattest = key.sharps - (3 if key.is_minor else 5)
            fifths = (7 * pitch_class - flattest) % 12 + flattest
            return (_SHARP_NAMES if fifths > 0 else _FLAT_NAMES)[pitch_class]

        slash = "" if self.bass is None else f"/{format_note_name(self.bass)}"
        return format_note_name(self.root) + self.quality + slash
