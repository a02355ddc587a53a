"""Bringing a database's schema up to date."""

from sqlalchemy import Connection, Engine, inspect

from ai_core.errors import ProductError

REVISION = "0003"  # the latest migration; naming it here spares every command the import of Alembic
_MIGRATION_LOCK = 0x43435441


def upgrade(engine: Engine, revision: str = REVISION) -> None:
    """All of it or nothing, one process at a time."""
    with engine.connect() as connection:
        if _revision(connection) == revision:
            return

    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the sqlite3 module would commit each CREATE on its own
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise ProductError("bad_settings", f"The database's encoding is {encoding}: names need UTF8.")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "dicomnode.database:migrations")
        try:
            command.upgrade(config, revision)
        except CommandError as error:
            message = "The database was written by a newer version of ccta-node."
            raise ProductError("database_too_new", message) from error


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
