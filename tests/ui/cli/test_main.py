import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pretty_midi
import pytest
import soundfile

from descant.store.store import Store
from descant.ui.cli import main
from tests.helpers.songs import build_band_song, build_meta_message, build_midi_bytes, build_scale


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "song.mid").write_bytes(build_band_song())

    def run(line, *extra_arguments, main=main.main):
        monkeypatch.setattr(sys, "argv", ["descant", *line.split(), *extra_arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_generate_inspect_and_export(run, tmp_path):
    code, out, _ = run(
        "generate --bars 4 --tempo 96 --meter 3/4 --instruments piano,bass -o a.mid --json"
    )
    piece = json.loads(out)
    assert (code, piece["files"]) == (0, {"midi": str(tmp_path / "a.mid")})
    assert not list(tmp_path.rglob("*.wav"))
    inspected_parts = json.loads(run(f"inspect {piece['id']} --json")[1])["parts"]
    for actual, expected in zip(inspected_parts, piece["parts"], strict=True):
        assert {name: actual[name] for name in expected} == expected
    assert "3/4 at 96 bpm, 4 bars" in run("inspect a.mid")[1]
    assert run(f"export {piece['id']} -o new/a.FLAC")[0] == 0
    assert soundfile.info("new/a.FLAC").duration == pytest.approx(7.5 + 1.5)


def test_batch_generates_valid_lines_and_reports_invalid_ones(run, tmp_path):
    lines = [
        '{"bars": 2, "tempo": 120, "meter": "2/4"}',
        "",
        '{"tempo": 0}',
        "[",
        '{"text": "2 bars"}',
    ]
    (tmp_path / "in.jsonl").write_text("\r\n".join(lines), "utf-8-sig")
    code, out, err = run("generate --batch in.jsonl -o out --instruments flute --json")
    assert code == 1
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0001.mid", "0004.mid"]
    assert [result.get("line") for result in json.loads(out)] == [None, 3, 4, None]
    assert "Line 3: A tempo of 0" in err
    midi = pretty_midi.PrettyMIDI("out/0001.mid")
    assert (midi.get_end_time(), midi.instruments[0].program) == (2, 73)


def test_interrupted_batch_reports_every_line(run, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"bars": 2}\n' + '{"bars": 200}\n' * 8)
    command = [Path(sys.executable).with_name("descant"), "generate", "--batch", "in.jsonl"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "-o", "out", "--json"], **pipes) as process:
        assert b".mid" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        results = json.loads(process.communicate()[0])
    generated = sorted(Path(result["files"]["midi"]) for result in results if "files" in result)
    assert generated == sorted((tmp_path / "out").iterdir())
    assert (len(results), results[-1]["error"], process.returncode) == (9, "Stopped.", 1)


def test_paper_command_works_in_a_shell_and_in_the_chat(run):
    words = "-model default -instruments [piano, guitar, vocal] "
    words += "-attributes genre: pop, tempo: 100, artist: Adele, bars: 4"
    piece = json.loads(run(f"{words} -o a.mid --json", main=main.paper_main)[1])
    assert (piece["tempo"], [part["name"] for part in piece["parts"]]) == (
        100,
        ["piano", "guitar", "vocal"],
    )
    answer = json.loads(run("chat --json", f"music_generate {words}")[1])
    assert answer["calls"][0]["args"]["artist"] == "Adele"
    assert "wordless" in answer["reply"]


def test_chat_reads_stdin_and_an_attachment(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("hello\n\nwhat key is this in?\n"))
    code, out, _ = run("chat --attach song.mid")
    assert code == 0
    assert "I compose instrumental music" in out
    assert "in C major" in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("generate --tempo 0", "tempo of 0"),
        ("generate --tempo fast", "tempo cannot be fast"),
        ("generate --bars 4 -o a.xyz", "'xyz'"),
        ("generate --bars 4 -o song.mid/a.mid", "Cannot write"),
        ("generate --batch none.jsonl -o out", "none.jsonl"),
        ("generate --genre pop", "--genre"),
        ("inspect nothing.mid", "nothing.mid"),
        ("export song.mid -o ./song.mid", "file being read"),
        ("train corpus nowhere -o out", "nowhere"),
        ("train composer . -o out", "no train shards"),
    ],
)
def test_error_is_one_line_and_stores_nothing(run, home, line, cause):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert not home.exists()


def test_refused_message_is_one_line_and_stores_no_piece(run):
    code, out, err = run("chat 0bpm")
    assert (code, out, err.count("\n"), "tempo of 0" in err) == (1, "", 1, True)
    assert Store().library("local") == []


def test_track_name_escape_sequences_are_replaced(run, tmp_path):
    (tmp_path / "odd.mid").write_bytes(
        build_midi_bytes(build_meta_message("track_name", name="\x1b[2J[b]x") + build_scale())
    )
    output = run("inspect odd.mid")[1]
    assert "[2J[b]x" in output and "\x1b" not in output


@pytest.mark.parametrize("line", ["--help", "inspect song.mid", "generate --bars 2 -o a.mid"])
def test_basic_command_imports_no_heavy_library(run, line):
    script = "from descant.ui.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, *line.split()]
    on_cpu = os.environ | {"DESCANT_DEVICE": "cpu"}
    imports = subprocess.run(command, env=on_cpu, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "numpy" in modules
    assert not modules & {"torch", "gradio", "langchain_core", "fastapi", "ray"}


def test_output_survives_a_legacy_code_page(run, tmp_path):
    (tmp_path / "named.mid").write_bytes(
        build_midi_bytes(build_meta_message("track_name", name="Flûte") + build_scale())
    )
    command = [sys.executable, "-c", "from descant.ui.cli.main import main; main()"]
    environment = os.environ | {"PYTHONIOENCODING": "cp932"}
    output = subprocess.check_output([*command, "inspect", "named.mid"], env=environment)
    assert "Fl\\xfbte" in output.decode("cp932")
