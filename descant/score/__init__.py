"""Pieces, MIDI, analysis, audio and pictures. Nothing here imports torch."""
