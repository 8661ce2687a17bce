"""The parsers for the tools' text arguments. No other module of `tools` imports `nlu`."""

from descant.nlu.amendment import parse_amendment
from descant.nlu.clauses import parse_message
from descant.nlu.description import Description, parse_description, parse_query
from descant.nlu.exclusions import Exclusions
from descant.nlu.hints import HintPhrase
from descant.nlu.meaning import Meaning, build_meaning
from descant.nlu.outline import PieceOutline
from descant.nlu.recommendation import parse_song_artists
from descant.nlu.styles import PRESET_WORDS
from descant.nlu.timeline import PieceRequest, parse_piece_request

__all__ = [
    "PRESET_WORDS", "Description", "Exclusions", "HintPhrase", "Meaning", "PieceOutline",
    "PieceRequest", "build_meaning", "parse_amendment", "parse_description",
    "parse_generation_text", "parse_query", "parse_song_artists",
]  # fmt: skip


def parse_generation_text(text: str) -> PieceRequest:
    """Parse the `text` of `music_generate`."""
    return parse_piece_request(parse_message(text, False).clauses)
