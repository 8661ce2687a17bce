"""Whether a piece has the defining pattern of its style."""
