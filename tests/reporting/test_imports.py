import subprocess
import sys

import pytest

import reporting
from tests.support.serving import REPOSITORY


@pytest.mark.parametrize(("name", "loaded"), [("ResultOptions", []), ("is_own_result", ["pydicom"])])
def test_what_the_settings_and_the_listener_need_loads_no_slow_library(name, loaded):
    program = f"import sys; from reporting import {name}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY, text=True).split()
    assert [each for each in ("highdicom", "numba", "pydicom", "scipy") if each in modules] == loaded


def test_every_public_name_is_there_and_no_other():
    assert [getattr(reporting, name).__name__ for name in reporting.__all__] == reporting.__all__
    assert not hasattr(reporting, "build_result")
