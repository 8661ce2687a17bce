"""Parsing of meter, tempo, length and seed."""

import re
from typing import Any

from descant.nlu.negation import NEGATION
from descant.nlu.scanner import TextScanner

_NUMBER = r"(?<![\w.:])(-?\d{1,12}(?:\.\d+)?)"
_EACH = r"(?:per |a |each |every |to the |in (?:1|a) |/ ?)?"
RATE = rf"(?:-?ish )?(?:b\.?p\.?m|spm|(?:beat|step|pace)s? ?{_EACH}min(?:ute)?)\b"
_STRIDES = r"strides? ?(?:per |a |/ ?)min(?:ute)?\b"
_PER_FOOT = r"(?:on |for |with )?(?:each|per|a|one|1) (?:foot|leg|side)\b"
_ONE_FOOT = rf"(?:{RATE}|cadence),? \(?{_PER_FOOT}|steps {_PER_FOOT} {_EACH}min(?:ute)?\b"
_PER_SECOND = r"(?:step|beat|pace)s? ?(?:per |a |each |every |/ ?)sec(?:ond)?\b"
#: Units of a pace that is not yet steps a minute.
OTHER_PACES = rf"{_STRIDES}|{_ONE_FOOT}|(?=step|pace){_PER_SECOND}"
_USUALLY = (
    r"(?: (?:is|was|sits|of|at|usually|normally|typically|generally|currently|now|about|around))*"
)
_RPM = (
    r"(?<!\b33)(?<!\b45)(?<!\b78)[ -]?(?:rpm|rev(?:olution)?s (?:per|a) min(?:ute)?)\b"  # no record
)
#: A pace to move at.
CADENCE = rf"\d[ -]?(?:{OTHER_PACES}|cadence\b)|\d{_RPM}|\bcadence{_USUALLY}:? ?\d\d"
_MAX_STRIDES_PER_MINUTE = 110
_VALUE_PREFIX = r"(?:(?:of|is|at|to|around|about|roughly|like|should be|[=:~≈@]) ?)*"
_FINAL_TEMPO = r"¦ +[a-z-]{4,} ([6-9]\d|1\d\d)$"
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "d": 86_400}
_TIME_UNIT = r"(?:hours?|hrs?|minutes?|mintues?|mins?|seconds?|secs?)"
NAMED_METERS = {
    "common time": "4/4",
    "cut time": "2/2",
    "waltz time": "3/4",
    "triple time": "3/4",
    "alla breve": "2/2",
}
_REWRITES = (
    (r"(?<=\d),(?=\d{3}\b)", ""),
    (r"(?<=[a-z]):(?=\d)", ": "),
    (r"(?<=\d) / (?=\d+ (?:bar|measure|sec|min|bpm))", " , "),
    (r"(?<=\d) mm\b", " bars"),
    (r"(?<=\d\d) times (?:a|per) minute", " bpm"),
    (r"\d+ ?bpm(?:\W+(?:no|wait|sorry|actually|i mean|make that))+\W+(\d+)\b(?! ?\w)", r"\1 bpm"),
    (rf"(?<!\d)(?<!\d )\b(bars|measures|{_TIME_UNIT}) ?[=:] ?(\d+)\b(?![:/]| ?bpm)", r"\2 \1"),
    (rf"(?<=\d),(?=\d[ -]?{_TIME_UNIT})", "."),
    (rf"{NEGATION} (?:in )?(?:4/4|common time)", "in 3/4"),
    (rf"(?!hold){NEGATION} (?:in |at )?\d+(?:/\d+| ?bpm)", ""),
    (rf"\bcadence{_USUALLY} (?=\d)", "cadence "),
    (rf"\bcadence (\d+)(?= {_PER_FOOT})", r"\1 spm"),
    (rf"(?<=\d\d)(?:[ -]?cadence\b(?! ?[=:]? ?\d{{2,3}}\b(?! ?[a-z]))|{_RPM})", " spm"),
    (r"\b(\d+) and a half (?=steps|beats)", r"\1.5 "),
    (rf"\b(\d+)[ -]and[ -](?:a[ -])?half[ -]({_TIME_UNIT})", r"\1.5 \2"),
    (r"\b(?:3 quarters|3/4) of a minute", "45 seconds"),
    (r"\bhalf[ -](?:an?[ -]|of an? )?(minute|hour|min\b)", r"0.5 \1"),
    (r"\b(?:a )?quarter of an hour", "15 minutes"),
    (r"\b(\d+)['′] ?([0-5]\d)(?:\"|″|'')", r"\1:\2"),
    (r"(?<![\w:]):([0-5]\d)\b", r"0:\1"),
    (r"(?<=\d)½|(?<=\d) 1/2(?= ?min)", ".5"),
    (r"\ba few (minutes)", r"3 \1"),
    (
        r"(?<!steps )(?<!strides )(?<!beats )(?<!paces )(?<!step in )(?<!steps in )(?<!\d )"
        r"(?<!wait )(?<!miles )"
        r"\ban? (?:full |whole )?(minute|hour|min(?= (?:long|of|and)))\b",
        r"1 \1",
    ),
    (r"(?<![\d.] )(?<![\d.]-)\b(minute|hour)[ -]long", r"1 \1"),
    (rf"\b(\d+) ({_TIME_UNIT}) and a half", r"\1.5 \2"),
    (rf"\b(\d+) ({_TIME_UNIT}) and a quarter", r"\1.25 \2"),
    (r"\b([2-9]|12)[ -]([48]) (?=time|met(?:er|re)|feel)", r"\1/\2 "),
    (r"(?<!come )(?<!ready )\bin ([357])(?=$|[,;]|\.(?!\d)| (?:at|with)\b)", r"in \1/4"),
    (r"\bin ([2-9]|12)[ -]([48])\b(?![ -]?(?:bar|measure|min|sec))", r"in \1/\2"),
    (
        r"(?<![/\d])\b([2-7]) (?:time\b(?! sig)|beats? (?:to|in|per) (?:the |a |each )?(?:bar"
        r"|measure))",
        r"\1/4",
    ),
)


