"""Readers' own grades of cases."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from ai_core.evaluation.reads import Read, SegmentRead
from ai_core.findings.segments import Segment
from dicomnode.database import audit
from dicomnode.database.tables import Case, Review


def record_review(session: Session, case: Case, read: Read, reader: str) -> None:
    """Earlier reviews stay on record, but only the latest counts."""
    segments = {str(int(segment)): [grade.low, grade.high] for segment, grade in read.segments.items()}
    case.reviews.append(Review(reader=reader, category=read.category, segments=segments, agatston=read.agatston))
    audit.record(session, reader, "reviewed", case.id)


def latest_reads(session: Session) -> Iterator[tuple[Case, Read]]:
    """Of the cases whose latest review has a grade."""
    for case in session.scalars(
        select(Case).where(Case.reviews.any()).options(selectinload(Case.reviews)).order_by(Case.id)
    ):
        review = case.reviews[-1]
        segments = {Segment(int(number)): SegmentRead(low, high) for number, (low, high) in review.segments.items()}
        if review.category is not None or segments:
            yield case, Read(review.category, segments, review.agatston)
