"""MQTT packets of versions 4 (that is 3.1.1) and 5, written apart from the gateway's own code.

Encoding checks nothing, so that a test can send what is wrong. Decoding is strict, so every test
also shows that each packet which the server sent is well-formed.
"""

import struct
from dataclasses import dataclass, field

KINDS = ("RESERVED CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP SUBSCRIBE SUBACK "
         "UNSUBSCRIBE UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH").split()
ACKS = ("PUBACK", "PUBREC", "PUBREL", "PUBCOMP")
ANSWERS = ("CONNACK", *ACKS, "SUBACK", "UNSUBACK", "DISCONNECT")

# Each property's id, its type, and the packets in which a server may send it.
PROPERTIES = {
    "payload_format": (0x01, "u8", ["PUBLISH"]),
    "message_expiry": (0x02, "u32", ["PUBLISH"]),
    "content_type": (0x03, "text", ["PUBLISH"]),
    "response_topic": (0x08, "text", ["PUBLISH"]),
    "correlation_data": (0x09, "binary", ["PUBLISH"]),
    "subscription_id": (0x0B, "varint", ["PUBLISH"]),
    "session_expiry": (0x11, "u32", ["CONNACK"]),
    "assigned_id": (0x12, "text", ["CONNACK"]),
    "server_keep_alive": (0x13, "u16", ["CONNACK"]),
    "auth_method": (0x15, "text", ["CONNACK"]),
    "auth_data": (0x16, "binary", ["CONNACK"]),
    "request_problem_info": (0x17, "u8", []),
    "will_delay": (0x18, "u32", []),
    "request_response_info": (0x19, "u8", []),
    "response_info": (0x1A, "text", ["CONNACK"]),
    "server_reference": (0x1C, "text", ["CONNACK", "DISCONNECT"]),
    "reason_string": (0x1F, "text", ANSWERS),
    "receive_maximum": (0x21, "u16", ["CONNACK"]),
    "alias_maximum": (0x22, "u16", ["CONNACK"]),
    "alias": (0x23, "u16", ["PUBLISH"]),
    "maximum_qos": (0x24, "u8", ["CONNACK"]),
    "retain_available": (0x25, "u8", ["CONNACK"]),
    "user": (0x26, "pair", ["PUBLISH", *ANSWERS]),
    "maximum_packet_size": (0x27, "u32", ["CONNACK"]),
    "wildcards_available": (0x28, "u8", ["CONNACK"]),
    "subscription_ids_available": (0x29, "u8", ["CONNACK"]),
    "shared_available": (0x2A, "u8", ["CONNACK"]),
}
PROPERTY_NAMES = {id: name for name, (id, _, _) in PROPERTIES.items()}
REPEATABLE = ("user", "subscription_id")

PUBLISH_REASONS = bytes.fromhex("00 10 80 83 87 90 91 97 99")
REASONS = {
    (4, "CONNACK"): range(6),
    (4, "SUBACK"): bytes.fromhex("00 01 02 80"),
    (5, "CONNACK"): bytes.fromhex("00 80 81 82 83 84 85 86 87 88 89 8a 8c 90 95 97 99 9a 9b 9c "
                                  "9d 9f"),
    (5, "PUBACK"): PUBLISH_REASONS,
    (5, "PUBREC"): PUBLISH_REASONS,
    (5, "PUBREL"): bytes.fromhex("00 92"),
    (5, "PUBCOMP"): bytes.fromhex("00 92"),
    (5, "SUBACK"): bytes.fromhex("00 01 02 80 83 87 8f 91 97 9e a1 a2"),
    (5, "UNSUBACK"): bytes.fromhex("00 11 80 83 87 8f 91"),
    (5, "DISCONNECT"): bytes.fromhex("00 80 81 82 83 87 89 8b 8d 8e 8f 90 93 94 95 96 97 98 99 9a "
                                     "9b 9c 9d 9e 9f a0 a1 a2"),
}

# Subscription options, to be added to the QoS.
NO_LOCAL, RETAIN_AS_PUBLISHED, RETAINED_IF_NEW, NO_RETAINED = 0x04, 0x08, 0x10, 0x20


def as_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def u16(number):
    return struct.pack(">H", number)


def varint(number):
    rest, low = divmod(number, 128)
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def text(value):
    return u16(len(as_bytes(value))) + as_bytes(value)


ENCODERS = {"u8": lambda number: bytes([number]), "u16": u16, "varint": varint,
            "u32": lambda number: struct.pack(">I", number), "text": text, "binary": text,
            "pair": lambda pair: text(pair[0]) + text(pair[1])}


def frame(kind, body=b"", flags=None):
    flags = required_flags(kind) if flags is None else flags
    return bytes([KINDS.index(kind) << 4 | flags]) + varint(len(body)) + body


def required_flags(kind):
    return 2 if kind in ("PUBREL", "SUBSCRIBE", "UNSUBSCRIBE") else 0


@dataclass
class Will:
    topic: str
    payload: str = "gone"
    qos: int = 1
    retain: bool = False
    properties: dict = field(default_factory=dict)


