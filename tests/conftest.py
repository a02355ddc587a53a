import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def scans():
    """The folder of real CT scans, which are not part of the repository."""
    folder = os.environ.get("CCTA_TEST_SCANS")
    if not folder:
        pytest.skip("CCTA_TEST_SCANS does not name the folder of real scans")
    if not Path(folder).is_dir():
        pytest.fail(f"CCTA_TEST_SCANS is {folder!r}, which is not a folder")
    return Path(folder).resolve()
