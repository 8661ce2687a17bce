"""ComMU: one-track cinematic and new-age clips, described in `CommuVAEDataset.csv`."""

import csv
import re
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from descant.corpus.annotated.pieces import AnalyzedPiece, AnnotatedSong, build_chord_spans
from descant.score.graph import ParseGraph, Section
from descant.score.midi import read_midi
from descant.score.theory import Chord, Key

_TAGS_BY_GENRE = {
    "cinematic": {"soundtrack": 1.0, "instrumental": 0.9, "epic": 0.6},
    "newage": {"ambient": 1.0, "instrumental": 0.9, "piano": 0.7, "calm": 0.8},
}
_ROLE_BY_TRACK_ROLE = {
    "main_melody": "melody", "sub_melody": "counter", "accompaniment": "harmony",
    "riff": "harmony", "pad": "pad", "bass": "bass",
}  # fmt: skip
#: General MIDI programs. Any other instrument is read as a piano.
_PROGRAM_BY_INSTRUMENT = {
    "string_ensemble": 48, "synth_pad": 89, "string_cello": 42, "celesta": 8, "flute": 73,
    "brass_ensemble": 61, "string_violin": 40, "harp": 46, "acoustic_guitar": 25, "horn": 60,
    "clarinet": 71, "synth_pluck": 84, "string_double_bass": 43, "tuba": 58, "trombone": 57,
    "electric_guitar_distortion": 30, "synth_bass": 38, "synth_bass_wobble": 39, "bassoon": 70,
    "choir": 52, "nylon_guitar": 24, "vibraphone": 11, "electric_guitar_clean": 27, "oboe": 68,
    "electric_piano": 4, "timpani": 47, "string_viola": 41, "synth_voice": 54, "marimba": 12,
    "electric_bass": 33, "orgel": 10, "xylophone": 13, "glockenspiel": 9, "bell": 14,
}  # fmt: skip


def find_songs(directory: Path) -> list[AnnotatedSong]:
    """List the clips. Those of one progression share an artist, so that they share a split."""
    with (directory / "CommuVAEDataset.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    songs = []
    for row in rows:
        path = directory / "midi" / f"{row['id']}.mid"
        artist = f"commu {zlib.crc32(row['chord_progressions'].encode())}"
        tags = _TAGS_BY_GENRE.get(row["genre"], {})
        read = partial(_read_clip, path, row)
        songs.append(AnnotatedSong(path, artist, row["id"], read, tags, is_fragment=True))
    return songs


def _read_clip(path: Path, row: dict[str, str]) -> list[AnalyzedPiece]:
    piece = read_midi(path)
    program = _PROGRAM_BY_INSTRUMENT.get(row["inst"].partition("-")[0], 0)
    piece = replace(piece, parts=[replace(piece.parts[0], program=program)])
    symbols = re.findall(r"'([^']+)'", row["chord_progressions"])  # one for each eighth note
    eighth_ticks = piece.ticks_per_quarter // 2
    changes = [(index * eighth_ticks, Chord.parse(name)) for index, name in enumerate(symbols)]
    graph = ParseGraph(
        Key(0, row["audio_key"] == "aminor"),
        (Section("verse", "A", 0, len(piece.bars)),),
        build_chord_spans(changes, len(symbols) * eighth_ticks),
        (_ROLE_BY_TRACK_ROLE[row["track_role"]],),
    )
    return [(piece, graph)]
