"""MP3 through LAME, with the header frame that lets decoders trim it to the exact length.

libsndfile writes that frame too, but offers only a LAME preset that is ten times slower.
"""

import struct
from collections.abc import Iterable

import lameenc
import numpy as np
from numpy.typing import NDArray

from descant.score.audio.synths import SAMPLE_RATE

_KILOBITS_PER_SECOND = 192
_LAME_QUALITY = 7
_SAMPLES_PER_FRAME = 1152
_FRAME_BYTES = _SAMPLES_PER_FRAME * _KILOBITS_PER_SECOND * 1000 // (8 * SAMPLE_RATE)
_ENCODER_DELAY_SAMPLES = 576
_SIDE_INFO_BYTES = 32
_ALL_INFO_FIELDS = 0x0F  # Frame count, byte count, seek table and quality.
_SEEK_TABLE = bytes(percent * 256 // 100 for percent in range(100))
_CONSTANT_BIT_RATE = 1
_CRC16_POLYNOMIAL = 0xA001


def encode_mp3(blocks: Iterable[NDArray[np.int16]]) -> bytes:
    """Encode `blocks` [frames, 2] at a constant bit rate."""
    encoder = lameenc.Encoder()
    encoder.set_channels(2)
    encoder.set_in_sample_rate(SAMPLE_RATE)
    encoder.set_out_sample_rate(SAMPLE_RATE)
    encoder.set_bit_rate(_KILOBITS_PER_SECOND)
    encoder.set_quality(_LAME_QUALITY)
    stream = bytearray()
    sample_count = 0
    for block in blocks:
        stream += encoder.encode(block.tobytes())
        sample_count += len(block)
    stream += encoder.flush()
    return _build_info_frame(stream, sample_count) + stream


def _build_info_frame(stream: bytearray, sample_count: int) -> bytes:
    """Build the Xing "Info" frame, whose LAME extension states the delay and the padding."""
    frame_count = len(stream) // _FRAME_BYTES
    byte_count = len(stream) + _FRAME_BYTES
    padding_samples = frame_count * _SAMPLES_PER_FRAME - sample_count - _ENCODER_DELAY_SAMPLES
    frame = b"".join(
        [
            stream[:4],
            bytes(_SIDE_INFO_BYTES),
            struct.pack(">4s3I", b"Info", _ALL_INFO_FIELDS, frame_count, byte_count),
            struct.pack(">100sI", _SEEK_TABLE, 0),
            struct.pack(">9sB10xB", b"LAME3.100", _CONSTANT_BIT_RATE, _KILOBITS_PER_SECOND),
            (_ENCODER_DELAY_SAMPLES << 12 | padding_samples).to_bytes(3),
            struct.pack(">4xI2x", byte_count),
        ]
    )
    return (frame + _compute_crc16(frame).to_bytes(2)).ljust(_FRAME_BYTES, b"\0")


def _compute_crc16(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ _CRC16_POLYNOMIAL if crc & 1 else crc >> 1
    return crc