class Encoder:
    """Properties are keyword arguments, which version 4 leaves out. A list repeats its property."""

    def __init__(self, version):
        self.version = version

    def properties(self, properties):
        if self.version < 5:
            return b""
        block = b""
        for name, values in properties.items():
            id, type, _ = PROPERTIES[name]
            for value in values if isinstance(values, list) else [values]:
                block += bytes([id]) + ENCODERS[type](value)
        return varint(len(block)) + block

    def connect(self, client_id, clean=True, keep_alive=0, will=None, username=None, password=None,
                more_flags=0, protocol="MQTT", level=None, trailer=b"", **properties):
        flags, payload = clean << 1 | more_flags, text(client_id)
        if will:
            flags |= 0x04 | will.qos << 3 | will.retain << 5
            payload += self.properties(will.properties) + text(will.topic) + text(will.payload)
        for bit, value in ((0x80, username), (0x40, password)):
            if value is not None:
                flags |= bit
                payload += text(value)
        header = text(protocol) + bytes([level or self.version, flags]) + u16(keep_alive)
        return frame("CONNECT", header + self.properties(properties) + payload + trailer)

    def publish(self, topic, payload="", qos=0, id=1, retain=False, dup=False, **properties):
        header = text(topic) + (u16(id) if qos else b"") + self.properties(properties)
        return frame("PUBLISH", header + as_bytes(payload), dup << 3 | qos << 1 | retain)

    def ack(self, kind, id, reason=None, **properties):
        return frame(kind, u16(id) + self.ending(reason, properties))

    def subscribe(self, *filters, id=1, **properties):
        """Each is a filter and its options."""
        payload = b"".join(text(filter) + bytes([options]) for filter, options in filters)
        return frame("SUBSCRIBE", u16(id) + self.properties(properties) + payload)

    def unsubscribe(self, *filters, id=1, **properties):
        payload = b"".join(map(text, filters))
        return frame("UNSUBSCRIBE", u16(id) + self.properties(properties) + payload)

    def disconnect(self, reason=None, **properties):
        return frame("DISCONNECT", self.ending(reason, properties))

    def ending(self, reason, properties):
        if self.version < 5 or (reason is None and not properties):
            return b""
        return bytes([reason or 0]) + (self.properties(properties) if properties else b"")


@dataclass
class Packet:
    kind: str
    size: int
    id: int = None
    reason: int = 0
    reasons: list = None
    session_present: bool = None
    topic: str = None
    payload: bytes = field(default=None, repr=False)
    qos: int = None
    retain: bool = None
    dup: bool = None
    properties: dict = field(default_factory=dict)

    @property
    def text(self):
        return self.payload.decode()


class Reader:
    def __init__(self, read):
        self.read = read

    @classmethod
    def over(cls, data):
        """It has `left`, the bytes that are yet to be read."""

        def read(count):
            assert count <= len(reader.left), "a field is longer than its packet"
            taken, reader.left = reader.left[:count], reader.left[count:]
            return taken

        reader = cls(read)
        reader.left = data
        return reader

    def u8(self):
        return self.read(1)[0]

    def u16(self):
        return int.from_bytes(self.read(2), "big")

    def u32(self):
        return int.from_bytes(self.read(4), "big")

    def varint(self):
        groups = [self.u8()]
        while groups[-1] & 128:
            groups.append(self.u8())
        number = sum((group & 127) << 7 * place for place, group in enumerate(groups))
        assert varint(number) == bytes(groups) and len(groups) <= 4
        return number

    def binary(self):
        return self.read(self.u16())

    def text(self):
        decoded = self.binary().decode()
        assert "\0" not in decoded
        return decoded

    def pair(self):
        return self.text(), self.text()

    def properties(self, kind):
        block, found = Reader.over(self.read(self.varint())), {}
        while block.left:
            name = PROPERTY_NAMES[block.u8()]
            _, type, kinds = PROPERTIES[name]
            assert kind in kinds, f"{name} in a {kind}"
            value = getattr(block, type)()
            if name in REPEATABLE:
                found.setdefault(name, []).append(value)
            else:
                assert name not in found, f"{name} twice"
                found[name] = value
        return found


def decode(version, read):
    """The next packet from a server. `read(count)` returns just so many bytes."""
    stream = Reader(read)
    number, flags = divmod(stream.u8(), 16)
    length = stream.varint()
    body = Reader.over(read(length))
    packet = Packet(KINDS[number], size=1 + len(varint(length)) + length)
    if packet.kind == "PUBLISH":
        decode_publish(version, flags, body, packet)
    else:
        assert flags == required_flags(packet.kind)
        if packet.kind != "PINGRESP":
            decode_answer(version, body, packet)
    assert body.left == b"", f"bytes after a {packet.kind}"
    assert packet.id != 0
    return packet


def decode_publish(version, flags, body, packet):
    packet.dup, packet.qos, packet.retain = bool(flags & 8), flags >> 1 & 3, bool(flags & 1)
    assert packet.qos < 3 and not (packet.dup and packet.qos == 0)
    packet.topic = body.text()
    assert not {"+", "#"} & set(packet.topic)
    packet.id = body.u16() if packet.qos else None
    packet.properties = body.properties("PUBLISH") if version == 5 else {}
    assert packet.topic or "alias" in packet.properties
    packet.payload = body.read(len(body.left))


def decode_answer(version, body, packet):
    kind = packet.kind
    assert kind in ANSWERS and (kind, version) != ("DISCONNECT", 4), f"a server sent {kind}"
    if kind == "CONNACK":
        flags, packet.reason = body.u8(), body.u8()
        assert flags <= (packet.reason == 0)
        packet.session_present = bool(flags)
        if version == 5 and 0 < packet.reason < 0x80:  # It was refused before its version was read.
            version = 4
    elif kind != "DISCONNECT":
        packet.id = body.u16()
    is_optional = kind in (*ACKS, "DISCONNECT")
    if version == 5 and is_optional and body.left:
        packet.reason = body.u8()
    if version == 5 and (body.left or not is_optional):
        packet.properties = body.properties(kind)
    if kind == "SUBACK" or (kind, version) == ("UNSUBACK", 5):
        packet.reasons = list(body.read(len(body.left)))
    assert set(packet.reasons or [packet.reason]) <= set(REASONS.get((version, kind), [0])), packet
