"""Fragments of one voice in ABC 2.1, read and written. The default unit length is an eighth."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import groupby, pairwise
from statistics import median

from descant.errors import DescantError
from descant.limits import MAX_BARS
from descant.score.notation.fragment import Fragment, FragmentNote
from descant.score.notation.note_names import (
    DEFAULT_CENTER_PITCH,
    LETTER_PITCH_CLASSES,
    is_note_names,
    parse_note_names,
)
from descant.score.notation.spelling import get_signature_alter, spell_pitch
from descant.score.theory import Key, Meter

UNIT_QUARTERS = Fraction(1, 2)
#: Text that is valid in both notations is ABC if its note names lie this far from the center.
_MAX_CENTER_DISTANCE = 17
_BARS_PER_LINE = 4
_LENGTH = r"\d{0,3}(?:/\d{1,3}|/{1,4})?"
_NOTE = rf"(\^\^|__|[=^_]?)([A-Ga-g])([,']*)({_LENGTH})(-?)"
_TOKEN = re.compile(
    r"^[ \t]*(?P<line_field>[H-Yw]):(?P<line_value>.*)$"
    r"|\[(?P<field>[A-Za-z]):(?P<value>[^\]]*)\]"
    r"|(?P<bar>(?::*\[?\|[|\]]*:*|::)(?: ?\[?[12](?![\d/]))?|\[[12])"
    rf"|(?P<chord>\[(?:{_NOTE}| )+\])(?P<chord_length>{_LENGTH})(?P<chord_tie>-?)"
    rf"|(?P<note>{_NOTE})"
    rf"|[zx](?P<rest>{_LENGTH})|Z(?P<rest_bars>\d{{0,4}})"
    r"|\((?P<tuplet>[2-9](?::\d?){0,1}(?::\d{0,3})?)"
    r"|(?P<broken>>{1,3}|<{1,3})"
    r'|(?P<ignored>[ \t\r]+|\n|%.*|"[^"]*"|![^!]*!|\{[^}]*\}|[().~HLMOPSTuv\\`y-])',
    re.M,
)
_ACCIDENTALS = {"^^": 2, "^": 1, "=": 0, "_": -1, "__": -2}
_ACCIDENTAL_SIGNS = {alter: sign for sign, alter in _ACCIDENTALS.items()}
_MODE_NAMES = {
    name[:3]: name
    for name in ("major", "minor", "dorian", "phrygian", "lydian", "mixolydian", "locrian")
} | {"": "major", "ion": "major", "m": "minor", "aeo": "minor"}
#: Lengths that one note head can show, in units, longest first.
_HEAD_LENGTHS = sorted(
    (Fraction(2) ** power * dots for power in range(-4, 4) for dots in (1, Fraction(3, 2))),
    reverse=True,
)


def parse_fragment(
    text: str, key: Key, meter: Meter, center_pitch: int = DEFAULT_CENTER_PITCH
) -> Fragment:
    """Parse ABC or note names. `key` and `meter` apply unless the ABC states its own.

    "E4 G4" is valid in both. Such text is note names unless it fills its bars as ABC, or its
    octaves are implausibly far from `center_pitch`.
    """
    if not is_note_names(text):
        return parse_abc(text, key, meter)
    named = parse_note_names(text, meter, center_pitch)
    if not named.notes:
        return named
    is_far = abs(median(note.pitch for note in named.notes) - center_pitch) > _MAX_CENTER_DISTANCE
    has_mixed_case = bool(re.search(r"(?<![#\w])[a-g]", text) and re.search("[A-G]", text))
    reader = _AbcReader(key, meter)
    try:
        abc = reader.read_text(text)
    except DescantError:
        if "|" in text and is_far and not re.search("[#:+]", text):
            raise
        return named
    is_full = [bar.length == bar.capacity for bar in reader.bars]
    has_whole_bars = "|" in text and any(is_full) and all(is_full[1:-1])
    has_flat = bool(re.search(r"\b[A-G]b", text))
    return abc if has_whole_bars or has_mixed_case or (is_far and not has_flat) else named


def parse_abc(text: str, key: Key, meter: Meter) -> Fragment:
    """Parse one voice. A short first bar is a pickup; other short bars end in a rest."""
    return _AbcReader(key, meter).read_text(text)


@dataclass
class _Symbol:
    """A note, chord or rest. `ties` maps each pitch to whether it is tied to the next symbol."""

    duration: Fraction
    ties: dict[int, bool]


@dataclass
class _Bar:
    capacity: Fraction
    symbols: list[_Symbol] = field(default_factory=list)

    @property
    def length(self) -> Fraction:
        return sum((symbol.duration for symbol in self.symbols), Fraction(0))


class _AbcReader:
    def __init__(self, key: Key, meter: Meter) -> None:
        self.key, self.meter, self.unit = key, meter, UNIT_QUARTERS
        self.bars: list[_Bar] = []
        self.symbols: list[_Symbol] = []
        self.accidentals: dict[str, int] = {}
        self.tied_pitches: dict[tuple[str, int], int] = {}
        self.next_factors: list[Fraction] = []  # from tuplets and broken rhythm
        self.repeat_start = 0
        self.first_ending: int | None = None
        self.has_bar_lines = False

    def read_text(self, text: str) -> Fragment:
        position = 0
        while position < len(text):
            if not (token := _TOKEN.match(text, position)):
                raise DescantError(
                    f"Cannot read the notes at {text[position : position + 12]!r}; expected ABC "
                    "like 'B2 B2 A2 G2 | A2 B2 d4', or note names like 'E4 G4 A4'."
                )
            self._read_token(token)
            position = token.end()
            if len(self.bars) > MAX_BARS:
                raise DescantError(f"The notes are longer than the limit of {MAX_BARS:,} bars.")
        self._close_bar()
        if not self.bars:
            raise DescantError(f"{text[:40]!r} contains no notes or rests.")
        return self._build_fragment()

    def _read_token(self, token: re.Match[str]) -> None:
        if name := token["line_field"] or token["field"]:
            self._read_field(name, (token["line_value"] or token["value"] or "").strip())
        elif token["bar"]:
            self._read_bar_line(token["bar"])
        elif token["note"] or token["chord"]:
            heads = re.findall(_NOTE, token["note"] or token["chord"])
            if heads:
                length = _parse_length(heads[0][3]) * _parse_length(token["chord_length"] or "")
                self._add_symbol(length, self._read_heads(heads, bool(token["chord_tie"])))
        elif token["rest"] is not None:
            self._add_symbol(_parse_length(token["rest"]), {})
        elif token["rest_bars"] is not None:
            for _ in range(int(token["rest_bars"] or 1)):
                self._close_bar()
                self.symbols.append(_Symbol(self.meter.quarters_per_bar, {}))
        elif token["tuplet"]:
            count, time, span = (*token["tuplet"].split(":"), "", "")[:3]
            default_time = 3 if int(count) in (2, 4, 8) else 2
            factor = Fraction(int(time or 0) or default_time, int(count))
            self.next_factors = [factor] * int(span or count)
        elif token["broken"] and self.symbols:
            shorter = Fraction(1, 2 ** len(token["broken"]))
            first = 2 - shorter if token["broken"][0] == ">" else shorter
            self.symbols[-1].duration *= first
            self.next_factors = self.next_factors or [Fraction(1)]
            self.next_factors[0] *= 2 - first

    def _read_field(self, name: str, value: str) -> None:
        value = value.partition("%")[0].strip()
        if name == "K":
            self.key = parse_key_field(value)
        elif name == "M":
            signature = {"C": "4/4", "C|": "2/2"}.get(value, value)
            if not (match := re.fullmatch(r"([1-9]\d{0,2})/(1|2|4|8|16|32|64)", signature)):
                raise DescantError(f"The field M:{value[:20]} is not a meter like M:3/4.")
            self.meter = Meter(int(match[1]), int(match[2]))
        elif name == "L":
            if not (match := re.fullmatch(r"1/([1-9]\d?)", value)):
                raise DescantError(f"The field L:{value[:20]} is not a unit length like L:1/8.")
            self.unit = Fraction(4, int(match[1]))
        elif name == "V" and (self.bars or self.symbols):
            raise DescantError(f"The field V:{value[:20]} starts a second voice; the limit is one.")

    def _read_bar_line(self, sign: str) -> None:
        self.has_bar_lines = True
        self._close_bar()
        if sign.startswith(":"):
            self.bars += self.bars[self.repeat_start : self.first_ending]
            self.repeat_start, self.first_ending = len(self.bars), None
        if sign.endswith(":"):
            self.repeat_start = len(self.bars)
        if sign.endswith("1"):
            self.first_ending = len(self.bars)

    def _read_heads(self, heads: list[tuple[str, ...]], is_tied: bool) -> dict[int, bool]:
        ties, tied_pitches = {}, {}
        for accidental, letter, marks, _, tie in heads:
            step = letter.upper()
            octave = 4 + letter.islower() + marks.count("'") - marks.count(",")
            if accidental:
                self.accidentals[step] = _ACCIDENTALS[accidental]
            alter = self.accidentals.get(step, get_signature_alter(step, self.key))
            pitch = 12 * (octave + 1) + LETTER_PITCH_CLASSES[step] + alter
            if not accidental:  # a tie carries its accidental over a bar line
                pitch = self.tied_pitches.get((step, octave), pitch)
            if not 0 <= pitch <= 127:
                raise DescantError(f"The note {letter}{marks[:9]} is outside MIDI's range.")
            ties[pitch] = is_tied or bool(tie)
            if ties[pitch]:
                tied_pitches[step, octave] = pitch
        self.tied_pitches = tied_pitches
        return ties

    def _add_symbol(self, length: Fraction, ties: dict[int, bool]) -> None:
        factor = self.next_factors.pop(0) if self.next_factors else 1
        self.symbols.append(_Symbol(length * self.unit * factor, ties))

    def _close_bar(self) -> None:
        if self.symbols:
            self.bars.append(_Bar(self.meter.quarters_per_bar, self.symbols))
        self.symbols, self.accidentals = [], {}

    def _build_fragment(self) -> Fragment:
        notes: list[FragmentNote] = []
        open_ties: dict[int, int] = {}  # the index in `notes` of each tied pitch
        first = self.bars[0]
        pickup = first.length if len(self.bars) > 1 and first.length < first.capacity else 0
        time = Fraction(0)
        for index, bar in enumerate(self.bars):
            if self.has_bar_lines and bar.length > bar.capacity:
                raise DescantError(
                    f"Bar {index + 1} of the notes lasts {float(bar.length):g} quarter notes; "
                    f"its meter has {float(bar.capacity):g}. In ABC, 'A' is an eighth note."
                )
            for symbol in bar.symbols:
                next_ties = {}
                for pitch, is_tied in symbol.ties.items():
                    note_index = open_ties.get(pitch, len(notes))
                    if note_index == len(notes):
                        notes.append(FragmentNote(time, pitch, Fraction(0)))
                    note = notes[note_index]
                    notes[note_index] = replace(note, duration=note.duration + symbol.duration)
                    if is_tied:
                        next_ties[pitch] = note_index
                open_ties = next_ties
                time += symbol.duration
            # The two halves of a bar that a repeat sign splits need no padding.
            is_split = any(
                bar.length + other.length == bar.capacity
                for other in self.bars[max(index - 1, 0) : index + 2]
                if other is not bar
            )
            if 0 < index < len(self.bars) - 1 and not is_split:
                time += bar.capacity - bar.length
        return Fragment(tuple(sorted(notes)), time, Fraction(pickup))


def _parse_length(text: str) -> Fraction:
    numerator, slash, denominator = text.partition("/")
    divisor = int(denominator) if denominator.isdigit() else 2 ** len(slash + denominator)
    if not divisor or not int(numerator or 1):
        raise DescantError(f"The note length {text!r} is not a positive fraction.")
    return Fraction(int(numerator or 1), divisor)


def parse_key_field(value: str) -> Key:
    value = re.sub(r"\w+=\S+|\b(?:treble|bass|alto|tenor)\b", "", value).strip()
    if value in ("", "none"):
        return Key.parse("C")
    match = re.fullmatch(r"([A-G][#b]?) ?([A-Za-z]*)", value)
    if not match or match[2].lower()[:3] not in _MODE_NAMES:
        raise DescantError(f"The field K:{value[:20]} is not a key like K:G or K:Em.")
    return Key.parse(f"{match[1]} {_MODE_NAMES[match[2].lower()[:3]]}")


@dataclass(frozen=True)
class AbcBar:
    """One bar to write. `length` is in quarter notes, and is short in a pickup."""

    length: Fraction
    meter: Meter
    key: Key


def format_key(key: Key) -> str:
    """Format `key` as the value of a K: field."""
    tonic, mode = str(key).split()
    return tonic + {"major": "", "minor": "m"}.get(mode, mode[:3])


def format_fragment(fragment: Fragment, bars: Sequence[AbcBar]) -> str:
    """Format `fragment` with the M:, L: and K: fields that `parse_fragment` reads back."""
    header = f"M:{bars[0].meter}\nL:1/8\nK:{format_key(bars[0].key)}\n"
    return header + format_voice(fragment, bars)


def format_voice(
    fragment: Fragment, bars: Sequence[AbcBar], chord_symbols: Mapping[Fraction, str] | None = None
) -> str:
    """Format the body of a voice for L:1/8. `chord_symbols` are keyed by their onsets."""
    pending = sorted(fragment.notes, reverse=True)
    sounding: list[FragmentNote] = []
    text, start = "", Fraction(0)
    for index, bar in enumerate(bars):
        end = start + bar.length
        sounding = [note for note in sounding if note.end > start]
        while pending and pending[-1].onset < end:
            sounding.append(pending.pop())
        if index and bar.meter != bars[index - 1].meter:
            text += f"[M:{bar.meter}] "
        if index and bar.key != bars[index - 1].key:
            text += f"[K:{format_key(bar.key)}] "
        alterations: dict[str, set[int]] = {}
        for note in sounding:
            if note.onset < start:  # a tie carries its accidental over the bar line
                step, alter, _ = spell_pitch(note.pitch, bars[index - 1].key, None)
                alterations.setdefault(step, {get_signature_alter(step, bar.key)}).add(alter)
        symbols = _format_bar(sounding, start, end, bar.key, alterations, chord_symbols or {})
        text += " ".join(symbols)
        text += " |\n" if (index + 1) % _BARS_PER_LINE == 0 else " | "
        start = end
    return text.rstrip()


def _format_bar(
    notes: list[FragmentNote],
    start: Fraction,
    end: Fraction,
    key: Key,
    alterations: dict[str, set[int]],
    chord_symbols: Mapping[Fraction, str],
) -> Iterator[str]:
    """Cut the bar at every onset and release, and tie the notes that continue over a cut."""
    times = {
        start,
        end,
        *chord_symbols,
        *(time for note in notes for time in (note.onset, note.end)),
    }
    slices = pairwise(sorted(time for time in times if start <= time <= end))
    for is_triplet, run in groupby(slices, lambda span: (span[1] - span[0]).denominator % 3 == 0):
        scale = Fraction(3, 2) if is_triplet else Fraction(1)
        symbols = []
        for time, stop in run:
            sounding = [note for note in notes if note.onset <= time < note.end]
            for length in _split_length((stop - time) * scale / UNIT_QUARTERS):
                label = f'"{chord_symbols[time]}"' if time in chord_symbols else ""
                time += length * UNIT_QUARTERS / scale
                heads = [
                    (_format_head(note.pitch, key, alterations), "-" if note.end > time else "")
                    for note in sorted(sounding, key=lambda note: note.pitch)
                ]
                symbols.append(label + _format_symbol(heads, length))
        if is_triplet:
            symbols[0] = ("(3" if len(symbols) == 3 else f"(3:2:{len(symbols)}") + symbols[0]
        yield from symbols


def _split_length(length: Fraction) -> Iterator[Fraction]:
    while length:
        head_length = next((option for option in _HEAD_LENGTHS if option <= length), length)
        yield head_length
        length -= head_length


def _format_head(pitch: int, key: Key, alterations: dict[str, set[int]]) -> str:
    """Readers disagree on whether an accidental reaches other octaves, so restate it."""
    step, alter, octave = spell_pitch(pitch, key, None)
    active_alterations = alterations.setdefault(step, {get_signature_alter(step, key)})
    active_alterations.add(alter)
    letter = step.lower() + "'" * (octave - 5) if octave > 4 else step + "," * (4 - octave)
    return letter if len(active_alterations) == 1 else _ACCIDENTAL_SIGNS[alter] + letter


def _format_symbol(heads: list[tuple[str, str]], length: Fraction) -> str:
    suffix = (
        "" if length == 1 else str(length).removeprefix("1") if length.numerator == 1 else length
    )
    if len(heads) > 1:
        return f"[{''.join(head + tie for head, tie in heads)}]{suffix}"
    head, tie = heads[0] if heads else ("z", "")
    return f"{head}{suffix}{tie}"
