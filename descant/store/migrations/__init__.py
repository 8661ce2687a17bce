"""Alembic migrations between store formats."""
