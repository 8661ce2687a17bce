"""Input far past each limit is refused by name, in a process with little memory and time.

The server's own limits, on uploads and its queue, are tested with the server.
"""

import io
import json
import os
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import descant
from descant import limits
from descant.limits import MB
from tests.helpers.histories import build_csv
from tests.helpers.songs import TICKS_PER_QUARTER, build_meta_message, build_midi_bytes, build_note

CAPPED_SCRIPT = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
import descant
from descant.agent.chat import chat
from descant.errors import DescantError
from descant.tools.base import Caller

def message(text):
    chat(text, Caller(), "default")

for tool, arguments in json.load(sys.stdin):
    try:
        (message if tool == "chat" else getattr(descant, tool))(**arguments)
        print("accepted")
    except DescantError as error:
        print(error)
"""


def build_midi(*bodies):
    tracks = (struct.pack(">4sI", b"MTrk", len(body)) + body for body in bodies)
    return struct.pack(">4sIHHH", b"MThd", 6, 1, len(bodies), TICKS_PER_QUARTER) + b"".join(tracks)


def build_drum_hits(count):
    return b"\0\x99\x24\x40" + b"\1\x24\x40" * (count - 1)


def build_zip(content, copies=1, stated_size=None):
    """The copies share their bytes, so a huge zip is made at once."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("plays.csv", content)
        archive.filelist[0].file_size = stated_size or len(content)
        archive.filelist *= copies
    return data.getvalue()


def build_cases(directory):
    """By the words of the refusal: a tool and its arguments, ten times past the limit."""

    def write_file(data, size=0):
        (path := directory / str(len(os.listdir(directory)))).write_bytes(data)
        os.truncate(path, size or len(data))
        return str(path)

    def build_piece_call(data, size=0):
        return "music_inspect", {"piece": write_file(data, size)}

    def build_history_call(data, size=0):
        return "ump_update", {"history": write_file(data, size)}

    text, bar = "la " * (10 * limits.MAX_TEXT // 3), 4 * TICKS_PER_QUARTER
    programs = b"".join(bytes([1, 0xC0, index, 0, 0x90, 60, 64]) for index in range(100))
    long_bars = build_meta_message("time_signature", numerator=60, denominator=1)
    slow = build_meta_message("set_tempo", tempo=10_000_000)
    small = write_file(build_midi_bytes(build_note(0, bar, 60)))
    return [
        ("4,000 characters", ("chat", {"text": text})),
        ("4000 characters", ("music_generate", {"text": text})),
        ("4000 characters", ("music_amend", {"piece": small, "text": text})),
        ("3,?600 seconds", ("music_generate", {"seconds": 10 * limits.MAX_SECONDS})),
        ("2,?000 bars", ("music_generate", {"bars": 10 * limits.MAX_BARS})),
        (
            "3,?600 seconds",
            ("music_continue", {"piece": small, "seconds": 10 * limits.MAX_SECONDS}),
        ),
        (
            "2 hours",
            (
                "music_export",
                {
                    "piece": write_file(
                        build_midi_bytes(
                            slow + build_note(0, limits.MAX_AUDIO_SECONDS * TICKS_PER_QUARTER, 60)
                        )
                    ),
                    "format": "wav",
                },
            ),
        ),
        ("8 MB", build_piece_call(build_midi(build_drum_hits(1)), 10 * limits.MAX_MIDI_BYTES)),
        # Ten times the notes or events cannot fit in 8 MB, so these two are as many as do fit.
        ("8 MB", build_piece_call(build_midi(build_drum_hits(10 * limits.MAX_NOTES)))),
        (
            "500,000 notes",
            build_piece_call(build_midi(build_drum_hits(limits.MAX_MIDI_BYTES // 3 - 10))),
        ),
        (
            "1,500,000 events",
            build_piece_call(build_midi(b"\0\xc0\0" + b"\0\0" * (limits.MAX_MIDI_BYTES // 2 - 20))),
        ),
        (
            "5,000 tracks",
            build_piece_call(build_midi(*[build_drum_hits(1)] * 10 * limits.MAX_TRACKS)),
        ),
        ("500 parts", build_piece_call(build_midi(*[programs] * (limits.MAX_PARTS // 10)))),
        (
            "10,000 bars",
            build_piece_call(build_midi_bytes(build_note(0, 10 * limits.MAX_BARS_READ * bar, 60))),
        ),
        (
            "60,000 beats",
            build_piece_call(
                build_midi_bytes(
                    long_bars + build_note(0, 10 * limits.MAX_BEATS * TICKS_PER_QUARTER, 60)
                )
            ),
        ),
        ("1,024 MB unzipped", build_history_call(b"artist,title\n", 10 * limits.MAX_UNZIPPED)),
        (
            "1,024 MB unzipped",
            build_history_call(build_zip(bytes(10 * MB), limits.MAX_UNZIPPED // MB)),
        ),
        ("Cannot unzip", build_history_call(build_zip(bytes(10 * MB), stated_size=100))),
        ("10,000 files", build_history_call(build_zip(b"", 10 * limits.MAX_FILES))),
        (
            "2,000,000 rows",
            build_history_call(build_zip(b"artist,title\n" + b"a,b\n" * 10 * limits.MAX_ROWS)),
        ),
        (
            "2,000,000 plays",
            build_history_call(b"artist,plays\n" + b"Nas,10000\n" * (limits.MAX_PLAYS // 1000)),
        ),
        (
            "100,000 characters",
            build_history_call(b"artist,title\n" + b"a," * 5 * limits.MAX_ROW_LENGTH),
        ),
        ("20,000,000 values", build_history_call(build_zip(b"[[" + b"," * 10 * limits.MAX_VALUES))),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the memory cap")
def test_input_ten_times_each_limit_is_refused_by_name(tmp_path):
    words, calls = zip(*build_cases(tmp_path), strict=True)
    process = subprocess.run(
        [sys.executable, "-c", CAPPED_SCRIPT],
        input=json.dumps(calls),
        capture_output=True,
        text=True,
    )
    assert not process.returncode, process.stdout + process.stderr
    refusals = zip(words, process.stdout.splitlines(), strict=True)
    assert [(named, sent) for named, sent in refusals if not re.search(named, sent)] == []


def test_hour_of_dense_music_is_within_the_limits(tmp_path):
    bodies = (
        bytes([0, 0x90 | index, 60, 64]) + b"\x78\x3c\0\0\x3c\x40" * 28_800 for index in range(4)
    )
    (tmp_path / "hour.mid").write_bytes(build_midi(*bodies))
    actual = descant.music_inspect(tmp_path / "hour.mid")
    assert (round(actual["seconds"] / 60), actual["notes"]) == (60, 4 * 28_801)


def test_large_listening_history_is_within_the_limits(tmp_path):
    rows = ((1_200_000_000 + 200 * index, "Metallica", "One") for index in range(250_000))
    (tmp_path / "plays.zip").write_bytes(build_zip(build_csv([("uts", "artist", "track"), *rows])))
    assert descant.ump_update(history=tmp_path / "plays.zip")["import"]["new_plays"] == 250_000


def test_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    stated = {name: index for name, index in vars(limits).items() if name.startswith("MAX_")}
    figures = {
        name: f"{index // MB:,} MB" if index % MB == 0 else f"{index:,}"
        for name, index in stated.items()
    }
    assert [name for name, figure in figures.items() if f" {figure}" not in manual] == []
