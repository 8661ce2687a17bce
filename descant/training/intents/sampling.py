"""Sampling of whole messages: choose the commands, then word and join their clauses."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from descant.errors import DescantError
from descant.nlu import intents
from descant.training.intents.examples import (
    Example,
    LabelledWord,
    add_noise,
    parse_tagged_text,
    read_labelled_messages,
)
from descant.training.intents.grammar import Grammar, read_labelled_lines, split_alternatives

_IMPERATIVE = re.compile(
    r"\s*(?:make|add|put|remove|take|turn|change|set|speed|slow|transpose|move|cut|drop|delete|swap"
    r"|redo|rewrite|give|bring|raise|lower|fade|repeat|use|get rid|shorten|replace|double|switch"
    r"|simplify|boost|copy|insert|rename|pan|modulate|write|extend|trim|mute|have|let (?!me)|play"
    r"|end|hold|export|undo|increase|reduce|shift|swing|quanti|humani|arpeggiate|reharmoni|throw"
    r"|pull|push|bump|lose|ditch|kill|strip|stick|chop|soften|thin|lift|try|do (?!you)|skip|loop)"
)
_SYMPTOM = re.compile(r"\b(?:too|is|are|should|needs?|no)\b")
#: How much more often than by its template count an intent is drawn.
_INTENT_WEIGHTS = {
    "add_part": 2, "remove": 2, "louder": 1.5, "softer": 1.5, "rewrite": 2, "continue": 2,
    "set_instrument": 1.5, "copy": 1.5, "set_chords": 1.5, "unsupported": 2, "complaint": 1.5,
    "unknown": 2, "remark": 1.5, "higher": 1.5, "lower": 1.5, "export": 1.5, "set_length": 1.5,
}  # fmt: skip
_TERSE_WEIGHTS = {"set_tempo": 4, "set_key": 3, "remove": 3, "add_part": 2}
#: How much more often a template with variants is drawn than a fixed wording.
_VARIED_WEIGHT = 2
_PLACE_SUFFIX_RATE = 0.3
_PLACE_PREFIX_RATE = 0.08
_EXCEPTION_RATE = 0.04
_LEAD_IN_RATE = 0.3
_LEAD_OUT_RATE = 0.12
_REMARK_RATE = 0.2
_REPORTED_SPEECH_RATE = 0.06
_COMPLAINT_RATE = 0.1
#: The share of messages with the rarer dialogue state: an edit with no piece, and the reverse.
_EDIT_WITHOUT_PIECE_RATE = 0.03
_GENERATE_WITH_PIECE_RATE = 0.2
_REPEAT_RATE, _DESCRIBED_TIMELINE_RATE = 0.2, 0.55
_TIMELINE_EVENT_RATE, _TRAILING_CONTROL_RATE = 0.2, 0.25
_HYPOTHETICAL_RATE, _LONE_NEGATION_RATE = 0.25, 0.55
_TOPIC_WITH_PIECE_RATE = 0.6
#: A heading is sampled in proportion to its message count to this power.
_HEADING_SIZE_EXPONENT = 0.9


class MessageSampler:
    """Draws examples from the files in `directory`, and never one of `held_out_messages`."""

    def __init__(
        self,
        directory: Path,
        word_lists: Mapping[str, Sequence[str]],
        held_out_messages: Collection[str],
        seed: int,
    ) -> None:
        self._rng = Random(seed)
        self._grammar = Grammar(directory / "phrases.txt", word_lists)
        self._held_out_keys = set(map(build_message_key, held_out_messages))
        self._templates: dict[str, list[str]] = defaultdict(list)
        self._scoped_intents = set()
        for heading, template in read_labelled_lines(directory / "templates.txt"):
            name = heading.removesuffix(" scoped")
            if name.split()[-1] not in {*intents.INTENTS, *intents.STANCES, "message"}:
                raise DescantError(f"The heading [{heading}] in {directory} is not an intent.")
            for alternative in split_alternatives(template):
                has_variants = re.search("[<(]", alternative)
                self._templates[name] += [alternative] * (_VARIED_WEIGHT if has_variants else 1)
            if name != heading:
                self._scoped_intents.add(name)
        for stance, text in read_labelled_lines(directory / "stances.txt"):
            template = re.sub(r"[()|?<]", r"\\\g<0>", text).replace("jazz", "<liked>")
            self._templates[f"stance {stance}"].append(template)
        self._messages: dict[str, list[Example]] = defaultdict(list)
        for heading, example in read_labelled_messages(directory):
            self._messages[heading].append(example)
        self._schemes: dict[Callable[[], Example], float] = {
            self._sample_single_clause: 52,
            self._sample_several_clauses: 14,
            self._sample_terse_list: 4,
            self._sample_new_piece: 10,
            self._sample_whole_template: 4,
            self._sample_non_instruction: 4,
            self._sample_labelled_message: 20,
            self._sample_stance: 5,
        }

    def sample_example(self) -> Example:
        while True:
            (scheme,) = self._rng.choices(list(self._schemes), list(self._schemes.values()))
            example = scheme()
            noisy_example = replace(example, words=add_noise(example.words, self._rng))
            keys = {build_message_key(example.text), build_message_key(noisy_example.text)}
            if example.words and keys.isdisjoint(self._held_out_keys):
                return noisy_example

    def _draw_boolean(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _expand(self, template: str) -> str:
        return self._grammar.expand(template, self._rng)

    def _choose_heading(self, headings: Collection[str]) -> str:
        """Choose by the square root of the template count, so that rare intents are seen too."""
        names = sorted(self._templates.keys() & set(headings))
        weights = [
            len(self._templates[name]) ** 0.5 * _INTENT_WEIGHTS.get(name, 1) for name in names
        ]
        return self._rng.choices(names, weights)[0]

    def _sample_text(self, heading: str) -> str:
        template = self._rng.choice(self._templates[heading])
        if heading in intents.EDITS and self._draw_boolean(_COMPLAINT_RATE):
            # "The drums are too loud, take them out" is one clause, with the second verb's intent.
            pronoun = self._rng.choice(("it", "it", "them"))
            overrides = dict.fromkeys(("x", "part", "span", "scope"), pronoun)
            text = self._grammar.expand(template, self._rng, overrides)
            is_about_part = "<part>" in template or "<x>" in template
            has_other_subject = "{part:" in text or "{place:" in text
            if _IMPERATIVE.match(text) and f" {pronoun} " in f"{text} " and not has_other_subject:
                subject = self._expand("<part>" if is_about_part else "<span>")
                subject = self._expand("<span>|" + subject) if "<x>" in template else subject
                complaint = self._grammar.expand("<complaint>", self._rng, {"x": subject})
                return f"{complaint} {self._expand('(,|,|.|-|, so|;|, can you|, but)')} {text}"
        text = self._expand(template)
        if heading in self._scoped_intents and not re.search(r"\{(?:place|to):", text):
            if self._draw_boolean(_PLACE_SUFFIX_RATE):
                text += self._expand(" <in>")
            elif self._draw_boolean(_PLACE_PREFIX_RATE):
                text = self._expand("(<in> ,?|<in>,|<span>:|<span>,) ") + text
        if heading in self._scoped_intents & intents.EDITS and self._draw_boolean(_EXCEPTION_RATE):
            text += self._expand(" <exception>")
        return text

    def _sample_clause(self, heading: str, joiner: str = "") -> str:
        text = self._sample_text(heading)
        is_symptom = heading in intents.EDITS and _SYMPTOM.search(text)
        if is_symptom and not _IMPERATIVE.match(text):
            if self._draw_boolean(_REPORTED_SPEECH_RATE):
                text = f"{self._expand('<says>')} {text}"
            if self._draw_boolean(_REPORTED_SPEECH_RATE):
                text += self._expand("(,|.|-) <fix_it>")
        if self._draw_boolean(_LEAD_IN_RATE / 3 if joiner else _LEAD_IN_RATE):
            lead_in = "<lead_in>" if _IMPERATIVE.match(text) else "<soft_lead_in>"
            text = f"{self._expand(lead_in)} {text}"
        return f" //{heading.split()[-1]} {joiner} {text}"

    def _finish_message(self, text: str) -> list[LabelledWord]:
        """Add the remarks, politeness and punctuation that surround an instruction."""
        if self._draw_boolean(_REMARK_RATE):
            if self._draw_boolean(0.5):
                template = "(//remark ,? <purpose>|//remark (,|,|.|-) <situation>)"
                is_general = self._draw_boolean(0.3)
                text += (
                    self._sample_clause("remark", self._expand("(,|.|-)"))
                    if is_general
                    else f" {self._expand(template)}"
                )
            else:
                joiner = self._expand("(,|,|.|, but|!|, so|-|.|:|so|and)")
                is_general = self._draw_boolean(0.4)
                remark = (
                    self._sample_clause("remark")
                    if is_general
                    else self._expand("//remark <situation>")
                )
                text = remark + re.sub(r"//\w+", rf"\g<0> {joiner}", text, count=1)
        is_question = re.search(r"//ask_|(?:can|could|would) (?:you|we|I)|(?:how|what) about", text)
        if not is_question and self._draw_boolean(_LEAD_OUT_RATE):
            text += self._expand(" <lead_out>")
        ending = r"(\?|\?|)" if is_question else r"(||||||||.|.|!|\?)"
        return parse_tagged_text(text + self._expand(ending))

    def _sample_single_clause(self) -> Example:
        heading = self._choose_heading(intents.INTENTS - {"generate"})
        is_general = heading in intents.TASTES | {"remark"}
        has_piece = not self._draw_boolean(0.5 if is_general else _EDIT_WITHOUT_PIECE_RATE)
        return Example(self._finish_message(self._sample_clause(heading)), has_piece)

    def _sample_several_clauses(self) -> Example:
        common_intents = intents.EDITS | {"continue", "unsupported", "complaint"}
        occasional = intents.INTENTS - common_intents - intents.TASTES - {"generate", "remark"}
        text = ""
        for index in range(self._rng.choice((2, 2, 2, 2, 2, 3, 3, 3, 4, 6))):
            group = self._rng.choices(
                (common_intents, occasional, {"keep"}, {"export"}), (74, 14, 9, 3)
            )[0]
            joiner = self._expand("<joiner>") if index else ""
            text += self._sample_clause(self._choose_heading(group), joiner)
        return Example(self._finish_message(text))

    def _sample_terse_list(self) -> Example:
        headings = sorted(name for name in self._templates if name.startswith("terse "))
        weights = [_TERSE_WEIGHTS.get(name.split()[1], 1) for name in headings]
        joiner = self._expand("(,|,|,|+|/|;|and|&|.)")
        chosen = self._rng.choices(headings, weights, k=self._rng.choice((1, 2, 2, 2, 3, 4)))
        text = "".join(
            f" //{heading.split()[1]} {joiner if index else ''} {self._sample_text(heading)}"
            for index, heading in enumerate(dict.fromkeys(chosen))
        )
        return Example(parse_tagged_text(text))

    def _sample_new_piece(self) -> Example:
        text = self._sample_clause("generate")
        has_piece = self._draw_boolean(_GENERATE_WITH_PIECE_RATE)
        kind = self._rng.choices(("plain", "events", "sections", "sequel"), (28, 34, 30, 8))[0]
        if kind == "sections":
            sections = "".join(
                f" //section {self._expand('(,|,|,|.|;|then|, then|and)') if index else ''} "
                + self._sample_text("timeline section")
                for index in range(self._rng.choice((1, 2, 2, 3, 3, 4, 5)))
            )
            if self._draw_boolean(_REPEAT_RATE):
                sections += f" //repeat {self._expand(',?')} {self._sample_text('timeline repeat')}"
            if self._draw_boolean(_DESCRIBED_TIMELINE_RATE):
                joiner = self._expand("(:|:|,|.|with|-)")
                text += sections.replace("//section", f"//section {joiner}", 1)
            else:
                text = sections + self._expand("( //generate (,|.) (<head>|<control>))?")
                has_piece = False
        if kind == "events" or (kind == "sections" and self._draw_boolean(_TIMELINE_EVENT_RATE)):
            headings = {name for name in self._templates if name.startswith("timeline ")}
            for _ in range(self._rng.choice((1, 1, 1, 2, 2, 3))):
                heading = self._choose_heading(headings - {"timeline section", "timeline repeat"})
                text += f" //{heading.split()[1]} {self._expand(',?')} {self._sample_text(heading)}"
            if self._draw_boolean(_TRAILING_CONTROL_RATE):
                text += self._expand(" //generate , <control>")
        if kind == "sequel":
            heading = self._choose_heading(self._rng.choice((intents.EDITS, {"export"})))
            text += self._sample_clause(heading, self._expand("(, then|and then|.|. Then|and)"))
        return Example(parse_tagged_text(text + self._expand("(|||.| please|!)")), has_piece)

    def _sample_whole_template(self) -> Example:
        text = self._sample_text("message")
        has_piece = "//generate" not in text or self._draw_boolean(2 * _GENERATE_WITH_PIECE_RATE)
        return Example(self._finish_message(text), has_piece)

    def _sample_non_instruction(self) -> Example:
        """Negate an instruction, or ask about it, so that its verb alone does not decide."""
        text = ""
        while not _IMPERATIVE.match(text) or "," in text:
            common = {*intents.DIRECTIONS, "add_part", "remove", "set_tempo", "drop", "modulate"}
            common |= {"undo", "export", "rewrite", "repeat"}
            text = self._sample_text(
                self._choose_heading(self._rng.choice((common, intents.EDITS)))
            )
        if self._draw_boolean(_HYPOTHETICAL_RATE):
            return Example(
                self._finish_message(self._expand("//ask_advice <hypothetical> ") + text)
            )
        text = f"{self._expand('<negation>')} {text}"
        if self._draw_boolean(_LONE_NEGATION_RATE):
            return Example(self._finish_message(f"//forbid {text}"))
        heading = self._choose_heading(intents.EDITS)
        if self._draw_boolean(0.5):
            joiner = self._expand("(, just|, just|just|,|.|;|, only)")
            return Example(
                self._finish_message(f"//forbid {text}{self._sample_clause(heading, joiner)}")
            )
        joiner = self._expand("(but|, but|,|.|and)")
        return Example(
            self._finish_message(f"{self._sample_clause(heading)} //forbid {joiner} {text}")
        )

    def _sample_labelled_message(self) -> Example:
        headings = list(self._messages)
        weights = [len(self._messages[heading]) ** _HEADING_SIZE_EXPONENT for heading in headings]
        (heading,) = self._rng.choices(headings, weights)
        example = self._rng.choice(self._messages[heading])
        if heading == "generate":
            is_ambiguous = re.match(r"(?i)make it|\d", example.text)
            has_piece = not is_ambiguous and self._draw_boolean(_GENERATE_WITH_PIECE_RATE / 2)
        elif example.required_intents <= intents.TOPICS | intents.TASTES | {"generate"}:
            has_piece = self._draw_boolean(_TOPIC_WITH_PIECE_RATE)
        else:
            has_piece = not self._draw_boolean(_EDIT_WITHOUT_PIECE_RATE)
        return replace(example, has_piece=has_piece)

    def _sample_stance(self) -> Example:
        stance = self._rng.choices(intents.STANCES, (3, 3, 1, 1))[0]
        lead_in = self._expand("(<soft_lead_in>|||)")
        words = parse_tagged_text(f"{lead_in} {self._sample_text(f'stance {stance}')}")
        return Example([LabelledWord(item.word) for item in words], stance=stance)


def build_message_key(text: str) -> str:
    """Return `text` without case, spacing or punctuation, to compare messages."""
    return re.sub(r"\W+", "", text.casefold())
