"""The composer writes the notes of a plan, one voice and one section to a sequence."""
