import pytest

from descant.evaluation.analysis import score_harmony
from descant.score.graph import ChordSpan, ParseGraph
from descant.score.midi import decode_midi
from descant.score.theory import Chord, Key
from tests.helpers.songs import build_midi_bytes, build_scale


def test_harmony_is_scored_by_mirex_rules(tmp_path):
    (tmp_path / "key_audio.txt").write_text("0 1 F:maj\n1 8 A:min\n")
    (tmp_path / "chord_midi.txt").write_text("0 2 C:maj7\n2 4 A:min\n4 5 G:sus4\n5 8 G:maj\n")
    chords = ChordSpan(0, 2880, Chord.parse("C")), ChordSpan(2880, 7680, Chord.parse("G7"))
    graph = ParseGraph(Key.parse("C"), (), chords, ("harmony",))
    actual = score_harmony(decode_midi(build_midi_bytes(build_scale())), graph, tmp_path)
    # The relative key earns 0.3, and the suspended chord is outside the major/minor rule.
    assert actual == pytest.approx((0.3, 5, 7))
