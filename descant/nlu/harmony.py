"""Parsing of chords, key and form."""

import re
from functools import partial
from typing import Any

from descant.errors import DescantError
from descant.nlu.negation import NEGATION
from descant.nlu.scanner import TextScanner
from descant.score.graph import SECTION_KIND_BY_WORD
from descant.score.theory import Key

_SIGN = r"(?:[#♯b♭]|[ -]?(?i:sharp|flat))"
_MODE = r"(?i:major|minor|maj|min)"
_CHORD = r"[A-G][#♯b♭]?(?:maj|min|dim|aug|sus|add|m|M|[°ø+]|[b#]?\d{1,2}){0,4}(?:/[A-G][#b]?)?"
_LOWERCASE_CHORD = r"[a-g][#b]?m?7?"
_TRIAD = r"[A-G][#♯b♭]? m(?:aj|in)or"
_NUMERAL = r"b?(?:VII|VI|IV|V|III|II|I|vii|vi|iv|v|iii|ii|i)(?:maj7|7|°)?"
_CHORD_SEPARATOR = r"(?:,? (?:and|then) | ?(?:[,|–—→]|->?) ?| )"
_CHURCH_MODE = "(?i:dorian|phrygian|lydian|mixolydian|locrian)"
_SECTION = (
    rf"(?:(?:pre|post)[ -]chorus|{'|'.join(sorted(SECTION_KIND_BY_WORD, key=len, reverse=True))})"
)
_END = r"(?![\w#♯♭'])"
_CHART_BAR = rf"(?:{_CHORD}|{_NUMERAL}|%)(?: (?:{_CHORD}|{_NUMERAL}))*"
#: Chords with bar lines, of which there are at least two.
_CHART = (
    rf"(?:\|+:? ?|(?<![\w#/])(?<!\bin ))(?:{_CHART_BAR} ?\| ?){{2,}}(?:{_CHART_BAR}{_END}"
    r"(?: ?:?\|+)?)?"
)
KEY = rf"\b[a-g]{_SIGN}? {_MODE}\b"
#: A key, or a capital that may be one, in a pattern that ignores case.
ANY_KEY = (
    rf"\b(?!(?-i:a) m..or (?:key|mode))"
    rf"(?:[a-g]{_SIGN}?[ -]?{_MODE}|(?-i:[A-G]{_SIGN}?m?(?! [a-z]+ (?:song|piece)))){_END}"
)
SCALE = r"(?i:harmonic|natural|melodic|pentatonic)"
_TONIC = rf"[A-Ga-g]{_SIGN}?"
_MINOR_ELSEWHERE = r"(?<!not )(?<!no )(?<!not a )(?<!not in a )\bminor(?:[ -](?:key|mode)|$|[,.])"
#: Other ways to word a key, each with the plain one.
_KEY_REWRITES = (
    (rf"\b({_TONIC})(?<!\ba) {SCALE} ({_MODE})\b", r"\1 \2"),
    (rf"\b((?i:in|of) a) {SCALE} ({_MODE})\b(?! key)", r"\1 \2"),
    (r"\b(?:(?:drone|pedal point) on|modulat\w+ from) (?=[A-G])", "in "),
    (rf"^(A {_MODE})(?= (?i:pentatonic|scale))", r"in \1,"),
    (rf"\b({_MODE})(?: key| mode| scale)? (?:of|on|in) ({_TONIC})(?<!\ba){_END}", r"in \2 \1"),
    (
        rf"((?:\b(?i:in|of) |^){_TONIC})(?<!\ba)(?:,? (?:but|and)|[,;]| -)? \(?(?:(?:in|make it) )?"
        rf"(?:(?-i:a|the) )?({_MODE}){_END}(?! (?:\d|chord|sev|third))",
        r"\1 \2",
    ),
)
_SOLFA = dict(zip(("do", "re", "mi", "fa", "sol", "la", "si"), "CDEFGAB", strict=True))
#: Tried in turn, with case mattering: "a minor" and "a" are mostly just English.
_KEY_PATTERNS = (
    rf"\b((?:[A-Gb-g]{_SIGN}? )?{_CHURCH_MODE})",
    rf"\b(?i:key(?:(?: of| is|:| =)? |[:=]))(?!a (?!{_MODE}|flat|sharp))"
    rf"([A-Ha-h]{_SIGN}?(?:[ -]?{_MODE}|m)?){_END}",
    rf"\b(?i:in) ([A-Za-z]{_SIGN}?[ -]?{_MODE}){_END}"
    r"(?<![Aa] m..or(?= (?:key|way|mode|scale|mood|tone)))",
    rf"(?<![\w'])((?:[B-Hb-h]{_SIGN}?|[Aa]{_SIGN})[ -]?{_MODE}){_END}",
    rf"(?<![\w'])([Aa] ?{_MODE})(?= ?(?:$|[,.;!)¦]|(?!1\b)\d|(?:at|with|and|please|pls|for)\b))",
    rf"(?<=[\w,] )(A {_MODE}){_END}",
    rf"\b(?i:in) ((?:[A-G]{_SIGN}?m?|[a-g]{_SIGN}m?|[a-g]m"
    rf"|[b-g](?= ?(?:$|[,;!]|\.(?! ?\d)|(?:at|with|and|please|for)\b)))){_END}(?!-| (?:hurry|&))",
    rf"(?:^|[,;/|] ?)([A-G]{_SIGN}?m|[A-G]{_SIGN})(?= ?(?:$|[,;/|@\d]))",
    rf"(?<![\w'])([B-G]m|[A-G]{_SIGN}m|[a-g][#♯♭]m){_END}",
)


