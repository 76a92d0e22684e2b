"""Servers and other large programs, which only `tests/run --all` installs."""

import os
import shutil

import pytest


def require(*programs: str) -> None:
    """Skips the test or the module if one is missing, unless the whole suite was asked for."""
    for program in programs:
        if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
            if os.environ.get("TANIST_ALL_TESTS"):
                pytest.fail(f"{program} is not installed, and the whole suite needs it")
            pytest.skip(f"{program} is not installed", allow_module_level=True)
