"""The parser's training data, and `descant train intents`."""

from random import Random

import pytest

from descant.errors import DescantError
from descant.models.text.parser_model import get_parser_model
from descant.nlu import intents
from descant.nlu.clauses import parse_message
from descant.nlu.edits.compiler import COMPILERS
from descant.training.intents.examples import parse_tagged_text, read_labelled_messages
from descant.training.intents.fitting import MESSAGES_DIRECTORY, train_intents
from descant.training.intents.grammar import Grammar, read_labelled_lines
from descant.training.intents.sampling import MessageSampler, build_message_key

WORD_LISTS = {name: [name] for name in ("instrument", "style", "mood", "artist", "word")}


def test_shipped_model_has_every_intent_and_every_edit_has_a_compiler():
    assert set(get_parser_model().layout.intents) == intents.INTENTS
    assert COMPILERS.keys() >= intents.EDITS


def test_every_template_expands_to_known_labels():
    grammar, rng = Grammar(MESSAGES_DIRECTORY / "phrases.txt", WORD_LISTS), Random(0)
    for _, template in read_labelled_lines(MESSAGES_DIRECTORY / "templates.txt"):
        for item in parse_tagged_text(grammar.expand(template, rng)):
            assert item.intents <= intents.INTENTS, template
            assert item.tag[2:] in ("", *intents.SLOTS), template
            assert item.word.text not in "{}<", template


def test_tagged_text_gives_each_word_its_labels():
    words = parse_tagged_text("//set_key in {value:F#_m} //louder , louder")
    assert [(item.word.text, item.tag, item.is_clause_start) for item in words] == [
        ("in", "O", True), ("F", "B-value", False), ("#", "I-value", False),
        ("m", "I-value", False), (",", "O", True), ("louder", "O", False),
    ]  # fmt: skip


def test_sampler_never_draws_a_held_out_message():
    held_out = [example.text for _, example in read_labelled_messages(MESSAGES_DIRECTORY)]
    sampler = MessageSampler(MESSAGES_DIRECTORY, WORD_LISTS, held_out, 0)
    drawn_keys = {build_message_key(sampler.sample_example().text) for _ in range(500)}
    assert drawn_keys.isdisjoint(map(build_message_key, held_out))


def test_incomplete_messages_directory_is_refused(tmp_path):
    with pytest.raises(DescantError, match=r"lacks phrases\.txt"):
        train_intents(tmp_path / "model", tmp_path)


@pytest.mark.slow
def test_training_gives_a_model_that_parses(tmp_path, monkeypatch):
    assert train_intents(tmp_path, minutes=0.02)["examples"] > 0
    shipped_model = get_parser_model()
    monkeypatch.setenv("DESCANT_INTENTS", str(tmp_path))
    assert get_parser_model() is not shipped_model
    (clause,) = parse_message("make the bass louder", True).clauses
    assert (clause.intent, clause.get_slot("part")) == ("louder", "the bass")
