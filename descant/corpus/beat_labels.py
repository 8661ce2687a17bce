"""Performances with labelled beats: ASAP's and POP909's annotations, and quantized files' bars."""

import csv
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from descant.errors import DescantError
from descant.score.beats.labels import LabeledPerformance
from descant.score.beats.tracking import extract_performance
from descant.score.importing.musicxml_scores import decode_musicxml
from descant.score.midi import read_midi
from descant.score.piece import IntArray, Piece

_COMPOUND_NUMERATORS = (6, 9, 12, 24)
#: Every third Lakh file is trained on, and evaluation takes others.
LAKH_STRIDE = 3
_LAKH_SECONDS, _POP909_SECONDS = 50, 100
_LAKH_TEMPO_RANGE = (55, 200)
#: Most Lakh excerpts keep only some parts, so that sparse textures are seen.
_THINNED_SHARE, _KEPT_PART_SHARE = 0.7, 0.45
#: Bar lines are verified in blocks of this many bars, on slots of a twelfth of a beat.
_BLOCK_BARS, _SLOTS_PER_BEAT = 16, 12
#: The downbeat's accent must be this share of the strongest slot's.
_MIN_DOWNBEAT_ACCENT = 0.92
_MAX_BASS_PITCH = 51
_MIN_NOTE_COUNT, _MIN_BEAT_COUNT = 20, 12


class AsapEntry(NamedTuple):
    """`split` is "train" or "validation", which form the tuning half, or "test"."""

    split: str
    performance_path: Path
    score_path: Path


def list_asap_entries(directories: Sequence[Path]) -> list[AsapEntry]:
    """List ASAP's performances. All versions of one piece are in the same split."""
    entries = []
    for path in _find_files(directories, "asap", "metadata.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                half_index, is_test = divmod(
                    zlib.crc32(f"{row['composer']}/{row['title']}".encode()), 2
                )
                split = "test" if is_test else "train" if half_index % 6 else "validation"
                paths = (path.parent / row[column] for column in ("midi_performance", "midi_score"))
                entries.append(AsapEntry(split, *paths))
    if not entries:
        raise DescantError(
            f"ASAP's asap/metadata.csv is not in {', '.join(map(str, directories))}."
        )
    return entries


def read_asap_file(path: Path) -> LabeledPerformance:
    """Read the ASAP performance or score at `path`, with the annotations beside it."""
    rows = []
    is_compound = False
    for line in path.with_name(f"{path.stem}_annotations.txt").read_text("utf-8").splitlines():
        seconds, _, label = line.split("\t")
        beat_type, meter, *_ = f"{label},".split(",")
        if "/" in meter:
            is_compound = int(meter.partition("/")[0]) in _COMPOUND_NUMERATORS
        rows.append((float(seconds), beat_type == "db", is_compound))
    return LabeledPerformance(
        extract_performance(read_midi(path)), *map(np.array, zip(*rows, strict=True))
    )


def list_lakh_paths(directories: Sequence[Path]) -> list[Path]:
    return _find_files(directories, "clean_midi", "*.mid")


def read_training_sources(directories: Sequence[Path]) -> dict[str, list[LabeledPerformance]]:
    """Read each collection in `directories`, without ASAP's validation and test pieces."""
    asap = [entry for entry in list_asap_entries(directories) if entry.split == "train"]
    rng = np.random.default_rng(0)
    sources = {
        "asap performances": [read_asap_file(entry.performance_path) for entry in asap],
        "asap scores": [read_asap_file(entry.score_path) for entry in asap],
        "pop909": [*map(_read_pop909_song, _find_files(directories, "pop909", "???.mid")[::2])],
        "lakh": [
            excerpt
            for piece in _read_pieces(list_lakh_paths(directories)[::LAKH_STRIDE])
            for excerpt in _sample_lakh_excerpt(piece, rng)
        ],
    }
    for name, paths in (
        ("lieder", _find_files(directories, "openscore_lieder", "*.mid")),
        ("quartets", _find_files(directories, "openscore-quartets", "*.musicxml")),
        ("nottingham", _find_files(directories, "nottingham", "*.mid")[::2]),
    ):
        sources[name] = [
            item for piece in _read_pieces(paths) for item in label_verified_bars(piece)
        ]
    return {
        name: usable
        for name, items in sources.items()
        if (usable := [*filter(_is_long_enough, items)])
    }


