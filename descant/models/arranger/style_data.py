"""Read the arranger's data files."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from numpy.random import Generator

DATA_DIRECTORY = files("descant.models") / "data"


def read_table(path: str) -> dict[str, Any]:
    """Read the TOML file at `path`, which is relative to `models/data`."""
    return tomllib.loads((DATA_DIRECTORY / path).read_text("utf-8"))


def resolve_entry(entries: dict[str, Any], name: str) -> dict[str, Any]:
    """Merge `entries[name]` over the entry that its `like` names. Nested tables merge by key."""
    entry = dict(entries[name])
    base = resolve_entry(entries, entry.pop("like")) if "like" in entry else {}
    for key, value in entry.items():
        base[key] = base.get(key, {}) | value if isinstance(value, dict) else value
    return base


def split_alternatives(text: str) -> tuple[str, ...]:
    """Split the comma-separated `text`."""
    return tuple(item.strip() for item in text.split(",") if item.strip())


def choose_item[T](items: Sequence[T], rng: Generator) -> T:
    return items[int(rng.integers(len(items)))]
