"""The performance package."""
