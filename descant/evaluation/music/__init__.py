"""The music package."""
