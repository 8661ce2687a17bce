"""SF3 decoding, modulators, discovery and the download, on a soundfont that the tests build."""

import hashlib
import io
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from descant.errors import DescantError
from descant.score.audio.soundfont import discovery
from descant.score.audio.synths import SAMPLE_RATE, synthesize
from descant.ui.cli.app import app
from tests.helpers.audio import find_peak_frequency, slice_seconds


def build_chunk(identifier, *body):
    data = b"".join(body)
    return identifier + struct.pack("<I", len(data)) + data


def build_sf3():
    """Build one looped preset of 440 and 4,400 Hz, whose filter opens with the velocity."""
    seconds = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    tone = 0.4 * np.sin(2 * np.pi * 440 * seconds) + 0.2 * np.sin(2 * np.pi * 4400 * seconds)
    soundfile.write(vorbis := io.BytesIO(), tone, SAMPLE_RATE, format="OGG")
    sample = vorbis.getvalue()
    filter_cutoff, sample_modes, sample_id, instrument, velocity_source = 8, 54, 53, 41, 2
    generators = filter_cutoff, 7500, sample_modes, 1, sample_id, 0, 0, 0
    sample_header = b"tone", 0, len(sample), 2400, 12000, SAMPLE_RATE, 69, 0, 0, 0x11
    tables = {
        b"phdr": struct.pack("<20s3H12x20s3H12x", b"tone", 0, 0, 0, b"EOP", 0, 0, 1),
        b"pbag": struct.pack("<4H", 0, 0, 1, 0),
        b"pmod": bytes(10),
        b"pgen": struct.pack("<4H", instrument, 0, 0, 0),
        b"inst": struct.pack("<20sH20sH", b"tone", 0, b"EOI", 1),
        b"ibag": struct.pack("<4H", 0, 0, 3, 1),
        b"imod": struct.pack("<5H10x", velocity_source, filter_cutoff, 6000, 0, 0),
        b"igen": struct.pack("<8H", *generators),
        b"shdr": struct.pack("<20s5I2B2H46x", *sample_header),
    }
    return build_chunk(
        b"RIFF",
        b"sfbk",
        build_chunk(b"LIST", b"INFO", build_chunk(b"ifil", struct.pack("<2H", 3, 1))),
        build_chunk(b"LIST", b"sdta", build_chunk(b"smpl", sample)),
        build_chunk(b"LIST", b"pdta", *(build_chunk(*table) for table in tables.items())),
    )


SF3 = build_sf3()


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Serve `mirror.body` on loopback as the default soundfont, with no other one installed."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.request_count += 1
            self.send_response(server.status_code)
            self.end_headers()
            self.wfile.write(server.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status_code, server.request_count = SF3, 200, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.delenv("DESCANT_SOUNDFONT")
        monkeypatch.setenv("DESCANT_SOUNDFONT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("DESCANT_SOUNDFONT_URL", f"http://127.0.0.1:{server.server_port}/f")
        monkeypatch.setattr(discovery, "DEFAULT_SHA256", hashlib.sha256(SF3).hexdigest())
        monkeypatch.setattr(discovery, "INSTALL_DIRECTORIES", (str(tmp_path / "installed"),))
        yield server
        server.shutdown()


def render_held_note(velocity):
    return slice_seconds(synthesize([(0.0, bytes([0x90, 69, velocity]))], 2), 1, 2)


def measure_brightness(samples):
    spectrum = np.abs(np.fft.rfft(samples[:, 0]))
    return spectrum[4350:4450].max() / spectrum[430:450].max()


def run_prepare():
    return json.loads(CliRunner().invoke(app, ["prepare", "--json"], catch_exceptions=False).stdout)


def test_sf3_plays_its_loop_and_follows_its_velocity_modulator(each_synth):
    discovery.download_default_soundfont()

    soft, loud = render_held_note(20), render_held_note(127)

    assert find_peak_frequency(loud) == pytest.approx(440, abs=2)
    assert measure_brightness(loud) > 0.25
    assert measure_brightness(soft) < 0.1


@pytest.mark.slow
def test_prepare_downloads_once_and_rendering_never_does(mirror):
    render_held_note(80)
    assert (mirror.request_count, discovery.find_soundfont().stem) == (0, "TimGM6mb")

    results = run_prepare(), run_prepare()

    assert mirror.request_count == 1
    assert all(result["soundfont"].endswith("MuseScore_General.sf3") for result in results)


@pytest.mark.parametrize(
    ("status_code", "body", "cause"),
    [(200, SF3[:-1], "SHA-256"), (404, b"", "Not Found")],
    ids=["checksum", "missing"],
)
def test_failed_download_names_its_cause_and_keeps_the_fallback(mirror, status_code, body, cause):
    mirror.status_code, mirror.body = status_code, body

    with pytest.raises(DescantError, match=cause):
        discovery.download_default_soundfont()

    assert discovery.find_soundfont().stem == "TimGM6mb"


def test_installed_soundfont_is_found(tmp_path):
    (tmp_path / "installed").mkdir()
    (expected := tmp_path / "installed" / "MS Basic.sf3").write_bytes(SF3)

    assert discovery.find_soundfont() == expected


@pytest.mark.parametrize("content", [b"not a soundfont", SF3[:200]], ids=["text", "truncated"])
def test_invalid_soundfont_is_named(tmp_path, monkeypatch, content):
    (tmp_path / "font.sf2").write_bytes(content)
    monkeypatch.setenv("DESCANT_SOUNDFONT", str(tmp_path / "font.sf2"))

    with pytest.raises(DescantError, match=r"font\.sf2"):
        render_held_note(80)
