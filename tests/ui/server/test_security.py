"""Who is let in, how much they may do, and that callers are kept apart."""

import asyncio
import json
import logging
import time
from http.client import HTTPConnection

import pytest
from mcp import MCPError

import descant
from descant import DescantError
from descant.limits import MAX_UPLOAD
from descant.models.checkpoint import SHIPPED_WEIGHTS_DIRECTORY
from descant.store.records import Turn
from descant.store.store import Store
from descant.tools import TOOLS
from descant.tools.base import Caller
from descant.tools.taste.lookup import ump_lookup
from descant.ui.server.logs import JsonLinesFormatter
from descant.ui.server.middleware.security import COOKIE
from descant.ui.server.rate_limit import SlotPool
from descant.ui.server.settings import hash_secret, read_server_settings
from tests.helpers.serving import (
    OWNERS,
    TINY,
    TOKENS,
    BlockingTool,
    build_auth_header,
    call_tool,
    run_server,
    wait_until,
)

HOST = "music.example"
#: Arguments that are words, numbers or choices. Any other must be tried with a stranger's things.
PLAIN_ARGUMENTS = {
    "text", "key", "meter", "instruments", "lead", "without", "chords", "form", "artist", "bars",
    "time", "section", "parts", "keep", "only", "direction", "after", "before", "roles", "action",
    "format", "ending", "groove", "lyrics", "melody", "melody_section", "hits",
}  # fmt: skip


@pytest.fixture(scope="module")
def private():
    with run_server() as running:
        yield running


@pytest.fixture(scope="module")
def public():
    with run_server(
        hosts=frozenset([HOST]), owners=OWNERS, jobs_per_minute=3, quota_mb=1
    ) as running:
        yield running


