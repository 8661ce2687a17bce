"""A directory of first tries: each request's MIDI file and piano roll, and an index page."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from descant.errors import DescantError
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.export import music_export
from descant.tools.formatting import format_piece_summary
from descant.tools.generate.tool import music_generate
from descant.utils.atomic_write import write_atomically

_PAGE_HEADER = """# Gallery

Each piece is the first try at its request, with the seed shown, and none was picked from several.
`make gallery` remakes this page from [requests.json](requests.json).
"""


def build_gallery(directory: Path) -> int:
    """Compose each text of `requests.json` in `directory`, with its 1-based index as the seed."""
    try:
        texts = json.loads((directory / "requests.json").read_bytes())
    except OSError, ValueError:
        raise DescantError(
            f"{directory} has no readable requests.json with a list of texts."
        ) from None
    entries = [_PAGE_HEADER]
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        for seed, text in enumerate(texts, 1):
            result = music_generate.run({"text": text, "seed": seed, "audio": False}, caller)
            for file_format in ("mid", "png"):
                (path,) = music_export.run({"format": file_format}, caller)["files"].values()
                write_atomically(directory / f"{seed:02}.{file_format}", Path(path).read_bytes())
            entries.append(
                f"## {text}\n\nSeed {seed}: {format_piece_summary(result)}. "
                f"[MIDI]({seed:02}.mid)\n\n![Its piano roll]({seed:02}.png)\n"
            )
    write_atomically(directory / "README.md", "\n".join(entries).encode())
    return len(texts)
