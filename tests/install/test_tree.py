"""What `cmake --install` hands out, used as docs/install.md says."""

import re
import shutil
import site
import sys
from pathlib import Path

import pytest

from optional import BUILD, needs_module, require
from user import EXAMPLES, PROGRAMS, REPOSITORY, VERSION, attempt, check_publishes, run, snippets

SNIPPETS = snippets("install.md")
UNITS = ["tanistd.service", "tanist-zookeeper.service", "tanist-mqtt.service"]


@pytest.fixture(scope="module")
def library(prefix):
    [found] = prefix.rglob("libtanist.so")
    return found


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_tells_its_version(prefix, program):
    assert run(prefix / "bin" / program, "--version").split() == [program, VERSION]


def test_the_demo_runs_outside_the_checkout(prefix, tmp_path):
    assert run(prefix / "bin/tanist-cluster", "demo", "--rounds", 1, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_no_installed_file_leads_back_to_the_checkout(prefix, library):
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc"), *prefix.rglob("*.service")]:
        assert f"{REPOSITORY}/" not in file.read_text() and f"{BUILD}/" not in file.read_text()
    for file in [library, *(prefix / "bin").iterdir()]:
        assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", file))


def test_every_link_in_the_installed_manual_leads_to_a_file(prefix):
    targets = [page.parent / link for page in prefix.rglob("*.md")
               for link in re.findall(r"\]\((?!https?:)([^)#\s]+)[)#]", page.read_text())]
    assert prefix / "share/doc/tanist/docs/../client/examples/publish.cpp" in targets
    assert [target for target in targets if not target.exists()] == []


def test_the_headers_include_only_each_other_and_the_standard_library(prefix):
    """The optional ones for Asio also need Boost, so no other includes them."""
    text = "".join(file.read_text() for file in (prefix / "include/tanist").iterdir()
                   if not file.name.startswith("asio"))
    included = re.findall(r"#include (\S+)", text)
    assert (prefix / "include/tanist/asio.hpp").exists() and "tanist/asio" not in str(included)
    assert "<tanist/client.hpp>" in included
    assert [name for name in included if not re.fullmatch(r"<(\w+|tanist/\w+\.hpp)>", name)] == []


def test_the_library_exports_the_whole_api_and_nothing_of_its_dependencies(library):
    exported = set(run("nm", "--dynamic", "--defined-only", "-j", library).split())
    defined = run("nm", BUILD / "client/libtanist_client.a", BUILD / "client/libtanist_shm.a")
    api = set(re.findall(r" T (_ZN\w+)", defined))
    assert api and api - exported == set()
    assert [name for name in exported if not re.match("_Z[A-Z]+6tanist", name)] == []


def configure(folder, prefix, lists):
    (folder / "CMakeLists.txt").write_text(lists)
    shutil.copy(EXAMPLES / "publish.cpp", folder / "main.cpp")
    return attempt("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build",
                   f"-DCMAKE_PREFIX_PATH={prefix}")


def test_find_package_gives_a_client_that_publishes_and_throws(prefix, cluster, tmp_path):
    configured = configure(tmp_path, prefix, SNIPPETS["find_package"])
    assert configured.returncode == 0, configured.stderr
    run("cmake", "--build", tmp_path / "build")
    program = tmp_path / "build/my_program"
    assert str(prefix) in run("ldd", program)
    check_publishes(program, cluster)
    refused = attempt(program, "127.0.0.1:port")
    assert refused.returncode == 1 and "127.0.0.1:port" in refused.stderr


def test_a_project_that_asks_for_the_first_release_gets_this_one(prefix, tmp_path):
    lists = re.sub(r"find_package\(tanist \S+", "find_package(tanist 0.1", SNIPPETS["find_package"])
    assert configure(tmp_path, prefix, lists).returncode == 0


@pytest.mark.parametrize("wanted", ["0.99", "99.0"])
def test_find_package_refuses_another_version(prefix, tmp_path, wanted):
    lists = re.sub(r"find_package\(tanist \S+", f"find_package(tanist {wanted}",
                   SNIPPETS["find_package"])
    configured = configure(tmp_path, prefix, lists)
    assert configured.returncode != 0 and f"version: {VERSION}" in configured.stderr


def test_pkg_config_gives_a_client_that_publishes(library, cluster, tmp_path):
    shutil.copy(EXAMPLES / "publish.cpp", tmp_path / "main.cpp")
    search = {"PKG_CONFIG_PATH": library.parent / "pkgconfig"}
    assert run("pkg-config", "--modversion", "tanist", **search).strip() == VERSION
    run("bash", "-c", SNIPPETS["pkg-config"], cwd=tmp_path, **search)
    check_publishes(tmp_path / "my_program", cluster, LD_LIBRARY_PATH=library.parent)


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_finds_no_fault_in_a_unit_and_little_exposure(prefix, tmp_path, unit):
    require("systemd-analyze")
    # It wants the program to exist, and looks for it only in the system's folders.
    text = (prefix / "lib/systemd/system" / unit).read_text()
    (tmp_path / unit).write_text(re.sub("=(tanistd?) ", rf"={prefix}/bin/\1 ", text))
    verified = attempt("systemd-analyze", "verify", "--recursive-errors=no", tmp_path / unit,
                       MANPATH=prefix / "share/man")
    assert (verified.returncode, verified.stdout + verified.stderr) == (0, "")
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", tmp_path / unit)


@needs_module
def test_the_python_module_publishes(prefix, cluster, topic):
    # A prefix that Python does not search is laid out as ~/.local is.
    script = (f"import tanist; client = tanist.Client({cluster.zookeeper!r}); "
              f"print(tanist.__file__, client.publisher({topic!r}).publish('m').status)")
    file, status = run(sys.executable, "-Bc", script, PYTHONUSERBASE=prefix, PYTHONPATH="").split()
    assert Path(file).is_relative_to(prefix) and status == "committed"


@needs_module
@pytest.mark.parametrize("system_prefix", ["/usr", "/usr/local"])
def test_the_python_module_goes_where_the_system_looks(tmp_path, system_prefix):
    run("cmake", "--install", BUILD, "--prefix", system_prefix, DESTDIR=tmp_path)
    [native] = tmp_path.rglob("tanist/_native.*.so")
    assert f"/{native.parents[1].relative_to(tmp_path)}" in site.getsitepackages()
    assert (native.parent / "py.typed").exists()
    shutil.rmtree(tmp_path / "usr")
