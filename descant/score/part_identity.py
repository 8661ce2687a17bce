"""Part identity: drums on any channel, and MPE or guitar strings as one part."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.graph import ParseGraph
from descant.score.lines import DRUM_PITCHES, compute_overlap_share
from descant.score.piece import DRUM_CHANNEL, Part, Piece, sort_notes

_FRETTED_PROGRAMS = range(24, 38)
#: Timpani, steel drums, taiko and the like are called drums, but play pitches.
_PITCHED_PERCUSSION_PROGRAMS = frozenset((*range(8, 16), 47, *range(112, 128)))
_DRUM_NAME = re.compile(
    r"drum|(?<![a-z])(?:kit|kick|snare|hi.?hats?|hats?|toms|cymbals?|percs?|percuss\w*|batteri[ae]"
    r"|bater[ií]a|schlagzeug)(?![a-z])|ドラム|ударные|барабан",
    re.IGNORECASE,
)
_PITCHED_NAME = re.compile(
    r"steel|timp|kettle|melod|organ|tuned|pitched|chromatic|mallet|\bhang\b|tongue"
    r"|(?:&|n|and) ?bass",
    re.IGNORECASE,
)
_GM_DRUM_RANGE = range(35, 82)
_KIT_PITCHES = [pitch for pitches in DRUM_PITCHES.values() for pitch in pitches]
#: A part with a drum name and no program needs this share of its notes in the GM drum range.
_MIN_NAMED_DRUM_SHARE = 0.9
#: An unnamed part needs this many notes, nearly all on a kit, and each core drum's share.
_MIN_UNNAMED_NOTE_COUNT, _MIN_KIT_SHARE, _MIN_CORE_DRUM_SHARE = 16, 0.95, 0.08
#: It also needs this share of its kicks and snares struck with a cymbal, which no bass line does.
_MIN_LAYERED_SHARE = 0.3
_CYMBAL_PITCHES = (*DRUM_PITCHES["hi-hat"], *DRUM_PITCHES["ride"])
#: A sequencer-specific event with the non-commercial ID, then channel, program and is_drum.
_DRUM_OVERRIDE_PREFIX = bytes([midi_events.META, midi_events.SEQUENCER_SPECIFIC]) + b"\x7ddrums"

#: The fewest monophonic channels that count as strings among other sounds, or as a rotation.
_MIN_STRING_COUNT, _MIN_ROTATION_COUNT = 4, 7
_MAX_MONOPHONIC_CHORD_SHARE = 0.05
_RPN_MSB, _RPN_LSB, _DATA_ENTRY, _MPE_CONFIGURATION = 101, 100, 6, 6
_LOWER_MASTER_CHANNEL, _UPPER_MASTER_CHANNEL = 0, 15


def identify_parts(parts: list[Part], events: list[Event], ticks_per_quarter: int) -> list[Part]:
    """Merge the single-channel `parts` that form one instrument, and recognize drums."""
    zones = _find_mpe_zones(events)
    overrides = {
        (event.track, *event.data[-3:-1]): bool(event.data[-1])
        for event in events
        if event.data[:-3] == _DRUM_OVERRIDE_PREFIX
    }
    parts_by_track: dict[int, list[Part]] = defaultdict(list)
    for part in parts:
        parts_by_track[part.track].append(part)
    identified = []
    for track, track_parts in parts_by_track.items():
        for part in _merge_channels(track_parts, zones.get(track_parts[0].port, set())):
            is_drum = overrides.get((track, part.channel, part.program))
            if is_drum is None:
                # A track's name describes a part only if the track has no other.
                name = part.name if len(track_parts) == 1 else ""
                is_drum = part.is_drum or _is_drum_part(part, name, ticks_per_quarter)
            identified.append(replace(part, is_drum=is_drum))
    return identified


def _find_mpe_zones(events: list[Event]) -> dict[int, set[int]]:
    """Find the channels that MPE configuration messages assign to zones, by port."""
    masters = {
        midi_events.CONTROL | _LOWER_MASTER_CHANNEL,
        midi_events.CONTROL | _UPPER_MASTER_CHANNEL,
    }
    ports = midi_events.get_track_ports(events)
    zones: dict[int, set[int]] = defaultdict(set)
    controls: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for _, track, data in events:
        if data[0] not in masters:
            continue
        port, channel = ports.get(track, 0), data[0] & 0x0F
        values = controls[port, channel]
        values[data[1]] = data[2]
        parameter = values.get(_RPN_MSB), values.get(_RPN_LSB)
        if data[1] == _DATA_ENTRY and data[2] and parameter == (0, _MPE_CONFIGURATION):
            zones[port] |= {other for other in range(16) if abs(other - channel) <= data[2]}
    return zones


def _merge_channels(track_parts: list[Part], zone_channels: set[int]) -> list[Part]:
    """Merge the parts of one track that are an MPE zone, guitar strings or a channel rotation."""
    if len(track_parts) == 1:
        return track_parts
    programs = {part.program for part in track_parts if part.channel != DRUM_CHANNEL}
    is_rotation = (
        len(programs) == 1
        and len(track_parts) >= _MIN_ROTATION_COUNT
        and all(map(_is_monophonic, track_parts))
        and not any(part.is_drum and _has_kit_pitches(part) for part in track_parts)
    )
    if is_rotation or (
        len(programs) == 1 and {part.channel for part in track_parts} <= zone_channels
    ):
        return [replace(_merge_parts(track_parts), program=min(programs), is_drum=False)]
    groups: dict[tuple[int, bool], list[Part]] = defaultdict(list)
    for part in track_parts:
        groups[part.program, part.is_drum].append(part)
    merged = list(track_parts)
    for (program, is_drum), group in groups.items():
        # Track 0 may hold a whole type 0 file; any other track with one sound is one instrument.
        is_whole_track = len(groups) == 1 and group[0].track > 0
        is_strings = len(group) >= _MIN_STRING_COUNT and all(map(_is_monophonic, group))
        if program in _FRETTED_PROGRAMS and not is_drum and (is_whole_track or is_strings):
            merged[merged.index(group[0])] = _merge_parts(group)
            merged = [part for part in merged if part not in group]
    return merged


def _is_monophonic(part: Part) -> bool:
    return compute_overlap_share(part.notes) <= _MAX_MONOPHONIC_CHORD_SHARE


def _merge_parts(parts: list[Part]) -> Part:
    notes = np.concatenate([part.notes for part in parts])
    notes["channel"] = np.repeat(
        [part.channel for part in parts], [len(part.notes) for part in parts]
    )
    channel, *other_channels = sorted({part.channel for part in parts})
    return replace(
        parts[0], notes=sort_notes(notes), channel=channel, other_channels=tuple(other_channels)
    )


def _has_kit_pitches(part: Part) -> bool:
    return bool(np.isin(part.notes["pitch"], _KIT_PITCHES).mean() >= _MIN_KIT_SHARE)


def _is_drum_part(part: Part, name: str, ticks_per_quarter: int) -> bool:
    """Recognize drums on a pitched channel, by `name` and range or by a kit's pattern."""
    if part.other_channels or part.program in _PITCHED_PERCUSSION_PROGRAMS:
        return False
    starts, pitches = part.notes["start"], part.notes["pitch"]
    if _DRUM_NAME.search(name) and not _PITCHED_NAME.search(name):
        if part.program:
            return _has_kit_pitches(part)
        return bool(np.isin(pitches, _GM_DRUM_RANGE).mean() >= _MIN_NAMED_DRUM_SHARE)
    if len(pitches) < _MIN_UNNAMED_NOTE_COUNT or not _has_kit_pitches(part):
        return False
    is_kick, is_snare, is_cymbal = (
        np.isin(pitches, core_pitches)
        for core_pitches in (DRUM_PITCHES["kick"], DRUM_PITCHES["snare"], _CYMBAL_PITCHES)
    )
    if min(is_kick.mean(), is_snare.mean(), is_cymbal.mean()) < _MIN_CORE_DRUM_SHARE:
        return False
    slots = np.rint(4 * starts / ticks_per_quarter)
    # In a chord, the "cymbal" changes with the bass; on a kit, one cymbal joins kick and snare.
    has_cymbal = np.isin(slots, slots[pitches == np.bincount(pitches[is_cymbal]).argmax()])
    is_alternating = np.isin(slots[is_kick], slots[is_snare]).mean() < 0.5
    layered_share = min(has_cymbal[is_kick].mean(), has_cymbal[is_snare].mean())
    return bool(is_alternating and layered_share >= _MIN_LAYERED_SHARE)


