"""Convert the arguments' sections, chart, melody and lyrics to their specs.

Charts and typed notes are absolute, so whatever key and meter they imply are settled here, before
the planner chooses what is left.
"""

from collections.abc import Sequence
from dataclasses import replace

from descant.errors import DescantError
from descant.models.arranger.grooves import find_groove
from descant.models.arranger.selection import get_groove
from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO, GenerationSpec, SectionSpec
from descant.models.planner.harmony import estimate_key
from descant.models.presets import StylePreset
from descant.score.chord_chart import Chart, assign_chords_to_beats, parse_chart
from descant.score.graph import FRAMING_KINDS, infer_section_kind
from descant.score.keys import convert_chord
from descant.score.lyrics.syllables import parse_lyrics
from descant.score.theory import Key, Meter
from descant.tools.base import Caller
from descant.tools.generate.arguments import GenerateArguments, SectionArguments
from descant.tools.generate.feedback import name_field
from descant.tools.generate.melody_source import (
    MelodySource,
    convert_fragment,
    extract_chart_text,
    infer_meter,
    load_melody_source,
)
from descant.tools.generate.notation import infer_numeral_key, list_chords, parse_chart_in_key
from descant.tools.generate.stanzas import get_material

_DEFAULT_THEME_SECTION = "chorus"
#: The piece lies this far below a section that returns in the only key that is stated.
_KEY_CHANGE_SEMITONES = 2
#: Where a ramp starts if only its end is stated and no energy comes before it.
_RISE_START_ENERGY, _FALL_START_ENERGY, _MIDDLE_ENERGY = 0.3, 0.7, 0.5
_TEMPO_MARGIN = 0.05  # around the tempo of a melody's source
_C_MAJOR = Key(0, False)


def apply_timeline(
    spec: GenerationSpec, arguments: GenerateArguments, caller: Caller
) -> GenerationSpec:
    """Add the chart and the sections or, if there are no sections, the theme."""
    theme = SectionArguments(
        name=arguments.melody_section or _DEFAULT_THEME_SECTION,
        melody=arguments.melody,
        lyrics=arguments.lyrics,
    )
    if arguments.sections:
        readers = [
            _SectionReader(section, f"sections[{index}].", caller, bool(arguments.chords))
            for index, section in enumerate(arguments.sections)
        ]
    else:
        readers = (
            [_SectionReader(theme, "", caller, bool(arguments.chords))]
            if theme.melody or theme.lyrics
            else []
        )
    is_key_stated, is_meter_stated = spec.key is not None, spec.meter is not None
    if arguments.chords:
        chart, key = parse_chart_in_key(arguments.chords, spec.key)
        spec = replace(spec, chart=chart, chords=list_chords(chart), key=key)
    spec = replace(spec, meter=spec.meter or _infer_meter(spec, readers))
    spec = replace(spec, key=spec.key or _infer_key(spec, readers))
    with name_field("chords"):
        _check_chart_fits(spec.chart, spec.meter)
    sections: list[SectionSpec] = []
    for reader in readers:
        previous = sections[-1] if sections else None
        sections.append(reader.build_spec(spec, previous, is_key_stated, is_meter_stated))
    source_tempos = [
        reader.source.tempo for reader in readers if reader.source and reader.source.tempo
    ]
    if source_tempos and spec.style.tempo == StylePreset().tempo:
        tempo = min(max(source_tempos[0], MIN_TEMPO), MAX_TEMPO)
        tempo_range = (tempo * (1 - _TEMPO_MARGIN), tempo * (1 + _TEMPO_MARGIN))
        spec = replace(spec, style=replace(spec.style, tempo=tempo_range))
    if not arguments.sections:
        energy = _choose_start_energy(spec.energy, spec.end_energy, None)
        return replace(spec, theme=sections[0] if sections else None, energy=energy)
    return replace(spec, sections=_share_material(sections, spec, is_meter_stated))


