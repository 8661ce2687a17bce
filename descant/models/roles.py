"""Per-role settings, loaded from `data/roles.toml`, which documents the fields."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class RoleConfig:
    single: bool
    rate: tuple[float, float]
    pace: float
    register: tuple[int, int]
    reach: int
    passing: float
    closing: int
    temperature: float
    theme_candidates: int
    return_candidates: int
    likeness: float
    lag: float
    velocity: int
    volume: int
    reverb: int


_ROLE_TABLES = tomllib.loads((files("descant.models") / "data" / "roles.toml").read_text("utf-8"))
ROLE_CONFIGS = {role: RoleConfig(**settings) for role, settings in _ROLE_TABLES.items()}
