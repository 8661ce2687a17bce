"""Parsing of requested and excluded instruments."""

import re
from collections.abc import Collection
from typing import Any

from descant.models.presets import StylePreset
from descant.nlu.negation import INSTRUMENT_NEGATION
from descant.nlu.scanner import TextScanner
from descant.nlu.styles import parse_styles
from descant.score.drum_names import KIT_PIECE, find_kit_piece
from descant.score.instruments import INSTRUMENT_ALIASES, SUBSTITUTES, find_instrument_alias

#: Words for a player, or for a piece of the kit.
_INSTRUMENT_ALIASES = {
    "piano": "pianist", "guitar": "guitarist", "bass": "bassist", "violin": "violinist",
    "cello": "cellist", "flute": "fla?utist", "trumpet": "trumpeter", "organ": "organist",
    "saxophone": "saxophonist", "clarinet": "clarinett?ist",
    "drums": r"(?:hi-?)?hats(?! off)|hi-hat|cymbal|toms|rimshot|brushe(?=s)|breakbeat|bass drum"
    r"|(?<=double )kick|(?<=the )kick(?![ -]?off)|kick(?= (?:and|&|\+) (?:snare|bass|hi|hat))",
}  # fmt: skip
_SPELLINGS = (
    name.replace(" ", "[ -]") for name in sorted(INSTRUMENT_ALIASES, key=len, reverse=True)
)
INSTRUMENT = rf"\b(?:{'|'.join(_SPELLINGS)})(?:e?s)?\b"
_LIST_ITEM = rf"(?:{KIT_PIECE}|{INSTRUMENT})"
_EXCESS_ADJECTIVE = (
    r"heavy|loud|big|busy|pounding|aggressive|fast|complex|complicated|flashy|too (?:much|many)"
)
_PASSAGE = r"(?:solo|fill|break|roll|riff|lick|intro|run|arpeggio|chord)s?\b"
#: Something about an instrument, which can be turned down while the instrument stays.
_DETAIL = (
    rf"(?:\b(?:{_EXCESS_ADJECTIVE}) )?(?P<piece>{KIT_PIECE})|\b"
    rf"(?:{_EXCESS_ADJECTIVE}) {INSTRUMENT}|{INSTRUMENT}(?= {_PASSAGE})"
)
#: Words that may stand between a denial and its instrument.
_FILLER = (
    r"(?:(?:an?|the|any|some|more|much|many|of|to|for|there|be|really|actually|even|ever|want|need"
    r"|have|hear|use|add|include|put|in|like|loud|heavy|big|real|you|dare|stand|bear|abide|tolerate"
    r"|handle|do|give|me|us|bother|with|single|those|that|all|blaring|cheesy|harsh|banging|sudden"
    r"|electric|acoustic|fan|keen|on|go|near|contain|feature|using|involving|sign|trace|stupid"
    r"|annoying|damn|bloody|live|lead|get|cope|it(?= without)) ){0,7}"
)
_ONLY = r"\b(?:only|just|nothing else|alone|unaccompanied|duet|duo|trio|quartet)\b"
_CLOSED_LINEUP = (
    rf"\bsolo (?:\w+ )?{INSTRUMENT}|{_ONLY} (?:\w+ ){{0,3}}{INSTRUMENT}|{INSTRUMENT},? "
    rf"(?:and )?{_ONLY}"
)
_DRUMS_ALONE = r".*drum (?:solo|loop|beat|pattern|groove|break)"
_ADDED = r"\b(?:with|w/?|featuring|feat\.?|including|plus|add|has|lots of) (?:[\w-]+ ){0,3}$"
_LEAD_BEFORE = r"\b(?:lead|(?:melody|tune) (?:on|by)(?: the| a)?) $"
_LEAD_AFTER = r" (?:(?:\w+ )?(?:on|the|on the) )?(?:lead|melody|solo|up front|top)\b"
_TRAILING_NEGATION = (
    r"[ -](?:free|less)\b|\s?[:=] ?(?:none|no|off|false)\b|\??,? (?:no|nope|no thanks)(?=$|[,.;!])"
    r"| (?:are |is )?(?:not|isn'?t|aren'?t) (?:needed|wanted|required|allowed|welcome)"
    r"| (?:are|is) (?:out|banned|forbidden|off limits|a no)\b| (?:lays?|sits?|stays?) out| tacet"
    r"| (?:\w+ )?(?:upset|scare|frighten|startle|annoy|bother|distress|agitate|irritate)s?\b"
    r"| (?:gives? \w+ (?:a )?(?:headache|migraine)|sets? (?:him|her|them) off)"
)
#: Turns down what was named before it.
_ANAPHORIC_NEGATION = (
    r"\b(?:(?:leave|keep) (?:that|it|them|those|both|that part) (?:out|off)|(?:omit|skip|avoid) "
    r"(?:it|them|that|those|both)\b|none of (?:those|them|that|it)\b|(?:with|so) none\b(?! of the)"
    r"|(?:uses?|with|so|want) neither\b(?! \w+ nor)|(?:without|not) (?:it|them|those|either|1)\b"
    r"(?= ?(?:$|[,.;!¦]|please|in it))|(?:don'?t|do not) (?:include|use|add|put) (?:it|1|any|them"
    r"|those)(?= ?(?:$|[,.;!¦]|please|in\b))|(?:don'?t|do not) want (?:it|1|any|them|that)(?= ?(?:$"
    r"|[,.;!]))"
    r"|\bno (?:that|those|them)\b(?= ?(?:$|[,.;!])))"
)
_LIST_SEPARATOR = rf"(?:,? (?:and|n?or|&) |, | ?[/+] ?){_FILLER}"
_NOT_INSTRUMENTS = (
    r"\bvoice[ -]?(?:over|memo|note)|\b(?:my|her|his|their|our) (?:\w+ )?(?:voice|choir|keys)"
    r"|\b(?:\d+|minor|major|all|other|different) keys|\bmy own trumpet|\bsecond fiddle"
    r"|\bheart ?strings"
    r"|\bbells and whistles|\bdrum up|\bharp on|\bwhistl\w+ (?=in|along|to)|\bcaught an? "
    r"(?:\w+ )?bass"
    r"|\b(?:i'?m|am|is|she'?s|he'?s) an? (?:singer|bass\b(?! \w))"
    r"|\bno strings attached|\bstring of\b|\b(?:car|house|lost) keys|\b(?:sea|largemouth) bass"
    r"|\borgan (?:don|transplant)\w+|\bvoices?(?= leading)|\b\d[ -]voice|\blaunch ?pad"
    rf"|(?:\b(?:my|our|her|his) |\bi'?m an? |\bi teach ){INSTRUMENT} (?:teacher|lesson|class|exam"
    r"|tutor)"
    r"|\b(?:named|called|name is) \w+|\bbass clef|\bsinging (?:along|over)"
    rf"|\b(?:plays|is learning|teach(?:es)?) (?:the )?{INSTRUMENT}(?=.* (?:accompaniment"
    r"|backing)\b)"
)
_BUT = r"(?:but|except|other than|apart from)\b"
#: Other ways to word a line-up, each with the plain one.
_LINEUP_REWRITES = (
    (r"\b(drum|bass|guitar|vocal|percussion|piano|synth)less\b", r"no \1"),
    (r"\b(?:no beats?|without a beat|beatless)\b", "no drums"),
    (rf"\bnothing {_BUT}", "only"),
    (rf"\b(?:anything|everything) {_BUT}", "no"),
    (r"\bguitars?,? (?:but )?not (electric|acoustic|distorted)(?! \w)", r"guitar, no \1 guitar"),
    (r"\b\d+[ -]string(?:ed)? (?=(?:\w+ )?(?:guitar|bass|banjo))", ""),
    (r"\ba (?:pair|couple) of\b", "2"),
    (r"\ba ?capp?ell?a\b(?!.*(?:choir|vo[ci]))", "only choir"),
)
#: Plainly instruments, but none of ours. They are passed on to be refused.
_UNKNOWN_INSTRUMENT = (
    r"\b(?:(?!micr|gram)\w{3,}ophone|didgeridoo|kazoo|hurdy.gurdy|tabla|oud|zither)\b"
)
_NEVER_MATCHES = "(?!)"


