"""In by one bridge, and out by another."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

from talk import ask, confirm

PATTERNS = pytest.mark.parametrize("pattern", ["req-rep", "pub-sub"])


@pytest.fixture
def chain(pattern, bridge, peer, broadcaster, topic, new_endpoint):
    """`send` and `receive`, on imageZMQ's sides: a REQ sender connects, and a PUB sender binds."""
    near, far = new_endpoint(), new_endpoint()
    if pattern == "pub-sub":
        bridge("in", topic, "--socket", "sub", "--connect", near)
        bridge("out", topic, "--socket", "pub", "--bind", far, "--from", "oldest")
        hub = peer(zmq.SUB, "connect", far)
        return broadcaster("bind", near).send_multipart, hub.recv_multipart

    bridge("in", topic, "--socket", "rep", "--bind", near)
    bridge("out", topic, "--socket", "req", "--connect", far)
    sender, hub = peer(zmq.REQ, "connect", near), peer(zmq.REP, "bind", far)

    def send(frames):
        assert ask(sender, *frames) == b"OK"

    return send, lambda: confirm(hub)


@PATTERNS
def test_messages_come_out_frame_for_frame(chain):
    send, receive = chain
    every_byte = bytes(range(256))
    for frames in [[b""], [b"", b"", b""], [b"", b"x"], [b"x", b""], [every_byte] * 3,
                   [every_byte * 4096, b"small"], [b"%d" % number for number in range(256)]]:
        send(frames)
        assert receive() == frames


@PATTERNS
def test_imagezmq_images_and_jpegs_get_through(chain, history, topic):
    send, receive = chain
    image = [json.dumps({"msg": "porch", "dtype": "uint8", "shape": [4, 8, 3]}).encode(),
             bytes(range(128, 224))]
    jpeg = [json.dumps({"msg": "porch"}).encode(), b"\xff\xd8\xff\xd9"]
    for frames in (image, jpeg):
        send(frames)
        assert receive() == frames
    native = history(topic)[-1]
    assert native["headers"] == {"zmq.frame.0": '{"msg": "porch"}'}
    assert native["payload_base64"] == "/9j/2Q=="


@PATTERNS
def test_video_loses_nothing_when_the_leader_is_killed(chain, cluster):
    send, receive = chain
    count, per_second = 90, 30

    def picture(number):
        return [b'{"msg": %d}' % number, bytes([number]) * (1 << 20)]

    def film():
        began = time.monotonic()
        for number in range(count):
            time.sleep(max(0, began + number / per_second - time.monotonic()))  # The frame rate.
            send(picture(number))

    with ThreadPoolExecutor() as threads:
        filming = threads.submit(film)
        for number in range(count):
            if number == count // 3:
                killing = threads.submit(cluster.kill_leader)
            is_intact = receive() == picture(number)  # A failed comparison would print megabytes.
            assert is_intact, f"picture {number}"
        filming.result()
        assert killing.result() in (1, 2, 3)
    send([b"the end"])
    assert receive() == [b"the end"]