def mark_drums(piece: Piece, part_index: int, is_drum: bool) -> Piece:
    """Correct whether a part is drums. The correction is an event, so it is saved with the file."""
    part = piece.parts[part_index]
    if is_drum and part.other_channels:
        raise DescantError(
            f"Part {part_index + 1} plays on {len(part.channels)} channels; drums need one."
        )
    prefix = _DRUM_OVERRIDE_PREFIX + bytes([part.channel, part.program])
    events = [
        event for event in piece.events if (event.track, event.data[:-1]) != (part.track, prefix)
    ]
    parts = list(piece.parts)
    parts[part_index] = replace(part, is_drum=is_drum)
    graph = piece.graph and replace(
        piece.graph, roles=map_roles(piece.parts, piece.graph.roles, parts)
    )
    override = Event(0, part.track, prefix + bytes([is_drum]))
    return replace(piece, parts=parts, events=[override, *events], graph=graph)


def map_roles(
    old_parts: Sequence[Part], old_roles: Sequence[str], new_parts: Sequence[Part]
) -> tuple[str, ...]:
    """Give each of `new_parts` the role of the old part on its track and channel."""
    roles: dict[tuple[int, ...], str] = {}
    for part, role in zip(old_parts, old_roles, strict=True):
        for channel in part.channels:
            roles[part.track, channel] = roles[part.track, channel, part.program] = role

    def get_role(part: Part) -> str:
        if part.is_drum:
            return "drums"
        candidates = [
            roles.get((part.track, channel, part.program), roles.get((part.track, channel)))
            for channel in part.channels
        ]
        pitched_roles = [role for role in candidates if role and role != "drums"]
        return "melody" if "melody" in pitched_roles else next(iter(pitched_roles), "harmony")

    return tuple(map(get_role, new_parts))


def attach_graph(piece: Piece, graph: ParseGraph) -> Piece:
    """Attach a stored `graph`, whose roles may list every channel of a merged part on its own."""
    role_parts = piece.parts
    if len(graph.roles) != len(piece.parts):
        role_parts = sorted(
            (single for part in piece.parts for single in part.split_by_channel()),
            key=lambda part: (part.track, part.channel, part.notes["start"][0]),
        )
    return replace(
        piece, graph=replace(graph, roles=map_roles(role_parts, graph.roles, piece.parts))
    )
