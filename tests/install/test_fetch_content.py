"""A project that fetches Tanist with git, as docs/install.md says."""

import json
import platform
import re
import shutil

import pytest

from user import EXAMPLES, REPOSITORY, attempt, check_publishes, run, snippets

# Asking for one of these fails the configuration, as on a machine without it.
ABSENT = ["CLI11", "GTest", "prometheus-cpp", "pybind11", "Python", "spdlog"]


def commit_sources(folder):
    """A repository of the working tree, so that changes count before they are committed."""
    for part in ["broker", "client", "coordination", "deploy", "tests"]:
        shutil.copytree(REPOSITORY / part, folder / part)
    shutil.copy(REPOSITORY / "CMakeLists.txt", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email="]
    for command in [["init", "--initial-branch=main"], ["add", "."], ["commit", "-m", "Sources"]]:
        run(*git, *command, GIT_CONFIG_GLOBAL="/dev/null")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    commit_sources(folder / "origin")
    lists = snippets("install.md")["FetchContent"].replace("/path/to/tanist", f"{folder}/origin")
    (folder / "CMakeLists.txt").write_text(lists)
    shutil.copy(EXAMPLES / "publish.cpp", folder / "main.cpp")
    ccache = {"CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or "", "CCACHE_BASEDIR": folder}
    run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ABSENT), CXXFLAGS="", **ccache)
    run("cmake", "--build", folder / "build", "--parallel", 2, **ccache)
    yield folder / "build"
    shutil.rmtree(folder)


def test_the_program_publishes(build, cluster):
    check_publishes(build / "my_program", cluster)


def test_only_the_client_is_built(build):
    targets = {re.sub(r"\.dir$", "", folder.name) for folder in build.rglob("tanist*.dir")}
    layers = ["backup", "base", "client", "client_core", "keys", "shm", "transport", "wire",
              "zookeeper"]
    assert targets - {"tanist-populate"} == {f"tanist_{layer}" for layer in layers}


def test_the_parent_gets_the_headers_and_the_standard_but_no_other_flag(build):
    [command] = [unit["command"] for unit in json.loads(
        (build / "compile_commands.json").read_text()) if unit["file"].endswith("/main.cpp")]
    assert [word for word in command.split() if word.startswith("-")] == [
        f"-I{build}/_deps/tanist-src/client/include", "-std=gnu++20", "-o", "-c"]


def test_the_parent_keeps_its_settings_and_installs_nothing_of_ours(build, tmp_path):
    cache = (build / "CMakeCache.txt").read_text()
    assert "\nCMAKE_BUILD_TYPE:STRING=\n" in cache
    assert re.findall(r"^(?:CPACK_\w+|CMAKE_INSTALL_LIBDIR|\w+_LIBRARY):", cache, re.M) == []
    run("cmake", "--install", build, "--prefix", tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the compiler has no -m32")
def test_a_32_bit_build_is_refused_with_its_cause(tmp_path):
    """Nothing is linked, so this needs no 32-bit library."""
    toolchain = tmp_path / "toolchain.cmake"
    toolchain.write_text("set(CMAKE_CXX_FLAGS_INIT -m32)\n"
                         "set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)\n")
    done = attempt("cmake", "-S", REPOSITORY, "-B", tmp_path, "--toolchain", toolchain)
    assert done.returncode != 0 and "needs a 64-bit system" in done.stderr
