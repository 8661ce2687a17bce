"""Training examples for the planner: real songs as sequences of its fields and their values."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.random import Generator

from descant.errors import DescantError
from descant.models.composer.segment import DRUMS
from descant.models.planner import tokens as planner_tokens
from descant.models.planner.tokens import HOLD_CHORD, PlannerQuery, TokenHistory
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import QuantizedScore, Voice
from descant.score.piece import IntArray
from descant.training.dataset import ConditionSampler, TrainingBatch, compute_song_weights

_MAX_VOICES, _MAX_SECTIONS, _MAX_THEMES = 8, 12, 4
_MIN_SECTION_MEASURES = 4
#: A voice is in the lineup if it has notes in this fraction of the measures.
_MIN_PRESENCE = 0.2
#: A section with more chromatic chords than this fraction is in another key.
_MAX_CHROMATIC_FRACTION = 0.7


def _select_main_voices(score: QuantizedScore) -> list[Voice]:
    def compute_presence(voice: Voice) -> float:
        return len(np.unique(voice.notes[:, score_layout.MEASURE])) / len(score.measure_steps)

    voices = [voice for voice in score.voices if compute_presence(voice) >= _MIN_PRESENCE]
    voices.sort(key=lambda voice: (min(voice.role, DRUMS + 1), -compute_presence(voice)))
    return sorted(voices[:_MAX_VOICES], key=lambda voice: voice.role)


def _encode_meter(score: QuantizedScore) -> int:
    bar_steps = np.add.reduceat(score.measure_steps, np.flatnonzero(score.beat_groups == 0))
    beats = float(np.median(bar_steps)) / score_layout.STEPS_PER_BEAT
    return planner_tokens.encode_meter(beats, score_layout.FEELS[score.feel] == "compound")


def _is_in_key(chords: IntArray) -> bool:
    """Return whether `chords` are all in the planner's vocabulary, and mostly in the key."""
    chromatic_fraction = np.mean(score_layout.CHROMATIC_TONE_COUNTS[chords] > 0)
    return bool((chords < HOLD_CHORD).all() and chromatic_fraction <= _MAX_CHROMATIC_FRACTION)


def encode_plan(score: QuantizedScore, rng: Generator) -> Iterator[tuple[PlannerQuery, int]]:
    """Yield each field of `score`'s plan with its value. `rng` selects the themes."""
    mode, voices, bounds = int(score.is_minor), _select_main_voices(score), score.section_bounds
    yield PlannerQuery("minor"), mode
    yield PlannerQuery("meter", mode), _encode_meter(score)
    yield PlannerQuery("feel", mode), score.feel
    yield PlannerQuery("tempo", mode), score_layout.bucketize(score.tempo, score_layout.TEMPO_EDGES)
    for voice in voices:
        yield PlannerQuery("role", mode), voice.role
        yield PlannerQuery("program", mode, voice.role), voice.program
    yield PlannerQuery("role", mode), planner_tokens.END_OF_VOICES
    long_sections = np.flatnonzero(np.diff(bounds) >= _MIN_SECTION_MEASURES)
    for name in score.section_names[long_sections][:_MAX_SECTIONS]:
        yield PlannerQuery("section", mode), name
    yield PlannerQuery("section", mode), planner_tokens.END_OF_SECTIONS

    shuffled = rng.permutation(long_sections)
    themes = shuffled[np.unique(score.section_letters[shuffled], return_index=True)[1]]
    for index in sorted(rng.permutation(themes)[:_MAX_THEMES]):
        name = score.section_names[index]
        half_measure_chords = score.chords[bounds[index] : bounds[index + 1], ::2]
        chords = half_measure_chords[: planner_tokens.MAX_THEME_MEASURES].ravel()
        if not _is_in_key(chords):
            continue
        for position, chord in enumerate(chords):
            query = PlannerQuery(
                "chord", mode, section=name, position=position, remaining=len(chords) - position
            )
            is_held = position % 2 == 1 and chord == chords[position - 1]
            yield query, HOLD_CHORD if is_held else int(chord)
        for voice in voices:
            for field, column in planner_tokens.TEXTURE_COLUMNS.items():
                query = PlannerQuery(field, mode, voice.role, voice.program, name)
                yield query, voice.texture[index, column]
                if not voice.texture[index, score_layout.DENSITY]:
                    break


def sample_batches(
    scores: Sequence[QuantizedScore], rng: Generator, window_size: int, batch_events: int
) -> Iterator[TrainingBatch]:
    """Yield batches of about `batch_events` tokens, from the complete arrangements in `scores`."""
    scores = [
        score
        for score in scores
        if not score.is_fragment and any(voice.role != DRUMS for voice in score.voices)
    ]
    if not scores:
        raise DescantError(
            "The corpus has only lead sheets, clips or drums; a planner needs songs."
        )
    weights, conditions = compute_song_weights(scores), ConditionSampler()
    row_count = max(batch_events // window_size, 1)
    while True:
        inputs = np.zeros((row_count, window_size, len(planner_tokens.INPUT_SIZES)), np.int64)
        targets = np.full((row_count, window_size, 1), -1)
        indices = rng.choice(len(scores), row_count, p=weights / weights.sum())
        for row, index in enumerate(indices):
            history = TokenHistory()
            plan = islice(encode_plan(scores[index], rng), window_size)
            for step, (query, value) in enumerate(plan):
                inputs[row, step] = history.build_inputs(query)
                history.append_value(query, value)
                targets[row, step] = history.previous_token
        tags, taste = zip(
            *(conditions.sample(scores[index], rng) for index in indices), strict=True
        )
        yield TrainingBatch(
            inputs, np.array(tags, np.float32), np.array(taste, np.float32), targets
        )
