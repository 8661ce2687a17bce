"""The n-gram that the composer is compared with."""

import numpy as np
import pytest

from descant.evaluation.ngram_baseline import compute_witten_bell


def test_witten_bell_is_a_distribution_that_learns_its_context():
    values = np.arange(100) % 4
    actual = compute_witten_bell([np.roll(values, 1)], values, [np.full(5, 2)], np.arange(5), 5)
    assert actual.sum() == pytest.approx(1)
    assert actual[3] > 0.9
