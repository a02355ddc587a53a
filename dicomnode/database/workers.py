"""Heartbeats, by which a command can tell whether anything will act on the rows it writes."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from dicomnode.database.tables import Worker, now

BEAT_SECONDS = 5


def beat(session: Session, name: str) -> None:
    session.merge(Worker(name=name, seen_at=now()))


def sign_off(session: Session, name: str) -> None:
    session.execute(delete(Worker).where(Worker.name == name))


def any_alive(session: Session) -> bool:
    recently = now() - timedelta(seconds=4 * BEAT_SECONDS)
    return session.scalar(select(Worker.name).where(Worker.seen_at > recently).limit(1)) is not None
