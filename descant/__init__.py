"""Descant: chat your way to music.

>>> import descant
>>> piece = descant.music_generate("a slow waltz for piano", bars=16)  # doctest: +SKIP
>>> descant.music_export(piece["id"], format="mp3")["files"]["audio"]  # doctest: +SKIP
"""

from importlib import import_module
from typing import Any

from descant.errors import DescantError
from descant.utils.telemetry import disable_telemetry

disable_telemetry()

__all__ = [
    "Caller",
    "DescantError",
    "langchain_tools",
    "music_amend",
    "music_continue",
    "music_export",
    "music_generate",
    "music_inspect",
    "music_recommend",
    "music_versions",
    "openai_tools",
    "query_to_graph",
    "run_openai_tool_call",
    "ump_lookup",
    "ump_update",
]


def __getattr__(name: str) -> Any:
    # The tools load on first use, so that training can import this package without their needs.
    if name in __all__:
        integrations = import_module("descant.agent.integrations")
        return integrations.TOOLS.get(name) or getattr(integrations, name)
    raise AttributeError(f"module 'descant' has no attribute {name!r}")
