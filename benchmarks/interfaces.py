"""Run a feature through each of Descant's interfaces."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import httpx

from benchmarks.features import Feature, Interface
from benchmarks.measure import DESCANT_COMMAND, start_server

Result = dict[str, Any]


#: The tools that take a piece, and their commands.
_PIECE_COMMANDS = {
    "music_amend": "amend",
    "music_continue": "continue",
    "music_export": "export",
    "music_inspect": "inspect",
    "music_versions": "versions",
}


def _is_history(path: Path) -> bool:
    return path.suffix == ".json"


class _ToolInterface:
    """Any interface that calls the tools by name."""

    def __init__(self, call: Callable[[str, Result], Result]) -> None:
        self.call_tool, self.piece_id = call, ""

    def run_feature(self, feature: Feature) -> None:
        piece_argument = {"piece": self.piece_id} if feature.tool in _PIECE_COMMANDS else {}
        self.piece_id = self.call_tool(feature.tool, feature.arguments | piece_argument).get(
            "id", self.piece_id
        )

    def import_file(self, path: Path) -> None:
        if _is_history(path):
            self.call_tool("ump_update", {"history": str(path)})
        else:
            self.call_tool("music_inspect", {"piece": str(path)})


def _open_python() -> AbstractContextManager[Interface]:
    import descant

    return nullcontext(_ToolInterface(lambda tool, arguments: getattr(descant, tool)(**arguments)))


def _build_command(tool: str, arguments: Result) -> list[str]:
    """Build the arguments of `descant` that call `tool`."""
    match tool, arguments:
        case "music_export", {"piece": piece, "stems": True}:
            return ["export", piece, "-o", "x.zip"]
        case "music_export", {"piece": piece, "format": "lead_sheet"}:
            return ["export", piece, "-o", "x.musicxml", "--format", "lead_sheet"]
        case "music_export", {"piece": piece, "format": extension}:
            return ["export", piece, "-o", f"x.{extension}"]
        case "music_versions", {"piece": piece, "action": action}:
            return ["versions", piece, action]
        case "ump_update", {"history": path}:
            return ["taste", "import", path]
        case "ump_update", {"like": name}:
            return ["taste", "like", name]
        case "ump_lookup", _:
            return ["taste", "show"]
        case "music_recommend", _:
            return ["recommend"]
        case "query_to_graph", {"text": text}:
            return ["query", text]
    command = [_PIECE_COMMANDS.get(tool, "generate")]
    for name, value in arguments.items():
        option = [] if name in ("piece", "text") else [f"--{name}"]
        command += [*option, value if isinstance(value, str) else json.dumps(value)]
    return command


def _run_command(tool: str, arguments: Result) -> Result:
    """Call `tool` in a new process."""
    command = [DESCANT_COMMAND, *_build_command(tool, arguments), "--json"]
    return dict(json.loads(subprocess.check_output(command, cwd=os.environ["DESCANT_HOME"])))


class _ChatInterface:
    def _send_message(self, message: str, expected_tool: str) -> None:
        from descant.agent.chat import chat
        from descant.tools.base import Caller

        answer = chat(message, Caller())
        assert not answer.refused, answer.reply
        assert expected_tool in [call["tool"] for call in answer.calls], answer.reply

    def run_feature(self, feature: Feature) -> None:
        if not feature.message:
            raise NotImplementedError
        self._send_message(feature.message, feature.tool)

    def import_file(self, path: Path) -> None:
        if not _is_history(path):
            raise NotImplementedError
        self._send_message(f"import {path}", "ump_update")


class _HttpInterface(_ToolInterface):
    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        super().__init__(
            lambda tool, arguments: (
                client.post(f"/api/tools/{tool}", json=arguments).raise_for_status().json()
            )
        )

    def import_file(self, path: Path) -> None:
        parameters = {"name": path.name}
        self.client.post(
            "/api/uploads", params=parameters, content=path.read_bytes()
        ).raise_for_status()


@contextmanager
def _open_http() -> Iterator[Interface]:
    with start_server() as client:
        yield _HttpInterface(client)


@contextmanager
def _open_mcp() -> Iterator[Interface]:
    """Connect the official MCP client over stdio."""
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    server_parameters = StdioServerParameters(
        command=DESCANT_COMMAND, args=["mcp"], env=dict(os.environ)
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server_parameters)) as client,
    ):

        def call(tool: str, arguments: Result) -> Result:
            result = portal.call(client.call_tool, tool, arguments)
            assert not result.is_error, result
            return dict(result.structured_content)

        yield _ToolInterface(call)


class PageInterface:
    """Each action lasts from pressing Enter until the reply is on the page."""

    def __init__(self, page: Any) -> None:
        self.page = page

    def _run_until_reply(self, action: Callable[[], object]) -> None:
        count_messages_script = "document.querySelectorAll('#chat .user').length"
        message_count = self.page.evaluate(count_messages_script)
        action()
        self.page.wait_for_function(
            f"n => {count_messages_script} > n && !document.querySelector('.working')"
            " && [...document.querySelectorAll('#chat .bot')].at(-1).innerText.trim() != '…'",
            arg=message_count,
            polling=50,
        )

    def send_message(self, message: str) -> None:
        self.page.get_by_role("textbox", name="Message").fill(message)
        self.page.keyboard.press("Enter")

    def send_and_wait_for_audio(self, message: str) -> None:
        self.send_message(message)
        is_playing_script = (
            "[...document.querySelectorAll('#viewer audio')].some(a => a.currentTime > 0)"
        )
        self.page.wait_for_function(is_playing_script, polling=20)

    def wait_until_idle(self) -> None:
        self.page.locator(".working").wait_for(state="detached")

    def run_feature(self, feature: Feature) -> None:
        if not feature.message:
            raise NotImplementedError
        self._run_until_reply(lambda: self.send_message(feature.message))

    def import_file(self, path: Path) -> None:
        self._run_until_reply(
            lambda: self.page.locator("#attach input[type=file]").set_input_files(path)
        )


@contextmanager
def open_browser() -> Iterator[Callable[[], AbstractContextManager[PageInterface]]]:
    """Yield a function that opens a server's page in a new browser context."""
    from playwright.sync_api import sync_playwright

    # A public server makes each browser context a visitor of its own.
    settings = {"DESCANT_HOSTS": "localhost", "DESCANT_RATE": "1000"}
    with start_server(**settings) as client, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        @contextmanager
        def open_page() -> Iterator[PageInterface]:
            with chromium.new_context() as context:
                page = context.new_page()
                page.set_default_timeout(120_000)
                page.goto(str(client.base_url))
                page.get_by_text("What would you like to hear?").first.wait_for()
                page.wait_for_timeout(1000)  # A visitor reads the page before typing.
                yield PageInterface(page)

        yield open_page


@contextmanager
def _open_page() -> Iterator[Interface]:
    with open_browser() as open_page, open_page() as page:
        yield page


INTERFACES: dict[str, Callable[[], AbstractContextManager[Interface]]] = {
    "python": _open_python,
    "command": lambda: nullcontext(_ToolInterface(_run_command)),
    "chat": lambda: nullcontext(_ChatInterface()),
    "http": _open_http,
    "mcp": _open_mcp,
    "page": _open_page,
}
