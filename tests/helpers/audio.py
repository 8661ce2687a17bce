"""Render and measure audio in tests."""

import mido
import numpy as np
import pyloudnorm

from descant.score.audio.mix import Mix
from descant.score.audio.synths import SAMPLE_RATE
from descant.score.midi import decode_midi
from tests.helpers.songs import build_midi_bytes


def build_piece(*tracks):
    return decode_midi(build_midi_bytes(*tracks))


def build_control(tick, controller, value, channel=0):
    message = mido.Message("control_change", channel=channel, control=controller, value=value)
    return [(tick, message)]


def render_piece(piece, *arguments, **options):
    return np.concatenate(list(Mix(piece, *arguments, **options).render_blocks()))


def slice_seconds(samples, start, end):
    return samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


def measure_lufs(samples):
    return pyloudnorm.Meter(SAMPLE_RATE).integrated_loudness(samples)


def find_peak_frequency(samples):
    return np.abs(np.fft.rfft(samples.sum(axis=1))).argmax() * SAMPLE_RATE / len(samples)
