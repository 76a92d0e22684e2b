"""Follows docs/tutorial.md in one bash, with its commands as they stand, but on free ports."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import REPOSITORY, Cluster, reserve_ports

PAGE = REPOSITORY / "docs" / "tutorial.md"
FAILED = "this command failed:"


class Shell:
    """A bash that keeps its variables and its jobs from one block of commands to the next."""

    def __init__(self, folder, zookeeper, wait_until):
        self.wait_until = wait_until
        self.stdout, self.stderr, self.done = folder / "stdout", folder / "stderr", folder / "done"
        environment = {**os.environ, "TMPDIR": str(folder), "TANIST_ZOOKEEPER": zookeeper}
        with self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(["bash"], stdin=subprocess.PIPE, stderr=stderr,
                                            text=True, cwd=folder, env=environment,
                                            start_new_session=True)
        self.run(f"""trap 'echo "{FAILED} $BASH_COMMAND"' ERR""")

    def run(self, commands):
        """Returns what they wrote to stdout."""
        self.done.unlink(missing_ok=True)
        print(f"{{ {commands}\n}} </dev/null >'{self.stdout}'; : >'{self.done}'",
              file=self.process.stdin, flush=True)
        self.wait_until(self.done.exists, timeout=120)
        return self.stdout.read_text()

    def end(self):
        """Also ends the jobs that a failed test has left, which share its process group."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        print(self.stderr.read_text())


class Tutorial:
    """The page, of which each section is followed once and in order."""

    def __init__(self, shell, port_base):
        text = PAGE.read_text().replace("up --detach", f"up --detach --port-base {port_base}")
        self.shell = shell
        self.sections = [section for section in text.split("\n## ") if "```" in section]

    def follow(self, heading):
        """Runs the next section's commands, and returns what each block printed."""
        section = self.sections.pop(0)
        assert section.startswith(f"{heading}\n")
        blocks = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", section, re.DOTALL)
        assert sum(bool(shown) for _, shown in blocks) == section.count("```text")
        return [self.look(commands, shown) if shown else self.act(commands)
                for commands, shown in blocks]

    def act(self, commands):
        printed = self.shell.run(commands)
        assert FAILED not in printed
        return printed

    def look(self, commands, shown):
        """A block whose output the page shows changes nothing, so it is repeated until it fits."""
        printed = []

        def fits():
            printed[:] = [self.shell.run(commands)]
            return without_numbers(printed[0]) == without_numbers(shown)

        with contextlib.suppress(AssertionError):  # The comparison below says more.
            self.shell.wait_until(fits)
        assert without_numbers(printed[0]) == without_numbers(shown)
        return printed[0]


def without_numbers(text):
    return [line.split() for line in re.sub(r"\d+", "N", text).splitlines()]


@contextlib.contextmanager
def new_shell(tmp_path, wait_until):
    """Gives a shell and free ports, and ends the clusters that the shell started."""
    port_base, marker = reserve_ports()
    with marker:
        cluster = Cluster(None, port_base)
        (tmp_path / "build").symlink_to(cluster.bin.parent)
        shell = Shell(tmp_path, cluster.zookeeper, wait_until)
        yield shell, cluster
        shell.end()
        for cluster.folder in tmp_path.glob("tmp.*/tanist-data"):
            cluster.run("down")


@pytest.fixture
def tutorial(tmp_path, wait_until):
    with new_shell(tmp_path, wait_until) as (shell, cluster):
        yield Tutorial(shell, cluster.port_base)


def test_the_archive_has_every_reading_after_the_owner_and_the_leader_die(tutorial, wait_until):
    tutorial.follow("Start a cluster")
    folder = Path(tutorial.shell.run("pwd").strip())

    def lines_in(name):
        return (folder / name).read_text().count("\n") if (folder / name).exists() else 0

    def await_new_readings_in(name):
        """So that each step meets a feed that flows, and is seen to leave it flowing."""
        measured = lines_in("sensor.log")
        wait_until(lambda: lines_in(name) > measured + 3)

    tutorial.follow("Start the sensor")
    tutorial.follow("Publish the readings")
    tutorial.follow("Add a backup")
    tutorial.follow("Archive the feed")
    await_new_readings_in("archive.log")

    tutorial.follow("Kill the owner")
    await_new_readings_in("archive.log")

    killed, status, _ = tutorial.follow("Kill the leading broker")
    assert not status.startswith(f"Broker {int(killed)} leads")
    await_new_readings_in("archive.log")

    tutorial.follow("Stop the reader")
    await_new_readings_in("sensor.log")
    tutorial.follow("Bring both back")
    await_new_readings_in("archive.log")

    tutorial.follow("Compare, and clean up")
    assert tutorial.sections == []
    assert tutorial.shell.run("jobs -r") == ""
    archived = (folder / "archive.log").read_text().splitlines()
    assert [int(line.split()[1]) for line in archived] == list(range(1, lines_in("sensor.log") + 1))
