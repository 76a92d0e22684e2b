"""From a topic out to ZeroMQ programs."""

import signal
import socket

import pytest
import zmq

from talk import confirm, either_side


@either_side
def test_a_replay_waits_for_its_receiver_and_loses_nothing(bridge, peer, tanist, topic, endpoint,
                                                           flag, side):
    sent = [str(number) for number in range(5000)]
    tanist("pub", topic, stdin="\n".join(sent))
    bridge("out", topic, "--socket", "pub", flag, endpoint, "--from", "oldest")
    receiver = peer(zmq.SUB, side, endpoint)
    assert [receiver.recv_string() for _ in sent] == sent


def test_a_replay_outwaits_a_slow_receiver(bridge, peer, tanist, wait_until, topic, endpoint):
    sent = [f"{number:03}" * 100_000 for number in range(60)]
    tanist("pub", topic, stdin="\n".join(sent))
    out = bridge("out", topic, "--socket", "pub", "--bind", endpoint, "--from", "oldest",
                 "--queue", 4)
    receiver = peer(zmq.SUB, "connect", endpoint, rcvhwm=1, rcvbuf=65536)
    wait_until(lambda: "holds up the bridge" in out.notices())
    assert [receiver.recv_string()[:3] for _ in sent] == [each[:3] for each in sent]


def test_only_frame_headers_go_out(bridge, peer, tanist, topic, endpoint):
    headers = ["site=roof", "zmq.frame.1=b", "zmq.frame.0=a", "zmq.frame.3=astray"]
    tanist("pub", topic, "plain", "--header", "site=roof")
    tanist("pub", topic, "framed", *(f"--header={header}" for header in headers))
    bridge("out", topic, "--socket", "pub", "--bind", endpoint, "--last", 2)
    receiver = peer(zmq.SUB, "connect", endpoint)
    assert receiver.recv_multipart() == [b"plain"]
    assert receiver.recv_multipart() == [b"a", b"b", b"framed"]


def test_a_receiver_filters_by_the_topic_frame(bridge, peer, tanist, topic, endpoint):
    bridge("out", f"{topic}/#", "--socket", "pub", "--bind", endpoint, "--topic-frame",
           "--from", "oldest")
    wanted = f"{topic}/b".encode()
    receiver = peer(zmq.SUB, "connect", endpoint, subscribe=wanted)
    tanist("pub", f"{topic}/a", "one")
    tanist("pub", f"{topic}/b", "two")
    assert receiver.recv_multipart() == [wanted, b"two"]


def test_a_stalled_receiver_is_reported_and_passed_over(bridge, peer, tanist, wait_until, topic,
                                                        endpoint):
    out = bridge("out", topic, "--socket", "pub", "--bind", endpoint, "--from", "oldest",
                 "--queue", 4, "--patience", "50ms")
    stalled = peer(zmq.SUB, "connect", endpoint, rcvhwm=1, rcvbuf=4096)
    tanist("pub", topic, stdin=("x" * (1 << 19) + "\n") * 40)
    assert stalled.poll(30_000)
    wait_until(lambda: "misses messages" in out.notices())

    healthy = peer(zmq.SUB, "connect", endpoint, subscribe=b"news")
    wait_until(lambda: tanist("pub", topic, "news") and healthy.poll(0))
    assert healthy.recv() == b"news"


@either_side
def test_a_restarted_hub_gets_what_it_had_not_confirmed(bridge, peer, tanist, topic, endpoint, flag,
                                                        side):
    bridge("out", topic, "--socket", "req", flag, endpoint)
    tanist("pub", topic, "a", "b", "c", "d")
    with peer(zmq.REP, side, endpoint) as hub:
        assert confirm(hub) == [b"a"]
        assert hub.recv() == b"b"
    hub = peer(zmq.REP, side, endpoint)
    assert [confirm(hub) for _ in range(3)] == [[b"b"], [b"c"], [b"d"]]


def test_a_port_probe_is_not_the_hub_leaving(bridge, peer, tanist, topic, endpoint):
    out = bridge("out", topic, "--socket", "req", "--bind", endpoint)
    hub = peer(zmq.REP, "connect", endpoint)
    tanist("pub", topic, "a", "b")
    assert hub.recv() == b"a"
    with socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])), 30) as probe:
        probe.shutdown(socket.SHUT_WR)
        while probe.recv(100):
            pass
    hub.send(b"OK")
    assert confirm(hub) == [b"b"]
    assert "sent again" not in out.notices()


