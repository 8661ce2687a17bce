"""The specification of a new piece: validated controls, a timeline, tags and a style preset."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from descant.models.aog.model import EnergyModel
from descant.models.presets import StylePreset
from descant.models.primer import Primer
from descant.models.representation.pattern import Pattern
from descant.models.representation.quantized_score import TASTE_SIZE
from descant.score.chord_chart import Chart
from descant.score.instruments import Instrument
from descant.score.lyrics.syllables import LyricLine
from descant.score.notation.fragment import Fragment
from descant.score.piece import FloatArray
from descant.score.theory import Chord, Key, Meter

MIN_TEMPO, MAX_TEMPO = 30, 300
MAX_INSTRUMENTS = 15
_BLUESY_TAGS, _MIN_BLUESY_WEIGHT = ("blues", "jazz", "funk", "swing"), 0.5


@dataclass(frozen=True)
class SectionSpec:
    """One section of a timeline. A field that is None or empty comes from the piece's spec.

    Sections with one `material` share their theme. `chart` and `melody` are at sounding pitch in
    `key`, and repeat to fill the section. `instruments` are the only ones that play.
    """

    name: str
    material: str = ""
    bar_count: int | None = None
    seconds: float | None = None
    tempo: float | None = None
    end_tempo: float | None = None
    key: Key | None = None
    meter: Meter | None = None
    chart: Chart = ()
    is_chart_borrowed: bool = False  # from a theme, by an intro or outro
    energy: float | None = None
    end_energy: float | None = None
    instruments: tuple[Instrument, ...] = ()
    banned_programs: frozenset[int] = frozenset()
    has_melody: bool = True
    groove: str | None = None
    melody: Fragment | None = None
    lyrics: tuple[LyricLine, ...] = ()


@dataclass(frozen=True)
class GenerationSpec:
    """A field that is None or empty is left to the planner.

    `instruments` are the whole line-up unless `fill_lineup`, and those in `section_instruments`
    play only in the sections that name them. `banned_programs` are General MIDI programs.
    `chords` are the stated ones in order, and `chart` has them by bar. `form` has each section's
    name and letter. Without `sections`, `theme` has the melody and lyrics of the planner's sections
    of its name. `energy_model` is a taught style that ranks candidates. `reference_patterns`
    replace the groove's, by role.
    """

    seed: int
    tags: dict[str, float] = field(default_factory=dict)
    taste_embedding: FloatArray = field(default_factory=lambda: np.zeros(TASTE_SIZE))
    style: StylePreset = field(default_factory=StylePreset)
    tempo: float | None = None
    end_tempo: float | None = None
    key: Key | None = None
    meter: Meter | None = None
    seconds: float | None = None
    bar_count: int | None = None
    instruments: tuple[Instrument, ...] = ()
    section_instruments: tuple[Instrument, ...] = ()
    fill_lineup: bool = False
    lead: Instrument | None = None
    has_melody: bool = True
    has_voiceover: bool = False
    banned_programs: frozenset[int] = frozenset()
    chords: tuple[Chord, ...] = ()
    chart: Chart = ()
    form: tuple[tuple[str, str], ...] = ()
    sections: tuple[SectionSpec, ...] = ()
    theme: SectionSpec | None = None
    energy: float | None = None
    end_energy: float | None = None
    groove: str | None = None
    reference_patterns: Mapping[str, Pattern] = field(default_factory=dict)
    hit_seconds: tuple[float, ...] = ()
    ending: str = "cadence"
    is_ending_stated: bool = False
    is_loop: bool = False
    primer: Primer | None = None
    energy_model: EnergyModel | None = None

    @property
    def is_gentle(self) -> bool:
        """Whether the style is soft, so that dissonance and loud accents are avoided."""
        return self.style.dynamic < 0

    @property
    def is_bluesy(self) -> bool:
        """Whether the style relies on seventh chords and notes from outside the key."""
        return any(self.tags.get(tag, 0) > _MIN_BLUESY_WEIGHT for tag in _BLUESY_TAGS)

    @property
    def has_exact_timing(self) -> bool:
        """Whether the request fixes the tempo map, so that no rubato may be added to it."""
        has_stated_times = self.seconds or self.hit_seconds or self.sections or self.has_voiceover
        has_stated_tempo = self.tempo or self.end_tempo
        return bool(has_stated_times or has_stated_tempo or self.is_loop or self.is_ending_stated)
