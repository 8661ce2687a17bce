"""Short answers to questions about a piece, computed from its notes."""
