"""Corpus preparation and training. Only `descant train` imports this package."""
