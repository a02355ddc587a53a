import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydicom import dcmread

from dicomnode.cli import main

# Workers take whole files. These start first, so that none is left running alone at the end.
_LONGEST_FIRST = (
    "tests/dicomnode/research/test_site.py",
    "tests/drills/",
    "tests/ai_core/test_training.py",
    "tests/ai_core/test_analyzer.py",
    "tests/dicomnode/test_real_scans.py",
    "tests/dicomnode/service/",
    "tests/interop/",
    "tests/ai_core/",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have the most tests


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in _LONGEST_FIRST])


def _run_command(*arguments):
    out, err = StringIO(), StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", ["ccta-node", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
    return SimpleNamespace(status=ended.value.code, out=out.getvalue(), err=err.getvalue())


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process, which has its libraries loaded already."""
    return _run_command


@pytest.fixture(scope="session")
def simulated_study(tmp_path_factory):
    """An obstructive CCTA and its calcium scan, from the command `simulate`. All workers share it, so only read it."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "simulated-study"
    if not folder.exists():
        made = tmp_path_factory.mktemp("simulating")
        result = _run_command("simulate", "--out", made, "--seed", 2, "--category", 4, "--calcium-scan")
        assert result.status == 0, result.err
        with suppress(OSError):  # another worker was quicker
            made.rename(folder)
    return SimpleNamespace(
        folder=folder,
        truth=json.loads((folder / "truth.json").read_text()),
        ccta=[path for path in sorted(folder.glob("*.dcm")) if dcmread(path).SeriesNumber == 1],
    )


@pytest.fixture(scope="session")
def scans():
    """The folder of real CT scans, which are not part of the repository."""
    folder = os.environ.get("CCTA_TEST_SCANS")
    if not folder:
        pytest.skip("CCTA_TEST_SCANS does not name the folder of real scans")
    if not Path(folder).is_dir():
        pytest.fail(f"CCTA_TEST_SCANS is {folder!r}, which is not a folder")
    return Path(folder).resolve()
