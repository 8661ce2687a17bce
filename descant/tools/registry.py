"""Every tool, by name."""

from typing import Any

from descant.errors import DescantError
from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.base import Tool
from descant.tools.export import music_export
from descant.tools.generate.tool import music_generate
from descant.tools.inspect import music_inspect
from descant.tools.taste.lookup import ump_lookup
from descant.tools.taste.query import music_recommend, query_to_graph
from descant.tools.taste.update import ump_update
from descant.tools.versions import music_versions

TOOLS: dict[str, Tool[Any]] = {
    tool.name: tool
    for tool in (
        music_generate, music_inspect, music_export, ump_lookup, ump_update, query_to_graph,
        music_recommend, music_amend, music_continue, music_versions,
    )
}  # fmt: skip
#: The tools that store nothing and write no file.
READ_ONLY_TOOLS = frozenset({"music_inspect", "ump_lookup", "query_to_graph", "music_recommend"})


def get_tool(name: str) -> Tool[Any]:
    if name not in TOOLS:
        raise DescantError(f"There is no tool {name!r}; the tools are {', '.join(TOOLS)}.")
    return TOOLS[name]