class _SectionReader:
    """One section's arguments, with the fields parsed that need no other section."""

    def __init__(
        self, arguments: SectionArguments, prefix: str, caller: Caller, has_piece_chart: bool
    ) -> None:
        self.arguments, self._prefix = arguments, prefix
        with name_field(f"{prefix}key"):
            self.key = Key.parse(arguments.key) if arguments.key else None
        with name_field(f"{prefix}groove"):
            self.groove = find_groove(arguments.groove).name if arguments.groove else None
        with name_field(f"{prefix}meter"):
            self.meter = Meter.parse(arguments.meter) if arguments.meter else None
        with name_field(f"{prefix}melody"):
            self.source: MelodySource | None = None
            if arguments.melody:
                self.source = load_melody_source(arguments.melody, caller)
            has_chords = arguments.chords or has_piece_chart
            self._symbols = (
                None if has_chords or not self.source else extract_chart_text(self.source)
            )

    def parse_chart(self, key: Key) -> Chart:
        """Parse the stated chart, or else the chord symbols of the melody's ABC."""
        if self._symbols and self.source:
            with name_field(f"{self._prefix}melody"):
                return _convert_chart(parse_chart(self._symbols, key), self.source.key, key)
        with name_field(f"{self._prefix}chords"):
            return parse_chart(self.arguments.chords, key) if self.arguments.chords else ()

    def estimate_melody_key(self, meter: Meter) -> Key | None:
        with name_field(f"{self._prefix}melody"):
            return self.source.estimate_key(self.meter or meter) if self.source else None

    def build_spec(
        self,
        spec: GenerationSpec,
        previous: SectionSpec | None,
        is_key_stated: bool,
        is_meter_stated: bool,
    ) -> SectionSpec:
        arguments, source = self.arguments, self.source
        key, meter = self.key, self.meter
        if not is_meter_stated and source:
            meter = meter or source.meter
        if not is_key_stated and source:
            key = key or source.key
        if not (is_key_stated or arguments.chords or source) and previous:
            key = key or previous.key  # a modulation lasts, unless the piece states its key
        key = key or spec.key
        chart = self.parse_chart(key or _C_MAJOR)
        with name_field(f"{self._prefix}chords"):
            _check_chart_fits(chart, meter or spec.meter)
        with name_field(f"{self._prefix}melody"):
            melody = None
            if source:
                melody = source.build_fragment(key or _C_MAJOR, meter or spec.meter or Meter())
        with name_field(f"{self._prefix}lyrics"):
            lyrics = parse_lyrics(arguments.lyrics) if arguments.lyrics else ()
        energy = spec.energy if arguments.energy is None else arguments.energy
        return SectionSpec(
            name=" ".join(arguments.name.split()),
            material=get_material(arguments.name),
            bar_count=arguments.bars,
            seconds=arguments.seconds,
            tempo=arguments.tempo,
            end_tempo=arguments.end_tempo,
            key=key,
            meter=meter,
            chart=chart,
            energy=_choose_start_energy(energy, arguments.end_energy, previous),
            end_energy=arguments.end_energy,
            groove=self.groove,
            melody=melody,
            lyrics=lyrics,
        )


def _infer_meter(spec: GenerationSpec, readers: Sequence[_SectionReader]) -> Meter | None:
    """Fix the meter wherever stated notes, split bars or bar counts depend on it."""
    for reader in readers:
        if reader.source and not reader.meter and (meter := infer_meter(reader.source)):
            return meter
    if readers and readers[0].meter and all(reader.meter for reader in readers):
        return readers[0].meter
    charts = [spec.chart, *(reader.parse_chart(_C_MAJOR) for reader in readers)]
    has_split_bar = any(len(bar) > 1 for chart in charts for bar in chart)
    if not (readers or has_split_bar):
        return None
    return Meter.parse(spec.style.meter or get_groove(spec).meter)


def _infer_key(spec: GenerationSpec, readers: Sequence[_SectionReader]) -> Key | None:
    """Infer the piece's key from the sections that state none, or else from those that do."""
    if spec.chords:
        return estimate_key(spec.chords) if readers else None
    if readers and readers[0].key:
        return readers[0].key
    open_readers = [reader for reader in readers if not reader.key]
    own_keys = [reader.source.key for reader in open_readers if reader.source and reader.source.key]
    texts = [reader.arguments.chords or "" for reader in open_readers]
    chords = [
        chord
        for reader, text in zip(open_readers, texts, strict=True)
        if not infer_numeral_key(text)
        for chord in list_chords(reader.parse_chart(_C_MAJOR))
    ]
    if own_keys or chords:
        return own_keys[0] if own_keys else estimate_key(chords)
    for reader in open_readers:
        if key := reader.estimate_melody_key(spec.meter or Meter()):
            return key
    materials = [get_material(reader.arguments.name) for reader in readers]
    for index, reader in enumerate(readers):
        if reader.key:
            is_return = materials[index] in materials[:index]
            return reader.key.transpose(-_KEY_CHANGE_SEMITONES) if is_return else reader.key
    return next(filter(None, map(infer_numeral_key, texts)), None)