def replace_instrument_aliases(text: str, protected_pattern: str = _NEVER_MATCHES) -> str:
    """Replace "flautist" with "flute" and "cymbals" with "drums", except `protected_pattern`."""
    for name, aliases in _INSTRUMENT_ALIASES.items():
        text = re.sub(rf"(?!{protected_pattern})\b(?:{aliases})s?\b", name, text, flags=re.I)
    if re.search(r"\b(?:jazz|swing|bebop|bossa)", text, re.I):  # There it has no strings.
        text = re.sub(r"(?<!jazz )\bpiano trio", "jazz piano trio", text, flags=re.I)
    return text


def parse_lineup(
    scanner: TextScanner,
    presets: Collection[str],
    unmet: list[str],
    excluded_drums: list[str] | None = None,
) -> dict[str, Any]:
    """Parse the line-up. Unknown words that are listed like instruments are appended to `unmet`.

    Given `excluded_drums`, an instrument stays when only a detail of it is negated: a kit piece is
    appended to `excluded_drums`, and any other detail to `unmet`.
    """
    piece, detail = (
        (_NEVER_MATCHES, _NEVER_MATCHES) if excluded_drums is None else (KIT_PIECE, _DETAIL)
    )
    text = replace_instrument_aliases(
        re.sub(_NOT_INSTRUMENTS, "", scanner.remaining.lower()), piece
    )
    for pattern, replacement in _LINEUP_REWRITES:
        text = re.sub(pattern, replacement, text)
    if negated_list := re.search(
        rf"\b(?:without|no) {_LIST_ITEM}(?:, {_LIST_ITEM}){{2,}}\W*$", text
    ):
        text = text.replace(negated_list[0], negated_list[0].replace(", ", " or "))
    instruments: list[str] = []
    without: list[str] = []
    controls: dict[str, Any] = {}
    is_negated, is_addition, is_drums_only, position = False, False, False, 0
    for mention in re.finditer(f"(?P<detail>{detail})|{INSTRUMENT}|{_UNKNOWN_INSTRUMENT}", text):
        before, after = text[position : mention.start()], text[mention.end() :]
        position = mention.end()
        drum = mention.groupdict().get("piece")
        name = (
            "drums"
            if drum
            else _canonicalize_name(re.sub(f"^(?:{_EXCESS_ADJECTIVE}) ", "", mention[0]))
        )
        if is_negated := _is_negated(before, after, is_negated):
            if drum and excluded_drums is not None:
                excluded_drums.append(find_kit_piece(drum) or drum)
            elif mention["detail"]:
                unmet.append(f"the playing style of the {name}")
            else:
                without.append(name)
            continue
        is_addition |= not instruments and bool(re.search(_ADDED, before))
        is_drums_only |= not is_addition and bool(re.match(_DRUMS_ALONE, mention[0] + after[:9]))
        unknown_item = re.match(r" and (?:an? )?([a-z]{4,})\W*(?:$|,|¦|in\b)", after)
        if (
            unknown_item
            and not re.match(f"{INSTRUMENT}|{_UNKNOWN_INSTRUMENT}|{_ONLY}", unknown_item[1])
            and not any(parse_styles(unknown_item[1])[:2])
        ):
            unmet.append(f"{unknown_item[1]!r} as an instrument")
        count = re.search(r"(?:^|\W)(?<!grade )(?<!level )(?<!year )([2-8]) $", before)
        instruments += [name] * (int(count[1]) if count else name not in instruments)
        if name == "drums" and after.startswith(" solo"):
            unmet += ["a drum solo within a band"] if is_addition else []
        elif re.search(_LEAD_BEFORE, before) or re.match(_LEAD_AFTER, after):
            controls["lead"] = name
    if without := [name for name in dict.fromkeys(without) if find_instrument_alias(name)]:
        controls["without"] = without
    # "The saxes are away, so no sax" names them twice, and means it once.
    if instruments := [name for name in instruments if name not in without]:
        controls["instruments"] = instruments
        is_closed = (
            re.search(_CLOSED_LINEUP, text) or len(INSTRUMENT_ALIASES.get(instruments[0], ())) > 1
        )
        is_in_band = len(instruments) == 1 and (
            StylePreset.merge_named(presets).band or instruments == ["drums"]
        )
        is_lead_alone = len(instruments) == 1 and re.search(rf"{INSTRUMENT} lead\b", text)
        if (is_addition or is_in_band or is_lead_alone) and not (is_closed or is_drums_only):
            controls["fill_lineup"] = True
    if controls.get("lead") in without:
        del controls["lead"]
    return controls


