"""The installed tree."""

import shutil

import pytest

from optional import BUILD
from user import run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed for one prefix, staged under another, and then moved to a third."""
    folder = tmp_path_factory.mktemp("tree")
    run("cmake", "--install", BUILD, "--prefix", folder / "unused", DESTDIR=folder / "stage")
    assert not (folder / "unused").exists()
    yield (folder / "stage" / folder.relative_to("/") / "unused").rename(folder / "moved")
    shutil.rmtree(folder)
