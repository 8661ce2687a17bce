"""The file of artist nodes and genre meanings that `descant train artists` learns."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors.numpy import load, save

from descant.models.taste.graph import Array
from descant.utils.atomic_write import write_atomically

LEARNED_ARTISTS_FILE_NAME = "artists.safetensors"
_TEXT_FIELDS = ("tags", "names", "keys", "genre_rows")


class LearnedArtists(NamedTuple):
    """Nodes predicted from genres for one trained graph. Tag indices refer to `tags`."""

    tags: list[str]
    names: list[str]
    keys: list[str]  # normalized names
    genre_rows: dict[str, int]  # the row of `genre_tags` for each spelling of a genre
    states: Array  # [artists, width]
    popularity: Array  # [artists]
    main_tags: Array  # [artists, k]
    main_tag_weights: Array  # [artists, k]
    genre_tags: Array  # [genres, k]
    genre_tag_weights: Array  # [genres, k]
    untagged_nodes: Array  # trained artists with almost no listeners and no tags of their own

    def save(self, path: Path) -> None:
        fields = self._asdict()
        text = json.dumps([fields.pop(name) for name in _TEXT_FIELDS], ensure_ascii=False)
        arrays = {
            name: np.ascontiguousarray(array, np.float16 if array.dtype.kind == "f" else np.uint16)
            for name, array in fields.items()
        }
        arrays["text"] = np.frombuffer(zlib.compress(text.encode()), np.uint8)
        write_atomically(path, save(arrays))

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays: dict[str, Any] = load(path.read_bytes())
        return cls(*json.loads(zlib.decompress(arrays.pop("text").tobytes())), **arrays)
