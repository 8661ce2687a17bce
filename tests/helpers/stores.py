"""A piece to store, and direct access to the SQLite file."""

import sqlite3
from contextlib import closing

from descant.score.analysis.parser import analyze_piece
from descant.score.midi import decode_midi
from tests.helpers.songs import build_band_song

MIDI = build_band_song()
GRAPH = analyze_piece(decode_midi(MIDI))


def connect_sqlite(home):
    return closing(sqlite3.connect(home / "descant.sqlite"))
