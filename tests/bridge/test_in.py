"""From ZeroMQ programs into a topic."""

import signal

import pytest
import zmq

from talk import ask, either_side

MIB = 1 << 20


@either_side
def test_a_request_is_stored_once_it_has_ok(bridge, peer, history, topic, endpoint, flag, side):
    bridge("in", topic, "--socket", "rep", flag, endpoint, "--name", "door", "--key",
           "--header", "site=roof")
    assert ask(peer(zmq.REQ, side, endpoint), b"first", b"", b"last") == b"OK"
    (message,) = history(topic)
    assert (message["payload"], message["publisher"], message["key"]) == ("last", "door", True)
    assert message["headers"] == {"site": "roof", "zmq.frame.0": "first", "zmq.frame.1": ""}


@either_side
def test_broadcasts_are_stored_in_order(bridge, broadcaster, history, wait_until, topic, endpoint,
                                        flag, side):
    bridge("in", topic, "--socket", "sub", flag, endpoint)
    sender = broadcaster(side, endpoint)
    sent = [str(number) for number in range(500)]
    for payload in sent:
        sender.send_string(payload)
    wait_until(lambda: history(topic, "payload") == sent)


def test_a_restarted_sender_is_heard_again(bridge, broadcaster, history, wait_until, topic,
                                           endpoint):
    bridge("in", topic, "--socket", "sub", "--connect", endpoint)
    for sent in (["before"], ["before", "after"]):
        with broadcaster("bind", endpoint) as sender:
            sender.send_string(sent[-1])
            wait_until(lambda: history(topic, "payload") == sent)


def test_one_bridge_dials_several_senders(bridge, broadcaster, history, wait_until, topic,
                                          new_endpoint):
    first, second = new_endpoint(), new_endpoint()
    bridge("in", topic, "--socket", "sub", "--connect", first, "--connect", second, "--ack", "none")
    broadcaster("bind", first).send(b"first")
    broadcaster("bind", second).send(b"second")
    wait_until(lambda: sorted(history(topic, "payload")) == ["first", "second"])


def test_each_of_many_senders_gets_its_own_reply(bridge, peer, history, topic, endpoint):
    bridge("in", topic, "--socket", "rep", "--bind", endpoint)
    senders = [peer(zmq.REQ, "connect", endpoint, req_correlate=number % 2) for number in range(60)]
    for number, sender in enumerate(senders):
        sender.send_multipart([b"%d" % number] * (1 if number % 3 else 257))
    for number, sender in enumerate(senders):
        assert sender.recv() == (b"OK" if number % 3 else b"rejected: it has more than 256 frames")
    assert sorted(map(int, history(topic, "payload"))) == [n for n in range(60) if n % 3]


def test_without_a_majority_nobody_gets_ok(bridge, peer, cluster, topic, endpoint):
    bridge("in", topic, "--socket", "rep", "--bind", endpoint, "--timeout", "1s")
    sender = peer(zmq.REQ, "connect", endpoint)
    cluster.run("pause", 1)
    cluster.run("pause", 2)
    assert ask(sender, b"doubtful") == b"unknown: no answer came within 1s"
    cluster.heal()


def test_a_sender_that_comes_back_gets_no_old_reply(bridge, peer, cluster, wait_until, topic,
                                                    endpoint):
    door = bridge("in", topic, "--socket", "rep", "--bind", endpoint, "--timeout", "2s")
    stays = peer(zmq.DEALER, "connect", endpoint, identity=b"stays")
    cluster.run("pause", 1)
    cluster.run("pause", 2)
    stays.send_multipart([b"", b"doubtful"])
    with peer(zmq.DEALER, "connect", endpoint, identity=b"returns") as sender:
        sender.send_multipart([b"", b"doubtful"])
        sender.send(b"no envelope")  # Its notice shows that the request has been read.
        wait_until(lambda: "lacks the envelope" in door.notices())
    stays.send(b"")
    sender = peer(zmq.REQ, "connect", endpoint, identity=b"returns")
    assert ask(sender, *[b"x"] * 257) == b"rejected: it has more than 256 frames"
    assert [stays.recv_multipart()[1].split(b":")[0] for _ in range(2)] == [b"unknown", b"rejected"]
    cluster.heal()


