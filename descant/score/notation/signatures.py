"""The key signature that is printed in each bar, and the local key that spells its notes."""

from dataclasses import replace
from typing import NamedTuple

from descant.score.analysis.modulation import get_signature_changes
from descant.score.graph import ParseGraph
from descant.score.piece import Piece
from descant.score.theory import Key

#: A modulation within this many fifths of the signature is written with accidentals.
_MAX_ACCIDENTAL_FIFTHS = 1


class BarKeys(NamedTuple):
    signature: Key
    local: Key


def compute_bar_keys(piece: Piece, graph: ParseGraph) -> list[BarKeys]:
    """Compute each bar's keys. The file's signatures are kept where the notes bear them out."""
    file_signatures = get_signature_changes(piece)
    key_changes = graph.key_changes
    scales = {key.shift for key in key_changes.values()}
    has_valid_signatures = any(key.shift in scales for key in file_signatures.values())
    home = local = graph.key
    bar_keys = []
    for index in range(len(piece.bars)):
        local = key_changes.get(index, local)
        if has_valid_signatures:
            home = file_signatures.get(index, home)
        fifths = (local.sharps - home.sharps + 6) % 12 - 6
        if abs(fifths) > _MAX_ACCIDENTAL_FIFTHS:
            bar_keys.append(BarKeys(local, local))
        else:
            respelled = replace(local, sharps=home.sharps + fifths)
            bar_keys.append(BarKeys(home if fifths else respelled, respelled))
    return bar_keys
