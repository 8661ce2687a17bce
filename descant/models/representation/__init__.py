"""The representation package."""
