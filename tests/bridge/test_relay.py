"""Relayed topics, through the bridge."""

import json

import zmq

from talk import ask, confirm


def test_imagezmq_frames_are_relayed_and_read_from_a_follower(bridge, peer, broadcaster, tanist,
                                                              history, topic, new_endpoint,
                                                              wait_until):
    def brokers():
        return json.loads(tanist("status", "--json").stdout)["brokers"]

    near, far = new_endpoint(), new_endpoint()
    follower = next(broker["id"] for broker in brokers() if broker["role"] == "follower")
    bridge("in", topic, "--socket", "sub", "--connect", near, "--relay")
    bridge("out", topic, "--socket", "pub", "--bind", far, "--last", 1, "--read-from", follower)
    wait_until(lambda: brokers()[follower - 1]["subscriptions"] == 1)
    camera, hub = broadcaster("bind", near), peer(zmq.SUB, "connect", far)
    for number in range(3):
        frames = [b'{"msg": "porch"}', b"picture %d" % number]
        camera.send_multipart(frames)
        assert hub.recv_multipart() == frames
    assert history(topic, "payload") == ["picture 2"]


def test_a_req_sender_is_told_whether_its_message_was_relayed(bridge, peer, topic, new_endpoint):
    main, spare, far = new_endpoint(), new_endpoint(), new_endpoint()
    bridge("in", topic, "--socket", "rep", "--bind", main, "--relay")
    bridge("in", topic, "--socket", "rep", "--bind", spare, "--relay")
    bridge("out", topic, "--socket", "req", "--connect", far)
    assert ask(peer(zmq.REQ, "connect", spare), b"unwanted").startswith(b"standby: ")
    assert ask(peer(zmq.REQ, "connect", main), b"wanted") == b"OK"
    assert confirm(peer(zmq.REP, "bind", far)) == [b"wanted"]
