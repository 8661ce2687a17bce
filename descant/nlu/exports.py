"""Parsing of a request for files."""

import re
from dataclasses import dataclass

from descant.nlu.lineup import INSTRUMENT
from descant.nlu.negation import NEGATION
from descant.nlu.numbers import convert_number_words
from descant.nlu.scanner import TextScanner
from descant.nlu.spelling import correct_spelling

#: Words for each format, including some that the tool refuses by name.
_FORMAT_WORDS = {
    "mid": r"midi?s?",
    "png": r"png|piano roll|picture|image",
    "lead_sheet": r"(?:lead|chord|cheat) ?(?:sheet|chart)s?|fake book|charts?|chord symbols",
    "musicxml": r"music ?xml|xml|sheets?|score|notation|pdf|print\w*|musescore|sibelius|dorico"
    r"|finale|(?:written|write it) (?:out|down)|on paper",
    "flac": "flac|lossless",
    **{name: name for name in ("abc", "wav", "ogg", "mp3", "aac", "m4a", "aiff", "opus")},
}
#: With no format named, these say which would serve.
_USE_WORDS = {
    "mid": r"daw|ableton|logic|cubase|garage ?band|fl|reaper|pro tools",
    "mp3": r"phone|ringtone|whatsapp|e-?mail|car|usb|share|send|friend|discord|airdrop",
    "ogg": r"loop (?:points|tags|markers)|godot",
    "wav": r"audio|sound|bounce|render|master|cd|video|premiere|capcut|uncompressed|unity",
}
_STEMS = r"\b(?:stems?|multi-?tracks?)\b"
_PER_PART = (
    r"\b(?:(?:separate|individual|all the) (?:\w+ )?(?:track|part|instr|file)\w*|separately"
    r"|(?:per|each|every) (?:track|part|instrument))\b"
)
#: Formats besides the MIDI, WAV and picture that every piece comes with.
_EXTRA_FORMATS = r"\b(?:mp3|flac|ogg|music ?xml|sheet music|lead sheet|stems)\b"
_PART = rf"(?:{INSTRUMENT}|\b(?:melody|backing|accompaniment)\b)"
_PARTS = rf"((?:{_PART}(?:,? (?:and|or|&) |, )(?:the )?){{0,8}}{_PART})"
_SEVERAL_PIECES = r"\b(?:both|all)(?: (?:of )?(?:them|(?:the |my )?(?:pieces|songs|tunes))| as)\b"
_DELIVERY = r"(?<!to )(?<!can )\b(?:e-?mail|airdrop|upload|post) (?:it|this|me)\b|to my e-?mail"
_PROJECT_FILE = (
    r"\b(?:as|to|an?) (?:an? )?(?:\w+ ){1,2}(?:session|project)(?: file)?\b(?<!my project)"
)
_NAMED_FORMAT = (
    r"\b(?:(?:as|in|into|(?:it|this|export|convert) to) (?:an? )?|(?:export|render|bounce) an? )"
    r"(?!an?\b|my\b|the\b|it\b|is\b|well\b|me\b|full\b|bars?\b|file\b|copy\b|disk\b|download"
    r"|save|keep|get|have|take|listen|hear|play|use|export|one\b|case\b)\w"
)
_AUDIO_FORMATS = ("wav", "flac", "ogg", "mp3")
_DEFAULT_LAYER_COUNT = 3


@dataclass(frozen=True)
class FileRequest:
    format: str
    stems: bool = False
    layers: int | None = None


@dataclass(frozen=True)
class ExportRequest:
    """`parts` are the only ones to include, and `excluded_parts` those to leave out."""

    files: tuple[FileRequest, ...]
    parts: tuple[str, ...] = ()
    excluded_parts: tuple[str, ...] = ()
    names_several_pieces: bool = False
    asks_for_delivery: bool = False
    #: Whether it names a kind of file, and that is none of the formats.
    has_unknown_format: bool = False


