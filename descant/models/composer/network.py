"""One transformer step per event, then small heads in turn: action, pitch, length, velocity."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from descant.models.composer import event_encoder
from descant.models.composer.event_encoder import ACTION_COUNT, COLUMNS, END, LOOKBACK_COUNT
from descant.models.composer.segment import ONSET_MASKS
from descant.models.nn.config import TransformerConfig
from descant.models.nn.sampling import gather_log_probs, sample_tokens
from descant.models.nn.transformer import (
    MASKED_LOGIT,
    Conditioning,
    FeedForward,
    PastKeyValues,
    SummedEmbedding,
    Transformer,
    normalize_rms,
)
from descant.models.representation import quantized_score as score_layout

HEADS = ("action", "pitch", "length", "velocity", "pedal")
_MAX_INTERVAL = 25  # semitones; larger intervals share a class
_LENGTH_TEMPERATURE, _VELOCITY_TEMPERATURE, _PEDAL_TEMPERATURE = 0.95, 0.95, 0.7
_SET_INPUT_SCALE = 0.5


def _get_column_slice(first_name: str, count: int) -> slice:
    return slice(COLUMNS[first_name], COLUMNS[first_name] + count)


def _get_column(x: Tensor, name: str) -> Tensor:
    return x[:, _get_column_slice(name, 1)]


def _get_lookback_columns(x: Tensor, name: str) -> Tensor:
    return x[:, event_encoder.LOOKBACK_COLUMNS[name]]


def _build_powers_of_two(count: int, like: Tensor) -> Tensor:
    return 2 ** torch.arange(count, device=like.device)


def _unpack_bits(values: Tensor, count: int) -> Tensor:
    return (values[..., None] & _build_powers_of_two(count, values) > 0).float()


def _add_pointer_bonuses(logits: Tensor, indices: Tensor, bonuses: Tensor) -> Tensor:
    """Add `bonuses` to `logits` at `indices`. An index past the last logit adds nothing."""
    size = logits.shape[-1]
    return logits.scatter_add(-1, indices.clamp(0, size - 1), bonuses * (indices < size))


class OutputHead(nn.Module):
    """Several groups of outputs from one state."""

    def __init__(self, width: int, *sizes: int) -> None:
        super().__init__()
        self.sizes = sizes
        self.readout = nn.Linear(width, sum(sizes))
        nn.init.zeros_(self.readout.weight)

    def forward(self, state: Tensor) -> Sequence[Tensor]:
        return torch.split(self.readout(normalize_rms(state)).float(), list(self.sizes), -1)


class Composer(nn.Module):
    """Inputs `x` are rows of `event_encoder.COLUMNS`. The `predict_` methods take [events, ...]."""

    def __init__(self, config: TransformerConfig, tags: Sequence[str]) -> None:
        super().__init__()
        width = config.width
        self.config, self.tags = config, tuple(tags)
        self.step_inputs = SummedEmbedding([*event_encoder.STEP_INPUTS.values()], width)
        self.step_sets = nn.Linear(
            len(ONSET_MASKS) * score_layout.MAX_MEASURE_STEPS + 3 * 12, width, bias=False
        )
        self.conditioning = Conditioning(len(tags), score_layout.TASTE_SIZE, width)
        self.transformer = Transformer(config)
        self.action_head = OutputHead(
            width,
            ACTION_COUNT,
            score_layout.MAX_MEASURE_STEPS + 1,
            len(ONSET_MASKS),
            LOOKBACK_COUNT + 1,
        )
        self.note_inputs = SummedEmbedding([*event_encoder.NOTE_INPUTS.values()], width)
        self.note_sets = nn.Linear(3 * 12, width, bias=False)
        self.note_layers = nn.Sequential(FeedForward(width, 2 * width), FeedForward(width, width))
        self.pitch_head = OutputHead(
            width, 128, 2 * _MAX_INTERVAL + 1, 2 * _MAX_INTERVAL + 1, 12, 12, 4, 4 * LOOKBACK_COUNT
        )
        self.pitch_inputs = SummedEmbedding(
            [128, 8, 2**LOOKBACK_COUNT, 2 * _MAX_INTERVAL + 1], width
        )
        self.pitch_layer = FeedForward(width, width)
        self.length_head = OutputHead(
            width, len(score_layout.LENGTH_CLASS_STEPS), LOOKBACK_COUNT + 1
        )
        self.length_inputs = SummedEmbedding([len(score_layout.LENGTH_CLASS_STEPS)], width)
        self.length_layer = FeedForward(width, width // 2)
        self.velocity_head = OutputHead(
            width, score_layout.VELOCITY_CLASS_COUNT, LOOKBACK_COUNT + 1, 2
        )

    def forward(
        self, x: Tensor, tags: Tensor, taste: Tensor, past: PastKeyValues | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the state before each event of `x` [batch, events, columns], and the new cache."""
        onset_masks = _unpack_bits(
            x[..., _get_column_slice(ONSET_MASKS[0], len(ONSET_MASKS))],
            score_layout.MAX_MEASURE_STEPS,
        ).flatten(-2)
        chords = _unpack_bits(x[..., _get_column_slice("chord 1", 3)], 12).flatten(-2)
        inputs = self.step_inputs(x[..., : len(event_encoder.STEP_INPUTS)]) + self.conditioning(
            tags, taste
        )
        inputs = inputs + _SET_INPUT_SCALE * self.step_sets(torch.cat([onset_masks, chords], -1))
        state, new_keys_values = self.transformer(
            inputs, x[..., COLUMNS["time"]] / score_layout.STEPS_PER_BEAT, past
        )
        return state, new_keys_values

    def next_action(
        self,
        x: Tensor,
        tags: Tensor,
        taste: Tensor,
        bias: Tensor,
        temperature: Tensor,
        uniform_noise: Tensor,
        cache_lengths: Tensor,
        *layers: Tensor,
    ) -> tuple[Tensor, ...]:
        """Sample the last step's action.

        Return it, its log probability, the state, and keys and values.
        """
        states, new_keys_values = self(x, tags, taste, PastKeyValues(cache_lengths, layers))
        logits = self.predict_action(states[:, -1], x[:, -1])
        action = sample_tokens(logits + bias, temperature, uniform_noise)
        return action, gather_log_probs(logits, action), states[:, -1], *new_keys_values

    def next_note(
        self, x: Tensor, state: Tensor, bias: Tensor, temperature: Tensor, uniform_noise: Tensor
    ) -> tuple[Tensor, ...]:
        """Sample a note's pitch, length, velocity and pedal.

        Also return the pitch's log probability.
        """
        state, pitch_logits = self.predict_pitch(state, x)
        pitch = sample_tokens(pitch_logits + bias, temperature, uniform_noise[:, :1])
        state, length_logits = self.predict_length(state, x, pitch)
        length = sample_tokens(length_logits, _LENGTH_TEMPERATURE, uniform_noise[:, 1:2])
        velocity_logits, pedal_logits = self.predict_velocity(state, x, length)
        velocity = sample_tokens(velocity_logits, _VELOCITY_TEMPERATURE, uniform_noise[:, 2:3])
        pedal = sample_tokens(pedal_logits, _PEDAL_TEMPERATURE, uniform_noise[:, 3:])
        return torch.cat([pitch, length, velocity, pedal], 1), gather_log_probs(pitch_logits, pitch)

    def predict_action(self, state: Tensor, x: Tensor) -> Tensor:
        """Return the logits [events, `ACTION_COUNT`], with impossible actions masked."""
        logits, gap_logits, mask_weights, bonuses = self.action_head(state)
        cursor, onsets = _get_column(x, "cursor"), torch.arange(END, device=x.device)
        onset_masks = _unpack_bits(x[:, _get_column_slice(ONSET_MASKS[0], len(ONSET_MASKS))], END)
        onset_logits = gap_logits.gather(1, (onsets - cursor).clamp(0)) + (
            mask_weights[..., None] * onset_masks
        ).sum(1)
        logits = logits + F.pad(onset_logits, (0, ACTION_COUNT - END))
        pointer_indices = torch.cat(
            [_get_lookback_columns(x, "onset"), _get_column(x, "release") - 1], 1
        )
        logits = _add_pointer_bonuses(
            logits,
            pointer_indices.where((pointer_indices >= 0) & (pointer_indices <= END), ACTION_COUNT),
            bonuses,
        )
        earliest_onset = cursor + (_get_column(x, "rank") == score_layout.MAX_NOTES_PER_ONSET)
        is_allowed = [
            (onsets >= earliest_onset) & (onsets < _get_column(x, "measure steps")),
            cursor < END,
            _unpack_bits(x[:, COLUMNS["repeats"]], ACTION_COUNT - END - 1).bool() & (cursor < 0),
        ]
        return logits.masked_fill(~torch.cat(is_allowed, 1), MASKED_LOGIT)

    def predict_pitch(self, state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the state once the onset is known, and the logits of the 128 pitches."""
        sets = _unpack_bits(x[:, _get_column_slice("chord tones", 3)], 12)
        state = state + self.note_inputs(
            x[:, _get_column_slice("onset", len(event_encoder.NOTE_INPUTS))]
        )
        state = self.note_layers(state + self.note_sets(sets.flatten(1)))
        logits, leap_logits, melody_logits, class_logits, degree_logits, set_weights, bonuses = (
            self.pitch_head(state)
        )
        pitches = torch.arange(128, device=x.device)
        semitone_clashes = (sets[:, 2].roll(1, -1) + sets[:, 2].roll(-1, -1))[:, None]
        class_logits = class_logits + (
            set_weights[..., None] * torch.cat([sets, semitone_clashes], 1)
        ).sum(1)
        class_logits = class_logits + degree_logits.gather(
            1, (pitches[:12] - _get_column(x, "root")) % 12
        )
        logits = logits + class_logits.repeat(1, 11)[:, :128]
        for table, anchor in ((leap_logits, "previous"), (melody_logits, "melody")):
            interval = (pitches - _get_column(x, anchor)).clamp(-_MAX_INTERVAL, _MAX_INTERVAL)
            logits = logits + table.gather(1, interval + _MAX_INTERVAL)
        logits = _add_pointer_bonuses(
            logits, x[:, _get_column_slice("lookback 0 same", 4 * LOOKBACK_COUNT)], bonuses
        )
        return state, logits.masked_fill(pitches <= _get_column(x, "floor"), MASKED_LOGIT)

    def predict_length(self, state: Tensor, x: Tensor, pitch: Tensor) -> tuple[Tensor, Tensor]:
        """Return the state once `pitch` [events, 1] is known, and the logits of the lengths."""
        is_in_set = (
            x[:, _get_column_slice("chord tones", 3)] & _build_powers_of_two(12, x)[pitch % 12] > 0
        )
        sets = (is_in_set * _build_powers_of_two(3, x)).sum(1, keepdim=True)
        lookback_matches = (
            (_get_lookback_columns(x, "same") == pitch) * _build_powers_of_two(LOOKBACK_COUNT, x)
        ).sum(1, keepdim=True)
        leap = (pitch - _get_column(x, "previous")).clamp(
            -_MAX_INTERVAL, _MAX_INTERVAL
        ) + _MAX_INTERVAL
        features = torch.cat([pitch, sets, lookback_matches, leap], 1)
        state = self.pitch_layer(state + self.pitch_inputs(features))
        logits, bonuses = self.length_head(state)
        pointer_indices = torch.cat(
            [_get_lookback_columns(x, "length"), _get_column(x, "length")], 1
        )
        return state, _add_pointer_bonuses(logits, pointer_indices, bonuses)

    def predict_velocity(self, state: Tensor, x: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the velocity and of the pedal."""
        state = self.length_layer(state + self.length_inputs(length))
        logits, bonuses, pedal = self.velocity_head(state)
        pointer_indices = torch.cat(
            [_get_lookback_columns(x, "velocity"), _get_column(x, "velocity")], 1
        )
        return _add_pointer_bonuses(logits, pointer_indices, bonuses), pedal

    def compute_losses(self, x: Tensor, tags: Tensor, taste: Tensor, events: Tensor) -> Tensor:
        """Compute the loss [events, `HEADS`] in nats. Padding has the action -1."""
        state = self(x, tags, taste)[0].flatten(0, 1)
        x, events = x.flatten(0, 1), events.flatten(0, 1)
        is_note = (events[:, :1] >= 0) & (events[:, :1] < END)
        note = events * is_note
        action = self.predict_action(state, x)
        state, pitch = self.predict_pitch(state, x)
        state, length = self.predict_length(state, x, note[:, 1:2])
        heads = (action, pitch, length, *self.predict_velocity(state, x, note[:, 2:3]))
        targets = torch.cat([events[:, :1], events[:, 1:].where(is_note, -1)], 1)
        return torch.stack(
            [
                F.cross_entropy(logits, targets[:, index], ignore_index=-1, reduction="none")
                for index, logits in enumerate(heads)
            ],
            1,
        )
