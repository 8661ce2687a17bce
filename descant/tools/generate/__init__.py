"""The music_generate tool: its arguments, and their conversion to a generation spec."""
