"""The files of a history: a single file, or the members of a zip or a directory."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from descant.errors import DescantError
from descant.limits import MAX_FILES, MAX_UNZIPPED, MB, check_count

HISTORY_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".zip")
_MAX_ZIP_DEPTH = 3  # Apple's export nests zips
_ENCRYPTED_FLAG = 1
_OFFICE_FILES = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}
#: Python unpacks the other methods with no bound on their size.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def read_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and bytes. Sizes are checked against the limits before reading."""
    sizes: list[int] = []

    def check_sizes(new_sizes: list[int]) -> None:
        sizes.extend(new_sizes)
        check_count(sum(sizes) / MB, MAX_UNZIPPED // MB, "MB unzipped")
        check_count(len(sizes), MAX_FILES, "files")

    def unpack(name: str, data: bytes, depth: int) -> Iterator[tuple[str, bytes]]:
        if not data.startswith((b"PK\3\4", b"PK\5\6")):
            yield name, data
        elif depth < _MAX_ZIP_DEPTH:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if _OFFICE_FILES.intersection(archive.namelist()):
                    raise DescantError(f"{name} is an office document; save the sheet as CSV.")
                members = [
                    member for member in archive.infolist() if _has_history_suffix(member.filename)
                ]
                check_sizes([member.file_size for member in members])
                for member in members:
                    inner = PurePosixPath(member.filename).name
                    yield from unpack(inner, _read_zip_member(archive, member), depth + 1)

    try:
        paths = [
            child
            for child in sorted(path.rglob("*"))
            if _has_history_suffix(child.name) and child.is_file()
        ]
        paths = paths if path.is_dir() else [path]
        check_sizes([member_path.stat().st_size for member_path in paths])
        for member_path in paths:
            yield from unpack(member_path.name, member_path.read_bytes(), 0)
    except DescantError:
        raise
    except OSError as error:
        raise DescantError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise DescantError(f"Cannot unzip {path.name}: {error or 'it is cut short'}.") from None


def _read_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise zipfile.BadZipFile("it needs a password")
    if member.compress_type not in _COMPRESSION_METHODS:
        raise zipfile.BadZipFile("its compression method is unsupported; unzip it first")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # a plain read would unpack past the stated size


def _has_history_suffix(path: str) -> bool:
    name = PurePosixPath(path).name
    return name.lower().endswith(HISTORY_SUFFIXES) and not name.startswith(".")