def parse_harmony(scanner: TextScanner) -> dict[str, Any]:
    controls: dict[str, Any] = {}
    if chords := _parse_chords(scanner):
        controls["chords"] = " ".join(re.split(_CHORD_SEPARATOR, chords))
    if form := _parse_form(scanner):
        controls["form"] = form
    scanner.remaining = re.sub(
        rf"(?i)\b({'|'.join(_SOLFA)})(?={_SIGN}? {_MODE}\b)(?<!to do)(?<!you do)(?<!n't do)",
        lambda match: _SOLFA[match[1].lower()],
        scanner.remaining,
    )
    for pattern_to_rewrite, replacement in _KEY_REWRITES:
        scanner.remaining = re.sub(pattern_to_rewrite, replacement, scanner.remaining)
    scanner.consume(rf"{NEGATION} (?:in )?[a-g]{_SIGN}? {_MODE}\b")
    scanner.remaining = re.sub(
        rf"\b[A-G]{_SIGN} (?=clarinet|trumpet|sax|horn|cornet)", "", scanner.remaining
    )
    for pattern in _KEY_PATTERNS:
        if match := scanner.consume(pattern, 0):
            is_minor = re.fullmatch(_TONIC, match[1]) and scanner.find(_MINOR_ELSEWHERE)
            try:
                controls["key"] = str(Key.parse(f"{match[1]} minor" if is_minor else match[1]))
            except DescantError:
                controls["key"] = match[1]
            break
    return controls


def parse_chart(scanner: TextScanner) -> dict[str, str]:
    """Consume a chart with bar lines, which say how long each chord lasts."""
    match = scanner.consume(_CHART, 0)
    return {"chords": match[0].strip()} if match else {}


def normalize_chord_lists(scanner: TextScanner) -> None:
    """Rewrite "Am to F to C" and "between Am and E7" as chord lists."""
    start = r"(?<![\w#'/&-])(?<!\bin )(?<!key of )(?<![Kk]ey )(?<![Kk]ey: )"
    link = rf"(?:,? (?:to|into|and then|followed by|(?:and )?back to) |{_CHORD_SEPARATOR})"
    triad_list = rf"{start}{_TRIAD}(?:{link}{_TRIAD}){{2,}}"
    scanner.remaining = re.sub(
        triad_list, lambda match: re.sub(_TRIAD, _format_triad, match[0]), scanner.remaining
    )
    for symbol, series in (
        (_CHORD, rf"(?:{link}{_CHORD}{_END})+(?! {_MODE}|&|[ -](?:flat|sharp)|(?<=, A) [a-z])"),
        (_NUMERAL, rf"(?: to {_NUMERAL}{_END})+"),
        (_LOWERCASE_CHORD, rf"(?: to {_LOWERCASE_CHORD}{_END}){{2,}}"),
    ):
        scanner.remaining = re.sub(
            f"{start}{symbol}{series}", partial(_format_chord_list, link), scanner.remaining
        )


def _format_triad(triad: re.Match[str]) -> str:
    return triad[0].split()[0] + "m" * triad[0].endswith("minor")


def _format_chord_list(link: str, series: re.Match[str]) -> str:
    """Format `series` as a chord list, unless it is only the section letters A to C."""
    chords = re.split(link, series[0])
    return series[0] if set(chords) <= set("ABC") else f"chords {' '.join(chords)}"


def _parse_chords(scanner: TextScanner) -> str | None:
    min_repeat_count = 1 if scanner.find(r"\b(?:chords?|progression|changes|vamp)\b") else 2
    for symbol in (_CHORD, _NUMERAL):
        # In "in G, G D Em C" the first G is the key.
        series = rf"({symbol}(?:{_CHORD_SEPARATOR}{symbol}){{{min_repeat_count},}})"
        pattern = rf"(?<![\w#'/-])(?<!\bin )(?<!key of ){series}{_END}(?! {_MODE})"
        match = scanner.find(pattern, 0)
        if match and not re.fullmatch(r"A(?:\W+[A-C])+", match[1]):  # that is a form
            scanner.consume(pattern, 0)
            return match[1]
    labeled_match = scanner.consume(
        rf"\b(?:chords?|progression)(?: are| is|:)? ({_CHORD}"
        rf"(?:{_CHORD_SEPARATOR}{_CHORD}){{2,}}){_END}"
    )
    labeled_match = labeled_match or scanner.consume(
        rf"\b(?:(?:1|single) chord[,:]?(?: on| of)?|vamp(?:ing)? (?:on|over)) ({_CHORD}){_END}", 0
    )
    return labeled_match[1] if labeled_match else None


def _parse_form(scanner: TextScanner) -> str | None:
    if match := scanner.consume(
        rf"\b{_SECTION}(?:(?: ?\d)?(?: ?[,/>→-]+ ?| )(?:(?:then|and) )?{_SECTION}){{2,}}(?: \d)?\b"
    ):
        return " ".join(re.findall(_SECTION, match[0].lower()))
    has_label = scanner.find(r"\b(?:form|structure)")
    letters = (
        r"\b(A(?:[ -]?[A-E]){1,15})\b" if has_label else r"\b(?!ABBA|ACDC)(A(?:-?[A-C]){2,15})\b"
    )
    match = scanner.consume(letters, 0) or (
        scanner.consume(r"\b(a[ab][a-d]{1,8})\b") if has_label else None
    )
    return re.sub("[ -]", "", match[1]).upper() if match else None
