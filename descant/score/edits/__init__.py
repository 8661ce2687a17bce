"""Exact changes to a piece. Each returns a new one, and leaves all outside its scope as it was."""
