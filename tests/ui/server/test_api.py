"""The tools, the chat and jobs over HTTP."""

import io
import re
import shutil
import zipfile

import httpx
import pretty_midi
import pytest

from descant.tools import TOOLS
from descant.tools.taste.lookup import ump_lookup
from tests.helpers.serving import TINY, BlockingTool, call_tool, run_server, wait_until

HISTORY = b"artist,title\nPortishead,Roads\nMassive Attack,Teardrop\n"


@pytest.fixture(scope="module")
def server():
    with run_server(workers=1, queue=3) as running:
        yield running


@pytest.fixture
def http(server):
    with server.create_client() as client:
        yield client


def get_job_state(http, job):
    return http.get(f"/api/jobs/{job['job']}").json()


def test_piece_is_generated_amended_and_downloaded(http, home):
    generated = call_tool(http, "music_generate", **TINY | {"bars": "4", "tempo": "100"})
    assert str(home) not in generated.text
    piece = generated.json()
    changed = call_tool(http, "music_amend", piece=piece["id"], transpose="2", audio="false").json()
    first, second = (
        pretty_midi.PrettyMIDI(io.BytesIO(http.get(item["files"]["midi"]).content)).instruments[0]
        for item in (piece, changed)
    )
    assert [note.pitch + 2 for note in first.notes] == [note.pitch for note in second.notes] != []
    link = call_tool(http, "music_export", piece=piece["id"], format="wav").json()["files"]["audio"]
    part = http.get(link, headers={"Range": "bytes=0-3"})
    assert (part.content, part.headers["content-type"]) == (b"RIFF", "audio/wav")


def test_link_to_stems_or_parts_survives_cache_eviction(http, home):
    piece = call_tool(http, "music_generate", **TINY | {"instruments": "piano, flute, bass"}).json()
    for arguments in (
        {"parts": "piano, bass", "format": "musicxml"},
        {"parts": "bass", "stems": True},
    ):
        (link,) = (
            call_tool(http, "music_export", piece=piece["id"], **arguments).json()["files"].values()
        )
        shutil.rmtree(home / "files")
        data = http.get(link).content
        contents = str(
            zipfile.ZipFile(io.BytesIO(data)).namelist() if "stems" in arguments else data
        )
        assert ("bass" in contents.lower(), "flute" in contents.lower()) == (True, False)


def test_openapi_page_lists_every_tool_and_is_self_hosted(http):
    paths = http.get("/openapi.json").json()["paths"]
    for tool in http.get("/api/tools").json():
        body = paths[f"/api/tools/{tool['name']}"]["post"]["requestBody"]["content"]
        assert body["application/json"]["schema"] == tool["parameters"]
        assert not {"listener", "model", "history"} & set(tool["parameters"]["properties"])
    assert {path.split("/")[-1] for path in paths if "/tools/" in path} == set(TOOLS)
    links = re.findall('(?:src|href)="(.*?)"', http.get("/docs").text)
    assert len(links) >= 2
    assert all(re.match(r"/\w", link) and http.get(link).is_success for link in links)


@pytest.mark.parametrize(
    ("path", "body", "status", "expected_message"),
    [
        ("tools/music_generate", b"text=waltz", 400, "not valid JSON"),
        ("tools/music_generate", b'{"text": "\\ud800"}', 400, "not valid JSON"),
        ("tools/music_generate", b'["waltz"]', 400, "one JSON object"),
        ("tools/music_generate", b'{"mood": "sad"}', 400, "it takes text, tempo"),
        ("tools/music_generate", b'{"key": "%s"}' % (b"a" * 20_000), 400, "limit of 16,000"),
        ("tools/music_generate?wait=perhaps", b"{}", 400, "'wait'"),
        ("tools/music_amend", b'{"text": "slower"}', 400, "needs the argument 'piece'"),
        ("tools/music_inspect", b'{"piece": "song.mid"}', 400, "POST /api/uploads"),
        ("generate", b"{}", 404, "see /docs"),
        ("tools/compose", b"{}", 400, "the tools are music_generate"),
        ("chat", b"{}", 400, "needs the argument 'message'"),
        ("chat", b'{"message": "%s"}' % (b"a" * 40_000), 400, "4000"),
        ("uploads", b"MThd", 400, "'name'"),
        ("uploads?name=song.mid", b"words", 400, "read song.mid"),
    ],
    ids=range(14),
)
def test_invalid_request_error_says_what_to_send(http, path, body, status, expected_message):
    response = http.post(f"/api/{path}", content=body)
    assert (response.status_code, expected_message in response.json()["error"]) == (status, True)


