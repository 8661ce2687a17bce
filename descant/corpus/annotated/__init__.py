"""Readers of collections whose roles, chords or form are annotated, and need no estimation."""
