"""Compilation of the clauses that change a piece to typed operations."""
