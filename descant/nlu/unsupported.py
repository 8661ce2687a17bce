"""Requests that no control meets. They are consumed, so their numbers and keys set nothing."""

import re

from descant.nlu.harmony import ANY_KEY, KEY, SCALE
from descant.nlu.lineup import INSTRUMENT
from descant.nlu.measures import RATE
from descant.nlu.negation import NEGATION
from descant.nlu.scanner import TextScanner
from descant.nlu.styles import SECTION_MOOD
from descant.score.graph import SECTION_KIND_BY_WORD

_SECTION = (
    rf"(?:{'|'.join(word for word in SECTION_KIND_BY_WORD if word != 'solo')}|phrase|section)s?\b"
)
_UNIT = r"[ -]?(?:bars?|measures?|sec(?:ond)?s?|s|min(?:ute)?s?)\b"
_LENGTH = rf"\b(?!(?:\d\d)?[05-9]0s)\d{{1,9}}{_UNIT}"  # "80s" is a decade
_BARS = r"\d{1,9}[ -]?(?:bar|measure)s?\b"
_SPAN = (
    rf"(?:about |around )?(?:the )?(?:{_LENGTH}|an? minute|\d\d?:\d\d|(?:bar|measure) \d+)(?! long)"
)
_EVENT = (
    r"(?:(?:com|kick|join|bring|brought|drop|cut)\w*(?: \w+){0,2} (?:in|out)|enter(?:s|ing)?"
    r"|join(?:s|ing)?|drops?|climax(?:es)?|peak(?:s|ing)?|hits?|break(?:down)?|solo|pause|swells?"
    rf"|start(?:s|ing)?|begins?|builds?|{_SECTION})"
)
_POSITION = (
    rf"(?:(?:in|for|during|on) the (?:(?:first|last|final|opening) (?:{_LENGTH}|half|{_SECTION})"
    rf"|(?:2nd|second) half|(?:middle|{_SECTION})(?! (?:of|to)\b))"
    rf"|(?:until|till|before|after) (?:{_SPAN}|the {_SECTION})"
    r"|at (?:first|the (?:start|beginning|end)(?! of)))"
)
_TARGET = rf"(?: (?:up |down )?to (?:about |around )?\d+(?: ?{RATE})?(?!\d|{_UNIT}))"
_MOVES = r"(?:mov|go|shift|switch|chang|modulat|end|finish|resolv|turn)\w*"
_RISES = r"(?:ris|build|ramp|climb|increas)\w*"
_TIMES = r"(?:(\d{1,4}) ?(?:times|x)\b|x ?(\d{1,4})\b|twice)(?! (?:as|a|the|faster|slower)\b)"
_REPEATED = r"(?:repeat|play|loop)(?:s|ed|ing)?"
_SECTION_LENGTH = "a section's length"
#: Each request's patterns. A match is removed from the text, except its group `kept`.
_UNSUPPORTED_PATTERNS = {
    "a fade": [
        rf"\bfad(?:es?|ing)[ -]?(?:in|out)\b(?: (?:over|for|in)(?: the last)? {_LENGTH})?",
    ],
    "when something comes in or drops out": [
        rf"(?:{NEGATION} (?:the |any )?)?(?P<kept>{INSTRUMENT})(?: only)? {_POSITION}(?: only)?",
        rf"\b(?P<kept>{_EVENT}) (?:right |only )?(?:at|after|from|on|by|around) {_SPAN}",
        rf"\b(?:after|every|until|the (?:first|last|final|opening)) {_BARS}",
        rf"\bafter {_SPAN}(?=,? (?:\w+ ){{0,3}}{_EVENT})|\b(?:at|from|on|in) bar \d+",
        rf"{_LENGTH} (?:mark\b|in(?=$|[,.;]))|(?:{_LENGTH}|\b\d+:\d\d)(?= of [\w ]{{1,40}},? then)",
        r"\b(?:(?:comes?|coming|kicks?) in|enters?|joins?(?: in)?|drops? out) (?:late|half)\w*",
        r"\bthen (?:add|bring in)\b|(?P<kept>\b(?:start|begin|open)\w* with "
        rf"(?:\w+ )?{INSTRUMENT})",
    ],
    _SECTION_LENGTH: [
        rf"(?<!for a )(?<!for my ){_LENGTH}(?: long| of)? (?P<kept>{_SECTION}|build|drop)",
        rf"{_LENGTH} (?:each|per {_SECTION})",
        rf"(?P<kept>{_SECTION}) (?:of|is|lasts?|lasting|should be) {_LENGTH}",
    ],
    "one section's own mood": [SECTION_MOOD],
    "which sections are missing": [rf"\b(?:no|without an?|skip the) {_SECTION}"],
    "a change of key": [
        rf"(?P<kept>\b(?:modulat\w+ from {ANY_KEY}|{_MOVES} from {KEY})) to {ANY_KEY}",
        rf"(?P<kept>\bin {ANY_KEY}[^.;]{{0,60}}?)\b{_MOVES} (?:in|to|into) {ANY_KEY}",
        rf"(?P<kept>\bin {ANY_KEY}[^.;]{{0,60}}?\b(?:{_SECTION}|then)) in {ANY_KEY}",
        rf"\bmodulat\w+\b(?! from)(?: (?:up |down )?to {ANY_KEY})?|(?<!no )\bkey changes?",
        r"\bchang\w+ keys?\b|\bto the (?:relative|parallel) m..or",
    ],
    "a change of tempo": [
        rf"\b(?:(?:{_RISES}|(?:go|accelerat|speed|slow)\w*)(?: up| down)?|gradually)"
        rf" from (?P<kept>\d+(?: ?{RATE})?){_TARGET}",
        rf"\b(?:(?:speed|slow|ramp|build|go|work)\w* (?:up|down)|{_RISES}){_TARGET}",
        r"\b(?:speed(?:s|ing) up|slows down|accelera(?:ndo|t[ei]\w*)|ritardando|rallentando"
        r"|(?:get|grow|becom)\w* (?:\w+ )?(?:faster|slower)"
        rf"|(?:then|gradually|slowly) (?:speed up|slow(?:ing)? down)){_TARGET}?",
        r"\b(?:(?<!no )tempo changes?|chang\w+ tempo"
        r"|(?:speed up|slow down) (?:at|towards) the end)",
        rf"\b(?:end|finish)\w* at \d+ ?{RATE}",
    ],
    "a change of metre": [r"(?P<kept>\b\d+/\d+)[^.;\d]{0,30}\b(?:then|to|into)(?: in)? \d+/\d+"],
    "a change of loudness": [
        r"\b(?:de)?crescendo|\bdiminuendo|\b(?:get|grow)\w* (?:louder|quieter|softer)"
    ],
    "how often something repeats": [
        rf"\b{_REPEATED} (?:\w+ ){{0,2}}{_TIMES}|(?P<kept>\b{_SECTION}) {_TIMES}"
    ],
    "how it ends": [
        r"\bend\w* (?:abruptly|suddenly|(?:on|with) an? (?:\w+ ){1,2}(?:chord|cadence))",
        r"\b(?:abrupt|sudden) (?:end|stop)",
    ],
    "how much a part plays": [
        rf"\b(?:less|fewer|(?:barely|hardly) any|minimal) (?P<kept>{INSTRUMENT})"
    ],
    "a playing technique": [
        r"\b(?:staccato|legato|tremolo|palm[ -]mut\w+|finger[ -]?pick\w+|(?:left|right)[ -]hand"
        r"|(?:no|without|sustain) pedal)\b"
    ],
    "a particular scale": [
        rf"(?P<kept>\b(?!natural){SCALE}(?= m..or)|\bpentatonic"
        r"|\b(?:blues|whole[ -]tone|chromatic|octatonic|arabic|japanese|gypsy) scale)"
    ],
    "sound effects": [
        r"(?<!no )\b(?:(?:rain|ocean|nature|bird|wind|forest|cafe|crowd) (?:sounds?|noises?"
        r"|ambience)|birdsong|vinyl crackle|tape hiss|white noise|sound effects|(?:rain|waves"
        r"|birds|thunder) in the background|auto-?tune|binaural)"
    ],
    "lyrics": [r"(?<!no )(?<!without )\blyrics\b"],
}


