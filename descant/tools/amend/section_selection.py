"""Resolution of section names, such as "second verse" or "last 2 bars of chorus", to sections."""

import re
from dataclasses import replace

from descant.errors import DescantError
from descant.score.edits.scope import get_parse_graph
from descant.score.edits.vocabulary import ORDINALS, PORTION
from descant.score.graph import SECTION_KIND_BY_WORD, Section, split_section_name
from descant.score.piece import Piece
from descant.utils.text import format_list

_EDGE_BAR_COUNT = 2  # in the "start" or the "end" of a section
_MAX_LISTED_SECTIONS = 24
_FILLER_WORDS = ("the", "section", "every", "all", "each")
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")


def resolve_sections(piece: Piece, text: str) -> list[Section]:
    """Resolve `text`: "chorus" is each chorus, "second chorus" or "chorus 2" one, "B" a letter."""
    if exact_matches := _match_name(piece, split_section_name(text)):
        return exact_matches
    selected = []
    for item in (item.strip() for item in " ".join(text.split()).split(",")):
        if portion := re.fullmatch(rf"({PORTION}) of (.+)", item.lower()):
            selected += _select_portions(piece, resolve_sections(piece, portion[2]), portion[1])
        elif relative := re.fullmatch(r"(?i)(.{0,80}?) ?\b(before|after|from) (.+)", item):
            selected += _select_adjacent(piece, relative[1], relative[2].lower(), relative[3])
        elif matches := _match_item(piece, item):
            selected += matches
        else:
            raise DescantError(f"There is no section {item!r}. {format_sections(piece)}")
    return selected


def _match_name(piece: Piece, words: list[str]) -> list[Section]:
    """Return the sections whose name is `words`, or `words` and a number."""
    if not words:
        return []
    return [
        section
        for section in get_parse_graph(piece).sections
        if (name := split_section_name(section.name)) == words
        or (name[:-1] == words and name[-1].isdigit())
    ]


def _match_item(piece: Piece, item: str) -> list[Section]:
    """Match a name, a kind or a letter, with an optional ordinal."""
    sections = get_parse_graph(piece).sections
    words = [
        word
        for word in split_section_name(item)
        if word not in (*_FILLER_WORDS, *_ORDINAL_SUFFIXES)
    ]
    if matches := _match_name(piece, words):
        return matches
    ordinal = None
    for word in (*words[:1], *words[-1:]):
        if word in ORDINALS or (word.isdecimal() and len(word) < 5):
            ordinal = ORDINALS.get(word) or int(word)
            words.remove(word)
            break
    name = "".join(words)
    singulars = (name, name.removesuffix("s"), name.removesuffix("es"))
    kinds = {SECTION_KIND_BY_WORD.get(singular) for singular in singulars}
    candidates = (
        _match_name(piece, words),
        [section for section in sections if "".join(split_section_name(section.name)) in singulars],
        [
            section
            for section in sections
            if section.kind in kinds or section.letter.lower() == name
        ],
        list(sections) if ordinal and not name else [],
        list(sections[-1:]) if name in ("ending", "end") else [],
        list(sections[:1]) if name in ("opening", "beginning") else [],
    )
    matches = next(filter(None, candidates), [])
    if ordinal is None:
        return matches
    return matches[-1:] if ordinal < 0 else matches[ordinal - 1 : ordinal]


def _select_portions(piece: Piece, sections: list[Section], portion: str) -> list[Section]:
    """Select `portion` of each section.

    Bar numbers count from the section's start, unless they are the piece's numbers for its bars.
    """
    numbers = [int(number) for number in re.findall(r"\d+", portion)]
    if portion.startswith(("bar", "measure")):
        start = numbers[0] - piece.bars.get_number(0)
        end = numbers[-1] + 1 - piece.bars.get_number(0)
        if enclosing := [
            section for section in sections if section.start_bar <= start < end <= section.end_bar
        ]:
            return [replace(enclosing[0], start_bar=start, end_bar=end)]
        if not 0 < numbers[0] <= numbers[-1] <= min(section.bar_count for section in sections):
            raise DescantError(f"That section has no {portion}. {format_sections(piece)}")
        return [
            replace(
                section,
                start_bar=section.start_bar + numbers[0] - 1,
                end_bar=section.start_bar + numbers[-1],
            )
            for section in sections
        ]
    portions = []
    for section in sections:
        if numbers:
            bar_count = numbers[0]
        elif "half" in portion:
            bar_count = section.bar_count // 2
        else:
            bar_count = 1 if " " in portion else _EDGE_BAR_COUNT
        bar_count = min(max(bar_count, 1), section.bar_count)
        if portion.startswith(("first", "start", "beginning")):
            portions.append(replace(section, end_bar=section.start_bar + bar_count))
        else:
            portions.append(replace(section, start_bar=section.end_bar - bar_count))
    return portions


def _select_adjacent(piece: Piece, subject: str, side: str, text: str) -> list[Section]:
    """Select all that is before, after or from a section; with a `subject`, the nearest such."""
    anchor_text, _, last_text = text.partition(" to ")
    anchors = resolve_sections(piece, anchor_text)
    is_any_section = subject.lower() in ("", "section")
    sections = (
        get_parse_graph(piece).sections if is_any_section else resolve_sections(piece, subject)
    )
    selected: list[Section] = []
    for anchor in anchors if subject else anchors[:1]:
        if side == "before":
            candidates = [section for section in sections if section.end_bar <= anchor.start_bar]
            selected += candidates[-1:] if subject else candidates
        else:
            first_bar = anchor.end_bar if side == "after" else anchor.start_bar
            candidates = [section for section in sections if section.start_bar >= first_bar]
            selected += candidates[:1] if subject else candidates
    if last_text:
        last_sections = resolve_sections(piece, last_text)
        end_bar = min(
            (section.end_bar for section in last_sections if section in selected), default=0
        )
        selected = [section for section in selected if section.end_bar <= end_bar]
    if not selected:
        raise DescantError(
            f"There is no {subject or 'section'} {side} {anchor_text!r}. {format_sections(piece)}"
        )
    return selected


def format_sections(piece: Piece) -> str:
    """Format a sentence that lists the sections of `piece`, for a refusal."""
    get_number = piece.bars.get_number
    names = [
        f"{section.name} {section.letter} "
        f"({get_number(section.start_bar)}–{get_number(section.end_bar - 1)})"
        for section in get_parse_graph(piece).sections
    ]
    if len(names) > _MAX_LISTED_SECTIONS:
        names[_MAX_LISTED_SECTIONS:] = ["more"]
    return f"The sections are {format_list(names)}."
