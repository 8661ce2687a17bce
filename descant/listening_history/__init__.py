"""The listening_history package."""
