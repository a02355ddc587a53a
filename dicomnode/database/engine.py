"""Opening the database, bringing its schema up to date, and its two kinds of transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, update
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from ai_core.errors import ProductError
from dicomnode.database.tables import AuditHead
from dicomnode.files import make_private_folder


class Database:
    def __init__(self, data_dir: Path) -> None:
        self._writer = Lock()  # SQLite makes waiting writers sleep and poll; a lock lets this process's threads queue
        try:
            self.engine = sqlite_engine(data_dir / "cases.sqlite")
            _migrate(self.engine)
        except OSError as error:
            raise ProductError("storage_fault", f"Cannot use data_dir {data_dir}: {error.strerror}.") from error
        except DatabaseError as error:
            raise ProductError("storage_fault", f"Cannot open the database in {data_dir}: {error.orig}.") from error
        except CommandError as error:
            message = f"The database in {data_dir} was written by a newer version of ccta-node."
            raise ProductError("database_too_new", message) from error

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Writers take turns, in every process and on any database, so what one reads stays true until it commits."""
        with self._writer, Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.connection().execute(update(AuditHead).values(id=AuditHead.id))
            yield session

    def close(self) -> None:
        self.engine.dispose()


def sqlite_engine(path: Path) -> Engine:
    """An engine on a private file whose commits are on the disk when they return."""
    make_private_folder(path.parent)
    if not path.exists():  # closing a file drops this process's locks on it, so an existing one is left to SQLite
        path.touch(mode=0o600)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _migrate(engine: Engine) -> None:
    with engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the sqlite3 module would commit each CREATE on its own
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "dicomnode.database:migrations")
        command.upgrade(config, "head")
