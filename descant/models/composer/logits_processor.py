"""Biases on the composer's heads that enforce a plan. Forbidden choices get -inf.

They cover the rhythmic grid, the instrument's range and polyphony, the key, stated chords, the
melody's register and the final chord. All bonuses and penalties are in logits.

`LogitsProcessor` writes a segment's `RuleTables` once. `BatchRules` reads them at every step, for
all candidates at once.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from descant.models.composer.event_encoder import COLUMNS, END, REPEAT, SOURCE_BITS, EventEncoder
from descant.models.composer.rule_tables import (
    ACTIONS,
    PITCHES,
    NoteCondition,
    NoteKind,
    RuleTables,
    Settings,
    allocate_rule_tables,
)
from descant.models.composer.segment import MELODY
from descant.models.composer.segment_context import MELODY_PITCH
from descant.models.composer.segment_encoding import SegmentEncoding
from descant.models.nn.arrays import Array
from descant.models.plan import Plan
from descant.models.representation.quantized_score import (
    CHORD_BITS,
    COVER,
    DENSITY,
    FEEL_STEPS,
    MAX_MEASURE_BEATS,
    MAX_MEASURE_STEPS,
    PITCH,
    STEPS_PER_BEAT,
    THICKNESS,
    Voice,
    get_mean_pitch,
)
from descant.models.roles import ROLE_CONFIGS
from descant.score.instruments import DISTORTED_PROGRAMS
from descant.score.piece import ROLES, FloatArray, IntArray
from descant.score.theory import WHITE_KEYS

# Rhythm
BORROWED_STEP_PENALTY = 1.0
COMPOUND_SIXTEENTH_PENALTY = 1.5
PHRASE_END_PENALTY = 1.5
SYNCOPATION_BONUS = 0.45  # Offsets the loss of rare onsets to min-p sampling.
RIFF_REPEAT_BONUS = 1.8
MAX_MELODY_REST_STEPS = 2 * MAX_MEASURE_STEPS + STEPS_PER_BEAT
FULL_COVER_CLASS = 5

# Register
REGISTER_PENALTY_PER_SEMITONE = 2.0
ABOVE_MELODY_PENALTY_PER_SEMITONE = 0.6
MELODY_CROSSING_PENALTY = 1.2
OWN_MELODY_CROSSING_PENALTY = 6.0  # For a player who also has the melody.
MELODY_HEADROOM_SEMITONES = 2
VOICE_HEADROOM_SEMITONES = 10
MIN_CHORD_HEADROOM_SEMITONES = 5
BASS_OFFSET_SEMITONES = 2  # From a bass voice's mean pitch down to its roots.
LEFT_HAND_OFFSET_SEMITONES = 11  # The same for a chord voice that carries the bass.
SLASH_BASS_PENALTY_PER_SEMITONE = 0.7

# Harmony
FREE_CHROMATIC_PENALTY = 0.2
GENTLE_CHROMATIC_PENALTY = 2.5
STATED_KEY_CHROMATIC_PENALTY = 4.0
STATED_CHORD_CHROMATIC_PENALTY = 6.0
BLUESY_CHROMATIC_DIVISOR = 3
STATED_KEY_NON_CHORD_PENALTY = 0.4
STATED_CHORD_MELODY_PENALTY = 1.0
STATED_CHORD_BACKING_PENALTY = 2.7
MISSING_CHORD_TONE_BONUS = 2.5
ROOT_BONUS = 1.5
DISTORTED_THIRD_PENALTY = 3.0
FORCING_BIAS = 20.0  # Decisive, but it still leaves a choice if the range forbids the target.
FILL_BONUS = 1.5

#: An action with this bias is taken only if every other is forbidden.
_FALLBACK_BIAS = -1e6
_MAX_THIRD_SEMITONES = 4
#: The latest onset, or -1, of each row of a measure's action biases.
_CURSORS = np.arange(-1, END)[:, None]
#: By pitch, its pitch class as a bit.
PITCH_BITS = 1 << PITCHES % 12
_ONSETS = np.arange(END)
_BEAT_STEPS = _ONSETS % STEPS_PER_BEAT
#: The natural note that each black key, as a chord tone, replaces.
_ALTERED_DEGREES = {1: 0, 3: 4, 6: 5, 8: 7, 10: 11}
#: By feel, the onsets of another feel that are also allowed: triplets, or straight sixteenths.
_BORROWED_STEPS = ((4, 8), (3, 8, 9), (6, 10), ())
_KICK, _CRASH, _RIDE = 36, 49, 51
_EFFECT_KEYS = [58, 71, 72, 78, 79]  # vibraslap, whistles and cuicas
_SNARES_AND_TOMS = (38, 40, 41, 43, 45, 47, 48, 50)
_FILL_BIAS = np.where(np.isin(PITCHES, _SNARES_AND_TOMS), FILL_BONUS, 0)


@dataclass(frozen=True)
class MeasureContext:
    """What a processor knows of a measure before it is sampled."""

    index: int  # in the score
    steps: int
    chords: list[int]  # [beat]
    melody_pitches: IntArray  # [step], or 0
    same_chord_bits: int


@cache
def _allow_pitch_classes(bits: int) -> FloatArray:
    return np.where(bits >> PITCHES % 12 & 1, 0.0, -np.inf)


@cache
def _build_harmony_bias(
    chord: int, chromatic_penalty: float, non_chord_penalty: float
) -> FloatArray:
    """Build the bias [128] against pitches outside `chord`, and outside the key as it alters it."""
    tones = {pitch_class for pitch_class in range(12) if CHORD_BITS[chord] >> pitch_class & 1}
    scale = WHITE_KEYS - {_ALTERED_DEGREES[tone] for tone in tones - WHITE_KEYS}
    bias = np.full(12, -chromatic_penalty)
    bias[list(scale)] = -non_chord_penalty
    bias[list(tones)] = 0
    return bias[PITCHES % 12]


def _build_range_bias(plan: Plan, voice_index: int, section_index: int) -> FloatArray:
    """Build the bias [128] against unplayable pitches and those outside the planned register."""
    voice = plan.score.voices[voice_index]
    instrument = plan.get_player(voice_index).instrument
    role = ROLES[voice.role]
    sounding = PITCHES + (0 if role == "drums" else plan.shift)
    is_playable = (instrument.min_pitch <= sounding) & (sounding <= instrument.max_pitch)
    if role == "drums":
        is_playable[_EFFECT_KEYS] = False
    distances = np.abs(PITCHES - get_mean_pitch(voice.texture[section_index]))
    excess = (distances - ROLE_CONFIGS[role].reach).clip(0)
    return np.where(is_playable, -REGISTER_PENALTY_PER_SEMITONE * excess, -np.inf)


def _estimate_bass_pitch(voice: Voice, section_index: int) -> float:
    """Estimate the pitch at which `voice` plays the bass line."""
    offset = BASS_OFFSET_SEMITONES if ROLES[voice.role] == "bass" else LEFT_HAND_OFFSET_SEMITONES
    return get_mean_pitch(voice.texture[section_index]) - offset


def _choose_final_bass(plan: Plan) -> int:
    """Choose the bass pitch of the final chord, or 0 if no voice of `plan` carries the bass."""
    if plan.bass_voice_index is None:
        return 0
    voice = plan.score.voices[plan.bass_voice_index]
    slash_bass = plan.slash_basses[-1, 0]
    root = plan.score.chords[-1, 0] % 12 if slash_bass < 0 else slash_bass
    scores = (
        _build_range_bias(plan, plan.bass_voice_index, -1)
        + _allow_pitch_classes(1 << int(root))
        - abs(PITCHES - _estimate_bass_pitch(voice, -1))
    )
    return int(scores.argmax())


class LogitsProcessor:
    """Writes the rules for one voice in one section."""

    def __init__(self, plan: Plan, voice_index: int, section_index: int) -> None:
        self.plan = plan
        self.voice = plan.score.voices[voice_index]
        self.player = plan.get_player(voice_index)
        self.role = ROLES[self.voice.role]
        self.config = ROLE_CONFIGS[self.role]
        self.first_measure = int(plan.score.section_bounds[section_index])
        self.final_measure = plan.final_measure
        self.carries_bass = voice_index == plan.bass_voice_index
        self.has_slash_basses = self.carries_bass and bool((plan.slash_basses >= 0).any())
        self.bass_pitch = _estimate_bass_pitch(self.voice, section_index)
        self.onset_bias = self._build_onset_bias()
        self._configure_rhythm(voice_index, section_index)
        self._configure_register(voice_index, section_index)
        self._configure_harmony()

    def _build_onset_bias(self) -> FloatArray:
        spec, feel = self.plan.spec, self.plan.score.feel
        bias = np.zeros(len(ACTIONS))
        onsets = bias[:END]
        onsets[:] = -np.inf
        if self.role in ("melody", "counter", "drums") and not (spec.style.steady or spec.meter):
            onsets[np.isin(_BEAT_STEPS, _BORROWED_STEPS[feel])] = -BORROWED_STEP_PENALTY
        onsets[np.isin(_BEAT_STEPS, FEEL_STEPS[feel])] = 0
        if self.role != "drums" and not spec.is_gentle:
            onsets[_BEAT_STEPS > 0] += SYNCOPATION_BONUS
        if self.plan.meter.is_compound:
            onsets[2::4] -= COMPOUND_SIXTEENTH_PENALTY
        if spec.style.riff:
            bias[REPEAT:] += RIFF_REPEAT_BONUS
        return bias

    def _configure_rhythm(self, voice_index: int, section_index: int) -> None:
        plan, score, spec = self.plan, self.plan.score, self.plan.spec
        is_drums = self.role == "drums"
        bar_measures = plan.bar_measures
        phrases = plan.sections[section_index].phrases
        self.phrase_end_measures = {int(bar_measures[phrase.end_bar]) - 1 for phrase in phrases}
        has_full_cover = self.voice.texture[section_index, COVER] == FULL_COVER_CLASS
        self.plays_every_measure = len(score.voices) == 1 or (
            (self.carries_bass or is_drums) and (has_full_cover or bool(spec.chords))
        )
        self.plays_every_beat = (
            (spec.style.steady and voice_index == plan.pulse_voice_index)
            or (spec.style.kick and is_drums)
            or (spec.style.walk and self.role == "bass")
        )
        letters = score.section_letters[section_index : section_index + 2]
        precedes_new_theme = letters[0] != letters[-1]
        has_fill = is_drums and not spec.is_gentle and (precedes_new_theme or spec.is_loop)
        self.fill_measure = int(score.section_bounds[section_index + 1]) - 1 if has_fill else -1

    def _configure_register(self, voice_index: int, section_index: int) -> None:
        texture = self.voice.texture[section_index]
        has_melody = "melody" in self.player.roles
        polyphony = self.player.instrument.max_polyphony
        if self.config.single:
            polyphony = 1
        elif has_melody:
            polyphony -= 1
        self.max_polyphony = min(polyphony, 2 + int(texture[THICKNESS]))
        self.range_bias = _build_range_bias(self.plan, voice_index, section_index)
        if self.role == "drums":
            for key, bias in self.plan.spec.style.kit.items():
                self.range_bias[int(key)] += bias
        self.max_pitch = int(np.flatnonzero(self.range_bias > -np.inf)[-1])
        self.crossing_penalty = 0.0
        lead = self.plan.score.voices[0]
        lead_texture = lead.texture[section_index]
        if self.role in ("harmony", "pad") and lead.role == MELODY and lead_texture[DENSITY]:
            self.crossing_penalty = (
                OWN_MELODY_CROSSING_PENALTY if has_melody else MELODY_CROSSING_PENALTY
            )
            ceiling = max(
                get_mean_pitch(lead_texture) + MELODY_HEADROOM_SEMITONES,
                get_mean_pitch(texture) + VOICE_HEADROOM_SEMITONES,
            )
            self.range_bias -= ABOVE_MELODY_PENALTY_PER_SEMITONE * (PITCHES - ceiling).clip(0)

    def _configure_harmony(self) -> None:
        spec = self.plan.spec
        is_melody = self.role == "melody"
        is_distorted = self.player.program in DISTORTED_PROGRAMS
        self.chromatic_penalty = FREE_CHROMATIC_PENALTY
        if spec.key:
            self.chromatic_penalty = STATED_KEY_CHROMATIC_PENALTY
        elif spec.is_gentle:
            self.chromatic_penalty = GENTLE_CHROMATIC_PENALTY
        if spec.is_bluesy and self.role in ("melody", "bass", "counter"):
            self.chromatic_penalty /= BLUESY_CHROMATIC_DIVISOR
        self.non_chord_penalty = self.config.passing
        if spec.key and not is_melody:
            self.non_chord_penalty += STATED_KEY_NON_CHORD_PENALTY
        self.root_bonus = ROOT_BONUS if spec.key or spec.is_gentle else 0.0
        self.avoids_thirds = is_distorted and not spec.chords
        self.completes_chords = (
            bool(spec.chords) and self.role in ("harmony", "pad") and not is_distorted
        )
        if spec.chords:
            self.chromatic_penalty = STATED_CHORD_CHROMATIC_PENALTY
            self.non_chord_penalty += (
                STATED_CHORD_MELODY_PENALTY if is_melody else STATED_CHORD_BACKING_PENALTY
            )

    def build_tables(self, encoding: SegmentEncoding, given_measure_count: int) -> RuleTables:
        """Build the rules for the measures of `encoding` after the first `given_measure_count`."""
        context = encoding.context
        tables = allocate_rule_tables(len(context.steps))
        for row in range(given_measure_count, len(context.steps)):
            measure = MeasureContext(
                int(context.measures[row]),
                int(context.steps[row]),
                context.chords[row, :MAX_MEASURE_BEATS].tolist(),
                context.timelines[row, :, MELODY_PITCH],
                int(encoding.tables.step_inputs[row, COLUMNS["same chords"]]),
            )
            rules = tables.select_measure(row)
            settings = self.write_action_rules(measure, rules)
            settings |= self.write_pitch_rules(measure, rules)
            rules.settings[:] = Settings(**settings)
        return tables

    def write_action_rules(self, measure: MeasureContext, rules: RuleTables) -> dict[str, float]:
        """Write the action tables of `measure` to `rules`, and return its `Settings` for them."""
        biases, index = rules.action_biases, measure.index
        settings: dict[str, float] = {
            "max_polyphony": self.max_polyphony,
            "max_stackable_pitch": self.max_pitch - MIN_CHORD_HEADROOM_SEMITONES,
        }
        if index >= self.final_measure:
            note_count = min(self.max_polyphony, self.config.closing)
            biases[:] = -np.inf
            biases[:, END] = _FALLBACK_BIAS
            if index == self.final_measure and note_count > 0:
                biases[:, 0] = 0
            return settings | {"max_polyphony": note_count}
        if self.role == "melody" and index in self.plan.melody_onsets:
            onsets = np.array([*self.plan.melody_onsets[index], END])
            next_onsets = onsets[(onsets > _CURSORS).argmax(1), None]
            biases[:] = np.where(next_onsets == ACTIONS, 0, -np.inf)
            return {}
        biases[:] = self.onset_bias
        if self.role == "melody":
            settings["max_rest_steps"] = MAX_MELODY_REST_STEPS
            if index in self.phrase_end_measures:
                last_beat = measure.steps - STEPS_PER_BEAT  # which stays free for a pickup
                biases[1:, last_beat // 2 : last_beat] -= PHRASE_END_PENALTY
        if self.plays_every_beat:
            next_beats = (_CURSORS // STEPS_PER_BEAT + 1) * STEPS_PER_BEAT
            has_next_beat = next_beats < measure.steps
            biases[has_next_beat & (next_beats == ACTIONS)] = 0
            biases[has_next_beat & (next_beats < ACTIONS) & (ACTIONS < REPEAT)] = -np.inf
        if index == self.fill_measure:
            biases[:, REPEAT:] = -np.inf
        self._constrain_first_action(measure, biases[0])
        return settings

    def _constrain_first_action(self, measure: MeasureContext, bias: FloatArray) -> None:
        if self.plays_every_measure or measure.index == self.first_measure:
            bias[END] = -np.inf
        if self.carries_bass and (measure.index == 0 or self.plan.spec.chords):
            bias[1:END] = -np.inf
        if self.has_slash_basses:  # A repeated measure would bring its own bass note.
            bias[REPEAT:] = -np.inf
        elif self.role != "drums":
            bias[REPEAT:][SOURCE_BITS & measure.same_chord_bits == 0] = -np.inf

    def write_pitch_rules(self, measure: MeasureContext, rules: RuleTables) -> dict[str, float]:
        """Write the pitch tables of `measure` to `rules`, and return its `Settings` for them."""
        if self.role == "drums":
            self._write_drum_rules(measure, rules)
            return {}
        harmony_biases = [
            _build_harmony_bias(chord, self.chromatic_penalty, self.non_chord_penalty)
            for chord in measure.chords
        ]
        rules.pitch_biases[:] = (self.range_bias + harmony_biases).repeat(STEPS_PER_BEAT, 0)
        if self.crossing_penalty:
            melody_pitches = measure.melody_pitches[:, None]
            is_crossing = (melody_pitches > 0) & (melody_pitches - 1 <= PITCHES)
            rules.pitch_biases[is_crossing] -= self.crossing_penalty
        settings = {
            "missing_tone_bonus": MISSING_CHORD_TONE_BONUS if self.completes_chords else 0,
            "stacked_third_penalty": DISTORTED_THIRD_PENALTY if self.avoids_thirds else 0,
        }
        if measure.index == self.final_measure:
            self._constrain_final_chord(measure.chords[0], rules)
            return settings
        if self.has_slash_basses:
            settings["below_first_note_penalty"] = FORCING_BIAS
            rules.conditional_biases[:, NoteCondition.FIRST] -= (
                SLASH_BASS_PENALTY_PER_SEMITONE * abs(PITCHES - self.bass_pitch)
            )
        if self.carries_bass:
            slash_bass = int(self.plan.slash_basses[measure.index, 0])
            is_forced = self.plan.spec.chords or measure.index == 0
            bass_class = measure.chords[0] % 12 if slash_bass < 0 else slash_bass
            bonus = FORCING_BIAS if is_forced else self.root_bonus
            rules.conditional_biases[0, NoteCondition.DOWNBEAT, bass_class::12] += bonus
        return settings

    def _write_drum_rules(self, measure: MeasureContext, rules: RuleTables) -> None:
        rules.pitch_biases[:] = self.range_bias
        if measure.index == self.fill_measure:
            rules.pitch_biases[measure.steps < 2 * _ONSETS] += _FILL_BIAS
        if measure.index == self.final_measure:
            rules.forced_pitches[:] = _RIDE if self.plan.spec.is_gentle else _CRASH
            rules.forced_pitches[:, NoteKind.FIRST] = _KICK
        if self.plays_every_beat:
            rules.forced_pitches[::STEPS_PER_BEAT, [NoteKind.FIRST, NoteKind.NEW_ONSET]] = _KICK

    def _constrain_final_chord(self, chord: int, rules: RuleTables) -> None:
        """Allow only the root in the bass and the melody, and chord tones between them."""
        bass_pitch = _choose_final_bass(self.plan)
        roots = _allow_pitch_classes(1 << chord % 12)
        voicing = np.where(bass_pitch < PITCHES, _allow_pitch_classes(CHORD_BITS[chord]), roots)
        if self.role == "melody":
            voicing = roots
        rules.conditional_biases[:, NoteCondition.FIRST] = voicing if bass_pitch else roots
        rules.conditional_biases[:, NoteCondition.LATER] = voicing
        if self.carries_bass:
            rules.forced_pitches[:, NoteKind.FIRST] = bass_pitch


class BatchRules:
    """The biases of one step, for every row of `encoder`.

    `pitch_classes` [rows] has, as bits, those of each open measure's notes.
    """

    def __init__(self, encoder: EventEncoder, tables: RuleTables, pitch_classes: Array) -> None:
        self.xp, self.encoder, self.tables = encoder.xp, encoder, tables
        self.measures, self.pitch_classes = encoder.positions.measures, pitch_classes
        self.settings = Settings(*tables.settings[self.measures].T)

    def compute_action_bias(self) -> Array:
        """Compute the bias [rows, `ACTION_COUNT`] of the next action."""
        xp, encoder, settings = self.xp, self.encoder, self.settings
        is_chord_full = (encoder.chord_sizes >= settings.max_polyphony) | (
            encoder.last_pitches > settings.max_stackable_pitch
        )
        is_rest_too_long = encoder.measure_steps - encoder.releases >= settings.max_rest_steps
        forbidden_actions = xp.where(
            encoder.has_notes,
            xp.where(is_chord_full, encoder.cursors, -1),
            xp.where(is_rest_too_long, END, -1),
        )
        is_forbidden = forbidden_actions[:, None] == xp.get_constant(ACTIONS)
        bias = self.tables.action_biases[self.measures, encoder.cursors + 1]
        return xp.where(is_forbidden, -np.inf, bias)

    def compute_pitch_bias(self, x: Array) -> Array:
        """Compute the bias [rows, 128] of a note's pitch, from its features `x`."""
        xp, encoder, settings, tables = self.xp, self.encoder, self.settings, self.tables
        onsets, pitches = x[:, COLUMNS["onset"]], xp.get_constant(PITCHES)
        has_notes, is_stacked = encoder.has_notes, onsets == encoder.cursors
        bias = tables.pitch_biases[self.measures, onsets]
        conditions = xp.stack_columns([~has_notes, has_notes, ~has_notes & (onsets == 0)])
        conditional_biases = tables.conditional_biases[self.measures, onsets // STEPS_PER_BEAT]
        bias += xp.where(conditions[..., None], conditional_biases, 0.0).sum(1)
        if xp.may_be_nonzero(settings.missing_tone_bonus):
            missing_bits = x[:, COLUMNS["chord tones"]] & ~self.pitch_classes
            is_missing = missing_bits[:, None] & xp.get_constant(PITCH_BITS) != 0
            bias += is_missing * (settings.missing_tone_bonus * has_notes)[:, None]
        if xp.may_be_nonzero(settings.stacked_third_penalty):
            intervals = pitches - encoder.last_pitches[:, None]
            is_third = (intervals > 0) & (intervals <= _MAX_THIRD_SEMITONES)
            bias -= is_third * (settings.stacked_third_penalty * is_stacked)[:, None]
        if xp.may_be_nonzero(settings.below_first_note_penalty):
            first_pitches = encoder.tables.notes[encoder.first_note_indices, PITCH] * has_notes
            bias -= (pitches < first_pitches[:, None]) * settings.below_first_note_penalty[:, None]
        kinds = xp.where(is_stacked, int(NoteKind.STACKED), xp.convert_to_int(has_notes))
        forced_pitches = tables.forced_pitches[self.measures, onsets, kinds][:, None]
        if xp.may_be_nonzero(forced_pitches):
            forcing_bias = xp.where(pitches == forced_pitches, 0.0, -np.inf)
            bias = xp.where(forced_pitches > 0, forcing_bias, bias)
        return bias
