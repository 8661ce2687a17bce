"""ABC to a piece, by the abc2midi program that the symusic package ships."""

import re
import shutil
from dataclasses import replace
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_MIDI_BYTES
from descant.score import events as midi_events
from descant.score.analysis.downbeats import insert_pickup
from descant.score.events import Event
from descant.score.importing.conversion import assign_channels, attach_chords, run_converter
from descant.score.midi import decode_midi
from descant.score.piece import Piece

TIMEOUT_SECONDS = 10
#: abc2midi would open the file that follows either of these directives.
_FILE_DIRECTIVES = re.compile("abc-include|ptstress", re.IGNORECASE)
#: abc2midi starts notes one tick late and, with dynamics off, accents each bar's first note.
_DELAY_TICKS, _BAR_START_VELOCITY = 1, 105
_STRAIGHT_QUOTES = str.maketrans("“”„\u2018\u2019", '"""\'\'')
_FIELD_TIE_OR_SYMBOL = re.compile(
    r'^[A-Za-z]:.*|%.*|\[[A-Za-z]:[^][\n]*|-|"([^"\n]*)"', re.MULTILINE
)
_CHORD_CONTROLLER = 119  # undefined in General MIDI
_VOICE_NAME = re.compile(r'^V: ?(\S+)(?:.*?\b(?:name|nm)="([^"]*)")?', re.MULTILINE)


def decode_abc(text: str) -> tuple[Piece, int]:
    """Decode the first tune of `text` with its repeats played out, and count the tunes."""
    text = _FILE_DIRECTIVES.sub("ignored", "\n".join(map(_normalize_line, text.splitlines())))
    header, *tunes = re.split(r"(?m)^X:.*\n", text)
    # Settings before the first tune apply to it.
    tune = _trim_tune(tunes[0] if tunes else header)
    source = f"{header if tunes else ''}\nX:1\n%%MIDI chordattack 0\n{tune}\n"
    piece = _convert_tune(source, "-NGUI")
    marked_source, symbols = _mark_chord_symbols(source)
    reference = _convert_tune(marked_source, "-NFNP")  # with no dynamics
    voice_names: dict[str, str] = {}
    for voice, name in _VOICE_NAME.findall(tune):
        voice_names[voice] = voice_names.get(voice) or name
    names_by_track = dict(enumerate(voice_names.values(), 1))
    parts = [replace(part, name=names_by_track.get(part.track, "")) for part in piece.parts]
    # Every voice restates the key; the first voice's comes first at each tick.
    key_events = {event.tick: event for event in reversed(piece.get_meta_events(midi_events.KEY))}
    events = [
        _convert_karaoke_text(event) for event in piece.events if not event.is_meta(midi_events.KEY)
    ]
    piece = Piece(piece.ticks_per_quarter, parts, [*key_events.values(), *events])
    piece = assign_channels(insert_pickup(piece, _measure_pickup(reference)))
    voice_tracks = {part.track for part in reference.parts}
    symbols_by_tick = {
        tick: symbols[data[2]]
        for tick, track, data in reference.events
        if track in voice_tracks  # the tempo track repeats them, at the wrong times
        and data[0] & 0xF0 == midi_events.CONTROL
        and data[1] == _CHORD_CONTROLLER
        and data[2] < len(symbols)
    }
    return attach_chords(piece, symbols_by_tick), max(len(tunes), 1)


def _mark_chord_symbols(source: str) -> tuple[str, list[str]]:
    """Replace each chord symbol with a controller, whose value indexes the returned symbols.

    abc2midi then times the symbols, through repeats and parts.
    """
    indices: dict[str, int] = {}

    def mark_symbol(match: re.Match[str]) -> str:
        if match[1] is None:  # a field or a comment stays; a tie would move the next controller
            return "" if match[0] == "-" else match[0]
        if not re.match("[A-G]", match[1]):
            return ""
        return f"[I:MIDI control {_CHORD_CONTROLLER} {indices.setdefault(match[1], len(indices))}]"

    return _FIELD_TIE_OR_SYMBOL.sub(mark_symbol, source), list(indices)


def _normalize_line(line: str) -> str:
    """Undo what web pages and word processors do to a line: indents, spaces and curly quotes."""
    line = " ".join(line.split())
    return line if line.startswith(("w:", "W:", "T:")) else line.translate(_STRAIGHT_QUOTES)


def _trim_tune(text: str) -> str:
    """Remove the blank lines within a tune, and end it at one that prose or a new title follows."""
    lines: list[str] = []
    has_body = False
    for previous, line in pairwise(["", *text.splitlines()]):
        is_notation = "|" in line or bool(re.match(r"%|[A-SU-Za-z]:", line))
        if has_body and line and not previous and not is_notation:
            break
        has_body = has_body or line.startswith("K:")
        lines.append(line)
    return "\n".join(filter(None, lines))


def _convert_tune(source: str, option: str) -> Piece:
    executable = shutil.which(
        "abc2midi", path=str(distribution("symusic").locate_file("symusic/bin"))
    )
    if executable is None:
        raise DescantError("ABC needs abc2midi, which this installation of symusic lacks")
    with TemporaryDirectory(prefix="descant-") as name:
        directory = Path(name)
        (directory / "tune.abc").write_text(source, "utf-8")
        command = [executable, "tune.abc", option, "-NFER", "-o", "tune.mid"]
        log = run_converter(command, directory, TIMEOUT_SECONDS)
        if not (directory / "tune.mid").exists():
            errors = re.findall(r"Error in line-char \S+ : (.*)", log)
            raise DescantError(
                f"it is not valid ABC ({errors[0][:80] if errors else 'no K: field'})"
            )
        with (directory / "tune.mid").open("rb") as file:
            return _remove_delays(decode_midi(file.read(MAX_MIDI_BYTES + 1)))


def _remove_delays(piece: Piece) -> Piece:
    """Move the notes and events that abc2midi delays back onto the beat."""
    parts = []
    for part in piece.parts:
        notes = part.notes.copy()
        notes["start"] = (notes["start"] - _DELAY_TICKS).clip(0)
        parts.append(replace(part, notes=notes))
    # Every written value is an even number of ticks, so an odd tick is a delayed one.
    events = [event._replace(tick=event.tick - event.tick % 2) for event in piece.events]
    return Piece(piece.ticks_per_quarter, parts, events)


def _convert_karaoke_text(event: Event) -> Event:
    """Convert a syllable, which abc2midi writes as karaoke text, to a lyric event."""
    is_heading = event.data[2:3] == b"@" or event.data.endswith(b" track")
    if not event.is_meta(midi_events.TEXT) or is_heading or not event.track:
        return event
    payload = event.data[2:].replace(b"/", b"\r").replace(b"\\", b"\r")
    return midi_events.build_meta_event(midi_events.LYRIC, payload, event.tick, event.track)


def _measure_pickup(piece: Piece) -> int:
    """Return the ticks before the first full bar, from the accents at the first bar lines."""
    bar_ticks = int(piece.meters[0].quarters_per_bar * piece.ticks_per_quarter)
    notes = piece.parts[0].notes
    ticks = np.unique(notes["start"][notes["velocity"] == _BAR_START_VELOCITY])
    ticks = ticks[ticks > 0]
    return int(ticks[0] % bar_ticks) if len(ticks) else 0
