"""Tests that need other programs may skip on a developer's machine, but never in CI."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(f"not on the PATH: {', '.join(missing)}")


def dcmtk(program):
    """pynetdicom installs programs of the same names beside Python."""
    folders = [each for each in os.get_exec_path() if Path(each) != Path(sys.executable).parent]
    return shutil.which(program, path=os.pathsep.join(folders)) or unavailable(f"DCMTK's {program} is not on the PATH")
