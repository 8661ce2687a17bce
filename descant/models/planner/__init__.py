"""The planner: tempo, meter, line-up, form, chords and textures of a new piece."""
