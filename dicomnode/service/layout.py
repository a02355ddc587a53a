"""Where files lie below the data folder. Names are hashes and counters, never values that a sender chose."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from ai_core.errors import ProductError

TRASH = "trash"


def image_path(study_instance_uid: str, content: bytes) -> str:
    """Named after the content, so a file never changes under a running analysis and no version is overwritten."""
    return f"{images_folder(study_instance_uid)}/{_name(content)}.dcm"


def result_path(study_instance_uid: str, run_number: int, object_number: int) -> str:
    return f"{case_folder(study_instance_uid)}/run-{run_number}/result-{object_number:02}.dcm"


def images_folder(study_instance_uid: str) -> str:
    return f"{case_folder(study_instance_uid)}/images"


def case_folder(study_instance_uid: str) -> str:
    return f"cases/{_name(study_instance_uid.encode())}"


@contextmanager
def sole_server(data_dir: Path) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    try:
        lock = FileLock(data_dir / "serve.lock", mode=0o600).acquire(timeout=0)
    except Timeout:
        raise ProductError("already_serving", f"A node is already running on {data_dir}.") from None
    with lock:
        yield


def _name(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]
