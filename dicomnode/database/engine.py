"""Opening the database that belongs to a data folder, and its two kinds of transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from uuid import uuid4

from pydantic import SecretStr
from sqlalchemy import update
from sqlalchemy.exc import DatabaseError, InterfaceError, InternalError, OperationalError
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from dicomnode.database import schema
from dicomnode.database.connections import postgresql_engine, sqlite_engine
from dicomnode.database.tables import AuditHead, SharedValue
from dicomnode.files import write_durably

SQLITE_FILE = "cases.sqlite"
_PAIRING_FILE, _PAIRING = "database-id", "database_id"
_TAKE_TURN = update(AuditHead).values(id=AuditHead.id)


class DatabaseFault(PassingFault):
    """The database is down, full or locked. No case is to blame."""


class Database:
    """SQLite in `data_dir`, unless `url` names a PostgreSQL database. With `paired` false, any will do."""

    def __init__(self, data_dir: Path, url: SecretStr | None = None, *, paired: bool = True) -> None:
        self._writer = Lock()  # SQLite makes waiting writers sleep and poll; a lock lets this process's threads queue
        self._data_dir, self._pairing_file = data_dir, data_dir / _PAIRING_FILE
        self._pairing: str | None = None
        try:
            if paired and url is None and self._pairing_file.exists():
                raise _mismatch(f"The cases of {data_dir} are in PostgreSQL, but database_url is not set.")
            self.engine = postgresql_engine(url) if url else sqlite_engine(data_dir / SQLITE_FILE)
            schema.upgrade(self.engine)
            if paired:
                self.check_pairing()
        except OSError as error:
            raise ProductError("storage_fault", f"Cannot use data_dir {data_dir}: {error.strerror}.") from error
        except DatabaseError as error:
            place = "at database_url" if url else f"in {data_dir}"
            raise DatabaseFault("storage_fault", f"Cannot open the database {place}: {_cause(error)}.") from error

    @contextmanager
    def read(self) -> Iterator[Session]:
        with _faults_named(), Session(self.engine) as session:
            if self.engine.name != "sqlite":  # a reader holds up nobody, and an export may wait for its pipe
                session.connection().exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Writers take turns, in every process and on any database, so what one reads stays true until it commits."""
        if self._pairing and not self._pairing_file.exists():
            raise DatabaseFault("wrong_database", "The data folder has gone. Is the storage mounted?")
        with self._writer, _faults_named(), Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.connection().execute(_TAKE_TURN)
            yield session

    def check_pairing(self) -> None:
        """A server's database and its folder share an id, so that a wrong or unmounted folder is noticed."""
        if self.engine.name == "sqlite":
            return
        with self.read() as session:
            known = session.get(SharedValue, _PAIRING)
        if known is None:
            if (self._data_dir / SQLITE_FILE).exists():
                raise _mismatch(f"The cases of {self._data_dir} are in SQLite: move them with `database import`.")
            if (self._data_dir / "cases").exists():
                raise _mismatch(f"{self._data_dir} holds cases, but the database at database_url is empty.")
            with self.write() as session:
                known = self.pair(session)
        if not self._pairing_file.exists() or self._pairing_file.read_text() != known.value:
            raise _mismatch(f"{self._data_dir} is not the data folder of this database. Is the storage mounted?")
        self._pairing = known.value

    def pair(self, session: Session) -> SharedValue:
        known = session.get(SharedValue, _PAIRING)
        if known is None:
            session.add(known := SharedValue(name=_PAIRING, value=uuid4().hex))
            write_durably(self._pairing_file, known.value.encode())
        return known

    def forget_deleted_rows(self) -> None:
        """SQLite overwrites them with zeros, but its write-ahead log may still hold copies."""
        if self.engine.name == "sqlite":
            with self.read() as session:
                session.connection().exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()


def _mismatch(message: str) -> ProductError:
    return ProductError("wrong_database", message)


def _cause(error: DatabaseError | InterfaceError) -> str:
    """Later lines may quote a row."""
    return str(error.orig).partition("\n")[0]


@contextmanager
def _faults_named() -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError, InternalError) as error:
        raise DatabaseFault("storage_fault", f"Cannot use the database: {_cause(error)}.") from error
