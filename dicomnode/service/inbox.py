"""Taking in one object: first the file, then its row, and only then the answer to the sender."""

import logging
from datetime import timedelta
from hashlib import sha256
from io import BytesIO

from pydicom import Dataset
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from dicomnode.database import audit
from dicomnode.database.cases import advance, cancel_deliveries, queue_run
from dicomnode.database.engine import Database
from dicomnode.database.states import IN_ANALYSIS, Event, State
from dicomnode.database.tables import Case, Instance, Series, now
from dicomnode.files import write_durably
from dicomnode.intake.attributes import text
from dicomnode.intake.instances import NOT_CT, is_ct, patient_identity, read_header, series_number
from dicomnode.logs import about
from dicomnode.service.layout import image_path
from dicomnode.service.storage import check_free_space
from dicomnode.settings import Settings
from reporting import is_own_result

log = logging.getLogger(__name__)

_MAX_CHARACTERS = 256  # more than DICOM allows, and few enough for PostgreSQL's indexes
_HELD = ProductError("patient_changed", "Images were sent again with other patient data. Check them, then reprocess.")


class Inbox:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._data_dir, self._database = settings, settings.data_dir, database
        self._quiet = timedelta(seconds=settings.quiet_seconds)

    def receive(self, content: bytes, sender: str) -> None:
        header = read_header(BytesIO(content))
        if is_own_result(header):
            return
        path = image_path(text(header, "StudyInstanceUID"), content)
        try:
            check_free_space(self._settings, len(content))
            write_durably(self._data_dir / path, content)
            with self._database.write() as session:
                if not (self._data_dir / path).exists():  # the case was deleted meanwhile; under this lock none is
                    write_durably(self._data_dir / path, content)
                self._record(session, header, path, len(content), sender)
        except OSError as error:
            raise PassingFault("storage_fault", f"Cannot write the file: {error.strerror}.") from error

    def restart_quiet_periods(self) -> None:
        """Silence while the node was down does not show that a study is complete."""
        due_at = now() + self._quiet
        with self._database.write() as session:
            session.execute(
                update(Case).where(Case.state == State.RECEIVING, Case.due_at < due_at).values(due_at=due_at)
            )

    def queue_quiet_cases(self) -> None:
        quiet = select(Case).where(Case.state == State.RECEIVING, Case.due_at <= now()).order_by(Case.due_at)
        with self._database.read() as session:
            if session.scalar(quiet.limit(1)) is None:
                return
        with self._database.write() as session:
            for case in session.scalars(quiet).all():
                queue_run(session, case)

    def _record(self, session: Session, header: Dataset, path: str, size_bytes: int, sender: str) -> None:
        case = self._case(session, header, sender)
        uid = text(header, "SOPInstanceUID")
        instance = session.scalar(select(Instance).filter_by(case_id=case.id, sop_instance_uid=uid))
        if instance and instance.path == path and instance.kept:
            return
        patient_digest = sha256(repr(patient_identity(header)).encode()).hexdigest()
        patient_changed = instance is not None and instance.patient_digest != patient_digest
        series = _series(session, case, header, sender)
        instance = instance or Instance(case_id=case.id, sop_instance_uid=uid)
        instance.series_id, instance.path, instance.size_bytes = series.id, path, size_bytes
        instance.patient_digest, instance.received_at = patient_digest, now()
        instance.kept, case.images_deleted_at = True, None
        session.add(instance)
        if not is_ct(header):
            return

        series.code = series.reason = None
        case.last_image_at = now()
        if case.state in IN_ANALYSIS and case.open_run:
            case.open_run.attempt += 1  # what is under way has not seen this image
        if patient_changed:
            _hold(session, case, header, sender)
        elif case.state is State.HELD:
            advance(session, case, Event.IMAGES_ARRIVED, actor=sender, why=_HELD)
        else:
            advance(session, case, Event.IMAGES_ARRIVED, actor=sender, due_at=now() + self._quiet)

    def _case(self, session: Session, header: Dataset, sender: str) -> Case:
        uid = text(header, "StudyInstanceUID")
        case = session.scalar(select(Case).filter_by(study_instance_uid=uid))
        if case is None:
            case = Case(study_instance_uid=uid, state=State.RECEIVING, due_at=now() + self._quiet)
            _copy_patient_and_study(header, case)
            session.add(case)
            session.flush()
            audit.record(session, sender, "case_opened", case.id)
            log.info("receiving from %s", sender, extra=about(case.id))
        return case


def _series(session: Session, case: Case, header: Dataset, sender: str) -> Series:
    uid = text(header, "SeriesInstanceUID")
    series = session.scalar(select(Series).filter_by(case_id=case.id, series_instance_uid=uid))
    if series is None:
        series = Series(case_id=case.id, series_instance_uid=uid, number=series_number(header))
        series.modality, series.description = text(header, "Modality"), text(header, "SeriesDescription")
        if not is_ct(header):
            series.code, series.reason = "not_ct", NOT_CT
        session.add(series)
        session.flush()
        audit.record(session, sender, "series_opened", case.id, series=series.number)
    return series


def _hold(session: Session, case: Case, header: Dataset, sender: str) -> None:
    """Results that have not left yet name the earlier patient, so they stay here."""
    if case.state is not State.HELD:
        log.warning("held", extra=about(case.id, _HELD.code))
    advance(session, case, Event.PATIENT_CHANGED, actor=sender, why=_HELD)
    cancel_deliveries(delivery for run in case.runs for delivery in run.deliveries)
    _copy_patient_and_study(header, case)


def _copy_patient_and_study(header: Dataset, case: Case) -> None:
    keywords = ("PatientID", "PatientName", "AccessionNumber", "StudyDate", "StudyDescription")
    values = (text(header, keyword)[:_MAX_CHARACTERS] for keyword in keywords)
    case.patient_id, case.patient_name, case.accession_number, case.study_date, case.study_description = values
