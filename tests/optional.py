"""What a test may have to do without: large programs, and the build's Python module."""

import os
import shutil
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TANIST_BUILD_DIR", Path(__file__).parents[1] / "build")).resolve()
HAS_MODULE = (BUILD / "python/tanist").is_dir()  # A build with a sanitizer has none.

needs_module = pytest.mark.skipif(not HAS_MODULE, reason="the Python module is not built")


def require(*programs: str) -> None:
    """Skips the test or the module if one is missing, unless `tests/run --all` was asked for."""
    for program in programs:
        if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
            if os.environ.get("TANIST_ALL_TESTS"):
                pytest.fail(f"{program} is not installed, and the whole suite needs it")
            pytest.skip(f"{program} is not installed", allow_module_level=True)
