"""The file types that a piece exports to, and the selection of parts and bars in a file's name."""

import re
from dataclasses import dataclass
from typing import Self

from descant.errors import DescantError

AUDIO_TYPES = ("wav", "flac", "ogg", "mp3")
MIN_LAYER_COUNT, MAX_LAYER_COUNT = 2, 4
LEAD_SHEET = "lead.musicxml"
#: The number of intensity layers in each file type that holds them.
LAYER_COUNTS = {
    f"layers{count}.{audio_type}.zip": count
    for count in range(MIN_LAYER_COUNT, MAX_LAYER_COUNT + 1)
    for audio_type in AUDIO_TYPES
}
#: The key of each file type in a result's "files".
FILE_KINDS = {
    "mid": "midi",
    "mid.zip": "midi_parts",
    **dict.fromkeys(AUDIO_TYPES, "audio"),
    **{f"{audio_type}.zip": "stems" for audio_type in AUDIO_TYPES},
    **dict.fromkeys(LAYER_COUNTS, "layers"),
    "musicxml": "musicxml",
    LEAD_SHEET: "lead_sheet",
    "abc": "abc",
    "png": "picture",
    "json": "graph",
    "svg": "graph_picture",
}
AUDIO_KINDS = ("audio", "stems", "layers")
FORMAT_NAMES = ("mid", *AUDIO_TYPES, "musicxml", "lead_sheet", "abc", "png", "json", "svg")
_ALIASES = {
    "midi": "mid",
    "audio": "wav",
    "picture": "png",
    "xml": "musicxml",
    "zip": "wav.zip",
    "stems": "wav.zip",
    "leadsheet": LEAD_SHEET,
}


def parse_file_type(name: str, stems: bool = False, layer_count: int | None = None) -> str:
    """Return the key of `FILE_KINDS` for `name`, which is a format or a file extension."""
    name = name.lower().removeprefix(".")
    file_type = _ALIASES.get(re.sub(r"[ _-]", "", name), name)
    if file_type not in FILE_KINDS:
        subject = f"{name!r} files" if name else "a file with no extension"
        raise DescantError(f"I cannot write {subject}; the formats are {', '.join(FORMAT_NAMES)}.")
    single_type = file_type.removesuffix(".zip")
    if layer_count:
        if stems:
            raise DescantError("The arguments layers and stems cannot be combined; give one.")
        if single_type not in AUDIO_TYPES:
            raise DescantError(f"Layers are audio ({', '.join(AUDIO_TYPES)}), not {name}.")
        return f"layers{layer_count}.{single_type}.zip"
    if not stems:
        return file_type
    if f"{single_type}.zip" not in FILE_KINDS:
        raise DescantError(f"Stems are audio ({', '.join(AUDIO_TYPES)}) or mid, not {name}.")
    return f"{single_type}.zip"


@dataclass(frozen=True)
class ExcerptSpec:
    """The parts and the inclusive ranges of bar numbers in a file. Empty means all of them."""

    part_indices: tuple[int, ...] = ()
    bar_ranges: tuple[tuple[int, int], ...] = ()

    #: Matches the result of `format_suffix`.
    SUFFIX_PATTERN = r"(?:-p[0-9a-f]{1,200})?(?:-b\d{1,6}to\d{1,6})*"

    def format_suffix(self) -> str:
        """Format the part of a file name from which the server can render the file again."""
        part_mask = sum(1 << index for index in set(self.part_indices))
        suffix = f"-p{part_mask:x}" if part_mask else ""
        return suffix + "".join(f"-b{first}to{last}" for first, last in self.bar_ranges)

    @classmethod
    def parse_suffix(cls, suffix: str) -> Self:
        mask_match = re.match(r"-p(\w+)", suffix)
        part_mask = int(mask_match[1], 16) if mask_match else 0
        return cls(
            tuple(index for index in range(part_mask.bit_length()) if part_mask >> index & 1),
            tuple((int(first), int(last)) for first, last in re.findall(r"-b(\d+)to(\d+)", suffix)),
        )

    def format_bars(self) -> str:
        return ", ".join(f"{first}-{last}" for first, last in self.bar_ranges)
