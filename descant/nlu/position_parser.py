"""The exact parser for a position in a piece: bars, sections, times, beats and single notes."""

import re
from dataclasses import replace

from descant.nlu.amounts import find_length, normalize_slot
from descant.nlu.errors import UnmetError, build_parse_error
from descant.nlu.numbers import ORDINAL, parse_ordinal
from descant.nlu.outline import PieceOutline
from descant.nlu.positions import Position, format_bar_spans, resolve_bar_span, resolve_bar_spans
from descant.score.graph import SECTION_KIND_BY_WORD

_BAR = r"(?:bars?|measures?|mm?\.?|b\.)"
_TO = r" ?(?:-|–|—|\.\.+|to|through(?: to)?|thru|until|till|up to) ?"
_CLOCK = r"\d{1,4}:\d\d(?:\.\d+)?"
_PITCH = r"[a-g][#b]?\d"
_LEADING_WORDS = (
    r"^[, ]*(?:(?:under|in|during|for|on|over|at|through(?:out)?|across|of|around|near|towards?"
    r"|about|exactly|within|inside|bang|by"
    r"|precisely|right|just|only|into|the|very|all|both|each|every|whole|entire|with|starting"
    r"|a|an|that|this|my|to|(?:leading|going) (?:in|up )?to)\b ?)+"
)
_WHOLE_PIECE = (
    r"(?:the |this |my )?(?:whole )?(?:song|piece|track|thing|tune|it|cue|loop|run|music|lot)"
)
_PASSAGE = r"(?:bit|part|section|stretch|passage|portion|few \w+)"
_EXTRA_SECTION_WORDS = (
    "pre[ -]?chorus",
    "post[ -]?chorus",
    "middle 8",
    "drop",
    "climax",
    "build(?:[ -]?up)?",
)
_SECTION_SYNONYMS = {"middle 8": "bridge", "drop": "chorus"}
#: Other wordings of a position, each with the one that the grammar reads.
_REWRITES = (
    (r"\bsecond (?=\d+$)(\d+)", r"\1 seconds"),
    (r"\bseconds (\d+ ?(?:-|to) ?\d+)$", r"\1 seconds"),
    (r"(?<![\w:]):(?=\d\d)", "0:"),
    (r"\b(?:once|when|as) (.+) (?:starts|hits|begins|comes in)$", r"at the start of \1"),
    (rf"({_BAR}) (?:leading|going|running) (?:into|up to)", r"\1 before"),
    (r"\b(?:lead-in|run-up) to\b", "2 bars before"),
    (rf"\blast ((?:\d+ )?{_BAR} before)", r"\1"),
    (rf"\b(?:everything|all|{_PASSAGE}) (?=from|between|until|up to)", ""),
    (r"\beverything (?=before|after)", ""),
    (r"\bup (?:un)?till?\b", "until"),
    (r"\bstarting (?:at|in|from)\b", "from"),
    (r"\b(?:tail(?: end)?|close|final cadence)\b", "end"),
    (r"\b(?:middle|cent(?:re|er)) third\b", "middle"),
    (r"\b(verse|chorus)(?:e?s)? (\d) and (\d)\b", r"\1 \2 and \1 \3"),
    (r"\bon the 1 of\b", "on beat 1 of"),
    (r"\b(?:lead-in|opening)(?: at the (?:start|beginning))?$", "beginning"),
    (r"\bmeas\.", "bar"),
    (r"\b((?:first|last|final) (?:[2-9]|\d\d))$", r"\1 bars"),
    (r"(?<=\d) ?(?:whole )?(?=bars?\b|measures?\b)", " "),
    (r"\b(?:a )?single bar\b", "bar"),
    (r"\b(first|last|final) a (?=minute|few)", r"\1 "),
    (r"\b(first|last|final) few seconds\b", r"\1 5 seconds"),
    (r"\bcent(?:re|er)$", "middle"),
)
_EDGE_BAR_COUNT = 4
_APPROACH_BAR_COUNT = 2


def build_section_pattern(own_names: tuple[str, ...] = ()) -> str:
    """Build a pattern for a section's name, in the singular."""
    names = [*(re.escape(name.lower()) for name in own_names), *_EXTRA_SECTION_WORDS]
    return f"(?:{'|'.join(sorted([*names, *SECTION_KIND_BY_WORD], key=len, reverse=True))})"


def parse_position(text: str, outline: PieceOutline) -> Position:
    """Parse all of `text`, or raise `UnmetError`. The whole piece is an empty position."""
    position = PositionParser(outline).parse(text)
    if position is None:
        raise build_parse_error("a place in the piece", text)
    return position