def parse_export(text: str, is_layered: bool = False) -> ExportRequest:
    """Parse `text`. With `is_layered`, it asks for intensity layers."""
    scanner = TextScanner(correct_spelling(text))
    any_format = "|".join(_FORMAT_WORDS.values())
    scanner.consume(rf"{NEGATION} (?:(?:need|want|the|an?|as) )*(?:{any_format})\b")
    scanner.consume(r"(?:(?<=sheet) with |just )?(?:the )?melody and(?= chord)")
    formats = [
        name for name, words in _FORMAT_WORDS.items() if scanner.consume(rf"\b(?:{words})\b")
    ]
    if is_layered:
        count = re.search(r"\b[2-9]\b", convert_number_words(text))
        layer_count = int(count[0]) if count else 2 if " and " in text else _DEFAULT_LAYER_COUNT
        return ExportRequest((FileRequest([*formats, "wav"][0], layers=layer_count),))
    excluded = scanner.consume(rf"\b(?:without|minus|no|except) (?:the )?{_PARTS}")
    included = scanner.find(
        rf"\b(?:just|only|of|for) (?:the )?{_PARTS}|{_PARTS} (?:alone|only|on its own|by itself|as)"
        rf"|\bthe {_PARTS} (?:parts?|tracks?|bit|line|stems?|to)\b|(?:export|save) the {_PARTS}"
    )
    parts = tuple(re.findall(_PART, included[0].lower())) if included else ()
    implied = (name for name, words in _USE_WORDS.items() if scanner.find(rf"\b(?:{words})\b"))
    if scanner.find(_STEMS):
        files = _list_files_with_stems(text, formats)
    elif scanner.find(_PER_PART):
        split_format = next((name for name in formats if name in ("mid", *_AUDIO_FORMATS)), None)
        files = [FileRequest(name, name == split_format) for name in formats] or [
            FileRequest("wav", True)
        ]
    else:
        default_format = next(implied, "wav" if parts or excluded else "mid")
        files = [FileRequest(name) for name in formats or [default_format]]
    excluded_parts = tuple(re.findall(_PART, excluded[1].lower())) if excluded else ()
    return ExportRequest(
        tuple(files),
        parts,
        excluded_parts,
        bool(scanner.find(_SEVERAL_PIECES)),
        bool(scanner.find(_DELIVERY)),
        not formats and len(files) == 1 and not files[0].stems and _names_other_format(scanner),
    )


def _names_other_format(scanner: TextScanner) -> bool:
    """Test for "as a tracker module" or "export an FMOD bank", where no known format is named."""
    if scanner.find(_PROJECT_FILE):
        return True
    uses = "|".join(_USE_WORDS.values())
    if scanner.find(rf"\b(?!bounce|render)(?:{uses})\b"):
        return False
    match = scanner.find(_NAMED_FORMAT)
    return bool(match) and not scanner.find(_PART)


def _list_files_with_stems(text: str, formats: list[str]) -> list[FileRequest]:
    """In "stems as flac" the format is the stems'; in "an mp3 and stems" it is another file's."""
    is_listed = re.search(
        r"(?i)(?:\band|\bplus|[,+&]) (?:the )?stems|stems(?: and| plus| [+&,])", text
    )
    stem_formats = (
        [] if is_listed else [name for name in formats if name in ("mid", *_AUDIO_FORMATS)][:1]
    )
    others = [FileRequest(name) for name in formats if name not in stem_formats]
    return [*others, FileRequest([*stem_formats, "wav"][0], stems=True)]


def parse_extra_files(text: str) -> tuple[FileRequest, ...]:
    """Parse the files that a request such as "a jig, as an mp3" asks for besides the piece."""
    matches = list(re.finditer(rf"(?i)(?<!no )(?<!my ){_EXTRA_FORMATS}", text))
    return parse_export(text[matches[0].start() : matches[-1].end()]).files if matches else ()
