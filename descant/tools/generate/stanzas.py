"""Distribute the piece's `lyrics` and `melody` over the sections of a timeline."""

import re

from descant.errors import DescantError
from descant.score.graph import (
    FRAMING_KINDS,
    SECTION_KIND_BY_WORD,
    infer_section_kind,
    split_section_name,
)
from descant.tools.generate.arguments import GenerateArguments, SectionArguments

_ORDINALS = frozenset(("first", "second", "third", "fourth", "last", "final", "reprise", "the"))
_LABEL = re.compile(r"^[ \t]*(?:\[([^\]\n]{1,40})\]:?|([\w -]{1,40}):)", re.M)


def get_material(name: str) -> str:
    """Return what sections must have in common to share their music. "Verse 2" is a "verse"."""
    words = split_section_name(name)
    base_words = [word for word in words if not word.isdigit() and word not in _ORDINALS]
    if len(base_words) == 1 and base_words[0] in SECTION_KIND_BY_WORD:
        return base_words[0]
    return " ".join(name.casefold().split())


def distribute_theme(arguments: GenerateArguments) -> GenerateArguments:
    """Move `melody` and `lyrics` into `sections`. Lyrics of several stanzas make a timeline.

    Without a timeline, both stay for the planner to place.
    """
    stanzas = _split_stanzas(arguments.lyrics or "")
    sections = list(arguments.sections)
    if len(stanzas) > 1 and not sections:
        if arguments.form:
            raise DescantError(
                f"lyrics has several stanzas, which set the form; leave form out "
                f"(it is {arguments.form!r})."
            )
        names = [name for name, _ in stanzas]
        if not arguments.loop:
            names = ["intro", *names] if infer_section_kind(names[0]) != "intro" else names
            names = [*names, "outro"] if infer_section_kind(names[-1]) != "outro" else names
        sections = [SectionArguments(name=name) for name in names]
    if not sections:
        if not stanzas:
            return arguments
        name, text = stanzas[0]
        update = {"lyrics": text, "melody_section": arguments.melody_section or name or None}
        return arguments.model_copy(update=update)
    if arguments.melody:
        index = _find_open_section(sections, "melody", arguments.melody_section)
        sections[index] = sections[index].model_copy(update={"melody": arguments.melody})
    for name, text in stanzas:
        if text:
            index = _find_open_section(sections, "lyrics", name or arguments.melody_section)
            sections[index] = sections[index].model_copy(update={"lyrics": text})
        elif name:  # a label alone repeats that section's words
            index = _find_open_section(sections, "lyrics", name)
            earlier = (item for item in sections if get_material(item.name) == get_material(name))
            sections[index] = sections[index].model_copy(update={"lyrics": next(earlier).lyrics})
    return arguments.model_copy(update={"sections": sections, "melody": None, "lyrics": None})


def _split_stanzas(lyrics: str) -> list[tuple[str, str]]:
    """Split at labels like "[Chorus]" or "Verse 2:", or else at blank lines.

    Return each stanza's section name and text. A single stanza without a label has no name.
    """
    lyrics = lyrics.replace("\r\n", "\n")
    labels = [
        match
        for match in _LABEL.finditer(lyrics)
        if get_material(match[1] or match[2]) in SECTION_KIND_BY_WORD
    ]
    if labels:
        ends = [*(label.start() for label in labels[1:]), len(lyrics)]
        stanzas = [
            ((label[1] or label[2]).strip().lower(), lyrics[label.end() : end].strip())
            for label, end in zip(labels, ends, strict=True)
        ]
        opening = lyrics[: labels[0].start()].strip()
        return [("verse", opening), *stanzas] if opening else stanzas
    texts = [text.strip() for text in re.split(r"\n\s*\n", lyrics) if text.strip()]
    if len(texts) == 1:
        return [("", texts[0])]
    return [("chorus" if texts.count(text) > 1 else "verse", text) for text in texts]


def _find_open_section(sections: list[SectionArguments], field_name: str, name: str | None) -> int:
    """Return the index of the first section called `name` that lacks the field.

    Without a name, that is the chorus, or else the first section that is no intro or outro.
    """
    indices = [index for index, item in enumerate(sections) if not getattr(item, field_name)]
    if name:
        exact = [index for index in indices if sections[index].name.casefold() == name.casefold()]
        indices = exact or [
            index for index in indices if get_material(sections[index].name) == get_material(name)
        ]
    else:
        kinds = [infer_section_kind(item.name) for item in sections]
        indices.sort(key=lambda index: (kinds[index] != "chorus", kinds[index] in FRAMING_KINDS))
    if not indices:
        names = ", ".join(dict.fromkeys(item.name for item in sections))
        raise DescantError(
            f"{field_name} needs a section {f'{name!r} ' if name else ''}without {field_name} of "
            f"its own; the sections are {names}."
        )
    return indices[0]
