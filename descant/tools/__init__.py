"""The tools, each defined once for the agent, the command line and Python."""

from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.export import music_export
from descant.tools.generate.tool import music_generate
from descant.tools.inspect import music_inspect
from descant.tools.registry import TOOLS
from descant.tools.taste.lookup import ump_lookup
from descant.tools.taste.query import music_recommend, query_to_graph
from descant.tools.taste.update import ump_update
from descant.tools.versions import music_versions

__all__ = [
    "TOOLS", "music_amend", "music_continue", "music_export", "music_generate", "music_inspect",
    "music_recommend", "music_versions", "query_to_graph", "ump_lookup", "ump_update",
]  # fmt: skip
