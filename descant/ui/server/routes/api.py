"""The tools and the chat over HTTP. docs/agents.md shows how they are called."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from descant.agent.integrations import parse_json_arguments
from descant.errors import DescantError
from descant.limits import MAX_TEXT
from descant.progress import Cancelled
from descant.tools import TOOLS
from descant.tools.base import Arguments, Result, Tool, validate_arguments
from descant.tools.input_schema import build_input_schema
from descant.tools.piece_loader import load_piece
from descant.tools.registry import get_tool
from descant.ui.server.errors import ApiError, convert_to_api_error
from descant.ui.server.jobs import Job, Work, start_job
from descant.ui.server.tool_calls import build_link_converter, build_offered_schema, check_call
from descant.ui.server.visitors import RemoteCaller, get_caller

router = APIRouter(prefix="/api")
Wait = Annotated[bool, Query(description="With false, answer at once with a job to poll.")]
_JOB_RETENTION_SECONDS = 600  # How long a job can be polled after it ends.
_MAX_SESSION_LENGTH = 100


async def _get_caller(request: Request) -> RemoteCaller:
    return get_caller(request)


RequestCaller = Annotated[RemoteCaller, Depends(_get_caller)]


async def _read_arguments(request: Request) -> dict[str, Any]:
    try:
        return parse_json_arguments((await request.body()).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise DescantError("The body is not UTF-8; send JSON in that encoding.") from None


Values = Annotated[dict[str, Any], Depends(_read_arguments)]


def _describe_request_body(schema: dict[str, Any]) -> dict[str, Any]:
    """Give an example with only the first argument, or Swagger UI would fill in all of them."""
    example = dict.fromkeys(list(schema["properties"])[:1], "")
    return {
        "requestBody": {"content": {"application/json": {"schema": schema, "example": example}}}
    }


async def _run_job(
    name: str, work: Work, caller: RemoteCaller, request: Request, response: Response, wait: bool
) -> Result:
    job = start_job(name, work, caller)
    if wait:
        return await job.wait_while_connected(request)
    jobs = request.app.state.jobs
    key = (caller.owner, job.id)
    loop = asyncio.get_running_loop()
    jobs[key] = job
    job.future.add_done_callback(
        lambda _: loop.call_soon_threadsafe(loop.call_later, _JOB_RETENTION_SECONDS, jobs.pop, key)
    )
    response.status_code = 202
    response.headers["Location"] = f"/api/jobs/{job.id}"
    return _describe_job(job)


def _add_tool_route(tool: Tool[Any]) -> None:
    @router.post(
        f"/tools/{tool.name}",
        operation_id=tool.name,
        summary=tool.name,
        description=tool.description,
        tags=["tools"],
        openapi_extra=_describe_request_body(build_offered_schema(tool, local=False)),
    )
    async def call_tool(
        values: Values,
        caller: RequestCaller,
        request: Request,
        response: Response,
        wait: Wait = True,
    ) -> Result:
        check_call(tool, values, local=False)
        add_links = build_link_converter(request)
        return await _run_job(
            tool.name,
            lambda _: add_links(tool.run(values, caller)),
            caller,
            request,
            response,
            wait,
        )


for _tool in TOOLS.values():
    _add_tool_route(_tool)


@router.get("/tools", tags=["tools"])
async def list_tools() -> list[Result]:
    """Each tool's name, description and JSON schema."""
    return [
        {
            "name": name,
            "description": tool.description,
            "parameters": build_offered_schema(tool, local=False),
        }
        for name, tool in TOOLS.items()
    ]


@router.post("/tools/{name}", include_in_schema=False)
async def reject_unknown_tool(name: str) -> None:
    get_tool(name)


class ChatArguments(Arguments):
    message: str = Field(max_length=MAX_TEXT, description="What you would like, in words.")
    session: str = Field(
        "default", max_length=_MAX_SESSION_LENGTH, description="The conversation to continue."
    )
    piece: str | None = Field(None, description="A piece's id, to talk about from here on.")


@router.post(
    "/chat", tags=["chat"], openapi_extra=_describe_request_body(build_input_schema(ChatArguments))
)
async def chat(
    values: Values, caller: RequestCaller, request: Request, response: Response, wait: Wait = True
) -> Result:
    """Take a turn in a conversation. `refused` says that the last thing asked was not done,
    and `unmet` lists the parts of the message that were not carried out."""
    arguments = validate_arguments("chat", ChatArguments, values)
    add_links = build_link_converter(request)

    def take_turn(job: Job) -> Result:
        from descant.agent.chat import chat as answer_message

        if arguments.piece:
            load_piece(arguments.piece, caller)
        answer = answer_message(arguments.message, caller, arguments.session, job.append_text)
        return asdict(answer) | {"piece": answer.piece and add_links(answer.piece)}

    return await _run_job("chat", take_turn, caller, request, response, wait)


def _describe_job(job: Job) -> Result:
    if not job.future.done():
        state = "running" if job.future.running() else "waiting"
        progress = {"progress": round(job.fraction_done, 3), "doing": job.activity}
        reply = {"reply": job.text} if job.text else {}
        return {"job": job.id, "state": state} | progress | reply
    try:
        return {"job": job.id, "state": "done", "result": job.get_result()}
    except DescantError as error:
        state = "cancelled" if isinstance(error, Cancelled) else "failed"
        return {"job": job.id, "state": state, "error": str(convert_to_api_error(error))}


async def _get_job(job: str, caller: RequestCaller, request: Request) -> Job:
    if not (stored_job := request.app.state.jobs.get((caller.owner, job))):
        raise ApiError(
            404, f"You have no job {job!r}; one is kept {_JOB_RETENTION_SECONDS} s after it ends."
        )
    return stored_job  # type: ignore[no-any-return]


@router.get("/jobs/{job}", tags=["jobs"])
async def poll_job(stored_job: Annotated[Job, Depends(_get_job)]) -> Result:
    """Its `state` is waiting or running, with `progress` from 0 to 1; done, with `result`; or
    failed or cancelled, with `error`."""
    return _describe_job(stored_job)


@router.delete("/jobs/{job}", tags=["jobs"])
async def cancel_job(stored_job: Annotated[Job, Depends(_get_job)]) -> Result:
    """A running job stops at the next point where nothing is lost."""
    stored_job.cancel()
    return _describe_job(stored_job)
