"""Encode blocks of audio as WAV, FLAC, Ogg Vorbis or MP3, with loop tags where they apply."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
import soundfile
from numpy.typing import NDArray

from descant.score.audio.mp3 import encode_mp3
from descant.score.audio.synths import SAMPLE_RATE, Samples

_SOUNDFILE_SUBTYPES = {"wav": "PCM_16", "flac": "PCM_16", "ogg": "VORBIS"}
#: libsndfile's Vorbis encoder crashes on a long write, and a short one stays in the CPU's cache.
_MAX_WRITE_FRAMES = SAMPLE_RATE
_MIDDLE_C = 60
_OGG_HEADER_BYTES = 27
_OGG_CRC_OFFSET = 22
_BIT_REVERSAL = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def encode_audio(
    blocks: Iterable[Samples], audio_format: str, loop_frames: int | None = None
) -> bytes:
    """Encode `blocks` as wav, flac, ogg or mp3. With `loop_frames`, tag that span as a loop."""
    if audio_format == "mp3":
        return encode_mp3(_convert_blocks(blocks))
    # libsndfile writes only its own comment fields, so two of them reserve room for the loop tags.
    comments = {}
    if loop_frames and audio_format != "wav":
        comments = {"title": "LOOPSTART=0", "artist": f"LOOPLENGTH={loop_frames}"}
    placeholders = {field: "#" * (len(tag) - len(field) - 1) for field, tag in comments.items()}
    buffer = io.BytesIO()
    subtype = _SOUNDFILE_SUBTYPES[audio_format]
    with soundfile.SoundFile(buffer, "w", SAMPLE_RATE, 2, subtype, format=audio_format) as file:
        for field, placeholder in placeholders.items():
            setattr(file, field, placeholder)
        for block in _convert_blocks(blocks):
            file.write(block)
    if not loop_frames:
        return buffer.getvalue()
    data = bytearray(buffer.getbuffer())
    if audio_format == "wav":
        _append_sampler_chunk(data, loop_frames)
    for field, tag in comments.items():
        offset = data.lower().index(f"{field}={placeholders[field]}".encode())
        data[offset : offset + len(tag)] = tag.encode()
        if audio_format == "ogg":
            _update_ogg_checksum(data, data.rindex(b"OggS", 0, offset))
    return bytes(data)


def _convert_blocks(blocks: Iterable[Samples]) -> Iterator[NDArray[np.int16]]:
    """Convert `blocks` to 16 bits, in blocks of up to `_MAX_WRITE_FRAMES`."""
    for block in blocks:
        for start_frame in range(0, len(block), _MAX_WRITE_FRAMES):
            scaled = block[start_frame : start_frame + _MAX_WRITE_FRAMES] * np.float32(32767)
            # A stem can exceed the limited mix where other parts cancel it.
            yield np.rint(scaled, out=scaled).clip(-32767, 32767, out=scaled).astype("<i2")


def _append_sampler_chunk(wave: bytearray, loop_frames: int) -> None:
    """Append a `smpl` chunk with one endless forward loop, whose end frame is inclusive."""
    period_nanoseconds = round(1e9 / SAMPLE_RATE)
    header = struct.pack("<9I", 0, 0, period_nanoseconds, _MIDDLE_C, 0, 0, 0, 1, 0)
    loop = struct.pack("<6I", 0, 0, 0, loop_frames - 1, 0, 0)
    wave += b"smpl" + struct.pack("<I", len(header + loop)) + header + loop
    struct.pack_into("<I", wave, 4, len(wave) - 8)


def _update_ogg_checksum(ogg: bytearray, page_offset: int) -> None:
    """Recompute a page's CRC (RFC 3533), which is zlib's with bits reversed and no inversion."""
    table_offset = page_offset + _OGG_HEADER_BYTES
    segment_sizes = ogg[table_offset : table_offset + ogg[table_offset - 1]]
    crc_field = slice(page_offset + _OGG_CRC_OFFSET, page_offset + _OGG_CRC_OFFSET + 4)
    ogg[crc_field] = bytes(4)
    page = ogg[page_offset : table_offset + len(segment_sizes) + sum(segment_sizes)]
    reversed_crc = zlib.crc32(page.translate(_BIT_REVERSAL), 0xFFFFFFFF) ^ 0xFFFFFFFF
    ogg[crc_field] = reversed_crc.to_bytes(4).translate(_BIT_REVERSAL)
