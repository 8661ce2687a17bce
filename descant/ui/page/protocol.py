"""The messages between the page's scripts and the server.

A script posts an `ActionRequest`, and shows a refusal beside the control that was used. Otherwise
it passes the response's `ViewRequest` to Gradio, which streams the rendered panels.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from descant.limits import MAX_PARTS, MAX_TEXT

SESSION = "default"
ShortText = Annotated[str, Field(max_length=MAX_TEXT)]
VersionNumber = Annotated[int, Field(ge=1, lt=10**9)]


class ScreenState(BaseModel):
    """What the browser shows. `version` is None unless the action must apply to that version."""

    piece: ShortText = ""
    version: VersionNumber | None = None
    bars: ShortText = ""
    parts: list[ShortText] = Field(default=[], max_length=MAX_PARTS)


class ActionRequest(BaseModel):
    action: ShortText
    value: str = ""
    fields: dict[str, Any] = {}
    screen: ScreenState = ScreenState()


class ViewRequest(BaseModel):
    """What to render: `piece`, or by default the last one used, and the progress of `job`."""

    piece: str = ""
    job: str = ""
    play: bool = False
    compared_version: VersionNumber | None = None
    tab: Literal["change", "taste"] | None = None
    sheet_part: int = Field(default=0, ge=0)
    #: The page has just loaded, so it also follows a job that is already running.
    is_initial: bool = False
    #: Shown at the end of the chat, and not stored.
    refusal: ShortText = ""


class ActionResponse(BaseModel):
    """With `keeps_input`, part of the input was refused, so the form is not reset."""

    view: ViewRequest | None = None
    notice: str = ""
    keeps_input: bool = False


class JobOutcome(BaseModel):
    """What a job leaves to be shown, besides what it stored."""

    view: ViewRequest
    is_selection_used: bool = False
    player_commands: list[dict[str, Any]] = []
    choices: list[str] = []
    #: If the job was refused: its message, which was not stored either.
    refused_message: str = ""
