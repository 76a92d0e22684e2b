"""What `cpack` hands out. test_three_machines.py installs it."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from optional import needs_module, require
from user import VERSION, make_package, run

# From the installed tree's names to those of Debian's policy.
MOVES = [(r"^lib/python3\.\d+/site-packages/", "lib/python3/dist-packages/"),
         (r"^lib/pkgconfig/", f"lib/{sysconfig.get_config_var('MULTIARCH')}/pkgconfig/"),
         (r"^share/zsh/site-functions/", "share/zsh/vendor-completions/"),
         (r"^share/man/.*", r"\g<0>.gz")]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    umask = os.umask(0o077)  # The builder's must not reach the package.
    made = make_package(folder)
    os.umask(umask)
    yield made
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def usr(package):
    run("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr"


def files(root):
    return {str(file.relative_to(root)) for file in root.rglob("*") if not file.is_dir()}


def test_it_holds_the_installed_tree(usr, prefix):
    expected = files(prefix) | {"share/doc/tanist/changelog.gz", "share/lintian/overrides/tanist"}
    for pattern, replacement in MOVES:
        expected = {re.sub(pattern, replacement, file) for file in expected}
    assert files(usr) == expected
    examples = {file.name for file in (usr / "share/tanist/examples").iterdir()}
    assert examples == {"alerts.yml", "mqtt.env", "permissions.json", "tanistd.json", "zoo.cfg"}


def test_it_names_what_it_needs(package):
    depends = run("dpkg-deb", "--field", package, "Depends")
    needed = {alternatives.split()[0] for alternatives in depends.split(",")}
    assert needed >= {"default-jre-headless", "libzookeeper-java", "libslf4j-java",
                      "libzookeeper-mt2", "libzmq5", "libsodium23", "libisal2"}
    assert [name for name in needed if name.endswith("-dev")] == []


def test_it_tells_other_packages_which_versions_have_its_library(package, usr):
    major, minor, _ = map(int, VERSION.split("."))
    assert (usr / f"lib/libtanist.so.{major}.{minor}").exists()
    assert run("dpkg-deb", "--info", package, "shlibs").strip() == (
        f"libtanist {major}.{minor} tanist (>= {VERSION}), tanist (<< {major}.{minor + 1})")


def test_pkg_config_leads_to_its_library_and_headers(usr):
    [description] = usr.rglob("tanist.pc")
    for variable, file in [("libdir", "libtanist.so"), ("includedir", "tanist/client.hpp")]:
        folder = run("pkg-config", f"--variable={variable}", description).strip()
        assert Path(folder, file).exists()


@needs_module
def test_its_python_module_is_tied_to_the_python_that_can_import_it(package, usr):
    depends, minor = run("dpkg-deb", "--field", package, "Depends"), sys.version_info.minor
    assert f"python3 (>= 3.{minor}~), python3 (<< 3.{minor + 1})" in depends
    assert run(sys.executable, "-Bc", "import tanist; print(tanist.__file__)",
               PYTHONPATH=usr / "lib/python3/dist-packages").startswith(str(usr))


def test_lintian_asks_only_for_what_the_owner_must_choose(package):
    require("lintian")
    report = run("lintian", "--no-cfg", "--fail-on", "none", package)
    assert set(re.findall(r"^[EW]: tanist: (\S+)", report, re.M)) <= {"no-copyright-file"}, report
