"""The two synthesizers: FluidSynth where its library is installed, else the midirenderer wheel.

Both render one port's channel messages, timed in seconds, to float32 stereo [frames, 2].
"""

import contextlib
import ctypes
import io
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from descant.config import AudioConfig, load_config
from descant.errors import DescantError
from descant.progress import check_cancellation
from descant.score import events as midi_events
from descant.score import smf
from descant.score.audio.midirenderer_worker import render_wave
from descant.score.audio.soundfont.discovery import find_soundfont, load_soundfont
from descant.score.audio.soundfont.subset import DRUM_BANK, NoteType, build_subset
from descant.score.piece import DRUM_CHANNEL
from descant.utils.worker_pool import WorkerPool

SAMPLE_RATE = 48_000  # The only rate at which midirenderer renders.
type Samples = NDArray[np.float32]
type Message = tuple[float, bytes]

_CHANNEL_COUNT = 16
_DEFAULT_VOLUME = 100
_BEND_CENTER = 8192
_FLUIDSYNTH_BLOCK_FRAMES = 64  # FluidSynth applies messages between blocks of this size.
_CHECKPOINT_FRAMES = SAMPLE_RATE
_FLUIDSYNTH_GAIN = 0.4
_FLUIDSYNTH_WARNING_LEVEL = 2
_FLUIDSYNTH_SETTINGS = {"synth.chorus.active": 0, "synth.lock-memory": 0}
_FLUIDSYNTH_REVERB = {"roomsize": 0.6, "damping": 0.4, "width": 0.9, "level": 0.6}
_MIDIRENDERER_TICKS_PER_QUARTER = 1000
_MIDIRENDERER_TICKS_PER_SECOND = 2000  # At the default tempo of 120.
_CLIPPING_LEVEL = 0.999
_HALF_VOLUME_GAIN = 0.25  # General MIDI: gain is the square of the channel volume.
_MIDIRENDERER_POOL = WorkerPool(os.process_cpu_count() or 1)


@cache
def _import_fluidsynth() -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints the library's path.
            import fluidsynth
    except ImportError, OSError:
        return None
    return fluidsynth


def get_synth_name() -> str:
    """Return `DESCANT_SYNTH` if it is set, else the better synthesizer that is available."""
    name = load_config(AudioConfig).synth
    if name == "fluidsynth" and not _import_fluidsynth():
        raise DescantError("DESCANT_SYNTH is fluidsynth, but libfluidsynth is not installed.")
    return name or ("fluidsynth" if _import_fluidsynth() else "midirenderer")


def synthesize(messages: Sequence[Message], seconds: float) -> Samples:
    """Render `messages` to exactly `seconds` of audio."""
    output = np.zeros((round(seconds * SAMPLE_RATE), 2), np.float32)
    path, soundfont = load_soundfont(find_soundfont())
    subset = build_subset(soundfont, _iter_note_types(messages))
    if get_synth_name() == "midirenderer":
        _render_with_midirenderer(messages, output, subset or path.read_bytes())
    elif subset:
        with NamedTemporaryFile(suffix=".sf2", delete_on_close=False) as file:
            file.write(subset)
            file.close()
            _render_with_fluidsynth(messages, output, Path(file.name))
    else:
        _render_with_fluidsynth(messages, output, path)
    return output


def _iter_note_types(messages: Sequence[Message]) -> Iterator[NoteType]:
    programs = [0] * _CHANNEL_COUNT
    for _, data in messages:
        status, channel = data[0] & 0xF0, data[0] & 0x0F
        if status == midi_events.PROGRAM:
            programs[channel] = data[1]
        elif status == midi_events.NOTE_ON and data[2]:
            bank = DRUM_BANK if channel == DRUM_CHANNEL else 0
            yield NoteType(bank, programs[channel], data[1], data[2])


@cache
def _bind_float_writer() -> Any:
    """Bind `fluid_synth_write_float`. pyfluidsynth's 16-bit output clips before the limiter."""
    integer, pointer = ctypes.c_int, ctypes.c_void_p
    side = ("buffer", pointer, 1), ("offset", integer, 1), ("stride", integer, 1)
    parameters = ("synth", pointer, 1), ("frames", integer, 1), *side, *side
    return _import_fluidsynth().cfunc("fluid_synth_write_float", integer, *parameters)


