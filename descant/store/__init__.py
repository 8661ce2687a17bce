"""Persistent pieces, versions, conversations and tastes."""

from descant.store.store import Store

__all__ = ["Store"]