def test_chat_continues_with_its_open_piece(http):
    first = http.post("/api/chat", json={"message": "4 bars of solo piano in C major"}).json()
    job = http.post("/api/chat?wait=false", json={"message": "transpose it up 2 semitones"}).json()
    second = wait_until(lambda: get_job_state(http, job).get("result"))
    assert (second["piece"]["id"], second["piece"]["version"]) == (first["piece"]["id"], 2)
    assert http.get(second["piece"]["files"]["midi"]).content.startswith(b"MThd")


def test_uploads_can_be_listed_exported_and_erased(http):
    piece = call_tool(http, "music_generate", **TINY).json()
    midi = http.get(piece["files"]["midi"]).content
    sent = http.post("/api/uploads", params={"name": "../My Song.MID"}, content=midi).json()
    assert (sent["notes"], sent["origin"]["file"]) == (piece["notes"], "My Song.MID")
    taste = http.post("/api/uploads?name=plays.csv", content=HISTORY).json()
    assert taste["import"]["used"] == call_tool(http, "ump_lookup").json()["history"]["plays"] == 2
    assert http.delete(f"/api/pieces/{piece['id']}").status_code == 204
    assert [item["title"] for item in http.get("/api/pieces").json()] == ["My Song"]
    names = zipfile.ZipFile(io.BytesIO(http.get("/api/me").content)).namelist()
    assert any(sent["id"] in name for name in names)
    http.delete("/api/me")
    assert http.get("/api/pieces").json() == []
    assert call_tool(http, "ump_lookup").json()["history"]["plays"] == 0


def test_jobs_report_progress_queue_and_cancel(http, monkeypatch):
    blocking_tool = BlockingTool(monkeypatch)
    running, waiting = (http.post("/api/tools/ump_lookup?wait=false").json() for _ in range(2))
    wait_until(lambda: get_job_state(http, running)["progress"] == 0.5)
    assert get_job_state(http, running)["doing"] == "composing"
    assert get_job_state(http, waiting)["state"] == "waiting"
    refused = call_tool(http, "ump_lookup")
    assert (refused.status_code, "2 jobs at once" in refused.text) == (429, True)
    assert http.get("/health").json()["status"] == "ok"
    for job in (waiting, running):
        http.delete(f"/api/jobs/{job['job']}")
        wait_until(lambda job=job: get_job_state(http, job)["state"] == "cancelled")
    blocking_tool.released.set()
    assert call_tool(http, "ump_lookup").json() == {"released": True}


def test_disconnect_cancels_a_job(http, monkeypatch):
    blocking_tool = BlockingTool(monkeypatch)
    with pytest.raises(httpx.ReadTimeout):
        http.post("/api/tools/ump_lookup", timeout=httpx.Timeout(60, read=2))
    assert blocking_tool.stopped.wait(60)


def test_calls_use_the_configured_runner():
    with run_server(runner=lambda tool, _, caller: {tool.name: caller.local}) as server:
        assert call_tool(server.create_client(), "music_generate").json() == {
            "music_generate": False
        }


def test_server_error_reveals_no_path(http, home, monkeypatch, caplog):
    home.write_text("not a folder")
    response = call_tool(http, "ump_update", like="jazz")
    assert (response.status_code, "storage is full or failing" in response.text) == (500, True)
    assert [str(home) in record.facts["cause"] for record in caplog.records] == [True]
    others = (
        http.post("/api/chat", json={"message": "I like jazz"}),
        http.post("/api/uploads?name=plays.csv", content=HISTORY),
    )
    assert not [item for item in (response, *others) if str(home.parent) in item.text]
    monkeypatch.setattr(ump_lookup, "function", lambda *_: {}["/etc/secret"])
    response = call_tool(http, "ump_lookup")
    assert (response.status_code, "secret" in response.text) == (500, False)
