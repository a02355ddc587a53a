"""Which of a case's received files are still there."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from ai_core.errors import ProductError
from dicomnode.database.tables import Case, Instance, Series

IMAGES_DELETED = ProductError(
    "images_deleted", "The images were deleted after keep_images_days. Get them back with `fetch`, then `reprocess`."
)


def image_paths(session: Session, case: Case) -> list[str]:
    """Below the data folder, in the order of arrival."""
    return list(session.scalars(select(Instance.path).filter_by(case_id=case.id, kept=True).order_by(Instance.id)))


def lacks_images(session: Session, case: Case, chosen_series: str | None = None) -> bool:
    """Whether a run now would see less than the latest report did, or only a part of the chosen series."""
    if case.images_deleted_at:
        return True
    gone = select(Series.series_instance_uid).join(Instance).where(Instance.case_id == case.id, ~Instance.kept)
    lacking = set(session.scalars(gone.distinct()))
    if not lacking or chosen_series:
        return chosen_series in lacking
    sources = [run.findings.content["source"] for run in case.runs if run.findings]
    source = sources[-1] if sources else {}
    return not lacking.isdisjoint(source.get(key) for key in ("series_instance_uid", "calcium_series_instance_uid"))
