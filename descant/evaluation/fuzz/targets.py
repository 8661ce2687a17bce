"""The parsers to fuzz, each with samples of valid input."""

import io
import tomllib
import zipfile
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from descant.agent.interpreter.pipeline import interpret_message
from descant.agent.interpreter.state import DialogueState
from descant.evaluation.midi_files import extract_contents
from descant.limits import MAX_TEXT
from descant.listening_history.reader import read_history
from descant.nlu.amendment import parse_amendment
from descant.nlu.description import parse_description
from descant.nlu.outline import GENERIC_OUTLINE
from descant.score import events as midi_events
from descant.score import smf
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.operations import Selection
from descant.score.importing import read_piece
from descant.score.midi import decode_midi, encode_midi
from descant.score.theory import Key, Meter
from descant.tools.amend.scope_resolution import resolve_scope
from descant.tools.generate.command import parse_command
from descant.tools.generate.notation import parse_form, parse_progression
from descant.tools.piece_loader import describe_piece

_SAMPLES = tomllib.loads((files("descant.evaluation.fuzz") / "samples.toml").read_text("utf-8"))
MAX_FILE_LENGTH = 200_000
FILE_TIMEOUT_SECONDS, TEXT_TIMEOUT_SECONDS = 3, 1


class FuzzTarget(NamedTuple):
    """`time_weight` is the target's relative share of the fuzzing time."""

    parse: Callable[[Any], object]
    samples: Sequence[str] | Sequence[bytes]
    max_length: int = 4 * MAX_TEXT
    time_weight: int = 1

    @property
    def timeout_seconds(self) -> float:
        """The CPU seconds that one input may take."""
        return FILE_TIMEOUT_SECONDS if self.max_length == MAX_FILE_LENGTH else TEXT_TIMEOUT_SECONDS


def build_targets(temp_directory: Path) -> dict[str, FuzzTarget]:
    midi = _build_sample_midi()
    # The same tracks under a header with format 2 and SMPTE time.
    smpte_midi = midi[:9] + b"\2\0\2\xe7\x28" + midi[14:]
    texts = _SAMPLES["histories"]
    piece = ensure_parse_graph(decode_midi(midi))[0]
    history_files = [
        _build_zip({"plays.csv": texts[0]}),
        *map(texts[0].encode, ("utf-16", "cp1252")),
    ]
    container = "<container><rootfiles><rootfile full-path='a.xml'/></rootfiles></container>"
    compressed_score = _build_zip(
        {"META-INF/container.xml": container, "a.xml": _SAMPLES["musicxml"][0]}
    )
    requests, amendments = _SAMPLES["requests"], _SAMPLES["amendments"]

    def parse_history(data: bytes) -> None:
        (temp_directory / "history").write_bytes(data)
        read_history(temp_directory / "history")

    def parse_score(data: bytes) -> None:
        (temp_directory / "score").write_bytes(data)
        _check_round_trip(encode_midi(piece := read_piece(temp_directory / "score").piece))
        describe_piece(piece)

    def build_score_target(name: str) -> FuzzTarget:
        return FuzzTarget(
            lambda text: parse_score(text.encode(errors="replace")),
            _SAMPLES[name],
            MAX_FILE_LENGTH,
            6,
        )

    def build_scope_target(name: str) -> FuzzTarget:
        def parse_scope(text: str) -> object:
            scope_fields: dict[str, Any] = {name: text}
            return resolve_scope(piece, Selection.model_construct(**scope_fields))

        return FuzzTarget(parse_scope, _SAMPLES[name])

    return {
        "midi": FuzzTarget(_check_round_trip, [midi, smpte_midi], MAX_FILE_LENGTH, 12),
        **{name: build_score_target(name) for name in ("musicxml", "abc")},
        "mxl": FuzzTarget(parse_score, [compressed_score], MAX_FILE_LENGTH, 2),
        "history text": FuzzTarget(
            lambda text: parse_history(text.encode(errors="replace")), texts, MAX_FILE_LENGTH, 8
        ),
        "history bytes": FuzzTarget(parse_history, history_files, MAX_FILE_LENGTH, 3),
        "keys": FuzzTarget(lambda text: str(Key.parse(text)), _SAMPLES["keys"]),
        "metres": FuzzTarget(Meter.parse, _SAMPLES["metres"]),
        "chords": FuzzTarget(lambda text: parse_progression(text, None), _SAMPLES["chords"]),
        "forms": FuzzTarget(parse_form, _SAMPLES["forms"]),
        **{name: build_scope_target(name) for name in ("bars", "time", "section")},
        "commands": FuzzTarget(parse_command, _SAMPLES["commands"], MAX_TEXT, 3),
        "requests": FuzzTarget(parse_description, requests, MAX_TEXT, 6),
        "amendments": FuzzTarget(
            lambda text: parse_amendment(text, GENERIC_OUTLINE), amendments, MAX_TEXT, 6
        ),
        "messages": FuzzTarget(
            lambda text: interpret_message(text, DialogueState(len(text) % 2 == 0)),
            [*_SAMPLES["messages"], *requests, *amendments],
            MAX_TEXT,
            8,
        ),
    }


def _check_round_trip(data: bytes) -> None:
    piece = decode_midi(data)
    describe_piece(piece)
    if extract_contents(decode_midi(encode_midi(piece))) != extract_contents(piece):
        raise AssertionError("a round trip changed the piece")


def _build_sample_midi() -> bytes:
    """Build four bars with one event of each type that the decoder interprets."""
    conductor = [
        midi_events.build_tempo_event(500_000).data,
        midi_events.build_meter_event(Meter()).data,
        midi_events.build_key_event(Key(1, True)).data,
        midi_events.build_meta_event(midi_events.MARKER, b"verse").data,
        bytes.fromhex("f0 43 10 4c 00 00 7e 00 f7"),
        bytes.fromhex("f0 41 10 42 12 40 1a 15 02 0f f7"),
    ]
    setup = [
        midi_events.build_meta_event(midi_events.TRACK_NAME, "Flûte".encode("cp1252")).data,
        midi_events.build_meta_event(midi_events.PORT, b"\1").data,
        *map(bytes.fromhex, ("b0 00 7f", "c0 49", "b0 40 7f", "e0 00 40")),
    ]
    notes = [
        (96 * beat + delay, bytes([status | (0, 1, 9)[beat % 3], 60 + beat % 2, 80]))
        for beat in range(0, 16, 2)
        for delay, status in ((0, midi_events.NOTE_ON), (190, midi_events.NOTE_OFF))
    ]
    conductor_track = [(0, message) for message in conductor]
    return smf.encode_file(96, [conductor_track, [(0, message) for message in setup] + notes])


def _build_zip(texts_by_name: dict[str, str]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in texts_by_name.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return data.getvalue()
