"""Publishes 0, 1, 2 and so on until its stdin closes, and checks that it reads just those back.

It runs on whichever module `tanist` is on its path, and prints that module's version. Then it
prints how many messages it has read, each time that it is sent a line.
"""

import sys
import threading

import tanist

TOPIC = sys.argv[1]
sent, read, losses = [], [], []
stopping = threading.Event()
changed = threading.Condition()


def publish(publisher):
    while not stopping.wait(0.002):
        sent.append(str(publisher.publish(str(len(sent))).status))


def on_message(message):
    with changed:
        read.append((message.offset, int(message.payload)))
        changed.notify()


with tanist.Client() as client:
    subscription = client.subscribe(TOPIC, on_message, durable="feed", on_gap=losses.append,
                                    on_deleted=losses.append)
    thread = threading.Thread(target=publish, args=[client.publisher(TOPIC, lease=10)])
    thread.start()
    print(tanist.__version__, flush=True)
    for _ in sys.stdin:
        print(len(read), flush=True)
    stopping.set()
    thread.join()
    with changed:
        changed.wait_for(lambda: len(read) >= len(sent), timeout=30)

assert set(sent) == {"committed"}, set(sent)
assert read == [(number, number) for number in range(len(sent))] and not losses, losses
print(len(sent))
