"""Find the annotated collections under some directories, by their directory names."""

from collections.abc import Sequence
from pathlib import Path

from descant.corpus.annotated import asap, commu, nottingham, openewld, quartets, wjazzd
from descant.corpus.songs import Song, find_songs

#: By a collection's directory name: a path that it must contain, and its reader.
_COLLECTIONS = {
    "asap": ("metadata.csv", asap.find_songs),
    "commu": ("CommuVAEDataset.csv", commu.find_songs),
    "nottingham": ("MIDI", nottingham.find_songs),
    "openewld": ("dataset", openewld.find_songs),
    "openscore-quartets": ("scores", quartets.find_songs),
    "wjazzd": ("mcsv_melody", wjazzd.find_songs),
}


def find_corpus_songs(directories: Sequence[Path]) -> list[Song]:
    """Find the MIDI files under `directories`, and the songs of the annotated collections there.

    The MIDI files inside an annotated collection are left to its reader.
    """
    collections = {
        candidate: find_collection_songs
        for directory in directories
        for name, (required_path, find_collection_songs) in _COLLECTIONS.items()
        for candidate in (directory, *sorted(directory.rglob(name)))
        if candidate.resolve().name == name and (candidate / required_path).exists()
    }
    songs = [
        song for song in find_songs(directories) if collections.keys().isdisjoint(song.path.parents)
    ]
    for directory, find_collection_songs in collections.items():
        songs += find_collection_songs(directory)
    return songs
