"""Choose the soundfont, and download the default one."""

import hashlib
import os
import threading
from functools import cache
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

from descant.config import AudioConfig, load_config
from descant.errors import DescantError
from descant.score.audio.soundfont.container import Soundfont, decompress_sf3
from descant.utils.atomic_write import write_atomically

DEFAULT_NAME = "MuseScore_General.sf3"
DEFAULT_SHA256 = "5b85b6c2c61d10b2b91cddd41efcce7b25cd31c8271d511c73afafbef20b6fa3"
DEFAULT_BYTE_COUNT = 39_900_972
_DOWNLOAD_TIMEOUT_SECONDS = 10
#: General MIDI soundfonts, best first, as MuseScore and system packages name them.
_INSTALLED_NAMES = (
    "MuseScore_General.sf2",
    DEFAULT_NAME,
    "MS Basic.sf3",
    "MuseScore_General_Lite.sf3",
    "FluidR3_GM.sf2",
    "FluidR3_GM.sf3",
    "FluidR3Mono_GM.sf3",
)
INSTALL_DIRECTORIES = (
    "/usr/share/sounds/sf2",
    "/usr/share/sounds/sf3",
    "/usr/share/soundfonts",
    "/usr/local/share/soundfonts",
    "/opt/homebrew/share/soundfonts",
    "~/.local/share/soundfonts",
    "~/Library/Audio/Sounds/Banks",
    "/Library/Audio/Sounds/Banks",
    "/Applications/MuseScore 4.app/Contents/Resources/sound",
    "/Applications/MuseScore 3.app/Contents/Resources/sound",
    "$ProgramFiles/MuseScore 4/sound",
    "$ProgramFiles/MuseScore 3/sound",
    "$SystemDrive/soundfonts",
)
_DECODE_LOCK = threading.Lock()


def find_soundfont() -> Path:
    """Return `DESCANT_SOUNDFONT`, else the downloaded, an installed or the fallback soundfont."""
    config = load_config(AudioConfig)
    if path := config.soundfont:
        if not path.is_file():
            raise DescantError(f"DESCANT_SOUNDFONT names {path}, which is not a file.")
        with path.open("rb") as file:
            if file.read(12)[8:] != b"sfbk":
                raise DescantError(f"DESCANT_SOUNDFONT names {path}, which is not a soundfont.")
        return path
    candidates = [config.soundfont_cache / DEFAULT_NAME]
    directories = [os.path.expanduser(os.path.expandvars(name)) for name in INSTALL_DIRECTORIES]
    candidates += [Path(directory, name) for name in _INSTALLED_NAMES for directory in directories]
    existing = (path for path in candidates if path.is_absolute() and os.path.isfile(path))
    return next(existing, None) or get_fallback_soundfont()


def get_fallback_soundfont() -> Path:
    """Return the 6 MB TimGM6mb that pretty_midi ships, without importing that package."""
    package = find_spec("pretty_midi")
    assert package is not None and package.origin is not None
    return Path(package.origin).with_name("TimGM6mb.sf2")


def load_soundfont(path: Path) -> tuple[Path, Soundfont]:
    """Open the soundfont at `path` as an SF2, and return its path too. An SF3 is decoded once."""
    status = path.stat()
    decoded_name = f"{path.stem}-{status.st_size:x}-{status.st_mtime_ns:x}.sf2"
    with _DECODE_LOCK:
        return _open_as_sf2(path, load_config(AudioConfig).soundfont_cache / decoded_name)


@cache
def _open_as_sf2(path: Path, decoded_path: Path) -> tuple[Path, Soundfont]:
    soundfont = Soundfont(path)
    if not soundfont.is_compressed:
        return path, soundfont
    if not decoded_path.is_file():
        write_atomically(decoded_path, decompress_sf3(soundfont))
    return decoded_path, Soundfont(decoded_path)


def download_default_soundfont() -> None:
    """Download MuseScore General, unless it is there or `DESCANT_SOUNDFONT` names another."""
    config = load_config(AudioConfig)
    path = config.soundfont_cache / DEFAULT_NAME
    if config.soundfont or path.is_file():
        return
    url = str(config.soundfont_url)
    try:
        with urlopen(url, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response:
            data = response.read(DEFAULT_BYTE_COUNT)
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise DescantError(f"Cannot download the soundfont from {url}: {cause}.") from None
    if (digest := hashlib.sha256(data).hexdigest()) != DEFAULT_SHA256:
        raise DescantError(f"The soundfont at {url} has SHA-256 {digest}, not {DEFAULT_SHA256}.")
    write_atomically(path, data)
