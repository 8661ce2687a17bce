"""Measures against real songs and published figures. Only commands import this package."""
