"""Taking in one object: first the file, then its row, and only then the answer to the sender."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from hashlib import sha256
from io import BytesIO
from typing import NamedTuple

from pydicom import Dataset
from sqlalchemy import Text, bindparam, insert, select, update
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from dicomnode.database import audit
from dicomnode.database.cases import advance, cancel_deliveries, queue_run
from dicomnode.database.engine import Database
from dicomnode.database.states import IN_ANALYSIS, Event, State
from dicomnode.database.tables import Case, Instance, Series, now
from dicomnode.files import sync_folder, unnamed_file, write_durably
from dicomnode.intake.attributes import text
from dicomnode.intake.instances import NOT_CT, is_ct, patient_identity, read_header, series_number
from dicomnode.logs import about
from dicomnode.service.layout import image_path, images_folder
from dicomnode.service.storage import check_free_space
from dicomnode.settings import Settings
from reporting import is_own_result

log = logging.getLogger(__name__)

_HELPERS = ThreadPoolExecutor(4)  # they hash while the receiving thread writes
_MAX_CHARACTERS = 256  # more than DICOM allows, and few enough for PostgreSQL's indexes
_HELD = ProductError("patient_changed", "Images were sent again with other patient data. Check them, then reprocess.")
_UIDS = "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"
_STUDY, _SERIES, _INSTANCE = (bindparam(keyword, type_=Text) for keyword in _UIDS)
_ARRIVING = (
    select(Series.case_id, Series.id.label("series_id"))
    .join(Case)
    .where(Case.study_instance_uid == _STUDY, Series.series_instance_uid == _SERIES, Case.state == State.RECEIVING)
    .where(Case.code.is_(None), Case.images_deleted_at.is_(None), Series.code.is_(None))
    .where(~select(Instance.id).filter_by(case_id=Case.id, sop_instance_uid=_INSTANCE).exists())
)
_ADD_INSTANCE, _UPDATE_CASE = insert(Instance), update(Case).where(Case.id == bindparam("case_id"))


class _File(NamedTuple):
    path: str
    size_bytes: int
    patient_digest: str
    received_at: datetime


class Inbox:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._data_dir, self._database = settings, settings.data_dir, database
        self._quiet = timedelta(seconds=settings.quiet_seconds)

    def receive(self, content: bytes, sender: str) -> None:
        header = read_header(BytesIO(content))
        if is_own_result(header):
            return
        study = text(header, "StudyInstanceUID")
        folder, naming = self._data_dir / images_folder(study), _HELPERS.submit(image_path, study, content)
        patient_digest = sha256(repr(patient_identity(header)).encode()).hexdigest()
        try:
            check_free_space(self._settings, len(content))
            with unnamed_file(folder, content) as partial:
                partial.replace(self._data_dir / naming.result())
            sync_folder(folder)
            with self._database.write() as session:
                file = _File(naming.result(), len(content), patient_digest, now())
                if not (self._data_dir / file.path).exists():  # the case was deleted meanwhile; under this lock none is
                    write_durably(self._data_dir / file.path, content)
                if not self._continues_series(session, header, file):
                    self._record(session, header, file, sender)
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

    def _continues_series(self, session: Session, header: Dataset, file: _File) -> bool:
        """Records the image if it is just one more of a series that is arriving. The ORM takes ten times as long."""
        connection, uids = session.connection(), {keyword: text(header, keyword) for keyword in _UIDS}
        if not is_ct(header) or not (ids := connection.execute(_ARRIVING, uids).first()):
            return False
        connection.execute(
            _ADD_INSTANCE, {**ids._mapping, **file._asdict(), "sop_instance_uid": uids["SOPInstanceUID"]}
        )
        times = {"last_image_at": file.received_at, "due_at": file.received_at + self._quiet}
        connection.execute(_UPDATE_CASE, {"case_id": ids.case_id, **times})
        return True

    def _record(self, session: Session, header: Dataset, file: _File, sender: str) -> None:
        case = self._case(session, header, sender)
        uid = text(header, "SOPInstanceUID")
        instance = session.scalar(select(Instance).filter_by(case_id=case.id, sop_instance_uid=uid))
        if instance and instance.path == file.path and instance.kept:
            return
        patient_changed = instance is not None and instance.patient_digest != file.patient_digest
        series = _series(session, case, header, sender)
        instance = instance or Instance(case_id=case.id, sop_instance_uid=uid)
        instance.path, instance.size_bytes, instance.patient_digest, instance.received_at = file
        instance.series_id, instance.kept, case.images_deleted_at = series.id, True, None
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
