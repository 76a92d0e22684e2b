"""Runs the snippets of docs/zeromq.md as they stand, but for their ports."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import zmq

PAGE = Path(__file__).resolve().parents[2] / "docs" / "zeromq.md"


@pytest.fixture
def snippets(new_endpoint):
    """The code blocks under a heading, with a free port for each of the page's."""
    ports = {str(port): new_endpoint().rpartition(":")[2] for port in range(5555, 5559)}

    def under(heading):
        section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
        section = re.sub(r"\b555\d\b", lambda port: ports[port[0]], section)
        return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)

    return under


@pytest.fixture
def start_bridges(bridge):
    """Returns each bridge with its endpoint."""

    def start(line):
        program, subcommand, *arguments, background = shlex.split(line, comments=True)
        assert (program, subcommand, background) == ("tanist", "bridge", "&")
        port = re.search(r"--(?:bind|connect) (\d+)", line)[1]
        return bridge(*arguments), f"tcp://127.0.0.1:{port}"

    return lambda script: list(map(start, script.splitlines()))


def python(script):
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True,
                          text=True, timeout=30).stdout


def test_the_hub_gets_what_the_camera_sent_before_it_ran(snippets, start_bridges):
    bridges, camera, hub, printed = snippets("REQ and REP")
    start_bridges(bridges)
    python(camera)
    assert python(hub) == printed


def test_a_viewer_gets_the_feed_by_its_topic(snippets, start_bridges, broadcaster, peer):
    (bridges,) = snippets("PUB and SUB")
    (_, near), (_, far) = start_bridges(bridges)
    broadcaster("bind", near).send_multipart([b"weather/oslo", b"-3"])
    assert peer(zmq.SUB, "connect", far).recv_multipart() == [b"weather/oslo", b"-3"]


def test_a_viewer_gets_live_frames(snippets, start_bridges, broadcaster, peer, wait_until):
    (bridges,) = snippets("Live frames that are not stored")
    (_, near), (_, far) = start_bridges(bridges)
    camera, viewer = broadcaster("bind", near), peer(zmq.SUB, "connect", far)
    frames = [b'{"msg": "porch"}', b"pixels"]
    wait_until(lambda: camera.send_multipart(frames) or viewer.poll(10))  # It joins slowly.
    assert viewer.recv_multipart() == frames


def test_the_spare_feed_stands_by(snippets, start_bridges, wait_until):
    (bridges,) = snippets("A primary and a standby")
    (primary, _), (spare, _) = start_bridges(bridges)
    wait_until(lambda: (primary.roles(), spare.roles()) == (["owner"], ["standby"]))
    primary.stop()
    wait_until(lambda: spare.roles() == ["standby", "owner"])
