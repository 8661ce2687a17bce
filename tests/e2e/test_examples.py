"""The calls of docs/examples.md, through the official MCP client and checked on the notes."""

import asyncio
import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.helpers.generated import GeneratedPiece
from tests.helpers.serving import OWNERS, run_server

pytestmark = pytest.mark.slow

EXAMPLES = (Path(__file__).parents[2] / "docs" / "examples.md").read_text("utf-8")
HOOK_PITCHES = [76, 76, 74, 72, 69, 71, 74, 71, 71, 69, 67, 67, 71, 64]
KICKS, SNARES, TOMS = {35, 36}, {37, 38, 39, 40}, {41, 43, 45, 47, 48, 50}


@pytest.fixture(scope="module")
def server():
    with run_server(owners=OWNERS) as running:
        yield running


def run_example(server, heading):
    """Make the calls under `heading`, and return each one's result and file."""
    (text,) = (part for part in EXAMPLES.split("\n## ") if part.startswith(heading))
    calls = re.findall(r"```jsonc\n// (\w+)\n(.*?)```", text, re.S)

    async def run_session():
        outputs, piece_id = [], ""
        async with server.connect_mcp("ada") as client:
            for tool, arguments_text in calls:
                arguments = json.loads(arguments_text.replace("PIECE", piece_id))
                if tool != "music_export":
                    arguments |= {"seed": 1, "audio": False}
                response = await client.call_tool(tool, arguments)
                assert not response.is_error, response.content[0].text
                result = response.structured_content
                assert result.get("unmet", []) == []
                piece_id = piece_id or result["id"]
                (link,) = (block for block in response.content if block.type == "resource_link")
                (content,) = (await client.read_resource(link.uri)).contents
                outputs.append((result, base64.b64decode(content.blob)))
        return outputs

    return asyncio.run(run_session())


def list_drum_beats(piece, pitches, bar):
    """List the beats of a bar of 4/4, counted from 1, on which any of `pitches` is struck."""
    start, end = piece.bar_seconds[bar - 1 : bar + 1]
    notes = [note for note in piece.list_notes("drums", bar, bar) if note.pitch in pitches]
    return sorted({round(16 * (note.start - start) / (end - start)) / 4 + 1 for note in notes})


def test_song_from_a_chart_and_a_hook(server):
    first, second, (_, lead_sheet) = run_example(server, "A song")
    first_piece, song = GeneratedPiece(*first), GeneratedPiece(*second)
    assert song.list_changes("marker", "text") == [
        (1, "intro"), (5, "verse"), (13, "chorus"), (21, "verse"), (29, "chorus"), (37, "bridge"),
        (41, "chorus"), (49, "outro"),
    ]  # fmt: skip
    expected_roots = {5: [4, 0, 7, 2], 13: [0, 2, 7, 4], 37: [9, 11, 0], 41: [2, 4, 9, 6]}
    for start_bar, roots in expected_roots.items():
        assert [song.detect_root(start_bar + offset) for offset in range(len(roots))] == roots
    assert song.list_pitches("flute", 13, 20) == song.list_pitches("flute", 29, 36)
    assert song.list_pitches("flute", 13, 20) == HOOK_PITCHES * 2
    assert song.list_pitches("flute", 41, 48) == [pitch + 2 for pitch in HOOK_PITCHES] * 2
    assert song.list_changes("key_signature", "key") == [(1, "G"), (41, "A")]
    assert song.detect_root(52) == 9

    for bar in (37, 38, 39):  # half-time: the backbeat moves to beat 3, at the same tempo
        beats = list_drum_beats(song, SNARES, bar)
        assert 3 in beats
        assert not {2, 4} & set(beats)
    assert song.bar_seconds == pytest.approx(first_piece.bar_seconds)
    for bar in (12, 28, 40):
        fill, groove = (list_drum_beats(song, SNARES | TOMS, number) for number in (bar, bar - 2))
        assert len(fill) >= len(groove) + 2

    score = ElementTree.fromstring(lead_sheet)
    assert len(score.findall("part")) == 1
    measures = score.findall("part/measure")
    assert [measure.findtext("harmony/root/root-step") for measure in measures[4:8]] == list("ECGD")
    assert "".join(step.text for step in measures[12].findall("note/pitch/step")) == "EEDC"
    assert measures[40].findtext("attributes/key/fifths") == "3"


def assert_ends_on_a_button(piece):
    notes = [note for track in piece.midi.instruments for note in track.notes]
    stab_seconds = max(note.start for note in notes)
    assert piece.seconds - stab_seconds < 0.4
    assert len(piece.list_accented(stab_seconds)) >= 3


def list_melody_pitches(piece):
    (name,) = (part["name"] for part in piece.result["parts"] if part["role"] == "melody")
    return bytes(piece.list_pitches(name, 1, len(piece.bar_seconds)))


def test_cue_with_a_hit_a_button_and_cut_downs(server):
    cue, *cut_downs = (GeneratedPiece(*output) for output in run_example(server, "A cue"))
    assert 46.9 <= cue.seconds <= 47
    assert cue.list_accented(31) == {track.name for track in cue.midi.instruments}
    assert np.abs(cue.midi.get_beats() - 31).min() < 0.03
    assert_ends_on_a_button(cue)
    for cut_down, max_seconds in zip(cut_downs, (30, 15), strict=True):
        assert 0.8 * max_seconds <= cut_down.seconds <= max_seconds
        assert_ends_on_a_button(cut_down)
        assert list_melody_pitches(cut_down)[:4] in list_melody_pitches(cue)


def test_interval_run_marks_every_step(server):
    (run,) = (GeneratedPiece(*output) for output in run_example(server, "An interval run"))
    change_seconds, tempos = run.midi.get_tempo_changes()
    assert change_seconds == pytest.approx([0, 300], abs=0.001)
    assert tempos == pytest.approx([160, 175], abs=0.001)
    assert 419.9 <= run.seconds <= 420
    steps = np.append(np.arange(800) * 60 / 160, 300 + np.arange(348) * 60 / 175)
    drums = run.list_notes("drums", 1, len(run.bar_seconds))
    kicks = np.array([note.start for note in drums if note.pitch in KICKS])
    assert np.abs(steps[:, None] - kicks).min(axis=1).max() < 0.005


def test_wind_down_slows_for_twenty_minutes(server):
    (piece,) = (GeneratedPiece(*output) for output in run_example(server, "A wind-down"))
    change_seconds, tempos = piece.midi.get_tempo_changes()
    assert 1199.9 <= piece.seconds <= 1200
    assert tempos[[0, -1]] == pytest.approx([70, 50], abs=0.01)
    assert -0.1 < np.diff(tempos).min() <= np.diff(tempos).max() < 0
    assert np.interp(600, change_seconds, tempos) == pytest.approx(60, abs=2)
    notes = [note for track in piece.midi.instruments for note in track.notes]
    minutes = [[note for note in notes if note.start // 60 == minute] for minute in range(20)]
    assert min(map(len, minutes)) > 10
    assert len({tuple(note.pitch for note in minute) for minute in minutes}) == 20
    first, last = (np.mean([note.velocity for note in minutes[index]]) for index in (0, -1))
    assert last < first - 5