def label_verified_bars(piece: Piece) -> list[LabeledPerformance]:
    """Label the runs of bars of a quantized `piece` in which the bar lines carry the accents."""
    beat_ticks, is_downbeat, is_compound = _list_notated_beats(piece)
    beat_times = piece.convert_to_seconds(beat_ticks)
    labeled = LabeledPerformance(extract_performance(piece), beat_times, is_downbeat, is_compound)
    downbeats = np.flatnonzero(is_downbeat)
    edges = [*downbeats[: -_BLOCK_BARS // 2 : _BLOCK_BARS].tolist(), len(beat_ticks) - 1]
    excerpts = []
    for is_verified, run in groupby(
        pairwise(edges), lambda block: _has_accented_downbeats(piece, beat_ticks, downbeats, *block)
    ):
        if is_verified:
            blocks = list(run)
            start = beat_times[blocks[0][0]] if blocks[0][0] > edges[0] else 0
            excerpts.append(labeled.select_span(start, beat_times[blocks[-1][1]]))
    return excerpts


def _list_notated_beats(piece: Piece) -> tuple[IntArray, np.ndarray, np.ndarray]:
    """List each beat's tick, whether it is a downbeat and whether it is compound, as ASAP does."""
    bars, rows = piece.bars, []
    lengths = np.diff(bars.line_ticks).tolist()
    for index, (start, end) in enumerate(pairwise(bars.line_ticks.tolist())):
        is_upbeat = (index == 0 and bars.has_pickup) or (
            0 < index < len(bars) - 1 and 2 * lengths[index] < lengths[index + 1]
        )
        meter = bars.meters[index + is_upbeat]
        is_compound = meter.numerator in _COMPOUND_NUMERATORS
        beat_length = 4 * piece.ticks_per_quarter / meter.denominator * (3 if is_compound else 1)
        if meter.denominator >= 8 and meter.numerator > 4 and not is_compound:
            beat_length = piece.ticks_per_quarter
        first = start + (end - start) % beat_length if is_upbeat else start
        rows += [
            (round(tick), tick == start and not is_upbeat, is_compound)
            for tick in np.arange(first, end - 1, beat_length)
        ]
    beat_ticks, is_downbeat, is_compound_beat = np.array(rows).T
    return beat_ticks, is_downbeat.astype(bool), is_compound_beat.astype(bool)


def _has_accented_downbeats(
    piece: Piece, beat_ticks: IntArray, downbeats: IntArray, first_beat: int, end_beat: int
) -> bool:
    """Return whether long and low notes favor the downbeats from `first_beat` to `end_beat`."""
    pitched_notes = [part.notes for part in piece.parts if not part.is_drum]
    downbeats = downbeats[(downbeats >= first_beat) & (downbeats < end_beat)]
    if not pitched_notes or len(downbeats) < 4:
        return False
    notes = np.concatenate(pitched_notes)
    notes = notes[
        (notes["start"] >= beat_ticks[first_beat]) & (notes["start"] < beat_ticks[end_beat])
    ]
    positions = np.interp(notes["start"], beat_ticks, np.arange(len(beat_ticks)))
    slots = np.rint(_SLOTS_PER_BEAT * positions).astype(np.int64) + 1  # one early is on time
    bar_slots = _SLOTS_PER_BEAT * downbeats
    slot_count = _SLOTS_PER_BEAT * int(np.median(np.diff(downbeats)))
    phases = (slots - bar_slots[np.searchsorted(bar_slots, slots, "right") - 1]) % slot_count
    lengths = (notes["end"] - notes["start"]).clip(0, 4 * piece.ticks_per_quarter)
    weights = np.sqrt(lengths) * np.where(notes["pitch"] <= _MAX_BASS_PITCH, 2, 1)
    accents = np.convolve(np.bincount(phases, weights, slot_count), (1, 1, 1), "same")
    return len(notes) > _MIN_NOTE_COUNT and bool(accents[1] >= _MIN_DOWNBEAT_ACCENT * accents.max())


def _read_pop909_song(path: Path) -> LabeledPerformance:
    beat_times, _, downbeats = np.loadtxt(path.with_name("beat_midi.txt")).T
    labels = beat_times, downbeats > 0, np.zeros(len(beat_times), bool)
    return LabeledPerformance(extract_performance(read_midi(path)), *labels).select_span(
        0, _POP909_SECONDS
    )


def _sample_lakh_excerpt(piece: Piece, rng: np.random.Generator) -> Iterator[LabeledPerformance]:
    excerpts = label_verified_bars(piece)
    if not (excerpts and _LAKH_TEMPO_RANGE[0] < piece.tempo < _LAKH_TEMPO_RANGE[1]):
        return
    longest = max(excerpts, key=lambda excerpt: len(excerpt.beat_times))
    first, last = longest.beat_times[[0, -1]]
    start = rng.uniform(first, max(last - _LAKH_SECONDS, first))
    parts = [part for part in piece.parts if rng.random() < _KEPT_PART_SHARE]
    if parts and rng.random() < _THINNED_SHARE:
        longest = replace(longest, performance=extract_performance(replace(piece, parts=parts)))
    yield longest.select_span(start, min(start + _LAKH_SECONDS, last))


def _is_long_enough(item: LabeledPerformance) -> bool:
    return len(item.performance.onsets) > _MIN_NOTE_COUNT and len(item.beat_times) > _MIN_BEAT_COUNT


def _read_pieces(paths: Sequence[Path]) -> Iterator[Piece]:
    """Read the files at `paths`, skipping those that are damaged or too long."""
    for path in paths:
        with suppress(DescantError):
            piece = read_midi(path) if path.suffix == ".mid" else decode_musicxml(path.read_bytes())
            if len(piece.bars):
                yield piece


def _find_files(directories: Sequence[Path], collection: str, pattern: str) -> list[Path]:
    return sorted(
        path for root in directories for path in root.rglob(pattern) if collection in path.parts
    )
