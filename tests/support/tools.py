"""Tests that need other programs may skip on a developer's machine, but never in CI."""

import os
import shutil

import pytest


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(f"not on the PATH: {', '.join(missing)}")
