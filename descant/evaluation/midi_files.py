"""Inspect and round-trip every MIDI file in a directory, and cross-check with other readers.

symusic is fast, but drops notes that are never released. Where it differs from Descant, mido,
which returns the file's messages unchanged, decides.
"""

import io
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

import mido
import numpy as np
import symusic

from descant.corpus.songs import find_songs
from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.midi import decode_midi, encode_midi
from descant.score.piece import Piece
from descant.tools.piece_loader import describe_piece

Onsets = list[tuple[int, int, int]]  # each note's start tick, pitch and velocity
_UNREADABLE, _DISPUTED = "unreadable", "disputed"


def evaluate_midi_files(directory: Path, limit: int | None = None) -> dict[str, Any]:
    """Check up to `limit` files, evenly spread. The result's `faults` should be empty."""
    paths = [song.path for song in find_songs([directory])]
    if not paths:
        raise DescantError(f"The directory {directory} holds no MIDI files.")
    if limit:
        paths = paths[:: max(len(paths) // limit, 1)][:limit]
    verdict_counts = Counter[str]()
    refusals: dict[str, str] = {}
    faults: dict[str, str] = {}
    unconfirmed_names = []
    note_count = 0
    max_cpu_seconds = 0.0
    for path in paths:
        name, data = str(path.relative_to(directory)), path.read_bytes()
        start_time = time.process_time()
        try:
            piece = decode_midi(data)
            note_count += describe_piece(piece)["notes"]
            saved_data = encode_midi(piece)
            saved_piece = decode_midi(saved_data)
        except DescantError as error:
            refusals[name] = str(error)
            continue
        except Exception as error:
            faults[name] = f"crashed: {error!r}"
            continue
        finally:
            max_cpu_seconds = max(max_cpu_seconds, time.process_time() - start_time)
        onsets = _extract_onsets(piece)
        verdict, saved_verdict = (_cross_check_onsets(file, onsets) for file in (data, saved_data))
        verdict_counts[verdict] += 1
        if verdict == _UNREADABLE:
            unconfirmed_names.append(name)
        if extract_contents(saved_piece) != extract_contents(piece):
            faults[name] = "changed by a round trip"
        elif verdict == _DISPUTED or saved_verdict in (_DISPUTED, _UNREADABLE):
            faults[name] = f"the original is {verdict}, and the saved file {saved_verdict}"
    causes = (re.sub(r"(?<=track )\d+", "N", cause) for cause in refusals.values())
    return {
        "files": len(paths),
        "notes": note_count,
        "read": dict(verdict_counts),
        "refused": dict(Counter(causes)),
        "refused_files": refusals,
        "read_only_by_descant": unconfirmed_names,
        "faults": faults,
        "slowest_cpu_seconds": round(max_cpu_seconds, 2),
    }


def extract_contents(piece: Piece) -> tuple[list[Any], list[midi_events.Event]]:
    """Extract everything in `piece` that a round trip must keep."""
    parts = [vars(part) | {"notes": part.notes.tobytes()} for part in piece.parts]
    events = (event for event in piece.events if not event.is_meta(midi_events.END_OF_TRACK))
    return parts, sorted(events)


def _extract_onsets(piece: Piece) -> Onsets:
    notes = np.concatenate([part.notes for part in piece.parts])
    return sorted(notes[["start", "pitch", "velocity"]].tolist())


def _cross_check_onsets(data: bytes, expected_onsets: Onsets) -> str:
    """Return which other reader finds `expected_onsets` in `data`, or why none does."""
    verdict = _UNREADABLE
    for name, read_onsets in (("symusic", _read_with_symusic), ("mido", _read_with_mido)):
        try:
            if sorted(read_onsets(data)) == expected_onsets:
                return f"confirmed by {name}"
        except Exception:  # each reader raises its own error types
            continue
        verdict = _DISPUTED
    return verdict


def _read_with_symusic(data: bytes) -> Onsets:
    score: Any = symusic.Score.from_midi(data)
    onsets: Onsets = []
    for track in score.tracks:
        notes = track.notes.numpy()
        onsets += zip(
            *(notes[name].tolist() for name in ("time", "pitch", "velocity")), strict=True
        )
    return onsets


def _read_with_mido(data: bytes) -> Onsets:
    file = mido.MidiFile(file=io.BytesIO(data), clip=True)
    onsets = []
    tick = 0
    for track in file.tracks:
        if file.type != 2:  # the tracks of a type 2 file play in turn
            tick = 0
        for message in track:
            tick += message.time
            if message.type == "note_on" and message.velocity:
                onsets.append((tick, message.note, message.velocity))
    return onsets
