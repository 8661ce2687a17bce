"""Compilation of clauses whose tags are given, so that no test depends on the learned parser."""

import re

import pytest

from descant.nlu.clauses import Clause
from descant.nlu.connectives import iterate_connectives
from descant.nlu.edits.compiler import compile_amendment
from descant.nlu.edits.controls import split_controls
from descant.nlu.outline import GENERIC_OUTLINE
from descant.nlu.slots import Slot

RUBATO = ["rubato"]


def build_clause(intent, tagged_text, confidence=1, alternatives=()):
    """Build a clause from text in which "{part:the bass}" is a slot."""
    source, slots = "", []
    for plain_text, name, text in re.findall(r"([^{]*)(?:\{(\w+):([^}]*)\})?", tagged_text):
        start = len(source + plain_text)
        source += plain_text + text
        slots += [Slot(name, text, start, len(source))] if name else []
    return Clause(source, intent, confidence, tuple(slots), alternatives)


def compile_clauses(*clauses):
    edits = [edit for clause in clauses for edit in split_controls(clause)]
    amendment = compile_amendment(edits, GENERIC_OUTLINE)
    return [operation.dump() for operation in amendment.operations], amendment.unmet


@pytest.mark.parametrize(
    ("intent", "tagged_text", "expected"),
    [
        ("softer", "soften the cello in bars 3-4", {"bars": "3-4", "parts": ["cello"]}),
        ("softer", "softer {place:from 20s} to {value:22s}", {"time": "20-22"}),
        ("softer", "softer in the second half of {place:the bridge}",
         {"section": "second half of bridge"}),
        ("softer", "softer {place:across the 2nd chorus until it}", {"section": "2nd chorus"}),
        ("softer", "{name:chorus} softer", {"section": "chorus"}),
        ("softer", "less {part:drums} and bass", {"parts": ["drums", "bass"]}),
        ("softer", "{part:the drummer} says less {part:snare}", {"parts": ["snare"]}),
        ("softer", "soften {part:the bass} but leave {part:the piano}",
         {"parts": ["bass"], "keep": ["piano"]}),
    ],
)  # fmt: skip
def test_mistagged_scope_is_repaired(intent, tagged_text, expected):
    assert compile_clauses(build_clause(intent, tagged_text)) == ([{"op": intent, **expected}], ())


@pytest.mark.parametrize(
    ("intent", "tagged_text", "expected"),
    [
        ("drop", "{to:end} {place:after the bridge}", {"op": "drop", "section": "after bridge"}),
        ("drop", "cut it off {place:at 1:30}", {"op": "drop", "time": "90-end"}),
        ("copy", "copy {from:the bridge to the end}",
         {"op": "repeat", "section": "bridge", "after": "end"}),
        ("set_chords", "make {place:bar 8} {value:a G7} so it leads into the chorus",
         {"op": "set_chords", "bars": "8", "chords": "G7"}),
        ("remove", "no {part:bass} {place:from bars 3 to 4 and 7 to 8}",
         {"op": "silence", "bars": "3-4,7-8", "parts": ["bass"]}),
        ("remove", "{part:drums}: no {part:cymbals}", {"op": "silence", "parts": ["cymbals"]}),
        ("set_length", "{place:the intro} is {value:8 bars} not {value:4}",
         {"op": "resize", "section": "intro", "length": 8}),
    ],
)  # fmt: skip
def test_slots_are_read_for_their_intent(intent, tagged_text, expected):
    assert compile_clauses(build_clause(intent, tagged_text)) == ([expected], ())


def test_every_value_of_a_setting_becomes_an_operation():
    operations, unmet = compile_clauses(build_clause("set_key", "{value:d major} + 118 bpm, 3/4"))
    assert (operations, unmet) == (
        [
            {"op": "set_meter", "meter": "3/4"},
            {"op": "set_key", "key": "D major"},
            {"op": "set_tempo", "tempo": 118, "keep": RUBATO},
        ],
        (),
    )


@pytest.mark.parametrize(
    ("intent", "tagged_text"),
    [
        ("busier", "busier at {value:140}"),
        ("set_key", "put {part:the flute} in {value:D major}"),
        ("repeat", "repeat {part:the cello} {place:in bars 1-4}"),
        ("drop", "drop {place:the last two sections}"),
        ("remove", "take it out {place:in bars 9-12}"),
    ],
)
def test_clause_with_an_unused_slot_is_not_carried_out(intent, tagged_text):
    operations, unmet = compile_clauses(build_clause(intent, tagged_text))
    assert (operations, len(unmet)) == ([], 1)


def test_untagged_number_is_reported():
    operations, unmet = compile_clauses(build_clause("calmer", "calmer, around 70 bpm"))
    assert (operations, [item["text"] for item in unmet]) == ([{"op": "calmer"}], ["70 bpm"])


def test_alternative_intent_is_taken_if_the_slots_fit_only_that():
    clause = build_clause(
        "add_part", "put an {value:Fm} {place:in bar 9}", 0.5, (("set_chords", 0.4),)
    )
    assert compile_clauses(clause) == ([{"op": "set_chords", "bars": "9", "chords": "Fm"}], ())


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("simpler", "{part:the bass} is busy {place:in bar 9}"), ("simpler", ", simplify"),
         {"op": "simpler", "bars": "9", "parts": ["bass"]}),
        (("softer", "{part:the bass} is too loud"), ("remove", ", take it out"),
         {"op": "silence", "parts": ["bass"]}),
        (("add_part", "add {new:a harp}"), ("only_in", ", but only {place:in the chorus}"),
         {"op": "add_part", "section": "chorus", "instruments": ["harp"]}),
        (("faster", "speed it up"), ("slower", ", no wait, slower"), {"op": "slower"}),
    ],
)  # fmt: skip
def test_second_clause_refines_the_first(first, second, expected):
    assert compile_clauses(build_clause(*first), build_clause(*second)) == ([expected], ())


def test_connectives_spare_abbreviations_and_numbers():
    text = "Dr. Dre at 1,000 feet, then jazz but not R.E.M. and blues. Done"
    assert [kind for kind, _, _ in iterate_connectives(text)] == [
        "sequence", "contrast", "list", "stop",
    ]  # fmt: skip
