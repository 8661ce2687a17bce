"""Style presets: the planner's priors, loaded from `data/styles.toml`."""

import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

from descant.score.instruments import INSTRUMENTS

PRESETS: dict[str, dict[str, Any]] = tomllib.loads(
    (files("descant.models") / "data" / "styles.toml").read_text("utf-8")
)

#: These presets never pull a style's tempo the other way: fast bebop is not slower than bebop.
_TEMPO_BOUNDS: dict[str, Callable[[float, float], float]] = {"fast": max, "slow": min}
_LOOKUP_KEYS = "words", "otherwise", "composers"
PRESETS_BY_COMPOSER = {
    surname: name for name, preset in PRESETS.items() for surname in preset.get("composers", ())
}


@dataclass(frozen=True)
class StylePreset:
    """One or more merged presets of `data/styles.toml`, which documents the fields."""

    tags: dict[str, float] = field(default_factory=dict)
    tempo: tuple[float, float] = (68, 156)
    mode: str | None = None
    meter: str | None = None
    feel: str | None = None
    groove: str | None = None
    lineup: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    pace: float = 9.0
    dynamic: int = 0
    chords: tuple[str, ...] = ()
    band: bool = False
    sevenths: float = 0.0
    kit: dict[str, float] = field(default_factory=dict)
    vamp: int = 0
    riff: bool = False
    kick: bool = False
    walk: bool = False
    steady: bool = False
    looseness: float = 0.0

    @property
    def unsuited_programs(self) -> frozenset[int]:
        """The General MIDI programs of the instruments in `without`."""
        return frozenset().union(*(INSTRUMENTS[name].family_programs for name in self.without))

    @classmethod
    def merge_named(cls, names: Collection[str]) -> StylePreset:
        """Merge the presets in `names`; those later in the file take precedence."""
        merged: dict[str, Any] = {}
        for name, preset in PRESETS.items():
            if name in names:
                tags = merged.get("tags", {}) | preset.get("tags", {})
                without = (*merged.get("without", ()), *preset.get("without", ()))
                earlier_tempo = merged.get("tempo")
                merged |= {key: value for key, value in preset.items() if key not in _LOOKUP_KEYS}
                merged |= {"tags": tags, "without": without}
                if earlier_tempo and name in _TEMPO_BOUNDS:
                    merged["tempo"] = list(
                        map(_TEMPO_BOUNDS[name], earlier_tempo, preset["tempo"], strict=True)
                    )
        return cls(**merged)

    def is_compatible_with(self, other: StylePreset) -> bool:
        """Return whether a piece can satisfy both presets, as with calm jazz but not calm metal."""
        default = StylePreset()
        tempos = [style.tempo for style in (self, other) if style.tempo != default.tempo]
        return (
            max((slowest for slowest, _ in tempos), default=0)
            < min((fastest for _, fastest in tempos), default=1)
            and len({self.mode, other.mode} - {None}) < 2
            and not set(self.without) & set(other.lineup)
        )

    def merge_over(self, other: StylePreset) -> StylePreset:
        """Return this preset, with the values of `other` wherever it has the default."""
        default = StylePreset()
        overrides = {
            name: value for name, value in vars(self).items() if value != getattr(default, name)
        }
        overrides["tags"] = other.tags | self.tags
        overrides["without"] = (*other.without, *self.without)
        return replace(other, **overrides)
