"""The tools over the Model Context Protocol: on stdio for the local user, or at /mcp."""

import base64
import binascii
import json
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import Field
from starlette.types import Receive, Scope, Send

from descant.errors import DescantError
from descant.limits import MB
from descant.prompts.loader import load_prompt
from descant.tools import TOOLS
from descant.tools.base import Arguments, Caller, Result, validate_arguments
from descant.tools.input_schema import build_input_schema
from descant.tools.output_schemas import OUTPUT_SCHEMAS
from descant.tools.registry import get_tool
from descant.ui.server import uploads
from descant.ui.server.errors import convert_to_api_error
from descant.ui.server.jobs import Job, Work, start_job
from descant.ui.server.middleware.body_limits import MAX_MCP_BODY_BYTES
from descant.ui.server.routes.files import format_file_name, guess_media_type, render_file
from descant.ui.server.scheduling import FairExecutor
from descant.ui.server.tool_calls import (
    build_link_converter,
    build_offered_schema,
    check_call,
    get_file_names,
)
from descant.ui.server.visitors import RemoteCaller, get_caller

RequestContext = ServerRequestContext[Any]
_FILE_URI_PREFIX = "descant://files/"
_MAX_RESOURCE_BYTES = 64 * MB
_STDIO_WORKER_COUNT = 8
_READ_ONLY_TOOLS = (
    "music_inspect",
    "music_export",
    "music_recommend",
    "ump_lookup",
    "query_to_graph",
)


class UploadArguments(Arguments):
    name: str = Field(description="The file's name, like song.mid or history.csv.")
    data: str = Field(description="The file's bytes, in base64.")


_UPLOAD_TOOL = types.Tool(
    name="file_upload",
    description="Send a MIDI file, which becomes a piece with an id, or a listening history, "
    "which joins the taste.",
    input_schema=build_input_schema(UploadArguments),
    output_schema={"type": "object", "description": "The result of music_inspect or ump_update."},
    annotations=types.ToolAnnotations(destructive_hint=False, open_world_hint=False),
)


def _import_upload(arguments: UploadArguments, caller: Caller) -> Result:
    try:
        data = base64.b64decode("".join(arguments.data.split()), validate=True)
    except binascii.Error, ValueError:
        raise DescantError("The data is not base64; send the file's bytes in base64.") from None
    with uploads.create_upload_path(arguments.name) as path:
        path.write_bytes(data)
        return uploads.import_upload(path, caller)


def _build_work(name: str, values: dict[str, Any], caller: Caller) -> Work:
    if name == _UPLOAD_TOOL.name:
        arguments = validate_arguments(name, UploadArguments, values)
        return lambda _: _import_upload(arguments, caller)
    check_call(tool := get_tool(name), values, caller.local)
    return lambda _: tool.run(values, caller)


class _Handlers:
    """On stdio, calls belong to `listener`. Over HTTP it is None, and the token decides."""

    def __init__(self, listener: str | None) -> None:
        self._listener = listener
        self._workers = FairExecutor(_STDIO_WORKER_COUNT)

    def _get_caller(self, context: RequestContext) -> Caller:
        return Caller(self._listener) if self._listener else get_caller(context.request)

    def _start_job(self, name: str, work: Work, caller: Caller) -> Job:
        if isinstance(caller, RemoteCaller):
            return start_job(name, work, caller)
        return Job(name, work, self._workers)

    async def list_tools(self, context: RequestContext, _: object) -> types.ListToolsResult:
        local = self._get_caller(context).local
        tools = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=build_offered_schema(tool, local),
                output_schema=OUTPUT_SCHEMAS[name],
                annotations=types.ToolAnnotations(
                    read_only_hint=name in _READ_ONLY_TOOLS,
                    destructive_hint=name == "ump_update",
                    open_world_hint=False,
                ),
            )
            for name, tool in TOOLS.items()
        ]
        return types.ListToolsResult(tools=tools if local else [*tools, _UPLOAD_TOOL])

    async def call_tool(
        self, context: RequestContext, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = self._get_caller(context)
        reported_fraction = -1.0

        async def send_progress() -> None:
            nonlocal reported_fraction
            if job.fraction_done > reported_fraction:
                reported_fraction = job.fraction_done
                await context.session.report_progress(reported_fraction, 1, job.activity)

        try:
            work = _build_work(call.name, call.arguments or {}, caller)
            job = self._start_job(call.name, work, caller)
            result = await job.wait(send_progress)
        except DescantError as error:
            error_text = types.TextContent(text=_format_error(error, caller))
            return types.CallToolResult(content=[error_text], is_error=True)
        links = [
            types.ResourceLink(**_describe_resource(name))
            for name in get_file_names(result).values()
        ]
        if context.request:
            result = build_link_converter(context.request)(result)
        text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
        return types.CallToolResult(
            content=[types.TextContent(text=text), *links], structured_content=result
        )

    async def list_resources(self, context: RequestContext, _: object) -> types.ListResourcesResult:
        caller = self._get_caller(context)
        resources = []
        for entry in await anyio.to_thread.run_sync(caller.store.library, caller.owner):
            name = format_file_name(entry.piece_id, entry.version, "mid")
            resources.append(types.Resource(title=entry.title, **_describe_resource(name)))
        return types.ListResourcesResult(resources=resources)

    async def list_templates(
        self, _: RequestContext, __: object
    ) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(
            name="file",
            uri_template=_FILE_URI_PREFIX + "{piece}-v{version}.{format}",
            description="A version of a piece, in any format of music_export.",
        )
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def read_resource(
        self, context: RequestContext, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        caller = self._get_caller(context)
        name = request.uri.removeprefix(_FILE_URI_PREFIX)

        def read_file(_: Job) -> Result:
            if (path := render_file(name, caller)).stat().st_size > _MAX_RESOURCE_BYTES:
                raise DescantError(
                    f"{name} is over the limit of {_MAX_RESOURCE_BYTES // MB} MB for a resource; "
                    "ask for an mp3, or use the link in the result's files."
                )
            return {"blob": base64.b64encode(path.read_bytes()).decode()}

        try:
            blob = await self._start_job("resource", read_file, caller).wait()
        except DescantError as error:
            raise MCPError(types.INVALID_PARAMS, _format_error(error, caller)) from None
        contents = types.BlobResourceContents(
            uri=request.uri, mime_type=guess_media_type(name), **blob
        )
        return types.ReadResourceResult(contents=[contents])


def _describe_resource(name: str) -> dict[str, Any]:
    return {"name": name, "uri": _FILE_URI_PREFIX + name, "mime_type": guess_media_type(name)}


def _format_error(error: DescantError, caller: Caller) -> str:
    return str(error if caller.local else convert_to_api_error(error))


def _build_server(listener: str | None) -> Server[Any]:
    handlers = _Handlers(listener)
    return Server(
        "descant",
        version=version("descant"),
        instructions=load_prompt("mcp"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
    )


class McpEndpoint:
    """The ASGI application at /mcp. It serves while `sessions.run()` is entered."""

    def __init__(self) -> None:
        self.sessions = StreamableHTTPSessionManager(
            _build_server(None), max_request_body_size=MAX_MCP_BODY_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # This ties a session to the owner who opened it.
        token = AccessToken(token="", client_id=scope["state"]["owner"], scopes=[])
        scope["user"] = AuthenticatedUser(token)
        await self.sessions.handle_request(scope, receive, send)


async def serve_stdio(listener: str) -> None:
    server = _build_server(listener)
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options())
