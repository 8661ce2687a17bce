"""Training of the beat tracker in `descant.score.beats`."""
