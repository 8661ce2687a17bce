"""Arguments, files and checks for chat turns through a scripted language model."""

import json
from itertools import takewhile

import pretty_midi

from descant.agent.chat import chat
from descant.store.store import Store
from descant.tools.base import Caller

TINY = {"bars": 2, "instruments": ["piano"], "audio": False}
FALLBACK_NOTICE = "The built-in interpreter answers instead."


def send_streamed(message, caller=None):
    fragments = []
    answer = chat(message, caller or Caller(), on_text=fragments.append)
    assert "".join(fragments) == answer.reply
    assert Store().load_recent_turns("local", "default", 1)[0].reply == answer.reply
    return answer


def get_tool_results(request):
    """Return the results that `request` holds for the current turn's calls."""
    current_turn = takewhile(lambda item: item["role"] != "user", reversed(request["messages"]))
    return [json.loads(item["content"]) for item in current_turn if item["role"] == "tool"][::-1]


def write_midi(path, names=("piano",), bars=2):
    midi = pretty_midi.PrettyMIDI()
    for name in names:
        midi.instruments.append(part := pretty_midi.Instrument(0, name=name))
        part.notes += [
            pretty_midi.Note(80, 60 + index % 5, index, index + 1) for index in range(2 * bars)
        ]
    midi.write(str(path))
    return str(path)
