"""The amend package."""
