"""Lyrics: syllables and their stresses, set to a melody as MIDI lyric events."""
