"""The render cache: eviction, shared storage and damaged entries."""

import errno
import os
from pathlib import Path

import pytest

from descant.errors import DescantError
from descant.limits import MB
from descant.store import render_cache
from descant.store.render_cache import MIN_RETENTION_SECONDS, RenderCache


def age_files(directory, seconds):
    for path in directory.rglob("*.wav"):
        os.utime(path, (path.stat().st_mtime - seconds,) * 2)


def test_eviction_removes_least_recently_used_entries_past_their_retention(home, monkeypatch):
    monkeypatch.setenv("DESCANT_CACHE_MB", "3")
    cache = RenderCache(home)

    def use_entries(*names):
        for name in names:
            assert cache.get_or_render(f"{name}.wav", lambda: bytes(MB)).stat().st_size == MB
        return "".join(sorted(Path(name).stem for name in cache.list_names()))

    for name in "abca":
        use_entries(name)
        age_files(home, MIN_RETENTION_SECONDS + 1)
    assert use_entries("d") == "acd"
    assert use_entries("e", "f", "g") == "defg"
    age_files(home, MIN_RETENTION_SECONDS + 1)
    assert use_entries("d", "h") == "dgh"
    monkeypatch.setenv("DESCANT_CACHE_MB", "lots")
    with pytest.raises(DescantError, match="DESCANT_CACHE_MB cannot be 'lots'"):
        use_entries("i")


@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_machines_with_shared_storage_render_an_entry_once(tmp_path, monkeypatch, protocol):
    url = f"{protocol}://{tmp_path}/shared"
    first, second, third = (RenderCache(tmp_path / name, url) for name in "abc")
    first.get_or_render("synth/a.wav", lambda: b"first")
    assert second.get_or_render("synth/a.wav", lambda: b"second").read_bytes() == b"first"
    monkeypatch.setenv("DESCANT_CACHE_MB", "0")
    monkeypatch.setattr(render_cache, "MIN_RETENTION_SECONDS", -60)
    first.get_or_render("b.wav", lambda: b"other")
    assert third.list_names() == {"b.wav"}


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize("is_shared", [False, True])
def test_truncated_entry_is_rendered_again(tmp_path, size, is_shared):
    cache = RenderCache(tmp_path / "files", (tmp_path / "shared").as_uri() if is_shared else None)
    cache.get_or_render("a.mp3", lambda: b"first")
    for path in tmp_path.rglob("a.mp3"):
        os.truncate(path, size)
    assert cache.read("a.mp3") is None
    assert cache.get_or_render("a.mp3", lambda: b"second").read_bytes() == b"second"


def test_read_only_store_serves_its_cached_entries(home, monkeypatch):
    def fail_read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    RenderCache(home).get_or_render("a.wav", lambda: b"audio")
    monkeypatch.setattr(os, "utime", fail_read_only)
    assert RenderCache(home).get_or_render("a.wav", fail_read_only).read_bytes() == b"audio"
