"""Listeners and queries as nodes of a music community graph. Nothing here needs torch."""
