"""Applying operations in order. Each must meet its postcondition, or the amendment is refused."""

from collections.abc import Callable
from typing import Any

from descant.errors import DescantError
from descant.score.edits import operations
from descant.score.edits.operations import PREVIOUS_BARS, Operation
from descant.score.edits.parts import canonicalize_piece
from descant.score.midi import encode_midi
from descant.score.piece import Piece
from descant.tools.amend.edit_state import EditState, count_changed_notes
from descant.tools.amend.handlers import (
    composing,
    copying,
    directions,
    expression,
    harmony,
    hits,
    lengths,
    lineup,
    notes,
    rhythm,
    structure,
    tempo,
)
from descant.tools.amend.scope_resolution import format_bar_numbers

#: Each handler commits its edit to the state, and returns a clause that can follow "I".
HANDLERS: dict[type[Operation], Callable[[Any, EditState], str]] = {
    operations.SetNotes: notes.set_notes,
    operations.SetPitch: notes.set_pitch,
    operations.AddNote: notes.add_note,
    operations.MoveNote: notes.move_note,
    operations.ReverseNotes: notes.reverse_notes,
    operations.Copy: copying.copy_notes,
    operations.Silence: notes.silence_notes,
    operations.Double: notes.double_line,
    operations.LimitRange: notes.limit_range,
    operations.SetChords: harmony.set_chords,
    operations.Modulate: harmony.modulate_scope,
    operations.Transpose: harmony.transpose_scope,
    operations.SetKey: harmony.set_key,
    operations.Reharmonize: harmony.reharmonize_scope,
    operations.SetGroove: rhythm.set_groove,
    operations.SetPattern: rhythm.set_pattern,
    operations.AddFill: rhythm.add_fill,
    operations.AddHit: hits.add_hit,
    operations.SetTempo: tempo.set_tempo,
    operations.SetMeter: tempo.set_meter,
    operations.SetBarLines: tempo.set_bar_lines,
    operations.InsertBars: structure.insert_bars,
    operations.Move: structure.move_bars,
    operations.Repeat: structure.repeat_bars,
    operations.Drop: structure.drop_bars,
    operations.Swap: structure.swap_bars,
    operations.Resize: lengths.resize_to_length,
    operations.CutDown: lengths.cut_down,
    operations.MakeSting: lengths.make_sting,
    operations.SetEnding: lengths.set_ending,
    operations.TrimSilence: structure.trim_silence,
    operations.RenameSection: structure.rename_section,
    operations.SetVelocity: expression.set_velocity,
    operations.SetArticulation: expression.set_articulation,
    operations.SetEnergy: expression.set_energy,
    operations.SetMix: expression.set_mix,
    operations.SetLyrics: expression.set_lyrics,
    operations.Mute: expression.set_mute,
    operations.RemoveBends: expression.remove_bends,
    operations.AddPart: lineup.add_instruments,
    operations.SetInstrument: lineup.set_instrument,
    operations.SetRole: lineup.set_role,
    operations.Rewrite: composing.rewrite_scope,
    operations.Direction: directions.apply_direction,
}
#: The operations that write new notes on the piece's beats.
_BEAT_DEPENDENT_TYPES = (
    operations.AddPart,
    operations.Rewrite,
    operations.Reharmonize,
    operations.SetGroove,
    operations.SetPattern,
    operations.AddFill,
)
NO_CHANGE_REASON = (
    "those notes are so already, or as loud as MIDI allows, or are drums, which have no pitch."
)


def apply_operation(operation: Operation, state: EditState) -> None:
    """Apply `operation` to `state`, and record what it did or that it changed nothing."""
    before = state.piece
    if operation.bars == PREVIOUS_BARS:
        if not state.previous_bars:
            raise DescantError(
                f"bars is {PREVIOUS_BARS!r}, but no earlier operation left any bars."
            )
        bars = format_bar_numbers(before, state.previous_bars)
        operation = operation.model_copy(update={"bars": bars})
    if isinstance(operation, _BEAT_DEPENDENT_TYPES):
        state.report_uncertain_beat()
    summary = HANDLERS[type(operation)](operation, state)
    if not is_unchanged(before, state.piece):
        state.done.append(summary)
    elif isinstance(operation, operations.Direction | operations.Rewrite | operations.Reharmonize):
        reason = f"Nothing would change: {NO_CHANGE_REASON}"
        state.unmet.append({"text": operation.op.replace("_", " "), "reason": reason})
    else:
        state.notices.append(f"{operation.op} changed nothing, as the piece is so already.")


def is_unchanged(before: Piece, after: Piece) -> bool:
    """Return whether `after`, which is canonical, has the MIDI and the parse graph of `before`."""
    if count_changed_notes(before, after):
        return False
    before = canonicalize_piece(before)
    return (encode_midi(after), after.graph) == (encode_midi(before), before.graph)
