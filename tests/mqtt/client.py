"""An MQTT client that sends just what a test tells it to."""

import contextlib
import itertools
import socket
import uuid

from mqtt.packets import Encoder, decode, frame

PATIENCE_S = 30
MARKER = "marker"


def unique():
    """A client id that every server must take."""
    return uuid.uuid4().hex[:20]


class Closed(Exception):
    """The server has closed the connection."""


class Client:
    """`stream` is a connected socket, or has that class's `sendall`, `recv` and `close`."""

    def __init__(self, stream, version):
        self.stream, self.version, self.encode = stream, version, Encoder(version)
        self.unread = bytearray()
        self.early = []  # Packets that came while a test waited for another kind.
        self.ids = (number % 65535 + 1 for number in itertools.count())
        self.id = self.connack = None

    def send(self, *packets):
        self.stream.sendall(b"".join(packets))

    def send_regardless(self, *packets):
        """For what the server may close the connection in the middle of."""
        with contextlib.suppress(ConnectionError):
            self.send(*packets)

    def read(self, count):
        while len(self.unread) < count:
            try:
                more = self.stream.recv(1 << 16)
            except ConnectionResetError:
                more = b""
            if not more:
                raise Closed(f"after {self.early}")
            self.unread += more
        taken = bytes(self.unread[:count])
        del self.unread[:count]
        return taken

    def next(self):
        return self.early.pop(0) if self.early else decode(self.version, self.read)

    def expect(self, kind):
        """The next packet of that kind. Only what the server sends unasked may come before it."""
        while kind not in (kinds := [packet.kind for packet in self.early]):
            assert set(kinds) <= {"PUBLISH", "PUBREL"}, f"{self.early} in place of {kind}"
            self.early.append(decode(self.version, self.read))
        return self.early.pop(kinds.index(kind))

    def answer(self, kind, id):
        packet = self.expect(kind)
        assert packet.id == id
        return packet

    def rest(self):
        """All that comes until the server closes the connection."""
        packets = []
        with contextlib.suppress(Closed):
            while True:
                packets.append(self.next())
        return packets

    def ending(self):
        """Waits for the close. Returns the reason of the one packet before it, or None."""
        packets = self.rest()
        last_words = "DISCONNECT" if self.connack else "CONNACK"
        assert [packet.kind for packet in packets] in ([], [last_words]), packets
        return packets[0].reason if packets else None

    def try_connect(self, client_id=None, persistent=False, **fields):
        """Returns the CONNACK. A `persistent` session is resumed, and outlives the connection."""
        self.id = unique() if client_id is None else client_id
        if persistent:
            fields = {"clean": False, "session_expiry": 600, **fields}
        self.send(self.encode.connect(self.id, **fields))
        self.connack = self.next()
        assert self.connack.kind == "CONNACK"
        return self.connack

    def connect(self, client_id=None, **fields):
        assert self.try_connect(client_id, **fields).reason == 0, self.connack
        return self

    def ack(self, kind, id, reason=None):
        self.send(self.encode.ack(kind, id, reason))

    def start_publish(self, topic, payload="", qos=1, id=None, **fields):
        """Returns the packet id."""
        id = id or next(self.ids)
        self.send(self.encode.publish(topic, payload, qos, id, **fields))
        return id

    def try_publish(self, topic, payload="", qos=1, **fields):
        """Goes through the whole exchange, and returns the PUBACK or PUBREC."""
        id = self.start_publish(topic, payload, qos, **fields)
        if qos == 0:
            return None
        answer = self.answer("PUBACK" if qos == 1 else "PUBREC", id)
        if qos == 2 and answer.reason < 0x80:
            assert self.release(id).reason == 0
        return answer

    def publish(self, topic, payload="", qos=1, **fields):
        answer = self.try_publish(topic, payload, qos, **fields)
        assert qos == 0 or answer.reason < 0x80, answer
        return answer

    def publish_all(self, messages, **fields):
        """Topics and payloads, at QoS 1, with as many under way as any server allows."""
        messages = iter(messages)
        while some := list(itertools.islice(messages, 16)):
            for id in [self.start_publish(*message, **fields) for message in some]:
                assert self.answer("PUBACK", id).reason < 0x80

    def release(self, id):
        self.ack("PUBREL", id)
        return self.answer("PUBCOMP", id)

    def try_subscribe(self, *filters, **properties):
        """Each is a filter and its options. Returns the SUBACK's reasons."""
        id = next(self.ids)
        self.send(self.encode.subscribe(*filters, id=id, **properties))
        return self.answer("SUBACK", id).reasons

    def subscribe(self, filter, options=1, **properties):
        assert self.try_subscribe((filter, options), **properties) == [options & 3]
        return self

    def unsubscribe(self, *filters):
        id = next(self.ids)
        self.send(self.encode.unsubscribe(*filters, id=id))
        return self.answer("UNSUBACK", id).reasons

    def acknowledge(self, message):
        if message.qos == 1:
            self.ack("PUBACK", message.id)
        elif message.qos == 2:
            self.ack("PUBREC", message.id)
            self.answer("PUBREL", message.id)
            self.ack("PUBCOMP", message.id)

    def receive(self):
        """The next message, which is acknowledged."""
        message = self.expect("PUBLISH")
        self.acknowledge(message)
        return message

    def texts(self, count):
        return [self.receive().text for _ in range(count)]

    def until_marker(self, markers=1):
        """The other messages that come before so many markers have."""
        messages = []
        while markers:
            message = self.receive()
            if message.payload == MARKER.encode():
                markers -= 1
            else:
                messages.append(message)
        return messages

    def drain(self, topic, publisher=None, markers=1):
        """All that is on its way here, which a marker on a subscribed topic shows the end of."""
        (publisher or self).publish(topic, MARKER)
        return self.until_marker(markers)

    def drain_texts(self, topic, publisher=None, markers=1):
        return [message.text for message in self.drain(topic, publisher, markers)]

    def ping(self):
        self.send(frame("PINGREQ"))
        self.expect("PINGRESP")

    def disconnect(self, reason=None, **properties):
        """Returns once the server has closed the connection."""
        self.send(self.encode.disconnect(reason, **properties))
        self.rest()
        self.close()

    def drop(self):
        """Ends the connection without a DISCONNECT, and returns once the server has noticed."""
        with contextlib.suppress(OSError):  # The server may have been first.
            self.stream.shutdown(socket.SHUT_WR)
        self.rest()
        self.close()

    def close(self):
        self.stream.close()
