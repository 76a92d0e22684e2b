"""Brokers and the client under a low limit of open files."""

import contextlib
import os
import resource
import signal
import socket
import struct
import subprocess

import pytest
import zmq

PATIENCE_S = 30
LIMIT = 160


@pytest.fixture
def cramped(trio):
    trio.open_files = LIMIT
    trio.start_all()
    return trio


@pytest.fixture
def connect():
    """Opens TCP connections that say nothing, until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda port, count: [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S))
            for _ in range(count)]


def is_closed(connection):
    """Waits for that."""
    with contextlib.suppress(ConnectionResetError):
        while connection.recv(1024):
            pass
    return True


def fill_with_clients(programs, trio, wait_until):
    """Starts as many subscribers as the leader has room for."""
    site = trio.brokers[trio.leader()].site
    room = int(site.metrics()["tanist_client_connections_limit"])
    for _ in range(room):
        programs.start("tanist", "sub", "t", "-z", trio.location, "--timeout", "1m")
    wait_until(lambda: site.metrics()["tanist_clients"] == room)
    return room


def test_a_low_limit_is_told_at_the_start(cramped):
    broker = cramped.brokers[1]
    room = int(broker.site.metrics()["tanist_client_connections_limit"])
    assert (f"the limit of {LIMIT} open files leaves room for {room} clients, and --max-sessions "
            "is 10000") in broker.log.read_text()


def test_silent_connections_keep_out_no_client_no_peer_and_no_write(
        cramped, connect, programs, wait_until):
    for id, broker in cramped.brokers.items():
        connect(cramped.ports[id], LIMIT + 20)
        connect(broker.site.port, LIMIT // 2)
    leader = cramped.brokers[cramped.leader()]
    cramped.kill(restarted := cramped.leader() % 3 + 1)
    cramped.start(restarted)
    # Enough for the log to need new files.
    programs.tanist("pub", "t", "-z", cramped.location, stdin=("x" * 2**20 + "\n") * 40)
    wait_until(cramped.is_ready)
    wait_until(lambda: "idle connection(s) early" in leader.log.read_text())
    assert leader.site.metrics()['tanist_idle_connections_closed_total{reason="no_room"}'] > 0
    assert len(os.listdir(f"/proc/{leader.pid}/fd")) < LIMIT - 20


def test_a_burst_cannot_take_the_brokers_reserve(cramped, connect):
    id = cramped.leader()
    broker = cramped.brokers[id]
    broker.send_signal(signal.SIGSTOP)  # So that ZeroMQ finds them all waiting.
    burst = connect(cramped.ports[id], 4 * LIMIT)
    broker.send_signal(signal.SIGCONT)
    highest = 0
    for connection in burst[:LIMIT]:
        highest = max(highest, *map(int, os.listdir(f"/proc/{broker.pid}/fd")))
        assert is_closed(connection)
    assert highest < LIMIT - 10


def test_a_connection_without_a_hello_is_closed_at_every_stage(lone_broker, cluster, connect,
                                                               wait_until):
    port = cluster.spare_ports[-1]
    broker = lone_broker(listen=port)
    wait_until(broker.site.is_ready)
    silent, greeting = connect(port, 2)
    greeting.sendall(b"\xff" + bytes(8) + b"\x7f\x03")
    preamble = b"TANIST" + struct.pack("<H", 1)
    nonsense = struct.pack("<II", 1, 0) + b"\xff"
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        monitors = []
        for packets in ([], [preamble], [preamble, nonsense]):
            dealer = stack.enter_context(context.socket(zmq.DEALER))
            dealer.linger, dealer.reconnect_ivl = 0, -1
            monitors.append(stack.enter_context(dealer.get_monitor_socket(zmq.EVENT_DISCONNECTED)))
            dealer.connect(f"tcp://127.0.0.1:{port}")
            for packet in packets:
                dealer.send(packet)
        assert all(monitor.poll(PATIENCE_S * 1000) for monitor in monitors)
    assert is_closed(silent) and is_closed(greeting)
    series = 'tanist_idle_connections_closed_total{reason="timeout"}'
    wait_until(lambda: broker.site.metrics()[series] == 5)
    wait_until(lambda: "said no hello" in broker.log.read_text())


def test_with_the_clients_share_full_a_client_is_told_why_and_a_peer_gets_in(
        trio, programs, connect, wait_until):
    trio.open_files = 128
    trio.start_all()
    room = fill_with_clients(programs, trio, wait_until)
    said = programs.tanist("topics", "-z", trio.location, "--timeout", "2s", code=4)
    assert f"limit of {room} connections from clients" in said and "ulimit -n, is 128" in said
    assert "majority" not in said
    assert "Raise its limit of open files" in programs.tanist("status", "-z", trio.location)

    leader = trio.brokers[trio.leader()]
    connect(trio.ports[trio.leader()], 50)
    trio.kill(restarted := trio.leader() % 3 + 1)
    trio.start(restarted)
    wait_until(trio.is_ready)
    wait_until(lambda: leader.site.metrics()[f'tanist_replica_up{{replica="{restarted}"}}'] == 1)


def test_a_limit_that_is_lowered_from_outside_is_followed(lone_broker, wait_until):
    broker = lone_broker()
    wait_until(broker.site.is_ready)
    resource.prlimit(broker.pid, resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
    wait_until(lambda: broker.site.metrics()["tanist_client_connections_limit"] < LIMIT)


@pytest.mark.parametrize("command", [
    ["status"], ["bridge", "in", "t", "--socket", "rep", "--bind", "ipc://socket"]])
def test_the_client_says_in_one_line_that_it_has_too_few(command, cluster, tmp_path):
    for limit in range(5, 20):
        done = subprocess.run(
            ["prlimit", f"--nofile={limit}", cluster.bin / "tanist", *command, "-z",
             cluster.zookeeper], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 1, (limit, done.stderr)
        assert done.stderr.count("\n") == 1 and "too many open files" in done.stderr.lower()


def test_a_broker_that_could_accept_nobody_refuses_to_start(lone_broker):
    broker = lone_broker(open_files=48)
    assert broker.wait(30) == 1
    assert "the limit of 48 open files leaves no room" in broker.log.read_text()
