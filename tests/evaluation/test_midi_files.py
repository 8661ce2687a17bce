from descant.evaluation.midi_files import evaluate_midi_files
from tests.helpers.songs import build_band_song, build_raw_file


def test_report_separates_confirmed_refused_and_disputed_files(tmp_path):
    (tmp_path / "band.mid").write_bytes(build_band_song())
    (tmp_path / "hits.mid").write_bytes(build_raw_file(b"\0\x99\x24\x40\x10\x26\x40"))
    (tmp_path / "truncated.mid").write_bytes(build_band_song()[:-500])
    note_after_end = build_raw_file(b"\0\x99\x24\x40\0\xff\x2f\0\0\x99\x26\x40")
    (tmp_path / "late.mid").write_bytes(note_after_end)
    report = evaluate_midi_files(tmp_path)
    assert report["read"] == {"confirmed by symusic": 1, "confirmed by mido": 1, "disputed": 1}
    assert list(report["refused_files"]) == ["truncated.mid"]
    assert list(report["faults"]) == ["late.mid"]
