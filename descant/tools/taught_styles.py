"""Load taught and shipped MusicAOG styles by name."""

from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from descant.errors import DescantError
from descant.models.aog.model import (
    EnergyModel,
    list_shipped_styles,
    load_energy_model,
    load_shipped_model,
)
from descant.models.generation_spec import GenerationSpec
from descant.models.presets import StylePreset
from descant.tools.base import Caller


def load_style(name: str, caller: Caller) -> EnergyModel:
    """Load the style `name`. Only a local caller can use taught styles."""
    path = caller.store.get_style_path(name)
    taught_names = (
        sorted(unquote(file.stem) for file in path.parent.glob("*.json")) if caller.local else []
    )
    if name.casefold() in taught_names:
        return load_energy_model(path)
    if name.casefold() in list_shipped_styles():
        return load_shipped_model(name.casefold())
    style_names = ", ".join(taught_names + list_shipped_styles())
    raise DescantError(f"There is no style {name!r}; the styles are {style_names}.")


def apply_taught_style(spec: GenerationSpec, name: str, caller: Caller) -> GenerationSpec:
    """Rank candidates by the style's energy, and use its priors wherever `spec` has none."""
    model = load_style(name, caller)
    style = _deserialize_preset(model.metadata)
    style = style.merge_over(StylePreset.merge_named(list(style.tags)))
    return replace(
        spec, energy_model=model, style=spec.style.merge_over(style), tags=style.tags | spec.tags
    )


def _deserialize_preset(metadata: dict[str, Any]) -> StylePreset:
    """Build a preset from the "about" object of a taught style's file, whose keys are fixed."""
    min_tempo, max_tempo = metadata.get("tempo", StylePreset().tempo)
    return StylePreset(
        tags=metadata.get("tags", {}),
        tempo=(min_tempo, max_tempo),
        mode=metadata.get("mode"),
        meter=metadata.get("meter"),
        feel=metadata.get("feel"),
        lineup=tuple(metadata.get("lineup", ())),
    )