def _parse_decimal(text: str) -> float:
    return float(text) if "." in text else int(text)


def parse_measures(scanner: TextScanner) -> dict[str, Any]:
    for pattern, replacement in _REWRITES:
        scanner.remaining = re.sub(pattern, replacement, scanner.remaining, flags=re.I)
    controls: dict[str, Any] = {}
    if match := scanner.consume(rf"\bseed ?(?:number |#)?{_VALUE_PREFIX}(-?\d{{1,30}})"):
        controls["seed"] = int(match[1])
    scanner.remaining = scanner.remaining.replace("//", ", ")
    scanner.consume(r"\b24/7\b|\b50/50\b|\b\d+/\d+/\d+|\b1/\d+|\b\d/\d of\b")
    if match := scanner.consume(r"(?<![\w/])(\d{1,2}) ?/ ?(\d{1,2})(?![\d/]|min)"):
        controls["meter"] = f"{match[1]}/{match[2]}"
    elif match := scanner.consume("|".join(NAMED_METERS)):
        controls["meter"] = NAMED_METERS[match[0].lower()]
    tempo = _parse_tempo(scanner)
    if match := scanner.consume(rf"{_NUMBER}[ -]?(?:bars?|measures?)\b"):
        controls["bars"] = int(_parse_decimal(match[1]))
    if (seconds := _parse_seconds(scanner)) is not None:
        controls["seconds"] = seconds
    # A bare number is a tempo where it stands alone, or after "at".
    bare_tempo = (
        r"(?:\b(?:at|around) |@ ?|(?:^|[,.;/|¦]) *|^[a-z-]+ (?=\d+ *(?:$|[,¦]|no |with |in )))"
        r"(?:around |about |like |~)?(\d{2,3})"
        r"(?:-?ish)?(?= *(?:$|[,;!¦/|]|\.(?!\d)"
        r"|(?:in|with|and|please|for|no|but|so|would|instead)\b))"
    )
    if tempo is None and (match := scanner.consume(bare_tempo)) and 40 <= int(match[1]) <= 240:
        tempo = int(match[1])
    # In a list of values, so is a number that comes last.
    if tempo is None and controls and (match := scanner.consume(_FINAL_TEMPO)):
        tempo = int(match[1])
    return controls if tempo is None else controls | {"tempo": tempo}


