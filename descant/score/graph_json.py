"""The stored JSON form of a parse graph. Its keys are fixed, whatever the fields are called."""

from typing import Any

from descant.score.graph import ChordSpan, ParseGraph, Section
from descant.score.theory import Chord, Key

type Json = dict[str, Any]


def serialize_graph(graph: ParseGraph) -> Json:
    """Convert `graph` to the JSON object that `deserialize_graph` reads."""
    return {
        "key": _serialize_key(graph.key),
        "sections": [_serialize_section(section) for section in graph.sections],
        "chords": [_serialize_chord_span(span) for span in graph.chords],
        "roles": list(graph.roles),
    }


def deserialize_graph(stored: Json) -> ParseGraph:
    """Build a parse graph from the JSON object of any store format."""
    return ParseGraph(
        _deserialize_key(stored["key"]),
        tuple(map(_deserialize_section, stored["sections"])),
        tuple(map(_deserialize_chord_span, stored["chords"])),
        tuple(stored["roles"]),
    )


def _serialize_key(key: Key) -> Json:
    stored: Json = {"sharps": int(key.sharps), "minor": bool(key.is_minor)}
    if key.church_mode:
        stored["mode"] = key.church_mode
    return stored


def _deserialize_key(stored: Json) -> Key:
    return Key(stored["sharps"], stored["minor"], stored.get("mode"))


def _serialize_section(section: Section) -> Json:
    stored: Json = {
        "name": section.name,
        "letter": section.letter,
        "start": int(section.start_bar),
        "end": int(section.end_bar),
    }
    if section.kind != section.name:
        stored["kind"] = section.kind
    if section.key:
        stored["key"] = _serialize_key(section.key)
    return stored


def _deserialize_section(stored: Json) -> Section:
    key = _deserialize_key(stored["key"]) if "key" in stored else None
    kind = stored.get("kind") or stored["name"]
    return Section(stored["name"], stored["letter"], stored["start"], stored["end"], kind, key)


def _serialize_chord_span(span: ChordSpan) -> Json:
    chord = span.chord
    bass = None if chord.bass is None else int(chord.bass)
    return {
        "start": int(span.start_tick),
        "end": int(span.end_tick),
        "chord": {"root": int(chord.root), "quality": chord.quality, "bass": bass},
    }


def _deserialize_chord_span(stored: Json) -> ChordSpan:
    chord = stored["chord"]
    return ChordSpan(
        stored["start"], stored["end"], Chord(chord["root"], chord["quality"], chord["bass"])
    )
