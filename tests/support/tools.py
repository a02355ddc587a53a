"""Tests that need other programs may skip on a developer's machine, but never in CI."""

import os
import shutil

import pytest


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(f"not on the PATH: {', '.join(missing)}")