def parse_destination(text: str, outline: PieceOutline) -> dict[str, str]:
    """Parse where bars are to go, as an operation's `after` or `before`."""
    normalized = re.sub(r" (?:with|on)$", "", normalize_slot(text))
    if re.fullmatch(
        r"(?:(?:to|at|on|onto|up) (?:the )?(?:very )?)?(?:start|begin\w*|front|first|open|top)",
        normalized,
    ):
        return {"after": "start"}
    if re.fullmatch(
        r"(?:(?:to|at|on|onto) the (?:very )?)?(?:end|finish|last)|afterwards?", normalized
    ):
        return {"after": "end"}
    if match := re.match(r"(?:in )?between (.+) and ", normalized):
        normalized = f"after {match[1]}"
    match = re.search(
        r"\b(?:(after|follow(?:ing)?|behind)|before|precede|front of|ahead of|(?:in)?to|at) (.+)",
        normalized,
    )
    if not match:
        raise build_parse_error("a place to put it", text)
    side = "after" if match[1] else "before"
    if re.fullmatch("(?:all )?(?:it|this|that)|(?:where|there|here).*", match[2]):
        return {"after": "end" if side == "after" else "start"}
    position = parse_position(match[2], outline)
    if position.section and not position.bars:
        return {side: position.section}
    first, last = resolve_bar_span(position, outline)
    return {side: str(last if side == "after" else first)}


