"""Building a corpus from MIDI files."""

import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from descant.corpus.build import build_corpus
from descant.corpus.community import CommunityReader
from descant.corpus.labels import SongTagger
from descant.corpus.shards import read_split
from descant.corpus.songs import Song, find_songs, unpack_archives
from descant.errors import DescantError
from descant.models.tags import TAGS
from descant.utils.text import normalize_name
from tests.helpers.corpus import write_midi_collection
from tests.helpers.songs import build_band_song


@pytest.fixture(scope="module")
def midi_directory(tmp_path_factory):
    return write_midi_collection(tmp_path_factory.mktemp("midi"))


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


@pytest.fixture(scope="module", autouse=True)
def report(midi_directory, corpus_directory):
    return build_corpus([midi_directory], corpus_directory)


def test_every_file_is_kept_in_its_artists_split_or_counted(report):
    song_counts = {split: counts["songs"] for split, counts in report["kept"].items()}
    assert song_counts == {"train": 2, "validation": 1, "test": 2}
    assert report["dropped_songs"] == {
        "copy of another song": 1,
        "unreadable or empty": 1,
        "under 4 or over 600 bars": 1,
        "off the beat grid": 1,
    }


def test_shards_hold_the_songs_and_their_tags(corpus_directory, report):
    scores = read_split(corpus_directory, "train")
    note_count = sum(len(voice.notes) for score in scores for voice in score.voices)
    assert note_count == report["kept"]["train"]["notes"]
    actual = [(len(score.chords), score.tempo, score.tags[TAGS.index("jazz")]) for score in scores]
    assert actual == [(36, 120, 1)] * 2


def test_shard_of_release_0_2_0_loads_whole(tmp_path):
    np.savez(
        tmp_path / "train-000.npz",
        vocabulary=TAGS, sizes=[(2, 1, 1)], tempo=[90.0], minor=[True], feel=[2], artist=["abba"],
        tags=np.eye(1, len(TAGS)), steps=[36, 24], groups=[0, 1], section_of=[0, 0], names=[2],
        chords=[[21] * 4, [7] * 4], letters=[0], voices=[(1, 33, 3, 1, 1)],
        textures=[[1, 2, 3, 4, 5, 6, 5]], notes=[[1], [12], [40], [9], [8], [0]],
    )  # fmt: skip
    (score,) = read_split(tmp_path, "train")
    (voice,) = score.voices
    assert (score.tempo, score.is_minor, score.feel, score.artist) == (90, True, 2, "abba")
    assert (score.measure_steps.tolist(), score.beat_groups.tolist()) == ([36, 24], [0, 1])
    assert (score.section_names.tolist(), score.chords[:, 0].tolist()) == ([2], [21, 7])
    assert (voice.role, voice.program, voice.velocity_spread) == (1, 33, 3)
    assert voice.notes.tolist() == [[1, 12, 40, 9, 8, 0]]
    assert not score.is_fragment


def test_misplaced_bar_lines_are_moved(corpus_directory):
    late = next(score for score in read_split(corpus_directory, "test") if len(score.chords) == 37)
    assert (late.chords[1:] == late.chords[1:, :1]).all()


def test_archive_gives_the_same_corpus(midi_directory, report, tmp_path):
    shutil.make_archive(str(tmp_path / "in" / "songs"), "xztar", midi_directory)
    assert build_corpus([tmp_path / "in"], tmp_path / "out") == report


def test_archives_do_not_overwrite_each_other(tmp_path):
    for artist in ("Abba", "Queen"):
        with zipfile.ZipFile(tmp_path / f"{artist}.zip", "w") as archive:
            archive.writestr("01.mid", build_band_song())
    with unpack_archives([tmp_path]) as roots:
        assert [song.artist for song in find_songs(roots)] == ["abba", "queen"]


def test_archive_member_outside_its_directory_is_refused(tmp_path):
    with tarfile.open(tmp_path / "songs.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../song.mid"), io.BytesIO())
    with pytest.raises(DescantError, match="outside the destination"), unpack_archives([tmp_path]):
        pass


def test_existing_corpus_is_never_overwritten(midi_directory, corpus_directory):
    with pytest.raises(DescantError, match="already holds a corpus"):
        build_corpus([midi_directory], corpus_directory)


def test_spelling_variants_are_one_artist():
    assert normalize_name("Gaye,Marvin") == normalize_name("marvin gaye")
    assert normalize_name("The Beyoncé & O'Jays") == normalize_name("OJays and Beyonce")


def test_song_gets_its_artists_tags(tmp_path):
    for name, rows in {
        "tags": "1\tHeavy Metal\n2\tseen live\n3\t80's",
        "artists": "7\tThe Band",
        "user_artists": "1\t7\t20",
        "user_friends": "1\t2",
        "user_taggedartists": "1\t7\t1\n2\t7\t1\n2\t7\t2\n3\t7\t3",
    }.items():
        (tmp_path / f"{name}.dat").write_text(f"header\n{rows}\n")
    song = Song(tmp_path / "x.mid", normalize_name("band"), "x")
    actual = SongTagger(CommunityReader([tmp_path]).community).compute_tags(song)
    assert actual == {"metal": 1.0, "80s": 0.5}
