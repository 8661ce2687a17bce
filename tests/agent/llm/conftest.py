"""The `DESCANT_LLM` path runs through the real `openai` client and a scripted server."""

import pytest

from descant.agent.chat import chat
from descant.tools.base import Caller
from tests.helpers.llm_server import (
    serve_llm,
)
from tests.helpers.llm_turns import send_streamed

llm = pytest.fixture(serve_llm)


@pytest.fixture(params=["streamed", "whole"])
def send_message(request):
    return send_streamed if request.param == "streamed" else lambda message: chat(message, Caller())