def _convert_strides_to_steps(strides: float) -> float:
    """Double `strides`, unless the value is so high that the runner must mean steps."""
    return strides * 2 if strides <= _MAX_STRIDES_PER_MINUTE else strides


def _parse_tempo(scanner: TextScanner) -> float | None:
    if match := scanner.consume(rf"{_NUMBER}[ -]?{_STRIDES}"):
        return _convert_strides_to_steps(_parse_decimal(match[1]))
    if match := scanner.consume(rf"{_NUMBER}[ -]?(?:{_ONE_FOOT})"):
        return 2 * _parse_decimal(match[1])
    if match := scanner.consume(rf"{_NUMBER}[ -]?{_PER_SECOND}"):
        return round(60 * _parse_decimal(match[1]))
    span = r"\b(\d+) ?(?:-|–|to|and) ?(\d+)"
    if match := scanner.consume(rf"{span} ?{RATE}") or scanner.consume(
        rf"\bcadence (?:between )?{span}"
    ):
        return (int(match[1]) + int(match[2])) // 2
    match = scanner.consume(rf"{_NUMBER}[ -]?{RATE}") or scanner.consume(
        rf"(?:\b(?:tempo|bpm|cadence|pace|speed)|[♩♪𝅗𝅥𝅘𝅥]+\.?|\b(?:q|(?:quarter|half)(?: note)?"
        rf"|crotchet|minim) ?(?:=|equals)) ?{_VALUE_PREFIX}"
        rf"(-?\d{{1,12}}(?:\.\d+)?)"
        rf"(?![\d:]| ?-?(?:{_TIME_UNIT}|bars?|measures?|s)\b)"
    )
    return _parse_decimal(match[1]) if match else None


def _parse_seconds(scanner: TextScanner) -> float | None:
    # Clock times, and the length of something else, are not the piece's.
    scanner.consume(
        r"\b(?:at|by|until) \d\d?:\d\d"
        r"|\b\d\d?:\d\d ?(?:[ap]\.?m\b|in the (?:morning|evening)|alarm)"
    )
    scanner.consume(
        r"\b(?:in|within|after|every|first|last)(?: about| under"
        rf"| around)? {_NUMBER} {_TIME_UNIT}\b"
    )
    # A correction comes last, and so does the length in "for the 5:30 news, ten seconds".
    scanner.consume(rf"\b\d\d?:\d\d(?=.*\d[ -]?{_TIME_UNIT}\b(?! (?:intro|outro|fade)))")
    if match := scanner.consume(r"\b(?:(\d+):)?(\d{1,3}):([0-5]\d)\b"):
        return 3600 * int(match[1] or 0) + 60 * int(match[2]) + int(match[3])
    if match := scanner.consume(
        r"\b(\d{1,3}) ?m(?:in(?:ute)?s?)? ?(?:and )?([0-5]?\d) ?(?:s\b|sec\w*|(?=$|[,.;]))"
    ):
        return 60 * int(match[1]) + int(match[2])
    if match := scanner.consume(
        r"\b(\d{1,3}) ?h(?:ours?|rs?)? ?(?:and )?([0-5]?\d) ?m(?:in\w*)?\b"
    ):
        return 3600 * int(match[1]) + 60 * int(match[2])
    match = (
        scanner.consume(rf"{_NUMBER}(?:-?ish)?[ -]?({_TIME_UNIT}|days?(?= long))\b")
        or scanner.consume(r"\b(\d{1,3})(s)(?= (?:long|loop|clip|jingle|sting|of)\b)")
        or scanner.consume(
            r"(?<!my )(?<!year )(?<!their )(?<!the )(?<!')\b(?![5-9]0s|00s)(\d{1,3}(?:\.\d+)?)(s"
            r"|m)\b"
        )  # "80s" is a decade
    )
    if not match:
        return None
    seconds = _parse_decimal(match[1]) * _UNIT_SECONDS[match[2][0].lower()]
    return int(seconds) if seconds == int(seconds) else seconds
