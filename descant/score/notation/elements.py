"""Note values as MusicXML <note> elements."""

from xml.sax.saxutils import escape

from descant.score.notation.lyrics import TimedSyllable
from descant.score.notation.rhythm import WrittenNote
from descant.score.notation.spelling import SpelledPitch, get_drum_notation

#: The accidental that is printed on a note, by its chord's start and its pitch.
type Accidentals = dict[tuple[int, int], str]

_TRIPLET = (
    "<time-modification><actual-notes>3</actual-notes><normal-notes>2</normal-notes>"
    "</time-modification>"
)
#: By whether a syllable starts its word and whether it ends it.
_SYLLABIC_TYPES = {
    (True, True): "single", (True, False): "begin", (False, False): "middle", (False, True): "end",
}  # fmt: skip


def escape_text(text: str) -> str:
    """Escape `text`, and drop the characters that XML cannot represent."""
    return escape("".join(filter(str.isprintable, text)))


def format_optional(tag: str, content: object) -> str:
    """Format an element, or nothing if `content` is empty or zero."""
    return f"<{tag}>{content}</{tag}>" if content else ""


def format_rest(
    value: WrittenNote, voice: int, staff: int, is_hidden: bool, position: SpelledPitch | None
) -> str:
    """Format a rest, at the staff position of the pitch `position` if one is given."""
    rest = "<rest/>"
    if position:
        rest = f"<rest>{_format_display_position(position.step, position.octave)}</rest>"
    attribute = ' print-object="no"' if is_hidden and not value.is_triplet else ""
    return (
        f"<note{attribute}>{rest}<duration>{value.length}</duration>"
        f"{_format_note_type(value, voice)}<staff>{staff}</staff>"
        f"{format_optional('notations', _format_tuplet(value))}</note>"
    )


def format_bar_rest(length: int, voice: int, staff: int) -> str:
    return (
        f'<note><rest measure="yes"/><duration>{length}</duration>'
        f"<voice>{voice}</voice><staff>{staff}</staff></note>"
    )


def format_notes(
    value: WrittenNote, accidentals: Accidentals, part_id: str, voice: int, staff: int, stem: str
) -> str:
    """Format one <note> for each pitch of the chord of `value`."""
    chord = value.chord
    assert chord is not None
    tie_states = ("stop", value.is_tied_from_previous), ("start", value.is_tied_to_next)
    tie_types = [tie_type for tie_type, is_tied in tie_states if is_tied]
    ties = "".join(f'<tie type="{tie_type}"/>' for tie_type in tie_types)
    notations = "".join(f'<tied type="{tie_type}"/>' for tie_type in tie_types)
    elements = []
    for index, pitch in enumerate(chord.pitches):
        accidental = instrument = head = ""
        if chord.spellings:
            step, alter, octave = chord.spellings[index]
            alter_element = format_optional("alter", alter)
            position = f"<pitch><step>{step}</step>{alter_element}<octave>{octave}</octave></pitch>"
            if not value.is_tied_from_previous:
                accidental = accidentals.get((chord.start, pitch), "")
        else:
            drum = get_drum_notation(pitch)
            display_position = _format_display_position(drum.position[0], int(drum.position[1]))
            position = f"<unpitched>{display_position}</unpitched>"
            instrument = f'<instrument id="{part_id}-{pitch}"/>'
            head = f"<notehead>{drum.head}</notehead>"
        body = (
            f"{position}<duration>{value.length}</duration>{ties}{instrument}"
            f"{_format_note_type(value, voice, accidental)}{format_optional('stem', stem)}{head}"
            f"<staff>{staff}</staff>"
        )
        if index:
            elements.append(f"<note><chord/>{body}{format_optional('notations', notations)}</note>")
            continue
        body += "".join(
            f'<beam number="{level}">{beam}</beam>' for level, beam in enumerate(value.beams, 1)
        )
        body += format_optional("notations", notations + _format_tuplet(value))
        if chord.syllable and not value.is_tied_from_previous:
            body += _format_lyric(chord.syllable)
        elements.append(f"<note>{body}</note>")
    return "".join(elements)


def _format_display_position(step: str, octave: int) -> str:
    return f"<display-step>{step}</display-step><display-octave>{octave}</display-octave>"


def _format_note_type(value: WrittenNote, voice: int, accidental: str = "") -> str:
    note_type, dot_count = value.note_type
    return (
        f"<voice>{voice}</voice><type>{note_type}</type>{'<dot/>' * dot_count}"
        f"{format_optional('accidental', accidental)}{_TRIPLET if value.is_triplet else ''}"
    )


def _format_tuplet(value: WrittenNote) -> str:
    return f'<tuplet type="{value.tuplet}"/>' if value.tuplet else ""


def _format_lyric(syllable: TimedSyllable) -> str:
    syllabic = _SYLLABIC_TYPES[syllable.starts_word, syllable.ends_word]
    text = escape_text(syllable.text)
    return f'<lyric number="1"><syllabic>{syllabic}</syllabic><text>{text}</text></lyric>'
