"""How the product names itself and its objects, and how it knows them again."""

from hashlib import sha256
from importlib.metadata import version
from uuid import UUID

from pydicom import Dataset
from pydicom.uid import UID

from ai_core.findings.model import ModelInfo

PRODUCT = "ccta-node"
VERSION = version(PRODUCT)

_UUID_ROOT = "2.25."


def derived_uid(*parts: str) -> UID:
    """A UID that depends only on `parts`: a version 8 UUID whose last 32 bits are a checksum of the rest."""
    return _signed(sha256("\0".join(parts).encode()).digest()[:12])


def device_uid(model: ModelInfo | None) -> UID:
    """The same on every installation, and new with each release or set of weights."""
    return derived_uid("device", software_version(model))


def software_version(model: ModelInfo | None) -> str:
    """One value, since an SR repeats it as text, where Orthanc's DICOMweb and OHIF would run several together."""
    return VERSION if model is None else f"{VERSION}, weights {model.checksum[:16]}"


def is_own_result(dataset: Dataset) -> bool:
    """Whether any installation of the product made this object.

    Either mark is enough, since a de-identifier replaces UIDs and a router may rewrite the equipment. A CT image is
    never a result, although the simulator's images name the product too.
    """
    if dataset.get("Modality") == "CT":
        return False
    equipment = [dataset, *(dataset.get("ContributingEquipmentSequence") or ())]
    named = any(item.get("Manufacturer") == item.get("ManufacturerModelName") == PRODUCT for item in equipment)
    return named or _is_signed(str(dataset.get("SOPInstanceUID")))


def _signed(head: bytes) -> UID:
    body = bytearray(head)
    body[6] = 0x80 | body[6] & 0x0F  # RFC 9562 version
    body[8] = 0x80 | body[8] & 0x3F  # and variant
    checksum = sha256(PRODUCT.encode() + body).digest()[:4]
    return UID(f"{_UUID_ROOT}{UUID(bytes=bytes(body) + checksum).int}")


def _is_signed(uid: str) -> bool:
    try:
        return uid == _signed(UUID(int=int(uid.removeprefix(_UUID_ROOT))).bytes[:12])
    except ValueError:
        return False
