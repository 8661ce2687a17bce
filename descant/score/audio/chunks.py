"""Split a piece into chunks that are rendered independently, in parallel, and cached.

A chunk holds the notes that start in it, and lasts until they have decayed. Audio is additive, so
the overlaid chunks are the piece, and an edit renders only the chunks that it changes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from descant.progress import check_cancellation
from descant.score import events as midi_events
from descant.score.audio.pedals import SOSTENUTO, apply_sostenuto
from descant.score.audio.synths import SAMPLE_RATE, Message
from descant.score.midi import EVENT_ORDER, iter_note_messages
from descant.score.piece import DRUM_CHANNEL, Part, Piece

CHUNK_SECONDS = 12
CHUNK_FRAMES = CHUNK_SECONDS * SAMPLE_RATE
_DECAY_SECONDS = 3.0
_MAX_HOLD_SECONDS = 120.0  # How long a note can sound past the end of its chunk.
_MIN_CHUNK_SECONDS = 1.0
_MAX_PEDAL_SECONDS = 30.0  # How long a pedal can hold the last note. By then a piano is silent.
#: Data entry, parameter numbers and reset, whose meaning depends on the messages before them.
_ORDERED_CONTROLLERS = (6, 38, 98, 99, 100, 101, 121)
#: A General MIDI soundfont has no other banks, and sostenuto is applied to the note ends.
_IGNORED_CONTROLLERS = (midi_events.BANK, midi_events.BANK_FINE, SOSTENUTO)

#: A tick, the order among messages at that tick, and the message.
type _TickMessage = tuple[int, int, bytes]


@dataclass(frozen=True)
class AudioChunk:
    """`layers` holds the messages of each synthesizer, timed from the start of the chunk."""

    layers: tuple[tuple[Message, ...], ...]
    seconds: float

    def truncate(self, max_seconds: float) -> AudioChunk:
        """Return at most the first `max_seconds`."""
        layers = (tuple(item for item in layer if item[0] < max_seconds) for layer in self.layers)
        return AudioChunk(tuple(layers), min(self.seconds, max_seconds))


def get_synth_channel(part: Part) -> int:
    """Return the channel that renders `part`: a synthesizer has drums on one channel only."""
    if part.is_drum:
        return DRUM_CHANNEL
    return 0 if part.channel == DRUM_CHANNEL else part.channel


def _split_sounding_parts(piece: Piece, parts: Sequence[Part]) -> list[Part]:
    """Split `parts` into single-channel parts, with sostenuto applied to their notes."""
    return [apply_sostenuto(piece, single) for part in parts for single in part.split_by_channel()]


def compute_sounding_seconds(piece: Piece) -> float:
    """Compute the time at which the last note is released, by its key or by a pedal."""
    end_tick = max(
        int(piece.compute_sounding_ends(part).max(initial=0))
        for part in _split_sounding_parts(piece, piece.parts)
    )
    return min(float(piece.convert_to_seconds(end_tick)), piece.seconds + _MAX_PEDAL_SECONDS)


def split_into_chunks(
    piece: Piece, parts: Sequence[Part], volume_trims: Mapping[int, float]
) -> list[AudioChunk]:
    """Build a chunk for each `CHUNK_SECONDS` of `parts`, with channel volumes times the trims."""
    chunk_count = int(piece.seconds // CHUNK_SECONDS) + 1
    parts_by_synth: dict[tuple[int, int | None], list[Part]] = defaultdict(list)
    for part in _split_sounding_parts(piece, parts):
        # A part that moves to another channel would collide there, so it gets its own synthesizer.
        is_remapped = get_synth_channel(part) != part.channel
        parts_by_synth[part.port, part.channel if is_remapped else None].append(part)
    layers: list[list[tuple[Message, ...]]] = [[] for _ in range(chunk_count)]
    durations = [_MIN_CHUNK_SECONDS] * chunk_count
    for synth_parts in parts_by_synth.values():
        synth_layers = _split_synth_messages(piece, synth_parts, volume_trims, chunk_count)
        for chunk_index, (messages, seconds) in synth_layers.items():
            layers[chunk_index].append(messages)
            durations[chunk_index] = max(durations[chunk_index], round(seconds, 2))
    return list(map(AudioChunk, map(tuple, layers), durations, strict=True))


def _split_synth_messages(
    piece: Piece, parts: Sequence[Part], volume_trims: Mapping[int, float], chunk_count: int
) -> dict[int, tuple[tuple[Message, ...], float]]:
    """Return one synthesizer's messages and duration, by the index of each chunk with notes."""
    controls = _collect_channel_messages(piece, parts, volume_trims)
    control_seconds = piece.convert_to_seconds([tick for tick, _, _ in controls])
    control_bounds = np.searchsorted(control_seconds, np.arange(chunk_count + 1) * CHUNK_SECONDS)
    note_chunks = [piece.convert_to_seconds(part.notes["start"]) // CHUNK_SECONDS for part in parts]
    note_ends = [piece.convert_to_seconds(piece.compute_sounding_ends(part)) for part in parts]
    channel_state: dict[object, bytes] = {}
    layers = {}
    for chunk_index in range(chunk_count):
        check_cancellation()
        start_seconds = chunk_index * CHUNK_SECONDS
        first_control, next_control = control_bounds[chunk_index : chunk_index + 2]
        messages: list[_TickMessage] = []
        held_seconds = 0.0
        for part, chunk_indices, end_seconds in zip(parts, note_chunks, note_ends, strict=True):
            is_in_chunk = chunk_indices == chunk_index
            if is_in_chunk.any():
                chunk_part = replace(part, notes=part.notes[is_in_chunk])
                messages += iter_note_messages(chunk_part, get_synth_channel(part))
                held_seconds = max(held_seconds, end_seconds[is_in_chunk].max() - start_seconds)
        if messages:
            duration = float(min(held_seconds, CHUNK_SECONDS + _MAX_HOLD_SECONDS)) + _DECAY_SECONDS
            end_control = np.searchsorted(control_seconds, start_seconds + duration)
            messages += controls[first_control:end_control]
            messages.sort(key=itemgetter(0, 1))
            ticks, _, payloads = zip(*messages, strict=True)
            offsets = (piece.convert_to_seconds(ticks) - start_seconds).round(6).tolist()
            initial_state = [(0.0, data) for data in channel_state.values()]
            layers[chunk_index] = (*initial_state, *zip(offsets, payloads, strict=True)), duration
        for control_index in range(first_control, next_control):
            _update_channel_state(channel_state, control_index, controls[control_index][2])
    return layers


def _update_channel_state(state: dict[object, bytes], message_index: int, data: bytes) -> None:
    """Keep the latest message of each type in `state`, in order."""
    key: object = data[:1]
    if data[0] & 0xF0 == midi_events.CONTROL:
        key = message_index if data[1] in _ORDERED_CONTROLLERS else data[:2]
    state.pop(key, None)
    state[key] = data


def _collect_channel_messages(
    piece: Piece, parts: Sequence[Part], volume_trims: Mapping[int, float]
) -> list[_TickMessage]:
    """Collect the events other than notes on the channels of `parts`, in tick order."""
    track_ports = midi_events.get_track_ports(piece.events)
    synth_channels = {part.channel: get_synth_channel(part) for part in parts}
    messages = []
    for event in piece.events:
        channel, data = event.channel, event.data
        if channel not in synth_channels or track_ports.get(event.track, 0) != parts[0].port:
            continue
        status = data[0] & 0xF0
        if status == midi_events.CONTROL and data[1] in _IGNORED_CONTROLLERS:
            continue
        if status == midi_events.CONTROL and data[1] == midi_events.VOLUME:
            data = data[:2] + bytes([min(round(data[2] * volume_trims.get(channel, 1.0)), 127)])
        remapped = bytes([status | synth_channels[channel]]) + data[1:]
        messages.append((event.tick, EVENT_ORDER, remapped))
    return sorted(messages, key=lambda message: (message[0], message[2][0] & 0x0F))
