"""Chord charts: "| Em | C | G D |", or "Am F C G" for one chord per bar."""

import re
from math import ceil

from descant.errors import DescantError
from descant.limits import MAX_BARS
from descant.score.theory import Chord, Key, Meter

#: The chords of each bar.
type Chart = tuple[tuple[Chord, ...], ...]

#: A hyphen separates two chords, but directly after one, as in "A- D-7", it means minor.
_SEPARATOR = re.compile(r"->|(?<=\s)-|-(?=[A-Za-z#])|[,–—→>]")
_BAR_LINE = re.compile(r"(:?\|+:?|\n)")
_NUMERAL = re.compile("[b#]?[IViv]")
_REPEAT_BAR, _HOLD_SIGNS = "%", ("/", ".")


def parse_chart(text: str, key: Key) -> Chart:
    """Parse chord symbols, or Roman numerals in `key`.

    "%" repeats a bar, "/" gives the previous chord another share, and "|: :|" plays bars twice.
    """
    bars: list[tuple[Chord, ...]] = []
    repeat_start = 0
    has_numerals = is_numeral_chart(text)
    for segment in _BAR_LINE.split(text if "|" in text else "|".join(_split_symbols(text))):
        if _BAR_LINE.fullmatch(segment):
            if segment.startswith(":"):
                bars += bars[repeat_start:]
            if ":" in segment:
                repeat_start = len(bars)
        elif (symbols := _split_symbols(segment)) == [_REPEAT_BAR] and bars:
            bars.append(bars[-1])
        elif symbols:
            chords = list(bars[-1][-1:]) if bars else []
            for symbol in symbols:
                if symbol in _HOLD_SIGNS and chords:
                    chords.append(chords[-1])
                else:
                    chords.append(
                        Chord.from_numeral(symbol, key) if has_numerals else Chord.parse(symbol)
                    )
            bars.append(tuple(chords[-len(symbols) :]))
        if len(bars) > MAX_BARS:
            raise DescantError(f"The chart is longer than the limit of {MAX_BARS:,} bars.")
    if not bars:
        raise DescantError(
            f"{text!r} holds no chords; write them like 'Am F C G' or '| Am F | G |'."
        )
    return tuple(bars)


def is_numeral_chart(text: str) -> bool:
    """Return whether every chord of `text` is a Roman numeral."""
    symbols = _split_symbols(_BAR_LINE.sub(" ", text))
    chords = [symbol for symbol in symbols if symbol not in (_REPEAT_BAR, *_HOLD_SIGNS)]
    return bool(chords) and all(_NUMERAL.match(symbol) for symbol in chords)


def assign_chords_to_beats(chords: tuple[Chord, ...], meter: Meter) -> list[Chord]:
    """Return the chord on each felt beat of a bar that `chords` share equally.

    A change that would fall inside a beat waits for the next one.
    """
    beat_count = ceil(meter.beats_per_bar)
    if len(chords) > beat_count:
        raise DescantError(
            f"A bar of {meter} has {len(chords)} chords; the maximum is {beat_count}, one per beat."
        )
    return [chords[beat * len(chords) // beat_count] for beat in range(beat_count)]


def _split_symbols(text: str) -> list[str]:
    return _SEPARATOR.sub(" ", text).split()