def _share_material(
    sections: Sequence[SectionSpec], spec: GenerationSpec, is_meter_stated: bool
) -> tuple[SectionSpec, ...]:
    """Complete each section from the nearest earlier one of its material, or else a later one."""
    shared = []
    for index, section in enumerate(sections):
        neighbors = [*reversed(sections[:index]), *sections[index + 1 :]]
        relatives = [other for other in neighbors if other.material == section.material]
        key = section.key or _C_MAJOR
        for other in relatives:
            if not (section.meter or is_meter_stated):
                section = replace(section, meter=other.meter)
            if (section.meter or spec.meter) != (other.meter or spec.meter):
                continue
            if not (section.bar_count or section.seconds):
                section = replace(section, bar_count=other.bar_count, seconds=other.seconds)
            if not section.chart:
                section = replace(section, chart=_convert_chart(other.chart, other.key, key))
            if other.melody and other.key and not section.melody:
                section = replace(section, melody=convert_fragment(other.melody, other.key, key))
            if infer_section_kind(section.name) == "chorus" and not section.lyrics:
                section = replace(section, lyrics=other.lyrics)
        if not section.chart:
            section = replace(section, chart=_convert_chart(spec.chart, spec.key, key))
        with name_field(f"sections[{index}].chords"):
            _check_chart_fits(section.chart, section.meter or spec.meter)
        shared.append(section)
    return tuple(_borrow_framing_chart(section, shared, spec) for section in shared)


def _borrow_framing_chart(
    section: SectionSpec, sections: Sequence[SectionSpec], spec: GenerationSpec
) -> SectionSpec:
    """Give an intro with no music of its own the first theme's chart, and an outro the last's."""
    kind = infer_section_kind(section.name)
    themes = [other for other in sections if infer_section_kind(other.name) not in FRAMING_KINDS]
    if kind not in FRAMING_KINDS or section.chart or section.melody or not themes:
        return section
    theme = themes[0 if kind == "intro" else -1]
    if (theme.meter or spec.meter) != (section.meter or spec.meter):
        return section
    chart = _convert_chart(theme.chart, theme.key, section.key or _C_MAJOR)
    return replace(section, chart=chart, is_chart_borrowed=bool(chart))


def _convert_chart(chart: Chart, source: Key | None, target: Key) -> Chart:
    if source is None or source == target:
        return chart
    return tuple(tuple(convert_chord(chord, source, target) for chord in bar) for bar in chart)


def _check_chart_fits(chart: Chart, meter: Meter | None) -> None:
    for bar in chart:
        assign_chords_to_beats(bar, meter or Meter())


def _choose_start_energy(
    energy: float | None, end_energy: float | None, previous: SectionSpec | None
) -> float | None:
    if energy is not None or end_energy is None:
        return energy
    if previous and previous.energy is not None:
        return previous.energy if previous.end_energy is None else previous.end_energy
    return _RISE_START_ENERGY if end_energy >= _MIDDLE_ENERGY else _FALL_START_ENERGY


def check_timeline_conflicts(arguments: GenerateArguments) -> None:
    """Raise if two arguments would each decide the same thing."""
    has_theme = arguments.melody or arguments.lyrics
    conflicts = (
        (arguments.sections and arguments.form, "sections and form both set the form; give one"),
        (
            arguments.sections and (arguments.end_tempo or arguments.end_energy is not None),
            "With sections, end_tempo and end_energy belong in the section that ramps",
        ),
        (
            arguments.primer and (arguments.sections or has_theme or arguments.like),
            "A primer brings its own opening and style, so it goes with none of sections, melody, "
            "lyrics and like; give it as melody instead",
        ),
        (
            arguments.loop and arguments.ending,
            f"ending is {arguments.ending!r}, but a loop has no ending; leave one out",
        ),
        (
            arguments.melody_section and not has_theme,
            f"melody_section is {arguments.melody_section!r}, but there is no melody or lyrics",
        ),
    )
    for is_conflict, message in conflicts:
        if is_conflict:
            raise DescantError(f"{message}.")