def test_a_second_hub_is_reported(bridge, peer, wait_until, topic, endpoint):
    out = bridge("out", topic, "--socket", "req", "--bind", endpoint)
    for _ in range(2):
        peer(zmq.REP, "connect", endpoint)
    wait_until(lambda: "a second hub" in out.notices())


def test_a_late_reply_does_not_confirm_the_next_message(bridge, peer, tanist, topic, endpoint):
    bridge("out", topic, "--socket", "req", "--connect", endpoint, "--resend-after", "100ms")
    hub = peer(zmq.ROUTER, "bind", endpoint)  # Unlike REP, it can hold a reply back.
    tanist("pub", topic, "a", "b", "c")
    for *envelope, payload in [hub.recv_multipart(), hub.recv_multipart()]:
        assert payload == b"a"
        hub.send_multipart([*envelope, b"OK"])
    while (payload := hub.recv_multipart()[-1]) == b"a":
        pass
    assert [payload, hub.recv_multipart()[-1]] == [b"b", b"b"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_durable_standby_resumes_at_what_was_not_confirmed(bridge, peer, tanist, wait_until,
                                                             topic, new_endpoint, how):
    first, second = new_endpoint(), new_endpoint()
    name = topic.replace("/", "-")
    primary = bridge("out", topic, "--socket", "req", "--connect", first, "--durable", name)
    standby = bridge("out", topic, "--socket", "req", "--connect", second, "--durable", name)
    tanist("pub", topic, "a", "b", "c")
    hub = peer(zmq.REP, "bind", first)
    assert confirm(hub) == [b"a"]
    assert hub.recv() == b"b"
    wait_until(lambda: f'"topic":"{topic}","lag":2' in tanist("durables", "--json").stdout)

    primary.stop(how)
    hub = peer(zmq.REP, "bind", second)
    assert [confirm(hub), confirm(hub)] == [[b"b"], [b"c"]]
    wait_until(lambda: standby.roles() == ["standby", "owner"])


def test_a_bridge_that_lost_its_turn_forgets_what_it_held(bridge, peer, tanist, wait_until, topic,
                                                          new_endpoint):
    first, second = new_endpoint(), new_endpoint()
    name = topic.replace("/", "-")
    primary = bridge("out", topic, "--socket", "req", "--connect", first, "--durable", name)
    standby = bridge("out", topic, "--socket", "req", "--connect", second, "--durable", name)
    tanist("pub", topic, "a", "b", "c")
    with peer(zmq.REP, "bind", first) as hub:
        assert hub.recv() == b"a"

    primary.process.send_signal(signal.SIGSTOP)
    try:
        hub = peer(zmq.REP, "bind", second)
        assert [confirm(hub) for _ in range(3)] == [[b"a"], [b"b"], [b"c"]]
        wait_until(lambda: f'"topic":"{topic}","lag":0' in tanist("durables", "--json").stdout)
    finally:
        primary.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "standby" in primary.roles())
    assert standby.stop() == 0
    tanist("pub", topic, "d")
    assert confirm(peer(zmq.REP, "bind", first)) == [b"d"]


def test_with_latest_a_slow_hub_skips_to_the_newest(bridge, peer, tanist, wait_until, topic,
                                                    endpoint):
    tanist("pub", topic, "a", "b", "c")
    out = bridge("out", topic, "--socket", "req", "--connect", endpoint, "--slow", "latest",
                 "--from", "oldest")
    assert confirm(peer(zmq.REP, "bind", endpoint)) == [b"c"]
    gaps = wait_until(lambda: out.events("gap"))
    assert gaps == [{"event": "gap", "topic": topic, "from": 0, "to": 2, "cause": "slow"}]


def test_beyond_its_limit_of_lag_it_fails(bridge, peer, tanist, wait_until, topic, endpoint):
    out = bridge("out", topic, "--socket", "req", "--connect", endpoint, "--max-lag", 2)
    tanist("pub", topic, stdin="burst\n" * 1000)
    hub = peer(zmq.REP, "bind", endpoint)

    def has_ended():
        if hub.poll(0):
            confirm(hub)
        return out.process.poll() is not None

    wait_until(has_ended)
    assert out.process.returncode == 1
    assert "too slow" in out.notices()
