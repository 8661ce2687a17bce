"""Mood tags estimated from notes."""

import numpy as np

from descant.models.representation.quantized_score import (
    MEASURE,
    ONSET,
    PITCH,
    STEPS_PER_BEAT,
    QuantizedScore,
)
from descant.score.piece import ROLES

# Arousal is 0 for a piece with these rates, and grows with each by its weight.
NEUTRAL_TEMPO = 112
NEUTRAL_ONSETS_PER_SECOND = 8
NEUTRAL_DRUM_HITS_PER_SECOND = 6
ONSET_RATE_WEIGHT = 0.4
DRUM_RATE_WEIGHT = 0.06
MAX_CALM_AROUSAL = -0.55
MAX_SAD_AROUSAL = -0.25
MIN_HAPPY_AROUSAL = 0.1
MIN_ENERGETIC_AROUSAL = 0.45
MAX_DARK_MEAN_PITCH = 56


def estimate_moods(score: QuantizedScore) -> dict[str, float]:
    """Estimate moods from arousal (tempo, note rate, drum rate) and valence (mode, register)."""
    seconds = score.measure_steps.sum() / STEPS_PER_BEAT * 60 / score.tempo
    drum_hit_count = sum(len(voice.notes) for voice in score.voices if ROLES[voice.role] == "drums")
    pitched = [
        voice.notes for voice in score.voices if ROLES[voice.role] != "drums" and len(voice.notes)
    ]
    if not pitched:
        return {}
    onset_count = sum(len(np.unique(notes[:, [MEASURE, ONSET]], axis=0)) for notes in pitched)
    drum_rate = min(drum_hit_count / seconds, 2 * NEUTRAL_DRUM_HITS_PER_SECOND)
    arousal = (
        np.log2(score.tempo / NEUTRAL_TEMPO)
        + ONSET_RATE_WEIGHT * np.log2(onset_count / seconds / NEUTRAL_ONSETS_PER_SECOND)
        + DRUM_RATE_WEIGHT * (drum_rate - NEUTRAL_DRUM_HITS_PER_SECOND)
    )
    is_low = np.concatenate(pitched)[:, PITCH].mean() < MAX_DARK_MEAN_PITCH
    moods = {
        "calm": arousal < MAX_CALM_AROUSAL,
        "energetic": arousal > MIN_ENERGETIC_AROUSAL,
        "happy": not score.is_minor and arousal > MIN_HAPPY_AROUSAL,
        "sad": score.is_minor and arousal < MAX_SAD_AROUSAL,
        "dark": score.is_minor and is_low,
    }
    return {mood: 1.0 for mood, is_present in moods.items() if is_present}
