"""Operations in which a model composes new notes for existing parts."""

from dataclasses import replace
from typing import TYPE_CHECKING

from descant.models.amend.mcmc import vary_notes
from descant.models.aog.model import select_model_for_tags
from descant.score.edits import density, operations, parts, performance
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.piece import Piece
from descant.tools.amend.edit_state import EditState, StyleRequest, count_changed_notes
from descant.tools.amend.handlers.lineup import report_added_parts
from descant.utils.text import format_list

if TYPE_CHECKING:
    from descant.models.amend.infill import Arranger

_MIN_COMPOSER_TEMPERATURE = 0.8  # below it, MusicAOG moves single notes
#: The composer may repeat a riff much as it was. If less than the first share of the notes
#: changed, single notes are varied to reach about the second.
_MIN_CHANGED_SHARE, _TARGET_CHANGED_SHARE = 0.6, 0.7
_MAX_DENSITY_INCREASE = 5  # texture classes


def select_backing(piece: Piece, scope: Scope) -> Scope:
    """Return `scope` without the melody, unless nothing else plays in it."""
    roles = get_parse_graph(piece).roles
    indices = [index for index in scope.list_sounding_parts(piece) if roles[index] != "melody"]
    return scope.replace_parts(indices or scope.parts)


def restrict_edit(piece: Piece, edited: Piece, scope: Scope) -> Piece:
    """Keep from `edited`, an edit of whole bars, only the notes in the windows of `scope`."""
    if not scope.windows:
        return edited
    notes = {index: scope.select_notes(edited, index) for index in scope.parts}
    for array in notes.values():
        array["end"] = array["end"].clip(max=scope.get_range_ends(piece, array["start"]))
    return parts.replace_notes(piece, scope, notes)


def rewrite_scope(operation: operations.Rewrite, state: EditState) -> str:
    piece = state.piece
    is_within_bars = operation.beats or operation.note
    scope = state.resolve_scope(operation) if is_within_bars else state.resolve_bars(operation)
    state.require_notes(scope)
    uses_taste = operation.op == "my_taste"
    arranger = state.build_arranger(StyleRequest(operation.text, operation.style, uses_taste))
    style_text = " to your taste" if uses_taste else " in that style" if operation.text else ""
    is_subtle = bool(
        operation.temperature < _MIN_COMPOSER_TEMPERATURE or operation.only or scope.note_ids
    )
    if style_text and not (operation.parts or is_subtle or is_within_bars):
        return _rearrange_backing(state, scope, arranger, style_text)
    model = arranger.spec.energy_model or select_model_for_tags(arranger.spec.tags)
    if not operation.temperature:
        edited = piece
    elif is_subtle:
        edited = vary_notes(piece, scope, model, operation.temperature, operation.only, state.rng)
    else:
        composed = arranger.rewrite_scope(piece, replace(scope, windows=()), operation.temperature)
        edited = restrict_edit(piece, composed, scope)
        note_count = sum(len(scope.select_notes(piece, index)) for index in scope.parts)
        if (share := count_changed_notes(piece, edited) / note_count) <= _MIN_CHANGED_SHARE:
            edited = vary_notes(
                edited, scope, model, _TARGET_CHANGED_SHARE - share, None, state.rng
            )
    change = state.commit(edited, scope)
    aspect = f"the {operation.only} of " if operation.only else ""
    return f"{'varied' if is_subtle else 'rewrote'} {aspect}{change.format_scope()}{style_text}"


def _rearrange_backing(state: EditState, scope: Scope, arranger: Arranger, style_text: str) -> str:
    """Keep the melody, and replace the other parts of `scope` with the style's band."""
    piece = state.piece
    removed_scope = scope.replace_parts(
        index for index in scope.parts if state.roles[index] != "melody"
    )
    staying_roles = {
        role for index, role in enumerate(state.roles) if index not in removed_scope.parts
    }
    band = [
        instrument for instrument in arranger.plan_backing() if instrument.kind not in staying_roles
    ]
    base_piece = parts.remove_notes(piece, removed_scope)
    edited = arranger.add_parts(piece, scope, band, state.needs_harmony, base_piece)
    # A kept part would be out of step with a swing.
    can_swing = scope.has_every_part(piece) and not piece.meter.is_compound
    if arranger.spec.style.feel == "swing" and can_swing:
        edited = performance.apply_swing(
            edited, scope.replace_parts(range(len(edited.parts))), True
        )
        style_text += ", with a swing"
    change = state.commit(edited, scope)
    names = report_added_parts(state, change, band)
    return f"arranged {change.format_scope(False)}{style_text}, for {format_list(names)}"


def add_density(state: EditState, piece: Piece, scope: Scope, amount: float) -> Piece:
    """Return `piece` with more notes in the backing of `scope`.

    Each part takes the composer's denser version only if it really has more notes.
    """
    scope = select_backing(piece, scope)
    arranger = state.build_arranger()
    for density_increase in (max(round(2 * amount), 1), _MAX_DENSITY_INCREASE):
        composed = arranger.rewrite_scope(piece, replace(scope, windows=()), 1, density_increase)
        denser_notes = {
            index: notes
            for index in scope.parts
            if len(notes := scope.select_notes(composed, index))
            > len(scope.select_notes(piece, index))
        }
        if denser_notes:
            return parts.replace_notes(piece, scope, denser_notes)
    return density.restrike_long_notes(piece, scope)
