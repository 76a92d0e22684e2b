"""Links between brokers that fail in part."""

import contextlib
import selectors
import socket
import threading

import pytest

LARGEST_PACKET = 1400


class Relays(threading.Thread):
    """Carries each broker's connections. One on which `muted` sends a large packet jams."""

    def __init__(self):
        super().__init__(daemon=True)
        self.selector = selectors.DefaultSelector()
        self.sockets = contextlib.ExitStack()
        self.muted = None  # The endpoint that a broker names in its hello.
        self.is_running = True

    def add(self, port, broker_port):
        listener = self.sockets.enter_context(socket.create_server(("127.0.0.1", port)))
        self.selector.register(listener, selectors.EVENT_READ,
                               lambda: self.accept(listener, broker_port))

    def accept(self, listener, broker_port):
        near = self.sockets.enter_context(listener.accept()[0])
        far = self.sockets.enter_context(socket.socket())
        if far.connect_ex(("127.0.0.1", broker_port)) != 0:
            return near.close()
        self.carry(near, far, bytearray())
        self.carry(far, near, None)

    def carry(self, source, sink, hello):
        def move():
            try:
                data = source.recv(1 << 16)
                if hello is not None:
                    hello.extend(data[:max(0, 400 - len(hello))])
                    if self.muted and self.muted in hello and len(data) > LARGEST_PACKET:
                        return self.selector.unregister(source)
                if data:
                    return sink.sendall(data)
                sink.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
            self.selector.unregister(source)

        self.selector.register(source, selectors.EVENT_READ, move)

    def run(self):
        with self.sockets:
            while self.is_running:
                for key, _ in self.selector.select(0.1):
                    key.data()


@pytest.fixture
def relays():
    carrier = Relays()
    yield carrier
    carrier.is_running = False
    carrier.join()


def test_a_leader_whose_entries_do_not_arrive_is_replaced(
        cluster, programs, trio, relays, wait_until):
    endpoints = {id: f"127.0.0.1:{cluster.spare_ports[5 + id]}" for id in trio.ports}
    for id, port in trio.ports.items():
        relays.add(cluster.spare_ports[5 + id], port)
    relays.start()
    for id in trio.ports:
        trio.start(id, advertised=endpoints[id])
    wait_until(trio.is_ready)
    first = trio.leader()

    relays.muted = endpoints[first].encode()
    programs.tanist("pub", "t", "x" * 5000, "-z", trio.location)

    wait_until(lambda: trio.leader() != first)
    assert "check the link and its MTU" in trio.brokers[first].log.read_text()
