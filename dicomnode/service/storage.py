"""Room in the data folder: the reserve, retention, and deleting cases."""

import logging
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Select, delete, select, update

from ai_core.errors import PassingFault
from dicomnode.database import audit
from dicomnode.database.engine import Database
from dicomnode.database.states import FINISHED, DeliveryState
from dicomnode.database.tables import Case, Delivery, Instance, Run, now
from dicomnode.files import make_private_folder
from dicomnode.logs import about
from dicomnode.service.layout import TRASH, case_folder, images_folder
from dicomnode.settings import Settings

log = logging.getLogger(__name__)

_CASES_AT_ONCE = 100


def check_free_space(settings: Settings, needed_bytes: int = 0) -> None:
    """The reserve lets the studies that were acknowledged be finished."""
    reserve = settings.min_free_gigabytes
    if shutil.disk_usage(settings.data_dir).free - needed_bytes < reserve * 1e9:
        raise PassingFault("disk_full", f"The node's disk is full, but for a reserve of {reserve:g} GB.")


def apply_retention(settings: Settings, database: Database) -> None:
    """Delete the received files of cases that are finished, and have had no new object for `keep_images_days`."""
    if settings.keep_images_days is not None:
        expired = _expired(timedelta(days=settings.keep_images_days))
        with database.read() as session:
            case_ids = [case.id for case in session.scalars(expired.limit(_CASES_AT_ONCE))]
        for case_id in case_ids:
            with database.write() as session:
                if not (case := session.scalar(expired.where(Case.id == case_id))):
                    continue
                session.execute(update(Instance).filter_by(case_id=case.id).values(kept=False))
                case.images_deleted_at = now()
                audit.record(session, audit.NODE, "images_deleted", case.id)
                session.flush()
                _discard(settings.data_dir, images_folder(case.study_instance_uid))
            log.info("images deleted", extra=about(case_id))
    make_private_folder(settings.data_dir / TRASH)  # so that it is the node's, whoever deletes a case first
    _empty_trash(settings.data_dir)


def delete_case(settings: Settings, database: Database, case_id: int, actor: str) -> None:
    """Its files and rows. The audit entries stay, and work that is under way comes to nothing."""
    with database.write() as session:
        if case := session.get(Case, case_id):
            audit.record(session, actor, "case_deleted", case.id, state=case.state)
            session.execute(delete(Case).filter_by(id=case.id))  # the database takes every row that belongs to it
            session.flush()
            _discard(settings.data_dir, case_folder(case.study_instance_uid))
    database.forget_deleted_rows()
    _empty_trash(settings.data_dir)


def _expired(age: timedelta) -> Select[Case]:
    before = now() - age
    recent = select(Instance.id).where(Instance.case_id == Case.id, Instance.received_at >= before)
    sending = select(Delivery.id).join(Run).where(Run.case_id == Case.id, Delivery.state == DeliveryState.PENDING)
    old = Case.state.in_(FINISHED), Case.images_deleted_at.is_(None), Case.last_image_at < before
    return select(Case).where(*old, ~recent.exists(), ~sending.exists()).order_by(Case.id)


def _discard(data_dir: Path, folder: str) -> None:
    """A rename is quick enough to do under the writers' lock, where no image of the case can be acknowledged."""
    make_private_folder(data_dir / TRASH)
    with suppress(FileNotFoundError):
        (data_dir / folder).rename(data_dir / TRASH / uuid4().hex)


def _empty_trash(data_dir: Path) -> None:
    for folder in (data_dir / TRASH).glob("*"):
        with suppress(FileNotFoundError):  # another process is at it too
            shutil.rmtree(folder)
