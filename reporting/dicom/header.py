"""The attributes that every result carries: the source's patient and study, and the product's series and equipment."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pydicom.valuerep import DT, PersonName

from ai_core.errors import UnsuitableInput
from ai_core.findings.model import ModelInfo
from reporting import wording
from reporting.dicom.identity import PRODUCT, derived_uid, device_uid, software_version
from reporting.run import RunInfo

# Type 2: present in every object, and empty where the source lacks them.
_ALWAYS_PRESENT = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
# Outside the patient and study modules, but needed to read their values.
_CONTEXT = ("SpecificCharacterSet", "TimezoneOffsetFromUTC")
_LAST_STUDY_GROUP = 0x0040  # no patient or study attribute has a later tag


class Series(Enum):
    """The series number and the description of each kind of result. Hanging protocols match on them: keep them."""

    PAGES = 9001, "CAD-RADS pages"
    TEXT_REPORT = 9002, "CAD-RADS report"
    MEASUREMENTS = 9003, "CAD-RADS measurements"
    PDF = 9004, "CAD-RADS PDF"
    SEGMENTATION = 9005, "coronary lumen"
    NOT_ANALYSED = 9009, "CCTA not analysed"

    def __init__(self, number: int, description: str) -> None:
        self.number = number
        self.description = description


@dataclass(frozen=True)
class Header:
    """Gives one run's objects their common attributes. `model` is None when nothing was analysed.

    highdicom refuses much that real sources hold, such as sex U or a missing accession number. So it builds each
    object for a blank patient, from `arguments` and `blank_reference`, and `finish` then copies the real values in.
    """

    source: Dataset
    run: RunInfo
    model: ModelInfo | None

    def __post_init__(self) -> None:
        if not self.source.get("StudyInstanceUID"):
            raise UnsuitableInput("missing_attribute", "The source has no StudyInstanceUID to file a result under.")

    def uid(self, *purpose: str) -> str:
        return derived_uid(self.run.uid_seed, *purpose)

    @property
    def created(self) -> datetime:
        """The run's time on the clock that the source's dates and times use."""
        try:
            zone = datetime.strptime(str(self._donor.get("TimezoneOffsetFromUTC")), "%z").tzinfo
        except ValueError:
            zone = None
        return self.run.created.astimezone(zone).replace(tzinfo=None, microsecond=0)

    @property
    def comments(self) -> str:
        """The notices and what the run replaces, for an object that has no content tree to hold them."""
        return " ".join([*wording.notices(self.model), wording.run_notice(self.run)]).strip()

    def arguments(self, series: Series, instance_number: int = 1) -> dict[str, Any]:
        """The keyword arguments that highdicom's object constructors have in common."""
        prefix = "RESEARCH AI" if wording.is_research(self.model) else "AI"
        suffix = f" (run {self.run.number})" if self.run.number > 1 else ""
        created = self.created
        return {
            "series_instance_uid": self.uid(series.name),
            "series_number": series.number,
            "series_description": f"{prefix} {series.description}{suffix}",
            "sop_instance_uid": self.uid(series.name, str(instance_number)),
            "instance_number": instance_number,
            "manufacturer": PRODUCT,
            "manufacturer_model_name": PRODUCT,
            "software_versions": software_version(self.model),
            "contributing_equipment": [self._equipment()],
            "series_date": created.date(),
            "series_time": created.time(),
            "content_date": created.date(),
            "content_time": created.time(),
            "transfer_syntax_uid": ExplicitVRLittleEndian,
        }

    @cached_property
    def _donor(self) -> Dataset:
        """The source's attributes, with a damaged one taken as missing."""
        donor = Dataset({tag: element for tag, element in self.source.items() if tag.group <= _LAST_STUDY_GROUP})
        for tag in list(donor.keys()):
            try:
                list(Dataset({tag: donor[tag]}).iterall())
            except Exception:  # pydicom parses lazily, and damaged bytes raise errors of many types
                del donor[tag]
        # highdicom picks the modules to copy by SOP class; a refused source may be of a class it does not know.
        donor.add_new("SOPClassUID", "UI", CTImageStorage)
        return donor

    def finish(self, result: hd.SOPClass) -> Dataset:
        """Put the source's patient and study into `result` unchanged, and take the wall clock out of it."""
        donor = self._donor
        donor.add_new("SOPInstanceUID", "UI", result.SOPInstanceUID)
        result.copy_patient_and_study_information(donor)
        result.update({donor[keyword].tag: donor[keyword] for keyword in _CONTEXT if donor.get(keyword)})
        for element in result:
            if element is donor.get_item(element.tag):  # so that editing a result never edits the source
                result.add(self._copy(element))
        result.InstanceCreationDate, result.InstanceCreationTime = result.ContentDate, result.ContentTime
        for equipment in result.ContributingEquipmentSequence:
            if "ContributionDateTime" in equipment:
                equipment.ContributionDateTime = DT(f"{self.created:%Y%m%d%H%M%S}")
        result.DeviceUID = device_uid(self.model)
        return result

    def _copy(self, element: DataElement) -> DataElement:
        """A name keeps its very bytes, which pydicom would otherwise normalise; some archives compare them."""
        as_read = self.source.get_item(element.tag)
        if element.VR == "PN" and element.VM == 1 and isinstance(as_read, RawDataElement) and as_read.value:
            encodings = convert_encodings(self.source.get("SpecificCharacterSet"))
            name = PersonName(as_read.value.rstrip(b"\0 "), encodings).decode()
            return DataElement(element.tag, "PN", name, already_converted=True)
        return deepcopy(element)

    def _equipment(self) -> hd.ContributingEquipment:
        equipment = hd.ContributingEquipment(
            purpose_of_reference=codes.DCM.ProcessingEquipment,
            manufacturer=PRODUCT,
            manufacturer_model_name=PRODUCT,
            software_versions=software_version(self.model),
        )
        equipment.DeviceUID = device_uid(self.model)
        return equipment


def blank_reference(study_uid: str, series_uid: str, sop_uid: str, sop_class_uid: str) -> Dataset:
    """An instance's UIDs with an empty patient and study, as highdicom takes evidence and predecessors."""
    reference = Dataset()
    reference.StudyInstanceUID, reference.SeriesInstanceUID = study_uid, series_uid
    reference.SOPInstanceUID, reference.SOPClassUID = sop_uid, sop_class_uid
    for keyword in _ALWAYS_PRESENT:
        setattr(reference, keyword, None)
    return reference
