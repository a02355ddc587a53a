"""Whether the files that were given are one study of one patient."""

from ai_core.errors import UnsuitableInput
from dicomnode.intake.attributes import text
from dicomnode.intake.instances import PATIENT_KEYWORDS, Study, is_ct, patient_identity
from dicomnode.intake.selection import Selection


def conflict_in(study: Study, selection: Selection) -> UnsuitableInput | None:
    """An empty attribute contradicts nothing. Of objects that are not CT, such as scanned forms, only the ID counts."""
    study_uids = {text(header, "StudyInstanceUID") for stack in selection.candidates for header in stack.headers}
    if len(study_uids) > 1:
        return UnsuitableInput("several_studies", f"{len(study_uids)} studies have thin CT slices: give one at a time.")
    seen: dict[str, str] = {}
    for header in (*(instance.header for instance in study.instances), *study.namesakes):
        if text(header, "StudyInstanceUID") not in study_uids:
            continue
        for keyword, value in zip(PATIENT_KEYWORDS, patient_identity(header), strict=True):
            if value and (is_ct(header) or keyword == "PatientID") and seen.setdefault(keyword, value) != value:
                return UnsuitableInput("patient_conflict", f"The study names different patients: {keyword} differs.")
    return None
