"""The nn package."""
