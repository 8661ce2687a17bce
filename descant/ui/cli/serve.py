"""The commands that start servers, and `descant prepare`."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated

import typer

from descant.errors import DescantError
from descant.store.store import LOCAL_OWNER
from descant.tools.base import Result
from descant.tools.piece_loader import check_audio_settings, get_default_file_types
from descant.ui.cli.output import AsJson, create_cli_app, print_result

app = create_cli_app("Servers.")


@app.command("serve")
def run_server(
    host: Annotated[str, typer.Option(help="Any but a loopback address is public.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 picks a free port.")] = 7860,
    replicas: Annotated[
        int, typer.Option(min=0, help="The number of Ray replicas to compose on.")
    ] = 0,
    ray_address: Annotated[
        str | None, typer.Option(help="The replicas' Ray cluster; by default a private local one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Serve the chat page, and the tools over HTTP and MCP."""
    from descant.models.device_selection import select_measured_device
    from descant.ui.page.app import mount_page
    from descant.ui.server import lifecycle
    from descant.ui.server.app import create_app
    from descant.ui.server.settings import read_server_settings

    def print_url(url: str) -> None:
        print_result(
            {"url": url}, as_json, f"Descant is at {url}\nIts API is described at {url}/docs"
        )

    settings = read_server_settings(host, replicas)
    check_audio_settings(get_default_file_types(audio=True))
    with lifecycle.create_listening_socket(host, port) as listening_socket, ExitStack() as stack:
        if replicas or ray_address:
            from descant.cluster import deployment

            runner = stack.enter_context(deployment.replicas(replicas or 1, ray_address))
            settings = replace(settings, runner=runner)
        else:
            select_measured_device()
        lifecycle.serve(mount_page(create_app(settings)), listening_socket, print_url)


@app.command("prepare")
def prepare_installation(as_json: AsJson = False) -> None:
    """Fetch the text encoder and the soundfont, compile code, and time any GPU."""
    from descant.models.text.encoder import get_encoder_name, load_encoder
    from descant.score.audio.soundfont.discovery import download_default_soundfont, find_soundfont
    from descant.tools.warmup import compare_devices, warm_up_models

    downloads = {
        "encoder": lambda: load_encoder(get_encoder_name()),
        "soundfont": download_default_soundfont,
    }
    errors = {}
    for name, download in downloads.items():
        try:
            download()
        except DescantError as error:
            errors[f"{name}_error"] = str(error)
    warm_up_models(with_sampler=True)
    soundfont = find_soundfont()
    result: Result = {
        "encoder": "encoder_error" not in errors,
        "soundfont": str(soundfont),
    } | errors
    lines = list(errors.values())
    if device_seconds := compare_devices():
        result["device_seconds"] = device_seconds
        timings = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in device_seconds.items())
        lines.append(f"A three-minute song takes: {timings}.")
    lines.append(f"Descant is ready, with the soundfont {soundfont.stem}.")
    print_result(result, as_json, "\n".join(lines))


@app.command("mcp")
def serve_mcp(
    listener: Annotated[str, typer.Option(help="Whose pieces and taste.")] = LOCAL_OWNER,
    as_json: Annotated[bool, typer.Option("--json", help="Its output is always JSON.")] = False,
) -> None:
    """Offer the tools to an MCP client, on stdin and stdout."""
    import asyncio

    from descant.ui.server.logs import log_to_stderr
    from descant.ui.server.mcp import serve_stdio

    log_to_stderr()
    asyncio.run(serve_stdio(listener.strip() or LOCAL_OWNER))
