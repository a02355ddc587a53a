"""Connections to SQLite and to PostgreSQL, on which a commit is on the disk when it returns."""

from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from ai_core.errors import ProductError
from dicomnode.files import make_private_folder

_SQLITE = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
_POSTGRESQL = (
    "client_encoding = 'UTF8'",
    "DateStyle = 'ISO'",
    "idle_in_transaction_session_timeout = '120s'",  # a lost host must not keep the writers' lock
    "lock_timeout = '150s'",
)
_NOTICE_A_LOST_SERVER = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}


def sqlite_engine(path: Path) -> Engine:
    """On a private file."""
    make_private_folder(path.parent)
    if not path.exists():  # closing a file drops this process's locks on it, so an existing one is left to SQLite
        path.touch(mode=0o600)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)
    return _on_connect(engine, [f"PRAGMA {each}" for each in _SQLITE])


def postgresql_engine(database_url: SecretStr) -> Engine:
    try:
        url = make_url(database_url.get_secret_value()).set(drivername="postgresql+psycopg")
    except ArgumentError, ValueError:
        raise ProductError("bad_settings", "database_url is not like postgresql://user@host:port/database.") from None
    url = url.set(query=_NOTICE_A_LOST_SERVER | dict(url.query))
    engine = create_engine(url, pool_pre_ping=True, max_overflow=-1, hide_parameters=True)
    return _on_connect(engine, [f"SET {each}" for each in _POSTGRESQL])


def _on_connect(engine: Engine, statements: list[str]) -> Engine:
    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()

    return engine
