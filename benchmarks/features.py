"""Every feature, on a small and a large input, as a tool call and as a message."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from benchmarks.inputs import SIZES, InputSize
from benchmarks.measure import Rows, format_peak_memory, time_call

_LYRIC_LINES = (
    "The river takes the morning down",
    "And carries every light away",
    "We walk beyond the edge of town",
    "To find another summer day",
)
_IMPORTS = {
    "Import MIDI": "song.mid",
    "Import MusicXML": "song.musicxml",
    "Import ABC": "song.abc",
    "Import MIDI and track its beats": "rubato.mid",
    "Import a history": "history.json",
}
_MEMORY_ROW = "Peak memory"


class Feature(NamedTuple):
    """Unless it generates one, it works on the last piece. With no `message`, a chat lacks it."""

    tool: str
    arguments: dict[str, Any]
    message: str


class Interface(Protocol):
    def run_feature(self, feature: Feature) -> None: ...
    def import_file(self, path: Path) -> None: ...


def _build_operation(message: str, name: str, **values: Any) -> Feature:
    return Feature("music_amend", {"operations": [{"op": name, **values}], "seed": 0}, message)


def _build_export(message: str, **arguments: Any) -> Feature:
    return Feature("music_export", arguments, message)


def _build_generation_features(size: InputSize) -> dict[str, Feature]:
    """The last is the piece for the other features."""
    bar_count, seed = size.bar_count // 4, size.bar_count
    sections = [
        {"name": "verse", "bars": bar_count, "chords": "Em C G D", "without": ["drums"]},
        {"name": "chorus", "bars": bar_count, "tempo": 132},
    ]
    lyrics = " / ".join(_LYRIC_LINES[index % 4] for index in range(bar_count // 2))
    song = f"a pop song with piano, bass, drums and flute, {size.bar_count} bars, 120 bpm"
    return {
        "Generate to a timeline (half the length)": Feature(
            "music_generate",
            {"text": "pop", "tempo": 120, "sections": sections, "seed": seed},
            f"pop at 120 bpm: verse {bar_count} bars without drums on Em C G D, "
            f"chorus {bar_count} bars at 132 bpm",
        ),
        "Generate to lyrics (a quarter of the length)": Feature(
            "music_generate",
            {"text": "pop", "tempo": 120, "bars": bar_count, "lyrics": lyrics, "seed": seed},
            f'a pop song at 120 bpm, {bar_count} bars, with the lyrics "{lyrics}"',
        ),
        "Generate": Feature("music_generate", {"text": song, "seed": seed}, f"{song}, seed {seed}"),
    }


_PIECE_FEATURES = {
    "Inspect": Feature("music_inspect", {}, "what key is it in?"),
    "Export MP3": _build_export("export it as mp3", format="mp3"),
    "Export stems": _build_export("export the stems", stems=True),
    "Export a score": _build_export("export it as musicxml", format="musicxml"),
    "Export a lead sheet": _build_export("give me a lead sheet", format="lead_sheet"),
    "Export ABC": _build_export("export it as abc", format="abc"),
    "Notes: silence two bars": _build_operation(
        "remove the bass in bars 9-10", "silence", bars="9-10", parts=["bass"]
    ),
    "Harmony: set a chord": _build_operation(
        "bar 7 should be a G7", "set_chords", bars="7", chords="G7"
    ),
    "Rhythm: add a fill": _build_operation("put a drum fill in bar 8", "add_fill", bars="8"),
    "Expression: crescendo": _build_operation("crescendo in bars 5-8", "crescendo", bars="5-8"),
    "Rewrite four bars": _build_operation("rewrite bars 9-12", "rewrite", bars="9-12"),
    "Tweak four bars": _build_operation(
        "tweak the melody in bars 5-8", "rewrite", bars="5-8", parts=["melody"], temperature=0.3
    ),
    "Parts: add one throughout": _build_operation("add a cello", "add_part", instruments=["cello"]),
    "Time: repeat four bars": _build_operation("repeat bars 5-8", "repeat", bars="5-8"),
    "Continue": Feature("music_continue", {"seed": 0}, "add 8 more bars"),
    "Undo": Feature("music_versions", {"action": "undo"}, "undo"),
}
#: These follow the import of a history, whose size is theirs.
_TASTE_FEATURES = {
    "Like an artist": Feature("ump_update", {"like": "Muse"}, "I love Muse"),
    "Look up a taste": Feature("ump_lookup", {}, "show my taste"),
    "Recommend": Feature("music_recommend", {}, "recommend some artists"),
    "Query": Feature("query_to_graph", {"text": "a foggy harbour"}, ""),
}
ROW_NAMES = (
    *_build_generation_features(SIZES[0]),
    *_PIECE_FEATURES,
    *_IMPORTS,
    *_TASTE_FEATURES,
    _MEMORY_ROW,
)


def _list_steps(
    interface: Interface, input_directory: Path
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yield each row's call, the small before the large. A taste changes music, so is last."""
    for size in SIZES:
        for name, feature in (_build_generation_features(size) | _PIECE_FEATURES).items():
            yield name, partial(interface.run_feature, feature)
    for size in SIZES:
        for name, file_name in _IMPORTS.items():
            yield name, partial(interface.import_file, input_directory / size.name / file_name)
        for name, feature in _TASTE_FEATURES.items():
            yield name, partial(interface.run_feature, feature)


def measure_features(
    open_interface: Callable[[], AbstractContextManager[Interface]], input_directory: Path
) -> Rows:
    """Time each feature once on each size. The small call is also the feature's first."""
    cells: dict[str, list[str]] = {name: [] for name in ROW_NAMES}
    with open_interface() as interface:
        for name, call in _list_steps(interface, input_directory):
            try:
                cells[name].append(f"{time_call(call)[0]:.2f}")
            except NotImplementedError:  # The interface does not offer this feature.
                continue
            except Exception as error:  # The table shows it, and the other rows still count.
                print(f"{name}: {error!r}", file=sys.stderr)
                cells[name].append("failed")
    cells[_MEMORY_ROW].append(format_peak_memory())
    for name, values in cells.items():
        yield name, " / ".join(values)
