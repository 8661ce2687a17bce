"""Section kinds, key changes and the stored form of the parse graph."""

import json

import pytest

from descant.score.graph import ChordSpan, ParseGraph, Section, infer_section_kind
from descant.score.graph_json import deserialize_graph, serialize_graph
from descant.score.keys import convert_chord
from descant.score.theory import Chord, Key

G_MAJOR, D_DORIAN = Key.parse("G"), Key.parse("D dorian")
GRAPH = ParseGraph(
    G_MAJOR,
    (
        Section("verse", "A", 0, 4),
        Section("Middle 8", "B", 4, 8, key=D_DORIAN),
        Section("sunrise", "A", 8, 12, kind="chorus"),
    ),
    (ChordSpan(0, 1920, Chord.parse("G/B")),),
    ("melody",),
)
STORED_BY_FORMAT_3 = {
    "key": {"sharps": 1, "minor": True},
    "sections": [{"name": "chorus", "letter": "A", "start": 0, "end": 2}],
    "chords": [{"start": 0, "end": 1440, "chord": {"root": 11, "quality": "7", "bass": 3}}],
    "roles": ["melody", "bass"],
}


@pytest.mark.parametrize(
    ("name", "expected_kind"),
    [("Verse 2", "verse"), ("pre-chorus", "bridge"), ("last chorus", "chorus"), ("rain", "verse")],
)
def test_section_kind_is_inferred_from_its_name(name, expected_kind):
    assert infer_section_kind(name) == expected_kind


def test_key_follows_the_sections():
    assert GRAPH.key_changes == {0: G_MAJOR, 4: D_DORIAN, 8: G_MAJOR}
    assert [GRAPH.get_key_at_bar(bar) for bar in (3, 7, 99)] == [G_MAJOR, D_DORIAN, G_MAJOR]


def test_graph_round_trips_through_json():
    assert deserialize_graph(json.loads(json.dumps(serialize_graph(GRAPH)))) == GRAPH


def test_graph_of_store_format_3_is_read_and_written_unchanged():
    graph = deserialize_graph(STORED_BY_FORMAT_3)
    assert (str(graph.key), graph.sections[0].kind) == ("E minor", "chorus")
    assert graph.chords == (ChordSpan(0, 1440, Chord.parse("B7/D#")),)
    assert serialize_graph(graph) == STORED_BY_FORMAT_3


def test_chords_keep_their_degree_in_another_mode():
    target = Key.parse("A minor")
    chords = map(Chord.parse, ("G", "Cmaj7", "Em", "G/B"))
    actual = [convert_chord(chord, G_MAJOR, target).format_symbol(target) for chord in chords]
    assert actual == ["Am", "Dm7", "F", "Am/C"]
