"""Run by Alembic."""

from alembic import context

from descant.store.schema import formats

context.configure(context.config.attributes["connection"], version_table=formats.name)
context.run_migrations()
