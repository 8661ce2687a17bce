"""Render pieces to audio."""
