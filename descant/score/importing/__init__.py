"""Opening a user's file, in MIDI, MusicXML or ABC, as a piece."""

from descant.score.importing.reader import (
    ImportedPiece,
    describe_archive,
    is_music_file,
    read_piece,
)

__all__ = ["ImportedPiece", "describe_archive", "is_music_file", "read_piece"]
