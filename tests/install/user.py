"""What a user does: reads a page of docs/, and runs what it says."""

import os
import re
import subprocess
from pathlib import Path

from optional import BUILD

REPOSITORY = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"project\(tanist VERSION (\S+)",
                     (REPOSITORY / "CMakeLists.txt").read_text())[0]
EXAMPLES = REPOSITORY / "client/examples"
PROGRAMS = ["tanist", "tanistd", "tanist-cluster"]


def snippets(page):
    """The first block of code under each heading of the page that has one."""
    sections = re.split(r"^#+ (.*)\n", (REPOSITORY / "docs" / page).read_text(), flags=re.M)
    return {heading.strip("`"): block[1] for heading, text in zip(sections[1::2], sections[2::2])
            if (block := re.search(r"```\w+\n(.*?)```", text, re.DOTALL))}


def attempt(*command, cwd=None, timeout=500, **variables):
    """Runs a command with these variables added to the environment."""
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(list(map(str, command)), cwd=cwd, env=environment, timeout=timeout,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)


def run(*command, **options):
    """As `attempt`, but it must succeed. Returns what it printed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def make_package(folder, version=VERSION):
    run("cpack", "-B", folder, "-D", f"CPACK_DEBIAN_PACKAGE_VERSION={version}", cwd=BUILD)
    [package] = folder.glob("tanist_*.deb")
    return package


def check_publishes(program, cluster, **variables):
    """The program was built from the example publish.cpp."""
    assert run(program, cluster.zookeeper, **variables).splitlines() == [
        "Lakers: committed", "Spurs: committed", "Warriors: committed"]