def create_visitor(server, address):
    """A browser that has opened the page, as seen through a proxy on this machine."""
    client = server.create_client(X_Forwarded_For=address)
    client.get("/")
    return client


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:7860", "Origin": "http://localhost:7860"}, 200),
        ({"Host": "[::1]:7860", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": HOST}, 403),
        ({"Host": f"localhost.{HOST}"}, 403),
        ({"X-Forwarded-Host": HOST}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
        ({"Origin": f"https://{HOST}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:7860", "Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_private_server_refuses_other_hosts_origins_and_proxies(private, headers, status):
    with private.create_client() as http:
        assert http.post("/work", headers=headers).status_code == status
        if status == 403:
            for path in ("/mcp", "/api/tools/ump_lookup"):
                assert http.post(path, headers=headers).status_code == 403


def test_other_site_may_link_but_not_embed(private):
    with private.create_client(Sec_Fetch_Site="cross-site") as http:
        assert http.get("/", headers={"Sec-Fetch-Dest": "document"}).status_code == 200
        assert http.get("/", headers={"Sec-Fetch-Dest": "iframe"}).status_code == 403


def test_public_server_requires_a_token_for_the_api_and_mcp(public):
    with public.create_client() as http:
        http.get("/")
        for headers in ({}, {"Authorization": "Bearer " + "x" * 20}, {"Authorization": "Bearer"}):
            for path in ("/api/tools/ump_lookup", "/api/chat", "/api/uploads?name=a.mid", "/mcp"):
                assert http.post(path, headers=headers).status_code == 401
        assert (
            http.get("/api/pieces", headers=build_auth_header("ada") | {"Host": HOST}).status_code
            == 200
        )
        assert http.get("/", headers={"Host": "other.example"}).status_code == 403
        assert http.get("/health", headers={"Host": "other.example"}).status_code == 200


def test_public_address_without_tokens_closes_the_api():
    with run_server(address="0.0.0.0") as server, server.create_client() as http:
        assert call_tool(http, "ump_lookup").status_code == 401
        assert http.get("/", headers={"Host": "192.0.2.7:7860"}).status_code == 200


def test_links_and_cookies_use_forwarded_headers(public):
    with public.create_client("ada", X_Forwarded_Host=HOST, X_Forwarded_Proto="https") as http:
        link = call_tool(http, "music_generate", **TINY).json()["files"]["midi"]
        assert link.startswith(f"https://{HOST}/api/files/")
        cookie = http.get("/").headers["set-cookie"]
        assert {"HttpOnly", "SameSite=Lax", "Secure"} <= set(cookie.split("; "))


def test_settings_are_parsed_and_validated(monkeypatch):
    monkeypatch.setenv("DESCANT_HOSTS", "https://Music.example/, b.example:8443")
    monkeypatch.setenv("DESCANT_TOKENS", f"ada:{TOKENS['ada']}, {TOKENS['bob']}")
    settings = read_server_settings("127.0.0.1")
    assert (settings.is_public, settings.hosts) == (True, {HOST, "b.example"})
    assert settings.owners[hash_secret(TOKENS["ada"])] == "ada"
    assert TOKENS["bob"] not in repr(settings)
    for name, value, cause in ("RATE", "0", "DESCANT_RATE"), ("TOKENS", "ada:short", "16"):
        monkeypatch.setenv(f"DESCANT_{name}", value)
        with pytest.raises(DescantError, match=cause):
            read_server_settings("127.0.0.1")
        monkeypatch.delenv(f"DESCANT_{name}")


@pytest.mark.parametrize(
    "addresses", [["192.0.2.2"] * 4, [f"2001:db8::{index}" for index in range(4)]]
)
def test_new_cookies_do_not_evade_the_rate_limit(public, addresses):
    answers = [create_visitor(public, address).post("/work") for address in addresses]
    assert len({answer.json()["owner"] for answer in answers[:3]}) == 3
    assert (answers[3].status_code, "3 jobs a minute" in answers[3].text) == (429, True)
    assert 0 < int(answers[3].headers["retry-after"]) <= 60
    assert create_visitor(public, "192.0.2.3").post("/work").status_code == 200


def test_page_events_are_rate_limited(public):
    http = create_visitor(public, "192.0.2.6")
    statuses = [http.post("/gradio_api/queue/join", json={}).status_code for _ in range(91)]
    assert statuses.index(429) == 90


def test_network_has_a_concurrency_limit_and_a_sliding_rate_limit(monkeypatch):
    queue = SlotPool("jobs", slot_count=9, max_per_network=1, max_per_minute=1)
    with (
        queue.acquire_slot("a"),
        pytest.raises(DescantError, match="1 jobs at once"),
        queue.acquire_slot("a"),
    ):
        pass
    with pytest.raises(DescantError, match="a minute"), queue.acquire_slot("a"):
        pass
    later = time.monotonic() + 61
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        with queue.acquire_slot("a"):
            pass


def test_visitor_has_a_storage_quota(public):
    http = create_visitor(public, "192.0.2.4")
    owner = http.post("/work").json()["owner"]
    assert http.cookies[COOKIE] not in owner
    Store().add_turn(owner, "default", Turn("x" * 2**20, "", None))
    assert "quota of 1 MB" in http.post("/work").json()["error"]
    Store().erase(owner)
    assert http.post("/work").json() == {"owner": owner}


def test_oversized_body_is_refused_unread(private):
    with private.create_client() as http:
        chunks = (b" " * 2**16 for _ in range(160))
        assert "limit of 1 MB" in http.post("/api/chat", content=chunks).json()["error"]
    for path, size, limit in ("/api/uploads?name=a.mid", MAX_UPLOAD, 256), ("/mcp", 12 << 20, 12):
        connection = HTTPConnection(private.url.removeprefix("http://"), timeout=60)
        connection.request("POST", path, headers={"Content-Length": str(10 * size)})
        response = connection.getresponse()
        assert (response.status, f"limit of {limit} MB".encode() in response.read()) == (413, True)
        connection.close()


@pytest.fixture
def private_resources(tmp_path):
    """Ada's piece and taste, and things that lie on the server."""
    ada = Caller("ada")
    piece = TOOLS["music_generate"].run(TINY, ada)
    TOOLS["ump_update"].run({"like": "Portishead"}, ada)
    (history := tmp_path / "plays.csv").write_text("artist,title\nPortishead,Roads\n")
    (style := ada.store.get_style_path("mine")).parent.mkdir()
    style.write_bytes((SHIPPED_WEIGHTS_DIRECTORY / "aog" / "jazz.json").read_bytes())
    midi = piece["files"]["midi"]
    return piece["id"], [
        piece["id"], f"{piece['id']}@1", midi, f"file://{midi}", str(history),
        str(SHIPPED_WEIGHTS_DIRECTORY), "ada", "mine", str(style),
    ]  # fmt: skip


def generate_forbidden_calls(own_piece_id, names):
    for name in names:
        if name != "ada":  # That is also valid ABC.
            yield "music_generate", {"melody": name}
            yield "music_generate", {"sections": [{"name": "verse", "bars": 2, "melody": name}]}
        for operation in ({"op": "copy", "from_piece": name}, {"op": "rewrite", "style": name}):
            yield "music_amend", {"piece": own_piece_id, "operations": [operation]}
    for tool in TOOLS.values():
        schema = tool.build_json_schema()["properties"]
        base_arguments = {"piece": own_piece_id, "text": "calm", "audio": False}
        if tool.name == "music_amend":
            del base_arguments["text"]  # `style` applies to a rewrite.
        base_arguments = {name: value for name, value in base_arguments.items() if name in schema}
        for argument, argument_schema in schema.items():
            if argument_schema["type"] in ("string", "array") and argument not in PLAIN_ARGUMENTS:
                candidates = (
                    names[:1] if tool.name == "ump_update" and argument != "history" else names
                )
                yield from ((tool.name, base_arguments | {argument: name}) for name in candidates)


def test_no_argument_reaches_another_owner_or_a_server_file(public, private_resources):
    piece, names = private_resources
    with public.create_client("bob") as http:
        own_id = call_tool(http, "music_generate", **TINY).json()["id"]
        calls = list(generate_forbidden_calls(own_id, names))
        assert len(calls) > 100
        for tool, arguments in calls:
            assert call_tool(http, tool, **arguments).status_code == 400, (tool, arguments)
            with pytest.raises(DescantError):  # as a chat's model would call it
                TOOLS[tool].run(arguments, Caller("bob", local=False))
        for sent in (
            {"message": "what key is it in?", "piece": piece},
            {"message": f"music_generate -model {SHIPPED_WEIGHTS_DIRECTORY}"},
            {"message": f"music_generate -primer {names[2]}"},
            {"message": "music_generate -listener ada"},
        ):
            answer = http.post("/api/chat", json=sent).json()
            assert answer.get("error") or (answer["refused"] and not answer["piece"]), sent

    async def run_session():
        async with public.connect_mcp("bob") as client:
            for tool, arguments in calls:
                assert (await client.call_tool(tool, arguments)).is_error, (tool, arguments)
            assert (await client.call_tool("ump_lookup")).structured_content["likes"] == []
            assert piece not in str(await client.list_resources())
            for uri in (f"descant://files/{piece}-v1.mid", names[3]):
                with pytest.raises(MCPError, match="You have no file"):
                    await client.read_resource(uri)

    asyncio.run(run_session())
    assert list(Store().load_origins(piece)) == [1]


def test_files_pieces_and_jobs_are_private_to_their_owner(public, private_resources, monkeypatch):
    name = f"{private_resources[0]}-v1.mid"
    ada, bob, visitor = (
        public.create_client("ada"),
        public.create_client("bob"),
        create_visitor(public, "192.0.2.5"),
    )
    visitor_piece_id = TOOLS["music_generate"].run(
        TINY, Caller(visitor.post("/work").json()["owner"])
    )["id"]
    assert ada.get(f"/api/files/{name}").is_success
    assert visitor.get(f"/files/{visitor_piece_id}-v1.mid").is_success
    for http, path in (
        (bob, f"/api/files/{name}"),
        (bob, f"/api/files/{visitor_piece_id}-v1.mid"),
        (bob, "/api/files/..%2Fdescant.sqlite"),
        (visitor, f"/files/{name}"),
        (create_visitor(public, "192.0.2.5"), f"/files/{visitor_piece_id}-v1.mid"),
    ):
        assert http.get(path).status_code == 404
    assert visitor.get(f"/api/files/{name}").status_code == 401
    assert bob.delete(f"/api/pieces/{private_resources[0]}").is_error
    assert bob.delete("/api/me").is_success
    assert (bob.get("/api/pieces").json(), len(ada.get("/api/pieces").json())) == ([], 1)
    blocking_tool = BlockingTool(monkeypatch)
    job = ada.post("/api/tools/ump_lookup?wait=false").headers["location"]
    assert (bob.get(job).status_code, bob.delete(job).status_code) == (404, 404)
    blocking_tool.released.set()
    wait_until(lambda: ada.get(job).json()["state"] == "done")


def test_mcp_session_is_bound_to_its_owner(public):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "", "version": ""},
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    ada, bob = (
        public.create_client(name, Accept="application/json, text/event-stream") for name in TOKENS
    )
    session = {"mcp-session-id": ada.post("/mcp", json=request).headers["mcp-session-id"]}
    assert bob.delete("/mcp", headers=session).status_code == 404
    assert ada.delete("/mcp", headers=session).is_success


def test_open_api_of_a_private_server_is_not_the_local_user(private):
    local = descant.music_generate(**TINY)["id"]
    with private.create_client() as http:
        assert call_tool(http, "music_inspect", piece=local).is_error


def test_logs_contain_no_user_text_or_secret(public, caplog, monkeypatch):
    def fail(arguments, caller):
        raise KeyError("marmalade")

    caplog.set_level(logging.INFO, "descant")
    monkeypatch.setattr(ump_lookup, "function", fail)
    with public.create_client("ada") as http:
        http.get("/")
        http.post("/api/chat", json={"message": "help with marmalade", "session": "marmalade"})
        http.post("/api/tools/marmalade?marmalade")
        http.get("/marmalade")
        http.post("/mcp", json={"marmalade": 1}, headers={"mcp-session-id": "marmalade"})
        call_tool(http, "ump_lookup")
        text = "\n".join(map(JsonLinesFormatter().format, caplog.records))
        assert not [
            secret
            for secret in ("marmalade", TOKENS["ada"], http.cookies[COOKIE])
            if secret in text
        ]
    lines = [json.loads(line) for line in text.splitlines()]
    assert ("/api/chat", 200, "ada") in [
        (line["route"], line["status"], line["owner"]) for line in lines if "route" in line
    ]
    assert "KeyError" in [line.get("error") for line in lines]
