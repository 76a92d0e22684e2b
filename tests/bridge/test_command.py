"""Usage, endpoints and stopping."""

import signal
import socket

import pytest
import zmq

from talk import ask, either_side


@pytest.mark.parametrize("arguments, cause", [
    ("", "name a subcommand"),
    ("in t --bind 1", "--socket is required"),
    ("in t --socket rep", "--bind or --connect is required"),
    ("in t --socket pub --bind 1", "not one of rep|sub"),
    ("out t --socket rep --bind 1", "not one of pub|req"),
    ("in t --socket rep --bind 1 --connect 2", "excludes"),
    ("in t --socket rep --bind 65536", "a port from 1 to 65535"),
    ("in t --socket rep --bind udp://127.0.0.1:1", "is not PORT, tcp://HOST:PORT or ipc://PATH"),
    ("in t --socket rep --bind ipc://", "needs a path"),
    ("in t --socket sub --connect tcp://*:1", "can only be bound"),
    ("in t --socket sub --connect 1 --connect localhost:1", "given twice"),
    ("in t/# --socket rep --bind 1", "needs --topic-frame"),
    ("out t/#/u --socket pub --bind 1", "a wildcard must be"),
    ("in t --socket rep --bind 1 --ack none", "OK means committed"),
    ("in t/# --socket sub --bind 1 --topic-frame --ack none", "without wildcards"),
    ("in t/# --socket sub --bind 1 --topic-frame --shared --deadline 1s", "no deadline"),
    ("in t --socket rep --bind 1 --header zmq.frame.0=x", "reserved"),
    ("in t --socket rep --bind 1 --gapless", "unknown argument '--gapless'"),
    ("out t --socket pub --bind 1 --history 2", "unknown argument '--history'"),
    ("out t --socket req --connect 1 --connect 2", "one endpoint"),
    ("out t --socket req --connect 1 --patience 1s", "only for --socket pub"),
    ("out t --socket pub --bind 1 --resend-after 1s", "only for --socket req"),
    ("out t --socket pub --bind 1 --slow latest --max-lag 1", "only for --slow fail"),
])
def test_wrong_usage_is_named(tanist, arguments, cause):
    assert cause in tanist("bridge", *arguments.split(), code=2).stderr


def test_a_bare_port_is_bound_on_loopback_only(bridge, topic, endpoint):
    port = int(endpoint.rpartition(":")[2])
    bridge("in", topic, "--socket", "rep", "--bind", port)
    with pytest.raises(OSError):
        socket.create_server(("127.0.0.1", port))
    socket.create_server(("127.0.0.2", port)).close()


@pytest.mark.parametrize("is_ipc", [False, True])
def test_an_endpoint_in_use_stays_with_its_bridge(bridge, peer, tanist, topic, endpoint, tmp_path,
                                                  is_ipc):
    place = f"ipc://{tmp_path}/s" if is_ipc else endpoint
    command = ["in", topic, "--socket", "rep", "--bind", place]
    first = bridge(*command)
    refusal = tanist("bridge", *command, "--strength", 10, code=1).stderr
    assert f"cannot bind {place}: Address already in use" in refusal
    assert ask(peer(zmq.REQ, "connect", place), b"x") == b"OK"
    assert first.roles() == ["owner"]


def test_a_file_at_an_ipc_path_is_kept(tanist, topic, tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("precious")
    tanist("bridge", "in", topic, "--socket", "rep", "--bind", f"ipc://{notes}", code=1)
    assert notes.read_text() == "precious"


@either_side
def test_a_wrong_kind_of_peer_is_reported(bridge, peer, wait_until, topic, endpoint, flag, side):
    door = bridge("in", topic, "--socket", "rep", flag, endpoint)
    with peer(zmq.PUB, side, endpoint):
        wait_until(lambda: "no REQ socket" in door.notices())
    assert ask(peer(zmq.REQ, side, endpoint), b"x") == b"OK"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("direction, kind", [("in", "rep"), ("in", "sub"), ("out", "pub"),
                                             ("out", "req")])
def test_a_signal_ends_it_cleanly_with_no_peer(bridge, tanist, wait_until, topic, endpoint,
                                               direction, kind, how):
    tanist("pub", topic, "undelivered")
    lonely = bridge(direction, topic, "--socket", kind, "--connect", endpoint,
                    *(["--from", "oldest"] if direction == "out" else []))
    wait_until(lambda: f"waiting for a peer at {endpoint}" in lonely.notices())
    assert lonely.stop(how) == 0
    assert '"claims":[]' in tanist("owners", topic, "--json").stdout


def test_with_no_cluster_it_is_never_ready(tanist, new_endpoint):
    nobody = new_endpoint().removeprefix("tcp://")
    done = tanist("bridge", "in", "#", "--topic-frame", "--socket", "rep", "--bind", new_endpoint(),
                  "-z", nobody, "--timeout", "200ms", "--json", code=4)
    assert done.stdout == "" and "cannot reach ZooKeeper" in done.stderr
