"""Alembic's entry point. `Database` hands it the connection."""

from alembic import context

from dicomnode.database.tables import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
context.run_migrations()
