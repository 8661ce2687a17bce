"""What was said and made before a message."""

from dataclasses import dataclass, replace
from typing import Self

from descant.agent.interpreter.state import ConversationPiece, DialogueState
from descant.store.records import Turn
from descant.tools.base import Caller

_MAX_TURNS = 1000


@dataclass(frozen=True)
class Conversation:
    """`turns` are oldest first. `open_piece` is the one that was open when the message came."""

    caller: Caller
    turns: list[Turn]
    open_piece: str | None
    has_player: bool = False

    @classmethod
    def resume(cls, caller: Caller, session: str, has_player: bool = False) -> Self:
        """The session's last piece is opened, unless the caller has opened another."""
        turns = caller.store.load_recent_turns(caller.owner, session, _MAX_TURNS)
        caller.open_piece = caller.open_piece or (turns[-1].piece_id if turns else None)
        return cls(caller, turns, caller.open_piece, has_player)

    @property
    def pieces(self) -> dict[str, str]:
        """The pieces' ids, oldest first, each with the message at which it came up."""
        messages: dict[str | None, str] = {}
        for turn in self.turns:
            for piece in (*turn.pieces, turn.piece_id):
                messages.setdefault(piece, turn.message)
        messages.setdefault(self.open_piece, "")
        return {piece: message for piece, message in messages.items() if piece}

    def redact_turns(self, redact_all: bool = False) -> Self:
        """Return a copy without the text of the withheld turns, or of all with `redact_all`."""
        turns = [
            replace(turn, message="", reply="") if redact_all or turn.is_withheld else turn
            for turn in self.turns
        ]
        return replace(self, turns=turns)

    def build_state(self) -> DialogueState:
        """Build the built-in interpreter's view of the conversation."""
        library = self.caller.store.library(self.caller.owner) if self.pieces else []
        entries = {entry.piece_id: entry for entry in library}
        results = (call.result for turn in reversed(self.turns) for call in turn.tool_calls)
        facts = {result["id"]: result for result in results if result and "key" in result}
        pieces = [
            ConversationPiece(entries[piece_id], facts.get(piece_id, {}))
            for piece_id in self.pieces
            if piece_id in entries
        ]
        has_piece = self.open_piece is not None
        return DialogueState(has_piece, pieces, self.turns, self.caller, self.has_player)
