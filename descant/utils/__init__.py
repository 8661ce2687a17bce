"""The utils package."""
