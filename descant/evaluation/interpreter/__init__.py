"""The interpreter package."""