def test_a_dialled_sender_gets_no_reply_of_the_last(bridge, peer, cluster, wait_until, topic,
                                                    endpoint):
    door = bridge("in", topic, "--socket", "rep", "--connect", endpoint, "--timeout", "2s")
    cluster.run("pause", 1)
    cluster.run("pause", 2)
    with peer(zmq.DEALER, "bind", endpoint) as sender:
        sender.send_multipart([b"", b"doubtful"])
        sender.send(b"no envelope")
        wait_until(lambda: "lacks the envelope" in door.notices())
    sender = peer(zmq.REQ, "bind", endpoint)
    assert ask(sender, *[b"x"] * 257) == b"rejected: it has more than 256 frames"
    cluster.heal()


def test_a_dialled_sender_may_restart_while_a_claim_holds_the_bridge_up(bridge, peer, cluster,
                                                                        topic, endpoint):
    bridge("in", f"{topic}/#", "--socket", "rep", "--connect", endpoint, "--topic-frame",
           "--timeout", "2s")
    for broker in (1, 2, 3):
        cluster.run("pause", broker)
    with peer(zmq.DEALER, "bind", endpoint) as sender:
        for name in ("elsewhere", f"{topic}/waits"):
            sender.send_multipart([b"", name.encode(), b"x"])
        assert b"does not match" in sender.recv_multipart()[1]
    assert b"'new'" in ask(peer(zmq.REQ, "bind", endpoint), b"new", b"x")
    cluster.heal()


def test_senders_may_die_while_their_requests_are_read(bridge, peer, topic, endpoint):
    bridge("in", topic, "--socket", "rep", "--connect", endpoint)
    for number in range(30):
        with peer(zmq.DEALER, "bind", endpoint, sndtimeo=5000) as sender:
            for _ in range(20 + number * 7 % 70):
                sender.send_multipart([b""] + [b"x" * 200] * 200)
    assert ask(peer(zmq.REQ, "bind", endpoint), b"last") == b"OK"


def test_a_claim_holds_up_no_reply_and_a_stop_answers_the_unread(bridge, peer, cluster, topic,
                                                                 endpoint):
    door = bridge("in", f"{topic}/#", "--socket", "rep", "--bind", endpoint, "--topic-frame")
    sender = peer(zmq.DEALER, "connect", endpoint, rcvtimeo=5000)
    for broker in (1, 2, 3):
        cluster.run("pause", broker)
    for name in ("elsewhere", f"{topic}/waits", f"{topic}/unread"):
        sender.send_multipart([b"", name.encode(), b"x"])
    assert b"does not match" in sender.recv_multipart()[1]
    door.process.terminate()
    cluster.heal()
    assert door.process.wait(30) == 0
    sender.recv_multipart()
    assert sender.recv_multipart() == [b"", b"rejected: the bridge is stopping"]


def test_a_refused_claim_is_tried_again_later(bridge, peer, wait_until, topic, new_endpoint):
    endpoint = new_endpoint()
    sharer = bridge("in", topic, "--socket", "rep", "--bind", new_endpoint(), "--shared")
    bridge("in", f"{topic}/#", "--socket", "rep", "--bind", endpoint, "--topic-frame")
    sender = peer(zmq.REQ, "connect", endpoint)
    for _ in range(2):
        assert b"cannot claim" in ask(sender, topic.encode(), b"x")
    assert sharer.stop() == 0
    wait_until(lambda: ask(sender, topic.encode(), b"x") == b"OK")


def test_a_standby_bridge_says_so_and_takes_over(bridge, peer, history, wait_until, topic,
                                                 new_endpoint):
    first, second = new_endpoint(), new_endpoint()
    primary = bridge("in", topic, "--socket", "rep", "--bind", first, "--strength", 10)
    standby = bridge("in", topic, "--socket", "rep", "--bind", second)
    spare_feed = peer(zmq.REQ, "connect", second)
    assert ask(peer(zmq.REQ, "connect", first), b"primary") == b"OK"
    assert ask(spare_feed, b"unwanted") == b"standby: another publisher owns the topic"

    primary.stop(signal.SIGKILL)
    wait_until(lambda: standby.roles() == ["standby", "owner"])
    assert ask(spare_feed, b"spare") == b"OK"
    assert history(topic, "payload") == ["primary", "spare"]


def test_a_leading_frame_names_the_topic(bridge, peer, history, wait_until, topic, endpoint):
    door = bridge("in", f"{topic}/#", "--socket", "rep", "--bind", endpoint, "--topic-frame")
    sender = peer(zmq.REQ, "connect", endpoint)
    assert ask(sender, f"{topic}/a".encode(), b"about", b"one") == b"OK"
    assert ask(sender, f"{topic}/b".encode(), b"two") == b"OK"
    assert history(f"{topic}/a", "headers") == [{"zmq.frame.0": "about"}]
    assert history(f"{topic}/b", "payload") == ["two"]
    wait_until(lambda: door.roles() == ["owner", "owner"])
    assert [event["topic"] for event in door.events("role")] == [f"{topic}/a", f"{topic}/b"]


