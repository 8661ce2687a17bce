"""The RIFF container of a SoundFont 2 or 3 file (SoundFont 2.04, sections 4 to 7)."""

import io
import mmap
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from descant.errors import DescantError

type Records = NDArray[np.void]
type PcmSamples = NDArray[np.int16]

_ZONE = np.dtype([("generator_index", "<u2"), ("modulator_index", "<u2")])
_GENERATOR = np.dtype([("operator", "<u2"), ("amount", "<i2")])
_MODULATOR = np.dtype(
    [
        ("source", "<u2"),
        ("operator", "<u2"),
        ("amount", "<i2"),
        ("amount_source", "<u2"),
        ("transform", "<u2"),
    ]
)
#: The record type of each table, in file order. Each table ends with a terminal record.
TABLE_TYPES = {
    "phdr": np.dtype(
        [
            ("name", "S20"),
            ("program", "<u2"),
            ("bank", "<u2"),
            ("zone_index", "<u2"),
            ("reserved", "S12"),
        ]
    ),
    "pbag": _ZONE,
    "pmod": _MODULATOR,
    "pgen": _GENERATOR,
    "inst": np.dtype([("name", "S20"), ("zone_index", "<u2")]),
    "ibag": _ZONE,
    "imod": _MODULATOR,
    "igen": _GENERATOR,
    "shdr": np.dtype(
        [
            ("name", "S20"),
            ("start", "<u4"),
            ("end", "<u4"),
            ("loop_start", "<u4"),
            ("loop_end", "<u4"),
            ("sample_rate", "<u4"),
            ("root_key", "u1"),
            ("tuning_cents", "i1"),
            ("link", "<u2"),
            ("type", "<u2"),
        ]
    ),
}
_VORBIS_FLAG = 0x10
_MONO_TYPE = 1
_SAMPLE_PADDING = bytes(2 * 46)  # The specification requires 46 zero frames after each sample.


class Soundfont:
    """A memory-mapped soundfont. `tables` maps the keys of `TABLE_TYPES` to their records."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            chunks = dict(_iter_chunks(data))
            self._sample_data = chunks["smpl"]
            self.tables = {
                name: np.frombuffer(chunks[name], dtype) for name, dtype in TABLE_TYPES.items()
            }
        except KeyError, ValueError, struct.error:
            raise DescantError(f"{path} is not a complete SF2 or SF3 soundfont.") from None

    @property
    def is_compressed(self) -> bool:
        return bool((self.tables["shdr"]["type"] & _VORBIS_FLAG).any())

    def read_sample(self, sample_index: int) -> tuple[np.void, PcmSamples]:
        """Return a sample's header, with loop points relative to its start, and its frames."""
        header = self.tables["shdr"][sample_index].copy()
        start, end = int(header["start"]), int(header["end"])
        if header["type"] & _VORBIS_FLAG:
            # In an SF3, offsets count bytes and loop points are already relative.
            frames = soundfile.read(io.BytesIO(self._sample_data[start:end]), dtype="float32")[0]
            return header, np.rint(frames.clip(-1, 1) * np.iinfo(np.int16).max).astype("<i2")
        for field in ("loop_start", "loop_end"):
            header[field] = max(int(header[field]) - start, 0)
        return header, np.frombuffer(self._sample_data[2 * start : 2 * end], "<i2")


def _iter_chunks(data: memoryview) -> Iterator[tuple[str, memoryview]]:
    """Yield the leaf chunks of `data`. SF3 writers do not pad a chunk of odd size."""
    offset = 0
    while offset < len(data):
        identifier, size = struct.unpack_from("<4sI", data, offset)
        body = data[offset + 8 : offset + 8 + size]
        if identifier in (b"RIFF", b"LIST"):
            yield from _iter_chunks(body[4:])
        else:
            yield identifier.decode("ascii"), body
        if identifier == b"RIFF":
            return
        offset += 8 + size
        if size % 2 and bytes(data[offset : offset + 1]) == b"\0":
            offset += 1


def encode_sf2(
    tables: Mapping[str, Records], samples: Sequence[tuple[np.void, PcmSamples]]
) -> bytes:
    """Encode an SF2 from `tables` and `samples`, which are results of `Soundfont.read_sample`."""
    headers = np.zeros(len(samples) + 1, TABLE_TYPES["shdr"])
    headers["name"][-1] = b"EOS"
    sample_data: list[bytes | memoryview] = []
    frame_offset = 0
    for index, (header, frames) in enumerate(samples):
        headers[index] = header
        headers["start"][index] = frame_offset
        headers["end"][index] = frame_offset + len(frames)
        for field in ("loop_start", "loop_end"):
            headers[field][index] = frame_offset + min(int(header[field]), len(frames))
        # Each side of a stereo pair has its own zone and pan, so the link is not needed.
        headers["type"][index] = _MONO_TYPE
        headers["link"][index] = 0
        sample_data += [frames.data.cast("B"), _SAMPLE_PADDING]
        frame_offset += len(frames) + len(_SAMPLE_PADDING) // 2
    info = [
        *_build_chunk(b"ifil", struct.pack("<HH", 2, 1)),
        *_build_chunk(b"isng", b"EMU8000\0"),
        *_build_chunk(b"INAM", b"Descant\0"),
    ]
    all_tables = {**tables, "shdr": headers}
    table_data = [
        piece
        for name in TABLE_TYPES
        for piece in _build_chunk(name.encode(), all_tables[name].tobytes())
    ]
    return b"".join(
        _build_chunk(
            b"RIFF",
            b"sfbk",
            *_build_chunk(b"LIST", b"INFO", *info),
            *_build_chunk(b"LIST", b"sdta", *_build_chunk(b"smpl", *sample_data)),
            *_build_chunk(b"LIST", b"pdta", *table_data),
        )
    )


def _build_chunk(identifier: bytes, *body: bytes | memoryview) -> list[bytes | memoryview]:
    return [identifier, struct.pack("<I", sum(map(len, body))), *body]


def decompress_sf3(soundfont: Soundfont) -> bytes:
    """Return `soundfont` as an SF2, with its Ogg Vorbis samples decoded."""
    sample_count = len(soundfont.tables["shdr"]) - 1
    return encode_sf2(
        soundfont.tables, [soundfont.read_sample(index) for index in range(sample_count)]
    )