def parse_unsupported(scanner: TextScanner) -> list[str]:
    # In "a 10 second intro", though, the intro is the piece.
    is_whole = scanner.find(
        rf"^(?!.*\b(?:with|and|song|piece|track|tune)\b.*{_LENGTH})\D*{_LENGTH} {_SECTION}\D*$"
    )
    unmet = ["note-for-note repeats"] if _multiply_repeats(scanner) else []
    for request, patterns in _UNSUPPORTED_PATTERNS.items():
        if is_whole and request == _SECTION_LENGTH:
            continue
        for pattern in patterns:
            scanner.remaining, count = re.subn(
                pattern, _get_kept_text, scanner.remaining, flags=re.I
            )
            if count and request not in unmet:
                unmet.append(request)
    return unmet


def _get_kept_text(match: re.Match[str]) -> str:
    return match.groupdict().get("kept") or " ¦ "


def _multiply_repeats(scanner: TextScanner) -> bool:
    """ "A 4 bar loop repeated 3 times" is 12 bars long."""
    scanner.remaining = re.sub(rf"(?i)\b(\d{{1,4}}) ?x ?({_BARS})", r"\2 x\1", scanner.remaining)
    scanner.remaining, count = re.subn(
        rf"(?i)\b(\d{{1,9}})({_UNIT})((?: (?!with|and|{_SECTION})[a-z-]+){{0,4}}?(?: phrase)?),? "
        rf"(?:(?:that |and )?{_REPEATED} (?:it )?)?{_TIMES}",
        lambda match: f"{int(match[1]) * int(match[4] or match[5] or 2)}{match[2]} ¦{match[3]}",
        scanner.remaining,
    )
    return count > 0