def _canonicalize_name(mention: str) -> str:
    word = find_instrument_alias(mention) or mention
    return (
        INSTRUMENT_ALIASES[word][0]
        if len(INSTRUMENT_ALIASES.get(word, ())) == 1 and word not in SUBSTITUTES
        else word
    )


def _is_negated(before: str, after: str, is_previous_negated: bool) -> bool:
    """Test whether the context negates an instrument. `before` starts at the previous mention."""
    before = re.sub(rf"^ {_PASSAGE}", "", before)
    if is_previous_negated and re.fullmatch(
        rf"(?:,? n?or {_FILLER}| and (?:the )?| ?/ ?| )", before
    ):
        return "or " in before or not re.match(_LEAD_AFTER, after)
    # Commas carry a negation on through a list, unless that starts what is wanted instead.
    if is_previous_negated and before == ", " and re.match(rf"(?:, {_LIST_ITEM})*,? n?or ", after):
        return True
    negation_run = re.search(rf"(?:{INSTRUMENT_NEGATION}(?:[ -]|: ?|=){_FILLER})+$", before[-200:])
    negations = re.findall(rf"{INSTRUMENT_NEGATION}\b", negation_run[0]) if negation_run else []
    # What follows a list of instruments is said of them all.
    after_list = re.sub(rf"^(?:(?!, ){_LIST_SEPARATOR}{_LIST_ITEM})+", "", after[:300])
    remark = re.split(INSTRUMENT, after_list)[0]
    return bool(
        len(negations) % 2
        or re.match(_TRAILING_NEGATION, after_list)
        or re.search(_ANAPHORIC_NEGATION, remark)
        or (
            re.search(r"\b(?:leave|keep) (?:the )?$", before)
            and re.match(" (?:out|off)", after_list)
        )
        or (re.search(r"\bi(?:'?ll| will|'?m)? \w+ (?:the )?$", before) and "myself" in remark[:12])
    )
