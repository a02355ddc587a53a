"""The tables. Every change here needs a migration under `migrations/versions`."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Enum,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from dicomnode.database.states import DeliveryState, State
from dicomnode.processing.outcome import Ending

_NO_ID_REUSE = {"sqlite_autoincrement": True}  # the audit trail and workflow ids name rows that may be deleted
_OWNED = "all, delete-orphan"


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no time zone, so every database holds plain UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _parent(table: str, index: bool = False) -> Mapped[int]:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=index)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        datetime: UtcTime,
        StrEnum: Enum(
            StrEnum, native_enum=False, length=16, values_callable=lambda kind: [each.value for each in kind]
        ),
    }


class Case(Base):
    """One study. `due_at` is when its quiet period ends, or when its run may next be tried."""

    __tablename__ = "cases"
    __table_args__ = (Index(None, "state", "due_at"), _NO_ID_REUSE)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_instance_uid: Mapped[str] = mapped_column(unique=True)
    accession_number: Mapped[str] = mapped_column(index=True)
    patient_id: Mapped[str] = mapped_column(index=True)
    patient_name: Mapped[str]
    study_date: Mapped[str]
    study_description: Mapped[str]
    state: Mapped[State]
    code: Mapped[str | None]  # with `reason`: why the case is in this state, where that needs saying
    reason: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    last_image_at: Mapped[datetime] = mapped_column(default=now)
    due_at: Mapped[datetime | None]
    images_deleted_at: Mapped[datetime | None]  # null while it has any received file

    series: Mapped[list[Series]] = relationship(cascade=_OWNED, order_by="Series.id")
    runs: Mapped[list[Run]] = relationship(back_populates="case", cascade=_OWNED, order_by="Run.number")
    reviews: Mapped[list[Review]] = relationship(cascade=_OWNED, order_by="Review.id")

    @property
    def open_run(self) -> Run | None:
        return next((run for run in self.runs if run.ending is None), None)

    @property
    def last_run(self) -> Run | None:
        """The latest that has ended."""
        return next((run for run in reversed(self.runs) if run.ending is not None), None)


class Series(Base):
    __tablename__ = "series"
    __table_args__ = (UniqueConstraint("case_id", "series_instance_uid"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = _parent("cases")
    series_instance_uid: Mapped[str]
    number: Mapped[int | None]
    modality: Mapped[str]
    description: Mapped[str]
    code: Mapped[str | None]  # "used", or why not; null until its present images have been looked at
    reason: Mapped[str | None]


class Instance(Base):
    __tablename__ = "instances"
    __table_args__ = (UniqueConstraint("case_id", "sop_instance_uid"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = _parent("cases")
    series_id: Mapped[int] = _parent("series", index=True)
    sop_instance_uid: Mapped[str]
    path: Mapped[str]  # of its latest version, below the data folder
    size_bytes: Mapped[int] = mapped_column(BigInteger)
    patient_digest: Mapped[str]
    received_at: Mapped[datetime] = mapped_column(default=now)
    kept: Mapped[bool] = mapped_column(default=True)  # the row outlives its file, to recognise the image if it returns


class Run(Base):
    """One analysis of a case. A case has at most one open run, whose `ending` is null."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("case_id", "number"), _NO_ID_REUSE)

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = _parent("cases")
    number: Mapped[int]
    requested_by: Mapped[str | None]  # null for an automatic run
    chosen_series: Mapped[str | None]  # by the operator: a Series Instance UID, and the id of a bundle
    chosen_model: Mapped[str | None]
    shadow: Mapped[bool] = mapped_column(default=False)  # it ended in shadow mode
    worker: Mapped[str | None]  # the last to take it up
    uid_seed: Mapped[str]
    attempt: Mapped[int] = mapped_column(default=1)  # only work that carries the present value may change the row
    failures: Mapped[int] = mapped_column(default=0)
    ending: Mapped[Ending | None]
    input_key: Mapped[str | None]
    tried_keys: Mapped[list[str]] = mapped_column(JSON, default=list)
    code: Mapped[str | None]
    reason: Mapped[str | None]
    category: Mapped[str | None] = mapped_column(index=True)
    cad_rads_text: Mapped[str | None]
    model_checksum: Mapped[str | None]
    device: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]

    case: Mapped[Case] = relationship(back_populates="runs")
    findings: Mapped[Findings | None] = relationship(cascade=_OWNED)
    objects: Mapped[list[ResultObject]] = relationship(cascade=_OWNED, order_by="ResultObject.id")
    deliveries: Mapped[list[Delivery]] = relationship(back_populates="run", cascade=_OWNED, order_by="Delivery.id")

    @property
    def content(self) -> dict[str, Any] | None:
        """Its findings.json, if it ended with a report."""
        return self.findings.content if self.findings else None


class Findings(Base):
    """A run's findings.json. It is large, so it stays out of the rows that listings read."""

    __tablename__ = "findings"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    content: Mapped[dict[str, Any]] = mapped_column(JSON)


class ResultObject(Base):
    __tablename__ = "result_objects"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = _parent("runs", index=True)
    series_instance_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    sop_class_uid: Mapped[str]
    path: Mapped[str]  # below the data folder


class Delivery(Base):
    """One run's objects on their way to one destination. Sending them again makes a new row."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "state", "due_at"), _NO_ID_REUSE)

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = _parent("runs", index=True)
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.PENDING)
    attempt: Mapped[int] = mapped_column(default=1)  # as for a run
    failures: Mapped[int] = mapped_column(default=0)
    code: Mapped[str | None]
    reason: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    due_at: Mapped[datetime | None] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]
    transaction_root: Mapped[str | None] = mapped_column(index=True)  # of its storage commitment requests' UIDs
    committed: Mapped[bool] = mapped_column(default=False)

    run: Mapped[Run] = relationship(back_populates="deliveries")
    receipts: Mapped[list[Receipt]] = relationship(cascade=_OWNED)


class Receipt(Base):
    """The destination's word that it stored one object."""

    __tablename__ = "receipts"

    delivery_id: Mapped[int] = mapped_column(ForeignKey("deliveries.id", ondelete="CASCADE"), primary_key=True)
    object_id: Mapped[int] = mapped_column(
        ForeignKey("result_objects.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    status: Mapped[int]  # success or a warning
    stored_at: Mapped[datetime] = mapped_column(default=now)


class Review(Base):
    """A reader's own grades. What the reader left open is null or missing."""

    __tablename__ = "reviews"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = _parent("cases", index=True)
    reader: Mapped[str]
    category: Mapped[int | None]  # 0 to 5
    segments: Mapped[dict[str, list[int]]] = mapped_column(JSON)  # by SCCT number: the lowest and highest percent
    agatston: Mapped[float | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class AuditEntry(Base):
    """It holds no patient data and no foreign key, so deleting a case leaves the chain whole."""

    __tablename__ = "audit_entries"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str]
    case_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str]  # JSON, kept as the text that was hashed
    digest: Mapped[str]  # over this entry and the digest before it


class AuditHead(Base):
    """One row: the end of the chain. Every writing transaction locks it first."""

    __tablename__ = "audit_head"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    number: Mapped[int]
    digest: Mapped[str]


class Worker(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]


class SharedValue(Base):
    """What every process of an installation must agree on."""

    __tablename__ = "shared_values"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[Any] = mapped_column(JSON)
