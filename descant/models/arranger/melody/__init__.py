"""Melodic lines: their phrase plans, the search for their pitches, and their finishing."""
