"""Opening a piece for an amendment, and storing the result as a new version."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np

from descant.errors import DescantError
from descant.models.arranger.grooves import GROOVE_NAMES
from descant.models.generation_spec import GenerationSpec
from descant.models.presets import StylePreset
from descant.models.taste.listener import Taste
from descant.score.analysis.markers import read_chord_markers
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.operations import Operation
from descant.score.edits.scope import get_parse_graph
from descant.score.midi import encode_midi
from descant.score.piece import Piece
from descant.tools.amend.arguments import EditArguments
from descant.tools.amend.edit_state import EditState, StyleRequest, count_changed_notes
from descant.tools.base import Caller, Result
from descant.tools.generate.conditioning import build_conditioning
from descant.tools.generate.parsed_text import ParsedText
from descant.tools.generate.request import load_resolved_request
from descant.tools.piece_loader import (
    LoadedPiece,
    check_audio_settings,
    describe_piece,
    get_default_file_types,
    load_piece,
    save_imported_piece,
)
from descant.tools.taste.listeners import load_taste, resolve_owner
from descant.tools.taught_styles import apply_taught_style
from descant.tools.text_arguments import Description, build_meaning, parse_description

_MAX_RANDOM_SEED = 1_000_000
_SECONDS_TOLERANCE = 1e-3


class EditSession:
    """Nothing is stored until `save_result`, so a refused amendment leaves no trace."""

    def __init__(self, arguments: EditArguments, caller: Caller) -> None:
        self.arguments = arguments
        self.caller = caller
        self.owner = resolve_owner(arguments.listener, caller)
        self.loaded = load_piece(arguments.piece, caller)
        self.piece = ensure_parse_graph(self.loaded.piece)[0]
        self.seed = (
            secrets.randbelow(_MAX_RANDOM_SEED) if arguments.seed is None else arguments.seed
        )
        check_audio_settings(get_default_file_types(arguments.audio))
        origin = self.loaded.origin
        is_loop = bool(origin.get("loop"))
        self.state = EditState(
            self.piece,
            np.random.default_rng(self.seed),
            self._build_spec,
            self._load_other_piece,
            has_ending="seed" in origin and not is_loop and not origin.get("open_ended"),
            is_loop=is_loop,
            decibels=origin.get("decibels", 0),
            max_seconds=origin.get("max_seconds"),
            has_stated_chords="seed" in origin
            or bool(origin.get("stated_chords") or read_chord_markers(self.piece)),
            notices=list(self.loaded.notices),
        )

    def _load_other_piece(self, name: str) -> Piece:
        caller = replace(self.caller)  # a copy, so that the open piece stays open
        return ensure_parse_graph(load_piece(name, caller).piece)[0]

    def _build_original_description(self) -> Description:
        """Describe the piece by the tags that it was composed with, and by a steady pulse."""
        origin = self.loaded.origin
        presets = load_resolved_request(origin)["parsed_text"].get("presets", ())
        pulses = [name for name in presets if StylePreset.merge_named([name]).steady]
        return ParsedText(presets=pulses).to_description()._replace(tags=origin.get("tags", {}))

    def _build_spec(self, style: StyleRequest) -> GenerationSpec:
        taste = load_taste(self.caller.store, self.owner)
        if style.uses_taste and taste.embedding is None:
            raise DescantError(
                "I know nothing of your taste yet; name some artists or styles first."
            )
        request = parse_description(style.text) if style.text else ParsedText().to_description()
        groove = None
        if not (style.uses_taste or request.tags or request.presets or request.artists):
            request, groove = self._build_original_description(), self.loaded.origin.get("groove")
        meaning = build_meaning(request._replace(phrases=[]), None, taste.catalog)
        listener_taste = taste if style.uses_taste else Taste(taste.catalog)
        conditioning = build_conditioning(meaning, listener_taste, self.state.rng)
        spec = GenerationSpec(
            self.seed,
            conditioning.tags,
            conditioning.embedding,
            replace(conditioning.style, groove=groove)
            if groove in GROOVE_NAMES
            else conditioning.style,
            is_loop=self.state.is_loop,
        )
        return (
            apply_taught_style(spec, style.taught_style, self.caller)
            if style.taught_style
            else spec
        )

    def save_result(self, operations: list[Operation]) -> Result:
        """Store the state's piece as a new version if anything was done, and describe it."""
        state, store = self.state, self.caller.store
        version = self.loaded.version or save_imported_piece(
            self.piece, self.arguments.piece or "", self.owner, store
        )
        if state.done:
            has_new_sounds = bool(
                state.piece.parts_by_sound.keys() - self.piece.parts_by_sound.keys()
            )
            origin: dict[str, Any] = version.origin | {
                "decibels": state.decibels,
                "open_ended": not state.has_ending,
                "stated_chords": state.has_stated_chords,
                "edit": {"done": state.done, "seed": self.seed, "new_sounds": has_new_sounds},
            }
            origin.pop("max_seconds", None)
            if state.max_seconds and state.piece.seconds <= state.max_seconds + _SECONDS_TOLERANCE:
                origin["max_seconds"] = state.max_seconds
            if "loop" in origin:
                origin["loop"] = state.is_loop
            midi, graph = encode_midi(state.piece), get_parse_graph(state.piece)
            version = store.add_version(version, midi, graph, origin)
        self.caller.open_piece = version.piece_id
        result = LoadedPiece(state.piece, version)
        return result.identity | describe_piece(state.piece) | {
            "seed": self.seed,
            "operations": [operation.dump() for operation in operations],
            "done": state.done,
            "notes_changed": count_changed_notes(self.piece, state.piece),
            "notices": state.notices,
            "unmet": state.unmet,
            "files": result.render_files(store, self.arguments.audio),
        }  # fmt: skip
