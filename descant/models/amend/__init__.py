"""Changes that take a model: note-level moves by MusicAOG, and whole spans by the composer."""
