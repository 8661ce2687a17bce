"""Beat and downbeat tracking for recordings whose MIDI header does not follow the playing."""
