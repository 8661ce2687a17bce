"""`descant export`, and the `-o` option of the other commands."""

import os
import zipfile
from pathlib import Path
from typing import Annotated, Any

import typer

from descant.errors import DescantError
from descant.tools.base import Result
from descant.tools.export import music_export
from descant.tools.formats import parse_file_type
from descant.tools.piece_loader import check_audio_settings
from descant.ui.cli.output import (
    AsJson,
    Output,
    PieceName,
    create_cli_app,
    print_result,
)
from descant.utils.atomic_write import write_atomically

app = create_cli_app("Exports.")


@app.command("export")
def export_piece(
    piece: PieceName,
    output: Output = None,
    stems: Annotated[
        bool, typer.Option("--stems", help="Also write each part's audio or MIDI, beside the file.")
    ] = False,
    parts: Annotated[str | None, typer.Option(help="Only these, like 'bass, drums'.")] = None,
    bars: Annotated[str | None, typer.Option(help="Only these, like '9-16'.")] = None,
    section: Annotated[str | None, typer.Option(help="Only this, like 'chorus'.")] = None,
    layers: Annotated[
        int | None, typer.Option(help="Also write this many intensity layers, beside the file.")
    ] = None,
    file_format: Annotated[
        str | None, typer.Option("--format", help="Like lead_sheet; by default, the extension.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a piece as .mid, .wav, .flac, .ogg, .mp3, .musicxml, .abc, .png or a .zip of stems, or
    its graph as .json or .svg."""
    if output is None:
        raise DescantError("Name the file to write with -o, like -o piece.mp3.")
    check_output_path(output, piece)
    is_archive = output.suffix.lower() == ".zip"
    options = {"parts": parts, "bars": bars, "section": section}
    archive_options = {"stems": stems or (is_archive and not layers), "layers": layers}
    member_paths: list[str] = []
    if is_archive:
        result = export_file(piece, output, file_format, **options, **archive_options)
    else:
        if file_format and not parse_file_type(file_format).endswith(
            parse_file_type(output.suffix)
        ):
            raise DescantError(f"The format {file_format!r} does not suit the name {output.name}.")
        members = {}
        if stems or layers:
            members = _export_members(piece, output, **options, **archive_options)
            member_paths = next(iter(members.values()))
        result = export_file(piece, output, file_format, **options)
        result["files"] |= members
    print_result(result, as_json, "\n".join([str(output), *member_paths]))


def check_output_path(output: Path, *sources: object) -> None:
    """Raise if `output` cannot be written or is one of `sources`, before any work is stored."""
    for source in filter(None, sources):
        source_path = os.path.expanduser(str(source))
        if output.exists() and os.path.exists(source_path) and output.samefile(source_path):
            raise DescantError(f"{output} is the file being read; name another to write.")
    check_audio_settings([parse_file_type(output.suffix)])
    directory = next(parent for parent in output.absolute().parents if os.path.exists(parent))
    if os.path.isdir(output) or not directory.is_dir() or not os.access(directory, os.W_OK):
        raise DescantError(f"Cannot write {output}: it is not a file in a writable directory.")


def export_file(piece: str, output: Path, file_format: str | None = None, **options: Any) -> Result:
    """Export `piece` as `file_format`, by default the extension of `output`, and copy it there."""
    result = music_export(piece, format=file_format or output.suffix, **options)
    ((kind, path),) = result["files"].items()
    write_atomically(output, Path(path).read_bytes())
    return result | {"files": {kind: str(output.absolute())}}


def _export_members(piece: str, output: Path, **options: Any) -> dict[str, list[str]]:
    """Unpack an exported archive beside `output`: song.wav gets song-01-piano.wav and so on."""
    ((kind, archive_path),) = music_export(piece, format=output.suffix, **options)["files"].items()
    with zipfile.ZipFile(archive_path) as archive:
        paths = {
            name: output.absolute().with_name(f"{output.stem}-{name}")
            for name in archive.namelist()
        }
        for name, path in paths.items():
            write_atomically(path, archive.read(name))
    return {kind: list(map(str, paths.values()))}
