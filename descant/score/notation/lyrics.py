"""Syllables from lyric events, in the conventions of RP-026 and of karaoke files."""

import re
from itertools import pairwise
from typing import NamedTuple

from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.piece import Piece
from descant.utils.tabular import decode_text

#: Karaoke files hold their lyrics in text events, after this header.
_KARAOKE_HEADER = b"@K"
#: Space and line breaks separate words; karaoke files break lines with slashes.
_WORD_BREAKS = " \t\r\n/\\<>"
_MAX_SYLLABLE_LENGTH = 40


class TimedSyllable(NamedTuple):
    tick: int
    track: int
    text: str
    starts_word: bool
    ends_word: bool


def read_syllables(piece: Piece) -> list[TimedSyllable]:
    """Read the syllables of `piece` in tick order."""
    events = _get_lyric_events(piece)
    if not events:
        return []
    # One syllable is too short to reveal its encoding, so they are decoded together.
    payloads = (event.data[2:].replace(b"\0", b"").replace(b"\n", b"\r") for event in events)
    texts = re.split("\n", decode_text(b"\n".join(payloads)))
    has_word_breaks = any(text != text.strip(" ") for text in texts if text.strip())
    syllables: list[TimedSyllable] = []
    is_word_open = False
    for event, (text, next_text) in zip(events, pairwise([*texts, " "]), strict=False):
        letters = text.strip(_WORD_BREAKS + "-_")
        if not letters or len(letters) > _MAX_SYLLABLE_LENGTH:
            continue
        has_hyphen = text.rstrip(_WORD_BREAKS).endswith("-") or next_text.startswith("-")
        has_break = text[-1] in _WORD_BREAKS or next_text[:1] in _WORD_BREAKS
        ends_word = not has_hyphen and (has_break or not has_word_breaks)
        syllables.append(
            TimedSyllable(event.tick, event.track, letters, not is_word_open, ends_word)
        )
        is_word_open = not ends_word
    return syllables


def _get_lyric_events(piece: Piece) -> list[Event]:
    if lyric_events := piece.get_meta_events(midi_events.LYRIC):
        return lyric_events
    text_events = piece.get_meta_events(midi_events.TEXT)
    if any(event.data[2:].startswith(_KARAOKE_HEADER) for event in text_events):
        return [event for event in text_events if event.tick and event.data[2:3] != b"@"]
    return []
