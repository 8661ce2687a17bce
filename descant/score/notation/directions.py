"""MusicXML for the marks around the notes: chords, dynamics, pedaling, tempos and sections."""

import re

from descant.score.notation.dynamics import DYNAMIC_VELOCITIES
from descant.score.notation.elements import escape_text, format_optional
from descant.score.notation.tempo_marks import TempoMark
from descant.score.theory import Chord, Key, Meter

#: MusicXML's kind for each chord quality.
_CHORD_KINDS = {
    "": "major", "m": "minor", "7": "dominant", "maj7": "major-seventh", "m7": "minor-seventh",
    "dim": "diminished", "m7b5": "half-diminished", "sus4": "suspended-fourth",
    "sus2": "suspended-second", "aug": "augmented", "dim7": "diminished-seventh",
    "6": "major-sixth", "m6": "minor-sixth", "5": "power", "9": "dominant-ninth",
    "maj9": "major-ninth", "m9": "minor-ninth", "mmaj7": "major-minor", "11": "dominant-11th",
    "m11": "minor-11th", "13": "dominant-13th",
}  # fmt: skip
#: The other qualities, as one of those plus a degree and its alteration.
_ADDED_DEGREES = {
    "add9": ("", 9, 0), "madd9": ("m", 9, 0), "7sus4": ("sus4", 7, 0), "7b9": ("7", 9, -1),
    "7#9": ("7", 9, 1),
}  # fmt: skip
_ALTERS = {"": 0, "#": 1, "b": -1}
#: MusicXML gives dynamics as a percentage of this velocity.
_FORTE_VELOCITY = 90


def format_harmony(chord: Chord, key: Key, offset: int) -> str:
    """Format the symbol of `chord`, `offset` divisions after the current position."""
    quality, degree = chord.quality, ""
    if quality in _ADDED_DEGREES:
        quality, value, alter = _ADDED_DEGREES[quality]
        degree = (
            f'<degree print-object="no"><degree-value>{value}</degree-value>'
            f"<degree-alter>{alter}</degree-alter><degree-type>add</degree-type></degree>"
        )
    text = re.sub(r"b(?=\d)", "♭", chord.quality).replace("#", "♯")
    bass = "" if chord.bass is None else _format_chord_pitch("bass", chord.bass, key)
    return (
        f"<harmony>{_format_chord_pitch('root', chord.root, key)}"
        f'<kind text="{text}">{_CHORD_KINDS.get(quality, "other")}</kind>'
        f"{bass}{degree}{format_optional('offset', offset)}</harmony>"
    )


def _format_chord_pitch(tag: str, pitch_class: int, key: Key) -> str:
    name = Chord(pitch_class).format_symbol(key)
    alter = format_optional(f"{tag}-alter", _ALTERS[name[1:]])
    return f"<{tag}><{tag}-step>{name[0]}</{tag}-step>{alter}</{tag}>"


def format_dynamic(name: str, placement: str, offset: int) -> str:
    percentage = round(100 * DYNAMIC_VELOCITIES[name] / _FORTE_VELOCITY)
    suffix = f'{format_optional("offset", offset)}<staff>1</staff><sound dynamics="{percentage}"/>'
    return _format_direction([f"<dynamics><{name}/></dynamics>"], suffix, placement)


def format_pedal_mark(pedal_type: str, staff_number: int, offset: int) -> str:
    suffix = f"{format_optional('offset', offset)}<staff>{staff_number}</staff>"
    return _format_direction(
        [f'<pedal type="{pedal_type}" line="yes" sign="no"/>'], suffix, "below"
    )


def format_rehearsal_mark(text: str) -> str:
    return _format_direction([f"<rehearsal>{escape_text(text)}</rehearsal>"])


def format_tempo_mark(mark: TempoMark, meter: Meter) -> str:
    if mark.quarters_per_minute is None:
        return _format_direction([f'<words font-style="italic">{mark.words}</words>'])
    words = mark.words or ("Rubato" if mark.is_approximate else "")
    dot = "<beat-unit-dot/>" if meter.is_compound else ""
    tempo = mark.quarters_per_minute / float(meter.quarters_per_beat)
    metronome = (
        f"<metronome><beat-unit>quarter</beat-unit>{dot}<per-minute>{tempo:.0f}</per-minute>"
        "</metronome>"
    )
    contents = (
        [f'<words font-weight="bold">{words}\u00a0</words>', metronome] if words else [metronome]
    )
    return _format_direction(contents, f'<sound tempo="{mark.quarters_per_minute:.2f}"/>')


def _format_direction(contents: list[str], suffix: str = "", placement: str = "above") -> str:
    types = "".join(f"<direction-type>{content}</direction-type>" for content in contents)
    return f'<direction placement="{placement}">{types}{suffix}</direction>'
