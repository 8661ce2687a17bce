"""Amendments in which the composer generates whole spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from descant.errors import DescantError
from descant.models.amend.backing import add_backing
from descant.models.amend.infill_context import InfillContext
from descant.models.arranger.grooves import Groove, load_groove
from descant.models.arranger.selection import apply_groove, get_groove
from descant.models.composer.segment import MELODY
from descant.models.generation_spec import GenerationSpec
from descant.models.loading import load_model
from descant.models.plan import Plan
from descant.models.planner import harmony
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.melody_fit import compute_melody_fit
from descant.models.planner.planning import build_plan
from descant.models.planner.tokens import HOLD_CHORD, PlannerQuery
from descant.models.primer import extract_primer
from descant.models.representation.quantized_score import (
    COVER,
    DENSITY,
    NO_CHORD,
    SPAN,
    TEXTURE_EDGES,
    VARIETY,
    Voice,
    encode_chord,
)
from descant.score.edits.parts import reduce_to_line
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.instruments import INSTRUMENTS, Instrument
from descant.score.piece import ROLES, FloatArray, IntArray, NoteArray, Piece
from descant.score.theory import Chord

_SEVENTH_BY_TRIAD = {
    "C": "Cmaj7", "Dm": "Dm7", "Em": "Em7", "E": "E7", "F": "Fmaj7", "G": "G7", "Am": "Am7",
}  # fmt: skip
#: The kinds of instrument that play a groove's patterns: under a melody, and with none.
_BACKING_KINDS: tuple[str, ...] = ("drums", "bass", "chords", "pad")
_RHYTHM_KINDS: tuple[str, ...] = ("drums", "bass")
_DEFAULT_BAND = ("piano", "bass", "drums")
_MAX_BALLAD_TEMPO = 84
_MAX_FAITHFUL_TEMPERATURE = 1.5  # above it, no note keeps its played timing
_MAX_DENSITY_CLASS = len(TEXTURE_EDGES["density"]) + 1
#: The lowest texture classes of a rewritten, a denser and an added part.
_MIN_REWRITE_VARIETY, _MIN_DENSER_COVER, _MIN_ADDED_COVER = 3, 5, 4
_MAX_PLANNED_PLAYERS = 12
#: The plan from which an added part takes a verse's and a chorus's texture.
_TEXTURE_FORM, _TEXTURE_BAR_COUNT = (("intro", "A"), ("verse", "B"), ("chorus", "C")), 32
_LINEUP_BAR_COUNT = 4  # of a plan that is sampled only for its instruments
_PROGRESSION_MEASURES, _CONTEXT_MEASURES = 16, 8
_SAME_ROOT_PENALTY, _FINAL_TONIC_BONUS = 1.5, 4  # logits


@dataclass
class Arranger:
    """Composes inside a piece in the style of `spec`. `has_ending`: it has a closing chord."""

    spec: GenerationSpec
    has_ending: bool
    rng: Generator
    model: str = "default"

    @property
    def has_style(self) -> bool:
        return bool(self.spec.style.groove or self.spec.style.lineup or self.spec.tags)

    def build_context(self, piece: Piece, scope: Scope, is_linked: bool = False) -> InfillContext:
        style = replace(self.spec.style, looseness=0)
        spec = replace(self.spec, is_loop=not self.has_ending, style=style)
        return InfillContext(piece, scope, spec, is_linked)

    def compose_context(self, context: InfillContext) -> Piece:
        return context.compose_notes(load_model(self.model).composer, self.rng)

    def rewrite_scope(
        self, piece: Piece, scope: Scope, temperature: float = 1, density_increase: int = 0
    ) -> Piece:
        """Compose new notes in the same textures, or `density_increase` classes denser.

        Above a `temperature` of 1, textures drift.
        """
        context = self.build_context(piece, scope)
        context.keeps_performance = temperature < _MAX_FAITHFUL_TEMPERATURE
        voices = context.get_voices(scope.parts)
        context.clear_voices(voices)
        for texture in (voice.texture for voice in voices):
            rows = context.section_mask & (texture[:, DENSITY] > 0)
            drift = round(self.rng.normal(0, max(temperature - 1, 0), 2)[0])
            density = texture[rows, DENSITY] + (density_increase or drift)
            texture[rows, DENSITY] = density.clip(1, _MAX_DENSITY_CLASS)
            texture[rows, VARIETY] = texture[rows, VARIETY].clip(_MIN_REWRITE_VARIETY)
            if temperature > 1 or density_increase:
                texture[rows, SPAN] = 0
            if density_increase:
                texture[rows, COVER] = texture[rows, COVER].clip(_MIN_DENSER_COVER)
        return self.compose_context(context)

    def add_parts(
        self,
        piece: Piece,
        scope: Scope,
        instruments: Sequence[Instrument],
        should_harmonize: bool = False,
        base_piece: Piece | None = None,
    ) -> Piece:
        """Add parts in the scope's bars: backing from the style's patterns, and composed lines.

        They are added to `base_piece` if given: `piece` without the parts that they replace.
        """
        result = base_piece or piece
        scope = scope.replace_parts(())
        has_sevenths = base_piece is not None and self.spec.style.sevenths >= 1
        if should_harmonize or has_sevenths:
            context = self.build_context(result, scope)
            if should_harmonize:
                self._harmonize_melody(context, should_differ=False)
            if has_sevenths:
                chords = context.score.chords
                chords[context.measures] = _add_sevenths(chords[context.measures])
            result = self.compose_context(context)
        roles = get_parse_graph(result).roles
        has_melody = any(
            role == "melody" and len(part.notes)
            for part, role in zip(result.parts, roles, strict=True)
        )
        backing_kinds = _BACKING_KINDS if has_melody else _RHYTHM_KINDS
        # A taught style is in the composer's ranking, and the last notes show the piece's length.
        if self.spec.energy_model or len(result.bars) < len(piece.bars):
            backing_kinds = ()
        if backing := [item for item in instruments if item.kind in backing_kinds]:
            groove = self._choose_groove(result)
            result = add_backing(result, scope, backing, groove, self.has_ending, self.rng)
        lines = [item for item in instruments if item.kind not in backing_kinds]
        return self._compose_parts(piece, result, scope, lines) if lines else result

    def _choose_groove(self, piece: Piece) -> Groove:
        """Choose the groove of the style or, if none is known, a plain one for the tempo."""
        if self.has_style:
            return get_groove(apply_groove(self.spec))
        return load_groove("ballad" if piece.tempo < _MAX_BALLAD_TEMPO else "pop")

    def _compose_parts(
        self, piece: Piece, base_piece: Piece, scope: Scope, instruments: Sequence[Instrument]
    ) -> Piece:
        """Compose parts for `base_piece`, with roles and textures that are planned for `piece`."""
        # Copies, which are told from the planner's own instruments by identity.
        instruments = [replace(instrument) for instrument in instruments]
        context = self.build_context(base_piece, scope)
        plan = self._plan_textures(piece, instruments)
        is_chorus = np.array([section.kind == "chorus" for section in context.sections])
        has_melody = "melody" in get_parse_graph(piece).roles
        for index, voice in enumerate(plan.score.voices):
            player = plan.get_player(index)
            if not any(player.instrument is instrument for instrument in instruments):
                continue
            _, verse_texture, chorus_texture = voice.texture
            if not verse_texture[DENSITY]:
                verse_texture = chorus_texture
            texture = np.where(is_chorus[:, None], chorus_texture, verse_texture)
            texture[:, COVER] = texture[:, COVER].clip(_MIN_ADDED_COVER)
            texture[~context.section_mask] = 0
            role = ROLES.index("counter") if voice.role == MELODY and has_melody else voice.role
            context.add_voice(
                replace(player, roles=(ROLES[role],)),
                Voice(role, voice.program, voice.velocity_spread, texture),
            )
        return self.compose_context(context)

    def _plan_textures(self, piece: Piece, instruments: Sequence[Instrument]) -> Plan:
        """Plan a piece for the lineup of `piece` together with `instruments`."""
        primer = extract_primer(piece)
        names = {instrument.name for instrument in instruments}
        lineup = [entry for entry in primer.lineup if entry[0].name not in names]
        spec = replace(
            self.spec,
            primer=replace(primer, lineup=lineup[: _MAX_PLANNED_PLAYERS - len(instruments)]),
            instruments=tuple(instruments),
            fill_lineup=True,
            key=primer.key,
            meter=primer.meter,
            tempo=primer.tempo,
            bar_count=_TEXTURE_BAR_COUNT,
            form=_TEXTURE_FORM,
        )
        return build_plan(load_model(self.model).planner, spec, self.rng)

    def compose_solo(self, piece: Piece, scope: Scope) -> NoteArray:
        """Compose a lead line for the scope's bars, denser than the leading voice ever is."""
        context = self.build_context(piece, Scope(scope.spans, ()))
        voices = [voice for voice in context.score.voices if ROLES[voice.role] != "drums"]
        if not voices:
            raise DescantError("The piece has no pitched part to play a solo over.")
        voice, texture = voices[0], voices[0].texture
        context.keeps_performance = False
        context.clear_voices([voice])
        solo_texture = texture[texture[:, DENSITY].argmax()].copy()
        solo_texture[DENSITY] = min(solo_texture[DENSITY] + 1, _MAX_DENSITY_CLASS)
        solo_texture[COVER] = max(solo_texture[COVER], _MIN_DENSER_COVER)
        solo_texture[VARIETY] = max(solo_texture[VARIETY], _MIN_REWRITE_VARIETY)
        solo_texture[SPAN] = 0
        texture[context.section_mask] = solo_texture
        composed = self.compose_context(context)
        return reduce_to_line(piece, context.scope.select_notes(composed, context.owners[voice]))

    def plan_backing(self) -> list[Instrument]:
        """Return the instruments that the planner chooses to accompany a melody in this style."""
        if not self.has_style:
            return [INSTRUMENTS[name] for name in _DEFAULT_BAND]
        spec = replace(self.spec, bar_count=_LINEUP_BAR_COUNT)
        plan = build_plan(load_model(self.model).planner, spec, self.rng)
        backing = (player for player in plan.players if player.roles != ("melody",))
        return [replace(player.instrument, programs=(player.program,)) for player in backing]

    def reharmonize_scope(self, piece: Piece, scope: Scope) -> Piece:
        """Choose new chords for the melody, and compose the scope's other pitched parts to them."""
        context = self.build_context(piece, scope)
        self._harmonize_melody(context, should_differ=True)
        voices = context.get_voices(scope.parts)
        context.clear_voices(
            [voice for voice in voices if ROLES[voice.role] not in ("melody", "drums")]
        )
        return self.compose_context(context)

    def choose_progression(
        self, context: InfillContext, section_index: int, fit_logits: FloatArray | None = None
    ) -> None:
        """Sample a section's chords, biased by `fit_logits` [half_measure_count, chord_count]."""
        score = context.score
        start, end = score.section_bounds[section_index : section_index + 2]
        spec = replace(self.spec, key=context.key)
        decoder = PlannerDecoder(load_model(self.model).planner, spec, self.rng)
        minor = decoder.sample_value(PlannerQuery("minor"), [int(score.is_minor)])
        earlier_chords = []
        if start and fit_logits is None:
            earlier_chords.append(score.chords[max(start - _CONTEXT_MEASURES, 0) : start, ::2])
        for first in range(start, end, _PROGRESSION_MEASURES):
            last = min(first + _PROGRESSION_MEASURES, end)
            half_measures = slice(2 * (first - start), 2 * (last - start))
            half_measure_chords = harmony.choose_progression(
                decoder,
                context.sections[section_index].kind,
                score.measure_steps[first:last],
                minor,
                earlier_chords,
                spec,
                None if fit_logits is None else fit_logits[half_measures],
            )
            score.chords[first:last] = half_measure_chords.repeat(2, axis=1)

    def _harmonize_melody(self, context: InfillContext, should_differ: bool) -> None:
        score = context.score
        fit_logits = compute_melody_fit(score)
        if should_differ:
            old_roots = score.chords[:, ::2].reshape(-1, 1) % 12
            fit_logits -= _SAME_ROOT_PENALTY * (old_roots == np.arange(HOLD_CHORD) % 12)
        fit_logits[-2:, harmony.TONICS[score.is_minor][0]] += _FINAL_TONIC_BONUS
        for section_index in np.flatnonzero(context.section_mask).tolist():
            start, end = score.section_bounds[section_index : section_index + 2]
            self.choose_progression(context, section_index, fit_logits[2 * start : 2 * end])


def _add_sevenths(chords: IntArray) -> IntArray:
    """Replace each of the encoded `chords` that is a triad of the key with its seventh chord."""
    table = np.arange(NO_CHORD + 1)
    for triad, seventh in _SEVENTH_BY_TRIAD.items():
        table[encode_chord(Chord.parse(triad))] = encode_chord(Chord.parse(seventh))
    return table[chords]
