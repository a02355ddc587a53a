"""Moving a node's cases from SQLite to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import delete, func, insert, select, text
from sqlalchemy.orm import Session

from ai_core.errors import ProductError
from dicomnode.database import audit
from dicomnode.database.engine import SQLITE_FILE, Database
from dicomnode.database.tables import AuditHead, Base, Case, SharedValue

_ROWS_AT_ONCE = 500


def import_sqlite(data_dir: Path, url: SecretStr, actor: str) -> tuple[int, Path]:
    """In one transaction. Returns the number of cases, and the name under which the old file is set aside."""
    old = data_dir / SQLITE_FILE
    if not old.exists():
        raise ProductError("wrong_database", f"There is no {old} to import.")
    with (
        closing(Database(data_dir, paired=False)) as source,
        closing(Database(data_dir, url, paired=False)) as target,
        source.write() as rows,
        target.write() as session,
    ):
        if session.get_one(AuditHead, 1).number or session.scalar(select(SharedValue.name).limit(1)):
            raise ProductError("wrong_database", "The database at database_url is in use: give an empty one.")
        session.execute(delete(AuditHead))
        _copy(rows, session)
        session.expire_all()
        cases = session.scalars(select(func.count(Case.id))).one()
        audit.record(session, actor, "database_imported", cases=cases)
        target.pair(session)
    return cases, old.rename(old.with_suffix(".imported"))


def _copy(source: Session, target: Session) -> None:
    ever_used = {row.name: row.seq for row in source.execute(text("SELECT * FROM sqlite_sequence"))}  # deleted ids too
    for table in Base.metadata.sorted_tables:
        for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
            target.execute(insert(table), [dict(row) for row in rows])
        if (key := table.autoincrement_column) is not None:
            last = max(source.scalar(select(func.max(key))) or 0, ever_used.get(table.name, 0))
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), last + 1, False)))
