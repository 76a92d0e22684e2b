"""What the tests' senders and hubs do."""

import pytest

# The bridge's flag, and what its peer does.
either_side = pytest.mark.parametrize("flag, side", [("--bind", "connect"), ("--connect", "bind")])


def ask(sender, *frames):
    sender.send_multipart(frames)
    (reply,) = sender.recv_multipart()
    return reply


def confirm(hub):
    frames = hub.recv_multipart()
    hub.send(b"OK")
    return frames
