"""Where files lie below the data folder. Names are hashes and counters, never values that a sender chose."""

from hashlib import sha256


def image_path(study_instance_uid: str, content: bytes) -> str:
    """Named after the content, so a file never changes under a running analysis and no version is overwritten."""
    return f"{_case_folder(study_instance_uid)}/images/{_name(content)}.dcm"


def result_path(study_instance_uid: str, run_number: int, object_number: int) -> str:
    return f"{_case_folder(study_instance_uid)}/run-{run_number}/result-{object_number:02}.dcm"


def _case_folder(study_instance_uid: str) -> str:
    return f"cases/{_name(study_instance_uid.encode())}"


def _name(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]
