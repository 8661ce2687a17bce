import pytest

import descant
from descant.errors import DescantError
from descant.store.store import Store
from descant.store.titles import build_default_title


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a mellow piano and strings piece in D minor, no drums", "Mellow piano and strings piece"),
        ("Can you make me a 30 second loop for a boss fight?", "Loop for a boss fight"),
        ("4 bars of solo tuba at 60 bpm", "Solo tuba"),
        ("late-night jazz with a tenor sax and a walking bass", "Late-night jazz with a tenor sax"),
        ("something for me, 90 seconds", "Metal, dark"),
        ("x" * 300, "X" + "x" * 35),
    ],
)  # fmt: skip
def test_default_title_is_short(text, expected):
    origin = {"request": {"text": text}, "tags": {"dark": 0.6, "metal": 1, "rock": 0.5}}
    assert build_default_title(origin) == expected


def test_titles_are_distinct_and_can_be_renamed():
    ids = [descant.music_generate("jazz", bars=1, audio=False)["id"] for _ in range(3)]
    store = Store()
    store.rename_piece(ids[0], "local", " Blue\nhour ")
    assert [entry.title for entry in store.library("local")] == ["Jazz 3", "Jazz 2", "Blue hour"]
    with pytest.raises(DescantError, match="needs 1 to 80"):
        store.rename_piece(ids[0], "local", " ")
