"""The audit trail: who did what to which case, each entry sealed with a hash of the one before."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256

from sqlalchemy import select
from sqlalchemy.orm import Session

from ai_core.errors import ProductError
from dicomnode.database.tables import AuditEntry, AuditHead, now

NODE = "node"  # the actor of what happens by itself
SEALED = ("number", "at", "actor", "action", "case_id", "detail")
Detail = str | int | None


@dataclass(frozen=True)
class ChainEnd:
    entries: int
    digest: str


def record(session: Session, actor: str, action: str, case_id: int | None = None, **detail: Detail) -> None:
    """Append an entry within a writing transaction. `detail` takes ids, counts and codes, never patient data."""
    head = session.get_one(AuditHead, 1)
    known = json.dumps({key: value for key, value in detail.items() if value is not None}, sort_keys=True)
    entry = AuditEntry(number=head.number + 1, at=now(), actor=actor, action=action, case_id=case_id, detail=known)
    entry.digest = _digest(entry, head.digest)
    head.number, head.digest = entry.number, entry.digest
    session.add(entry)


def verify(session: Session) -> ChainEnd:
    """Raises a ProductError that names the first entry that was changed or removed."""
    head = session.get_one(AuditHead, 1)
    sealed = select(AuditEntry).where(AuditEntry.number <= head.number).order_by(AuditEntry.number)
    end = _follow(session.scalars(sealed.execution_options(yield_per=1000)))
    if end.entries < head.number:
        raise _broken(f"entry {end.entries + 1} is missing")
    if end.digest != head.digest:
        raise _broken(f"entry {end.entries} is not the one that was written last")
    beyond = select(AuditEntry.number).where(AuditEntry.number > select(AuditHead.number).scalar_subquery())
    if number := session.scalar(beyond.limit(1)):
        raise _broken(f"entry {number} lies beyond the end of the chain")
    return end


def exported(session: Session) -> Iterator[dict[str, Detail]]:
    """Every entry exactly as it was hashed, so that the chain can be checked elsewhere."""
    for entry in session.scalars(select(AuditEntry).order_by(AuditEntry.number).execution_options(yield_per=1000)):
        yield _sealed(entry) | {"digest": entry.digest}


def _follow(entries: Iterable[AuditEntry]) -> ChainEnd:
    end = ChainEnd(0, "")
    for entry in entries:
        if entry.number != end.entries + 1:
            raise _broken(f"entry {end.entries + 1} is missing")
        if entry.digest != _digest(entry, end.digest):
            raise _broken(f"entry {entry.number} was changed")
        end = ChainEnd(entry.number, entry.digest)
    return end


def _sealed(entry: AuditEntry) -> dict[str, Detail]:
    at = entry.at.isoformat(timespec="microseconds")
    return {name: at if name == "at" else getattr(entry, name) for name in SEALED}


def _digest(entry: AuditEntry, previous: str) -> str:
    return sha256(json.dumps([previous, *_sealed(entry).values()]).encode()).hexdigest()


def _broken(problem: str) -> ProductError:
    return ProductError("audit_broken", f"The audit trail is broken: {problem}.")
