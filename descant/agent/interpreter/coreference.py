"""Resolution of "the first one", "the jazz one" or "take 2" to a piece of the conversation."""

from collections.abc import Sequence

from descant.agent.interpreter.state import ConversationPiece, DialogueState
from descant.nlu.references import PieceReference, extract_keywords
from descant.utils.text import format_list

MAX_LISTED_PIECES = 6
#: How much more a word of a piece's title counts than one of its facts.
_TITLE_WEIGHT = 3


def list_takes(state: DialogueState, piece: ConversationPiece | None) -> list[ConversationPiece]:
    """List the pieces that have the same request as `piece`, which is among them."""
    if piece is None:
        return []
    return [other for other in state.pieces if other.entry.description == piece.entry.description]


def resolve_reference(reference: PieceReference, state: DialogueState) -> list[ConversationPiece]:
    """Find the pieces that `reference` fits best. Of several, the open one is meant."""
    pieces = list(state.pieces)
    if reference.piece_id:
        return [piece for piece in pieces if piece.piece_id == reference.piece_id]
    if reference.number is not None:
        takes = list_takes(state, state.find_piece()) if reference.is_take else []
        candidates = (
            takes if len(takes) > 1 else _select_by_words(reference.words, pieces) or pieces
        )
        return candidates[reference.number - 1 : reference.number] if reference.number else []
    others = [piece for piece in pieces if piece.piece_id != state.open_piece_id]
    if reference.words:
        matches = _select_by_words(reference.words, pieces)
        return [piece for piece in matches if piece not in others] or matches
    if reference.is_latest and (not reference.is_earlier or pieces[-1:] == others[-1:]):
        return pieces[-1:]
    if reference.is_earlier:
        return others[-1:] or pieces
    return [piece for piece in pieces if piece not in others]


def _select_by_words(
    words: frozenset[str], pieces: Sequence[ConversationPiece]
) -> list[ConversationPiece]:
    def score_piece(piece: ConversationPiece) -> int:
        facts = piece.facts
        names = [part["name"] for part in facts.get("parts", ())]
        names = names or (piece.request or {}).get("instruments", [])
        fact_text = " ".join(
            [*facts.get("tags", ()), *names, facts.get("key", ""), facts.get("meter", "")]
        )
        title_count = len(
            words & extract_keywords(f"{piece.entry.title} {piece.entry.description}")
        )
        return _TITLE_WEIGHT * title_count + len(words & extract_keywords(fact_text))

    scores = list(map(score_piece, pieces))
    return [piece for piece, score in zip(pieces, scores, strict=True) if score == max(scores) > 0]


def format_pieces(
    pieces: Sequence[ConversationPiece], state: DialogueState, conjunction: str = "or"
) -> str:
    """List `pieces` with their numbers in the conversation."""
    labels = [
        f"{state.pieces.index(piece) + 1} ({piece.quoted_title})"
        for piece in pieces[-MAX_LISTED_PIECES:]
    ]
    return format_list(labels, conjunction)
