"""Note rates against the peers, and latencies against R, the `fluidsynth` command's time."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import descant
from benchmarks.interfaces import open_browser
from benchmarks.measure import DESCANT_COMMAND, SONGS, Rows, time_call, time_command
from descant.progress import Watcher, watched_by
from descant.score.audio.soundfont.discovery import find_soundfont, load_soundfont
from descant.tools.warmup import warm_up_models

_SONG_SECONDS = 180
_LONG_SONG_SECONDS = 1800
_FIRST_SEED = 800
_BATCH_SIZE = 16


def _generate_song(index: int, seconds: int = _SONG_SECONDS, **options: Any) -> dict[str, Any]:
    text = SONGS[index % len(SONGS)]
    return dict(descant.music_generate(text, seconds=seconds, seed=_FIRST_SEED + index, **options))


def _count_delivered_notes(index: int) -> int:
    return int(_generate_song(index, audio=False)["notes"])


def _measure_note_rates() -> Rows:
    """Count the notes of the finished pieces; those of discarded candidates do not count."""
    runs = [time_call(_count_delivered_notes, index) for index in range(len(SONGS))]
    single_rate = median(note_count / seconds for seconds, note_count in runs)
    with ThreadPoolExecutor(_BATCH_SIZE) as pool:
        seconds, note_count = time_call(
            lambda: sum(pool.map(_count_delivered_notes, range(_BATCH_SIZE)))
        )
    from benchmarks.peers import PEERS, measure_note_rate

    for label, batch_size, rate in (
        ("one song", 1, single_rate),
        (f"a batch of {_BATCH_SIZE}", _BATCH_SIZE, note_count / seconds),
    ):
        peer_rates = {name: measure_note_rate(peer, batch_size) for name, peer in PEERS.items()}
        for name, peer_rate in peer_rates.items():
            yield f"Notes a second, {label}: {name}'s shape", f"{peer_rate:.0f}", ""
        ratio = rate / max(peer_rates.values())
        yield f"Notes a second, {label}: Descant", f"{rate:,.0f}", f"{ratio:.0f} × the faster peer"


def _measure_latencies(index: int) -> dict[str, float]:
    start_time = time.perf_counter()
    opening_times: list[float] = []
    with watched_by(Watcher(on_opening=lambda _: opening_times.append(time.perf_counter()))):
        total_seconds, piece = time_call(_generate_song, index)
    piece_id = piece["id"]
    # The command gets the decoded SF2 too, so that R does not include decoding an SF3.
    soundfont_path = load_soundfont(find_soundfont())[0]
    wav_path = f"{os.environ['DESCANT_HOME']}/peer.wav"
    command = "fluidsynth", "-niq", "-F", wav_path, soundfont_path, piece["files"]["midi"]
    return {
        "R": time_command(*command, run_count=1),
        "MIDI": time_call(_generate_song, index, audio=False)[0],
        "First sound": opening_times[0] - start_time,
        "Complete audio": total_seconds,
        "An exact edit, with audio": time_call(
            descant.music_amend, piece_id, bars="33-34", transpose=2
        )[0],
        "Four bars rewritten, with audio": time_call(
            descant.music_amend, piece_id, bars="17-20", seed=index
        )[0],
        "MP3, after the WAV": time_call(descant.music_export, piece_id, format="mp3")[0],
        "Stems": time_call(descant.music_export, piece_id, stems=True)[0],
    }


def _measure_page_latencies() -> list[float]:
    latencies = []
    with open_browser() as open_page:
        for index, text in enumerate(SONGS):
            with open_page() as page:
                message = f"{text}, {_SONG_SECONDS} seconds, seed {_FIRST_SEED + index}"
                latencies.append(time_call(page.send_and_wait_for_audio, message)[0])
                page.wait_until_idle()  # Otherwise the next visit would share the cores.
    return latencies


def _measure_scaling() -> Rows:
    index = len(SONGS)
    short_seconds = time_call(_generate_song, index)[0]
    long_seconds = time_call(_generate_song, index, _LONG_SONG_SECONDS)[0]
    ratio = f"{long_seconds / short_seconds:.1f} × a 3-minute one"
    yield "A 30-minute piece, with audio", f"{long_seconds:.1f} s", ratio


def _measure_cold_starts() -> Rows:
    torch_seconds = time_command(sys.executable, "-c", "import torch")
    midi_path = f"{os.environ['DESCANT_HOME']}/cold.mid"
    controls = "--instruments", "piano,bass,drums,sax", "--tempo", 104, "--seconds", _SONG_SECONDS
    for name, arguments in (
        ("generate -o x.mid", ("generate", *controls, "-o", midi_path)),
        ("inspect x.mid", ("inspect", midi_path)),
        ("--help", ("--help",)),
    ):
        seconds = time_command(DESCANT_COMMAND, *arguments)
        ratio = f"{seconds / torch_seconds:.1f} × `import torch`"
        yield f"Cold `descant {name}`", f"{seconds:.2f} s", ratio


def measure_targets() -> Rows:
    warm_up_models(with_sampler=True)
    descant.music_amend(descant.music_generate("a warm day", bars=8)["id"], bars="1-2")
    runs = [_measure_latencies(index) for index in range(len(SONGS))]
    for run, seconds in zip(runs, _measure_page_latencies(), strict=True):
        run["First sound in the page"] = seconds
    for name in runs[0]:
        ratio = f"{median(run[name] / run['R'] for run in runs):.2f} R"
        seconds = median(run[name] for run in runs)
        yield name, f"{seconds:.2f} s", find_soundfont().stem if name == "R" else ratio
    yield from _measure_scaling()
    yield from _measure_cold_starts()
    yield from _measure_note_rates()