@cache
def _disable_fluidsynth_warnings() -> None:
    """A subset lacks the presets of unused channels, for each of which FluidSynth would warn."""
    parameters = [("level", ctypes.c_int, 1), *[("pointer", ctypes.c_void_p, 1)] * 2]
    set_log_function = _import_fluidsynth().cfunc("fluid_set_log_function", None, *parameters)
    set_log_function(_FLUIDSYNTH_WARNING_LEVEL, None, None)


def _render_with_fluidsynth(messages: Sequence[Message], output: Samples, font_path: Path) -> None:
    _disable_fluidsynth_warnings()
    synth = _import_fluidsynth().Synth(
        _FLUIDSYNTH_GAIN, SAMPLE_RATE, _CHANNEL_COUNT, **_FLUIDSYNTH_SETTINGS
    )
    write_frames = _bind_float_writer()
    base_address = output.ctypes.data
    frame_index = 0

    def render_until(end_frame: int) -> None:
        nonlocal frame_index
        if end_frame > frame_index:
            address = base_address + output.strides[0] * frame_index
            write_frames(synth.synth, end_frame - frame_index, address, 0, 2, address, 1, 2)
            if end_frame // _CHECKPOINT_FRAMES > frame_index // _CHECKPOINT_FRAMES:
                check_cancellation()
            frame_index = end_frame

    try:
        if synth.sfload(str(font_path), 1) < 0:
            raise DescantError(f"FluidSynth cannot load the soundfont {find_soundfont()}.")
        synth.set_reverb(**_FLUIDSYNTH_REVERB)
        for seconds, data in messages:
            block_index = round(seconds * SAMPLE_RATE / _FLUIDSYNTH_BLOCK_FRAMES)
            render_until(min(block_index * _FLUIDSYNTH_BLOCK_FRAMES, len(output)))
            channel = data[0] & 0x0F
            match data[0] & 0xF0:
                case midi_events.NOTE_ON:
                    synth.noteon(channel, data[1], data[2])
                case midi_events.NOTE_OFF:
                    synth.noteoff(channel, data[1])
                case midi_events.CONTROL:
                    synth.cc(channel, data[1], data[2])
                case midi_events.PROGRAM:
                    synth.program_change(channel, data[1])
                case midi_events.BEND:
                    synth.pitch_bend(channel, (data[2] << 7 | data[1]) - _BEND_CENTER)
        render_until(len(output))
    finally:
        synth.delete()


def _render_with_midirenderer(messages: Sequence[Message], output: Samples, font: bytes) -> None:
    track = [(round(seconds * _MIDIRENDERER_TICKS_PER_SECOND), data) for seconds, data in messages]
    end_tick = round(len(output) / SAMPLE_RATE * _MIDIRENDERER_TICKS_PER_SECOND)
    end_tick = max(end_tick, track[-1][0] if track else 0)
    track.append((end_tick, bytes([midi_events.META, midi_events.END_OF_TRACK])))
    midi = smf.encode_file(_MIDIRENDERER_TICKS_PER_QUARTER, [track])
    try:
        wave = _MIDIRENDERER_POOL.run(render_wave, font, midi)
    except DescantError:
        raise
    except (ValueError, RuntimeError) as error:
        raise DescantError(f"Cannot use the soundfont {find_soundfont()}: {error}.") from None
    samples = soundfile.read(io.BytesIO(wave), len(output), dtype="float32")[0]
    output[: len(samples)] = samples
    if max(output.max(), -output.min()) > _CLIPPING_LEVEL:
        # midirenderer writes 16 bits and has no gain setting, so render again at half volume.
        _render_with_midirenderer(_halve_volumes(messages), output, font)
        output /= _HALF_VOLUME_GAIN


def _halve_volumes(messages: Sequence[Message]) -> list[Message]:
    volume_prefixes = [
        bytes([midi_events.CONTROL | channel, midi_events.VOLUME])
        for channel in range(_CHANNEL_COUNT)
    ]
    initialized = {data[:2] for seconds, data in messages if seconds == 0}
    defaults = [
        (0.0, prefix + bytes([_DEFAULT_VOLUME]))
        for prefix in volume_prefixes
        if prefix not in initialized
    ]
    return [
        (seconds, data[:2] + bytes([data[2] // 2]) if data[:2] in volume_prefixes else data)
        for seconds, data in [*defaults, *messages]
    ]
