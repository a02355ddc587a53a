"""Writing private files that survive a crash or a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp


def write_durably(path: Path, content: bytes) -> None:
    """On return the whole file is on the disk under its name; until then that name is left as it was."""
    with unnamed_file(path.parent, content) as partial:
        partial.replace(path)
    sync_folder(path.parent)


@contextmanager
def unnamed_file(folder: Path, content: bytes) -> Iterator[Path]:
    """It is on the disk, for the caller to rename. After an error it is removed."""
    make_private_folder(folder)
    descriptor, name = mkstemp(".partial", dir=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise


def make_private_folder(path: Path) -> None:
    if not path.is_dir():
        make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    if os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
