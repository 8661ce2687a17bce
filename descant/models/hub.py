"""Resolve a model name to files, in a local directory or in a Hugging Face repository.

Only a name that starts with `HUB_PREFIX` reaches the network. `runs/model` is a valid repository
id as well as a path, so a mistyped directory would otherwise download someone else's weights.
"""

from pathlib import Path
from typing import NamedTuple

from descant.errors import DescantError

HUB_PREFIX = "hf://"


class HubRepository(NamedTuple):
    """A repository id, and a commit, tag or branch (None for the default branch)."""

    repo_id: str
    revision: str | None


def parse_model_location(name: str, parameter: str) -> Path | HubRepository:
    """Parse `name`, an existing directory or `hf://OWNER/NAME[@REVISION]`.

    `parameter` is the argument or variable that held `name`, for the error message.
    """
    if name.startswith(HUB_PREFIX):
        repo_id, _, revision = name.removeprefix(HUB_PREFIX).partition("@")
        return HubRepository(repo_id, revision or None)
    directory = Path(name).expanduser()
    if not directory.is_dir():
        raise DescantError(
            f"{parameter} is {name!r}, which is not a directory; write a Hugging Face repository "
            f"as {HUB_PREFIX}OWNER/NAME."
        )
    return directory


def format_cause(error: Exception) -> str:
    """Format a library's `error` as its type and first line, without a final period."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".rstrip(".: ")
