"""Fingerprints of plays, by which a play counts once however many exports contain it.

A fingerprint is a 63-bit integer: the CRC-32 of the play's minute or title, a `PlayKind`, and a
number that distinguishes plays on the same occasion. Stores keep them, so the layout is fixed.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from descant.listening_history.times import Minute

_CHECKSUM_SHIFT = 31
_KIND_SHIFT = 28
_KIND_MASK = 0b111 << _KIND_SHIFT
_MAX_TRACK_MINUTES = 30  # assumed where an export gives no duration
_MAX_PAUSE_MINUTES = 10
_MAX_NUMBER_COUNT = 4  # of plays within one minute that are matched across services


class PlayKind(IntEnum):
    """How an export records a play. Format 3 stores recorded every play as `START`."""

    START = 0  # stamped at its start, as by Last.fm
    END = 1  # stamped at its end, as by Spotify
    DAILY = 2  # part of a day's count
    TOTAL = 3  # part of a library's or a playlist's count


class PlayTime(NamedTuple):
    minute: Minute
    duration_minutes: int | None


def build_fingerprint(occasion: str, kind: PlayKind, number: int = 0) -> int:
    checksum = zlib.crc32(occasion.encode(errors="replace"))
    return checksum << _CHECKSUM_SHIFT | kind << _KIND_SHIFT | number


def _get_kind(fingerprint: int) -> int:
    return (fingerprint & _KIND_MASK) >> _KIND_SHIFT


def count_plays(fingerprints: Collection[int]) -> int:
    """Count one artist's plays. Timed plays, daily counts and totals are views of the same ones."""
    counts = Counter(map(_get_kind, fingerprints))
    timed_count = counts[PlayKind.START] + counts[PlayKind.END]
    return max(timed_count, counts[PlayKind.DAILY], counts[PlayKind.TOTAL])


def _list_counterparts(kind: PlayKind, time: PlayTime) -> Iterator[int]:
    """Yield the fingerprints that the other end of a play could have, the earliest first."""
    if kind == PlayKind.END:
        span = (time.duration_minutes or _MAX_TRACK_MINUTES) + _MAX_PAUSE_MINUTES
        offsets, other_kind = range(-span, 1), PlayKind.START
    else:
        offsets, other_kind = range(_MAX_TRACK_MINUTES + 1), PlayKind.END
    for offset in offsets:
        for occasion in time.minute.format_shifted(offset):
            first = build_fingerprint(occasion, other_kind)
            yield from range(first, first + _MAX_NUMBER_COUNT)


def merge_fingerprints(
    stored: Collection[int], imported: Collection[int], times: Mapping[int, PlayTime]
) -> set[int]:
    """Return one artist's `stored` fingerprints with those of `imported` that are new plays.

    `times` has the time of each imported `START` and `END` play. A start and an end within a
    track's length of each other are one play, and each is matched at most once.
    """
    merged = set(stored)
    new = set(imported) - merged
    # A count that a format 3 store already holds has the same fingerprint but for its kind.
    merged |= {
        fingerprint
        for fingerprint in new
        if fingerprint not in times and fingerprint & ~_KIND_MASK not in merged
    }
    for kind, other_kind in ((PlayKind.START, PlayKind.END), (PlayKind.END, PlayKind.START)):
        plays = [play for play in new if play in times and _get_kind(play) == kind]
        unmatched = {play for play in merged if _get_kind(play) == other_kind}
        for play in sorted(plays, key=lambda play: times[play].minute):
            match = None
            if unmatched:
                match = next(
                    filter(unmatched.__contains__, _list_counterparts(kind, times[play])), None
                )
            if match is None:
                merged.add(play)
            else:
                unmatched.remove(match)
    return merged