class PositionParser:
    """A recursive-descent parser. Each method matches its whole text, or returns None."""

    def __init__(self, outline: PieceOutline) -> None:
        self._outline = outline
        self._section = build_section_pattern(outline.section_names)

    def parse(self, text: str) -> Position | None:
        text = re.sub(r"\bsection ([A-Z])\b|\b([A-Z]) section\b", r"section \1\2", text)
        text = re.sub(r"['’]s\b", "", normalize_slot(text))
        text = re.sub(r"(?: (?:only|too|as well|please|again|instead))+$", "", text)
        text = re.sub(r"^the [a-g][#b]?(?:m|maj)?7?(?: chord)? (?=in |at |of )", "", text)
        text = re.sub(rf" (?:of|in) {_WHOLE_PIECE}$", "", text)
        for pattern, replacement in _REWRITES:
            text = re.sub(pattern, replacement, text)
        return self._parse_fine_position(text)

    def _parse_fine_position(self, text: str) -> Position | None:
        """Take off a note or a beat, and parse the remainder as a range."""
        for field, (pattern, convert) in _FINE_PATTERNS.items():
            if match := re.search(pattern, text):
                remainder = " ".join([*text[: match.start()].split(), *text[match.end() :].split()])
                remainder = re.sub(r"(?:\b(?:on|at|of|in|the|for)\b|[ ,])+$", "", remainder).strip(
                    " ,"
                )
                outer = self._parse_fine_position(remainder)
                if outer is None:
                    return None
                value = convert(match, self._outline.beats_per_bar)
                if field == "chord":
                    return self._narrow_to_bar(outer, value)
                if field == "beats" and (outer.section or "").startswith("before "):
                    outer = Position(section=f"last bar of section {outer.section}")
                return replace(outer, **{field: value})  # type: ignore[arg-type]
        return self._parse_range(text)

    def _narrow_to_bar(self, position: Position, edge: str) -> Position:
        if position.section:
            return Position(section=f"{edge} bar of {position.section}")
        first, last = resolve_bar_span(position, self._outline)
        return Position(bars=str(last if edge == "last" else first))

    def _parse_range(self, text: str) -> Position | None:
        is_adjacent = bool(re.match(r"(?:just|right) (?:before|after)", text))
        text = re.sub(_LEADING_WORDS, "", text).strip()
        if not text or re.fullmatch(rf"{_WHOLE_PIECE}|everywhere|overall|way through", text):
            return Position()
        if is_adjacent:
            text = f"{_APPROACH_BAR_COUNT} bars {text}"
        parsers = (
            self._parse_bars, self._parse_time, self._parse_section, self._parse_edge,
            self._parse_portion, self._parse_relation, self._parse_list,
        )  # fmt: skip
        return next(filter(None, (parse(text) for parse in parsers)), None)

    def _parse_bars(self, text: str) -> Position | None:
        if match := re.fullmatch(rf"(first|opening|last|final|closing) (\d+[ -])?{_BAR}", text):
            count = int((match[2] or "1 ")[:-1])
            is_first = match[1] in ("first", "opening")
            return Position(bars=format_bar_spans([(1, count)]) if is_first else f"last {count}")
        if match := re.fullmatch(
            rf"({ORDINAL})(?:(?:{_TO}| and )(?:the )?({ORDINAL}))? {_BAR}", text
        ):
            return Position(
                bars="-".join(str(parse_ordinal(word)) for word in match.groups() if word)
            )
        item = rf"(?:{_BAR} ?)?(?:number |#)?\d{{1,5}}(?:{_TO}(?:{_BAR} ?|the )?(?:\d{{1,5}}|end))?"
        if re.fullmatch(rf"{item}(?:(?:,? and |, ?| ?& ?){item})*", text):
            spans = re.sub(rf"(?<![a-z]){_BAR} ?|number |#|the ", "", text)
            return Position(bars=re.sub(r",? and |, | ?& ?", ",", re.sub(_TO, "-", spans)))
        return None

    def _parse_seconds(self, text: str) -> float | None:
        text = re.sub(r" (?:mark|point|in)$", "", re.sub(_LEADING_WORDS, "", text))
        is_time = re.fullmatch(
            rf"{_CLOCK}|(?:[\d.]+[ -]?|half a |a )?(?:s|sec\w*|min\w*)(?: .*)?", text
        )
        if not is_time or re.search(rf"{_TO}\d|,|\band \d+:| of |before|after", text):
            return None
        if re.fullmatch(_CLOCK, text):
            minutes, seconds = text.split(":")
            return 60 * int(minutes) + float(seconds)
        length = find_length(text)
        return length.seconds if length else None

    def _parse_time(self, text: str) -> Position | None:
        match = re.fullmatch(r"(first|opening|last|final|closing) (.+)", text)
        if match and (
            seconds := self._parse_seconds(
                match[2].replace("second", "1 second") if match[2] == "second" else match[2]
            )
        ):
            is_first = match[1] in ("first", "opening")
            return Position(time=f"0-{seconds:g}" if is_first else f"last {seconds:g}")
        text = re.sub(rf"^(?:{_PASSAGE}|cut) (?:at|around|near) ", "", text)
        if (seconds := self._parse_seconds(text)) is not None:
            return Position(instants=(seconds,))
        # In "12, 20 and 31 seconds" or "10 to 20 seconds", the last unit is every number's.
        unit = match[0] if (match := re.search(r" ?(?:s|sec\w*|min\w*)$", text)) else " seconds"
        items = [
            f"{item}{unit}" if item.isdigit() else item
            for item in re.split(rf"{_TO}|,? and |, ", text)
        ]
        times = [time for item in items if (time := self._parse_seconds(item)) is not None]
        if len(times) < len(items) or not re.search(r":|\d ?(?:s|min)", text):
            return None
        if len(times) == 2 and re.search(_TO, text):
            return Position(time=f"{times[0]:g}-{times[1]:g}")
        return Position(instants=tuple(times))

    def _parse_section(self, text: str) -> Position | None:
        if match := re.fullmatch(r"section ([a-z])|([a-z]) (?:section|part)", text):
            return Position(section=(match[1] or match[2]).upper())
        pattern = (
            rf"(?:({ORDINAL}|last|final|opening|closing) )?({self._section})(?:e?s)?"
            r"(?: section)?( \d)?"
        )
        if not (match := re.fullmatch(pattern, text)):
            return None
        own_names = [name.lower() for name in self._outline.section_names]
        name = match[2] if match[2] in own_names else _SECTION_SYNONYMS.get(match[2], match[2])
        ordinal = {"opening": "first", "closing": "last"}.get(match[1], match[1])
        return Position(section=f"{ordinal or ''} {name}{match[3] or ''}".strip())

    def _parse_edge(self, text: str) -> Position | None:
        bar_count = self._outline.bar_count
        if match := re.fullmatch(r"(first|1st|second|2nd|last|back|latter) half", text):
            return Position(bars="first half" if match[1] in ("first", "1st") else "second half")
        if match := re.fullmatch(r"(first|last|final) (third|quarter)", text):
            count = max(bar_count // (3 if match[2] == "third" else 4), 1)
            return Position(bars=f"1-{count}" if match[1] == "first" else f"last {count}")
        if re.fullmatch(rf"middle(?: {_PASSAGE})?|midsection", text):
            margin = bar_count // 3
            return Position(bars=f"{margin + 1}-{bar_count - margin}")
        if re.fullmatch(r"half ?way(?: through| point| in)?", text):
            return Position(bars=str(bar_count // 2 + 1))
        if text in ("end", "finish"):
            return Position(bars=f"last {min(_EDGE_BAR_COUNT, max(bar_count // 2, 1))}")
        if re.fullmatch(
            rf"start|begin(?:ning)?|open(?:ing)?|top|(?:first|opening) {_PASSAGE}", text
        ):
            return self._select_edge_section("beginning", f"1-{max(bar_count // 4, 1)}")
        if re.fullmatch(rf"ending|finale|(?:last|final|end|closing) {_PASSAGE}", text):
            return self._select_edge_section("ending", f"last {max(bar_count // 4, 1)}")
        return None

    def _select_edge_section(self, section: str, quarter: str) -> Position:
        """Select the first or last section, or the `quarter` if that is over half of the piece."""
        first, last = self._outline.find_section_spans(section)[0]
        is_short = 2 * (last - first + 1) <= self._outline.bar_count
        return Position(section=section) if is_short else Position(bars=quarter)

    def _parse_portion(self, text: str) -> Position | None:
        if match := re.fullmatch(r"half ?way (?:through|into) (.+)", text):
            text = f"second half of {match[1]}"
        if not (match := re.fullmatch(r"(.+?) (?:of|in) (.+)", text)):
            return None
        outer = self._parse_range(match[2])
        if not outer or not outer.section:
            return outer if outer and match[1] in ("start", "top", "beginning", "end") else None
        portion = {"top": "start", "opening": "start", "ending": "end"}.get(match[1], match[1])
        portion = re.sub(
            rf"^(?:last|final) {_PASSAGE}$", "end", re.sub(rf"^first {_PASSAGE}$", "start", portion)
        )
        if portion == "middle":
            spans = resolve_bar_spans(outer, self._outline)
            margins = [(first, last, (last - first + 1) // 4) for first, last in spans]
            middles = [(first + margin, last - margin) for first, last, margin in margins]
            return Position(bars=format_bar_spans(middles))
        if not re.fullmatch(r"start|beginning|end|(?:first|second|last) half", portion):
            inner = self._parse_bars(portion)
            if not inner or not inner.bars or "," in inner.bars:
                return None
            portion = (
                f"{inner.bars} bars" if inner.bars.startswith("last") else f"bars {inner.bars}"
            )
            if portion.startswith("bars 1-") and match[1].startswith(("first", "opening")):
                portion = f"first {inner.bars[2:]} bars"
        sections = outer.section.split(", ")
        return Position(section=", ".join(f"{portion} of {section}" for section in sections))

    def _parse_relation(self, text: str) -> Position | None:
        if match := re.fullmatch(rf"between ({_BAR} )?(.+?) and (.+)", text):
            text = f"from {match[1] or ''}{match[2]} to {match[3]}"
        if re.match(rf"from {_BAR} ?\d+{_TO}\d", text) and (
            bars := self._parse_bars(text.removeprefix("from "))
        ):
            return bars
        text = re.sub(r"^(?:from )?(.+) on(?:wards?)?$", r"from \1 to the end", text)
        if match := re.fullmatch(
            r"(?:from )?(?!up to)(.+?) (?:to|until|till|through|up to) (.+)", text
        ):
            return self._join_anchors(match[1], match[2])
        if match := re.fullmatch(r"from (.+)", text):
            return self._join_anchors(match[1], "end")
        pattern = (
            rf"(?:(\d+ )?({_BAR}|{_PASSAGE}|{self._section}) (?:just |right )?)?(before|until|till"
            r"|up to|after) (.+)"
        )
        if not (match := re.fullmatch(pattern, text)):
            return None
        count, subject, relation, anchor_text = match.groups()
        side = "after" if relation == "after" else "before"
        if anchor_text.split()[-1].startswith(("bar", "measure")) and anchor_text[0].isdigit():
            anchor_text = f"first {anchor_text}"  # "After 8 bars"
        if not (anchor := self._parse_range(anchor_text)):
            return None
        if subject and re.fullmatch(_BAR, subject):
            return self._select_adjacent_bars(anchor, side, int(count or 1))
        if anchor.section:
            kind = "section" if subject and re.fullmatch(_PASSAGE, subject) else subject or ""
            return Position(section=f"{kind} {side} {anchor.section}".strip())
        if anchor.instants:
            seconds = anchor.instants[0]
            return Position(time=f"{seconds:g}-end" if side == "after" else f"0-{seconds:g}")
        first, last = resolve_bar_span(anchor, self._outline)
        if side == "after":
            return Position(bars=f"{last + 1}-end")
        return Position(bars=f"1-{last if relation == 'up to' else max(first - 1, 1)}")

    def _select_adjacent_bars(self, anchor: Position, side: str, count: int) -> Position:
        spans = [
            (last + 1, last + count) if side == "after" else (max(first - count, 1), first - 1)
            for first, last in resolve_bar_spans(anchor, self._outline)
        ]
        if not (spans := [span for span in spans if 1 <= span[1] <= self._outline.bar_count]):
            raise UnmetError(f"There are no bars {side} that.")
        return Position(bars=format_bar_spans(spans))

    def _join_anchors(self, start_text: str, end_text: str) -> Position | None:
        """Select from the start of one position to the end of another."""
        if joined := self._parse_time(f"{start_text} to {end_text}"):
            return joined
        is_open = re.fullmatch(r"(?:the )?(?:very )?end", end_text)
        start, end = self._parse_range(start_text), self._parse_range(end_text)
        if not start or not end:
            return None
        if start.instants and is_open:
            return Position(time=f"{start.instants[0]:g}-end")
        if start.section and (is_open or end.section):
            return Position(
                section=f"from {start.section}" + ("" if is_open else f" to {end.section}")
            )
        first = resolve_bar_span(start, self._outline)[0]
        last_bars = (last for _, last in resolve_bar_spans(end, self._outline) if last >= first)
        last = "end" if is_open else next(last_bars, None)
        return Position(bars=f"{first}-{last}") if last else None

    def _parse_list(self, text: str) -> Position | None:
        items = re.split(r",? (?:and|&) |, ", text)
        if len(items) < 2:
            return None
        # In "the first and last chorus", the last noun is every item's.
        noun = items[-1].split()[-1]
        items = [
            f"{item} {noun}" if re.fullmatch(rf"(?:the )?(?:{ORDINAL}|last)", item) else item
            for item in items
        ]
        positions = [position for item in items if (position := self._parse_range(item))]
        if len(positions) < len(items):
            return None
        if all(position.section for position in positions):
            return Position(section=", ".join(position.section or "" for position in positions))
        spans = [span for item in positions for span in resolve_bar_spans(item, self._outline)]
        return Position(bars=format_bar_spans(spans))


def _convert_note(match: re.Match[str], _beats_per_bar: int) -> str:
    if match["pitch"]:
        return match["pitch"].capitalize()
    if match["numbers"]:
        return re.sub(rf"{_TO}| and ", "-", match["numbers"])
    word = match["ordinal"] or ("last" if match["verb"] in ("end", "finish") else "first")
    if count := int(match["count"] or 0):
        return f"1-{count}" if word in ("first", "opening") else f"last {count}"
    named = {"final": "last", "top": "highest", "bottom": "lowest", "opening": "1"}
    if re.fullmatch(ORDINAL, word):
        return str(parse_ordinal(word))
    return "-2" if word.startswith(("second", "penult")) else named.get(word, word)


def _convert_beat(match: re.Match[str], beats_per_bar: int) -> str:
    if match["numbers"]:
        return re.sub(rf"{_TO}| and ", "-", match["numbers"])
    if match["offbeat"]:
        return f"{match['offbeat']}.5"
    if match["ordinal"] in ("last", "final"):
        return f"{beats_per_bar - int(match['count'] or 1) + 1}-end"
    if match["count"]:
        return f"1-{match['count']}"
    return str(parse_ordinal(match["ordinal"] or "first"))


#: The pattern for each position within a bar, and the function that converts its match.
_FINE_PATTERNS = {
    "note": (
        rf"\b(?:(?P<ordinal>second[ -](?:to[ -])?last|penultimate|{ORDINAL}|last|final|opening"
        rf"|highest|lowest|top|bottom) (?:(?P<count>\d+) )?notes?|notes? (?P<numbers>\d+(?:(?:{_TO}"
        rf"| and )\d+)?)|the (?P<pitch>{_PITCH})|(?P<verb>end|finish|start|begin) on$)\b",
        _convert_note,
    ),
    "beats": (
        rf"\b(?:(?:the note on )?beats? (?P<numbers>[\d.]+(?:(?:{_TO}| and )\d+)?)"
        rf"|(?P<ordinal>{ORDINAL}|last|final) (?:(?P<count>\d) )?beats?|downbeat"
        r"|the and of (?P<offbeat>\d))\b",
        _convert_beat,
    ),
    "chord": (
        r"\b(first|opening|last|final) chord\b",
        lambda match, _: "first" if match[1] in ("first", "opening") else "last",
    ),
}
