"""Heartbeats: which of the processes that act on the tables are alive."""

from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from dicomnode.database import audit
from dicomnode.database.tables import Worker, now

SERVER = "node"  # the name of `serve`: the same after every restart, so that it resumes its work at once
_MISSED_BEATS = 4


class Heart:
    """Beats for one process, and strikes off the others once they have missed several of its beats.

    Counting beats compares no clocks, and blames nobody for the time in which the database was down.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._silences: Counter[tuple[str, datetime]] = Counter()

    def beat(self, session: Session) -> list[str]:
        """Returns the names of those struck off."""
        session.merge(Worker(name=self._name, seen_at=now()))
        others = session.execute(select(Worker.name, Worker.seen_at).where(Worker.name != self._name))
        self._silences = Counter({(name, at): self._silences[name, at] + 1 for name, at in others})
        lost = [name for (name, _), beats in self._silences.items() if beats > _MISSED_BEATS]
        for name in lost:
            sign_off(session, name)
            audit.record(session, audit.NODE, "worker_lost", worker=name)
        return lost


def sign_off(session: Session, name: str) -> None:
    session.execute(delete(Worker).where(Worker.name == name))


def signed_on(session: Session) -> list[str]:
    return list(session.scalars(select(Worker.name)))


def alive(session: Session, heartbeat_s: float) -> list[str]:
    """For a command, which cannot wait to count beats."""
    recently = now() - timedelta(seconds=_MISSED_BEATS * heartbeat_s)
    return list(session.scalars(select(Worker.name).where(Worker.seen_at > recently).order_by(Worker.name)))
