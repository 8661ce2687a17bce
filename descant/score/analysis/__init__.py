"""From notes to a parse graph: roles, chords, keys and form."""
