"""The taste package."""