def test_a_bad_request_is_told_why_and_the_next_is_served(bridge, peer, topic, new_endpoint):
    endpoint = new_endpoint()
    bridge("in", f"{topic}/shared", "--socket", "rep", "--bind", new_endpoint(), "--shared")
    bridge("in", f"{topic}/#", "--socket", "rep", "--bind", endpoint, "--topic-frame")
    sender = peer(zmq.REQ, "connect", endpoint)
    good = topic.encode()
    for frames, cause in [
        ([good], b"it has one frame"),
        ([b"", b"x"], b"name is empty"),
        ([b"\xff", b"x"], b"not UTF-8"),
        ([good + b"/#", b"x"], b"reserved for wildcards"),
        ([b"n" * 256, b"x"], b"the limit is 255"),
        ([b"elsewhere", b"x"], b"does not match"),
        ([good + b"/shared", b"x"], b"cannot claim"),
        ([good] * 1000, b"more than 256 frames"),
        ([good, bytes(16 * MIB + 1)], b"16MiB"),
        ([good, bytes(33 * MIB), bytes(33 * MIB)], b"larger than 64MiB"),
    ]:
        reply = ask(sender, *frames)
        assert reply.startswith(b"rejected: ") and cause in reply
    assert ask(sender, good, b"x") == b"OK"


def test_what_is_no_request_is_dropped_and_reported(bridge, peer, history, topic, endpoint):
    door = bridge("in", topic, "--socket", "rep", "--bind", endpoint)
    dealer = peer(zmq.DEALER, "connect", endpoint)
    dealer.send(b"no envelope")
    dealer.send_multipart([b"", b"good"])
    dealer.send(b"")
    assert dealer.recv_multipart() == [b"", b"OK"]
    assert dealer.recv_multipart() == [b"", b"rejected: it has no frame"]
    assert "lacks the envelope" in door.notices()
    assert history(topic, "payload") == ["good"]


def test_a_flood_of_bad_messages_is_counted_in_a_few_lines(bridge, broadcaster, history, wait_until,
                                                           topic, endpoint):
    door = bridge("in", f"{topic}/#", "--socket", "sub", "--bind", endpoint, "--topic-frame")
    sender = broadcaster("connect", endpoint)
    for number in range(500):
        sender.send_multipart([f"{topic}/+{number}".encode(), b"bad"])
    sender.send_multipart([topic.encode(), b"good"])
    wait_until(lambda: history(topic))
    assert door.stop() == 0
    *printed, summary = door.notices().splitlines()
    assert len(printed) == 5 and "and 495 more" in summary


def test_a_sender_of_a_huge_frame_is_dialled_again(bridge, broadcaster, history, wait_until, topic,
                                                   endpoint):
    door = bridge("in", topic, "--socket", "sub", "--connect", endpoint)
    sender = broadcaster("bind", endpoint)
    sender.send(bytes(64 * MIB + 1), copy=False)
    assert [sender.recv(), sender.recv()] == [b"\x00", b"\x01"]
    sender.send(b"small")
    wait_until(lambda: history(topic, "payload") == ["small"])
    assert "larger than 64MiB" in door.notices()


@pytest.mark.parametrize("kind", ["rep", "sub"])
def test_senders_come_and_return_among_256_that_are_absent(bridge, peer, broadcaster, history,
                                                           wait_until, topic, tmp_path_factory,
                                                           kind):
    folder = tmp_path_factory.mktemp("ipc")
    endpoints = [f"ipc://{folder}/{number}" for number in range(256)]
    bridge("in", topic, "--socket", kind, *(f"--connect={each}" for each in endpoints))
    sent = []
    for endpoint in (endpoints[0], endpoints[-1], endpoints[0]):
        sent.append(f"message {len(sent)}")
        if kind == "rep":
            with peer(zmq.REQ, "bind", endpoint) as sender:
                assert ask(sender, sent[-1].encode()) == b"OK"
        else:
            with broadcaster("bind", endpoint) as sender:
                sender.send(sent[-1].encode())
                wait_until(lambda: len(history(topic)) == len(sent))
    assert history(topic, "payload") == sent
