"""A feed over plain ZeroMQ PUB/SUB, with no broker. It reads and prints as `tanist pub --json` and
`tanist sub --json --timestamps` do, so that the same harness measures both.

    python3 -m lab.direct pub ENDPOINT SUBSCRIBERS
    python3 -m lab.direct sub ENDPOINT PUBLISHER'S-NAME
"""

import signal
import struct
import sys

import zmq

from .options import SMALLEST_MESSAGE
from .processes import now_us

HEADER = struct.Struct("<QQ")  # The offset, and when it was sent.


def publish(endpoint: str, subscribers: int) -> None:
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.setsockopt(zmq.SNDHWM, 0)  # Or it would drop most of a flood, which is finite.
        socket.setsockopt(zmq.XPUB_VERBOSE, 1)  # XPUB is PUB, but shows each subscriber's arrival.
        socket.bind(endpoint)
        for _ in range(subscribers):
            socket.recv()
        print('{"event":"role","role":"owner"}', flush=True)
        for offset, line in enumerate(sys.stdin.buffer):
            socket.send(HEADER.pack(offset, now_us()) + line[:-1])
            print('{"event":"result","status":"sent"}')


def subscribe(endpoint: str, publisher: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.setsockopt(zmq.SUBSCRIBE, b"")
        socket.connect(endpoint)
        print('{"event":"subscribed"}', flush=True)
        while True:
            frame = socket.recv()
            received_us = now_us()
            offset, sent_us = HEADER.unpack_from(frame)
            head = frame[HEADER.size:HEADER.size + SMALLEST_MESSAGE].decode()
            print(f'{{"event":"message","offset":{offset},"publisher":"{publisher}",'
                  f'"payload":"{head}","size":{len(frame) - HEADER.size},"sent_us":{sent_us},'
                  f'"received_us":{received_us}}}', flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "pub":
        publish(sys.argv[2], int(sys.argv[3]))
    else:
        subscribe(sys.argv[2], sys.argv[3])
