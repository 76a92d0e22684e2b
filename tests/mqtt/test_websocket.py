"""MQTT in WebSocket frames, on both servers."""

import os
import socket

import pytest
from mqtt.client import PATIENCE_S, Client, unique
from mqtt.packets import Will, frame, u16

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


class WebSocket:
    """Each `sendall` is one binary frame."""

    def __init__(self, port, protocols):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self.file, self.pongs = self.socket.makefile("rb"), []
        self.socket.sendall("\r\n".join([
            "GET /mqtt HTTP/1.1", f"Host: 127.0.0.1:{port}", "Upgrade: websocket",
            "Connection: Upgrade", "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}==",
            f"Sec-WebSocket-Protocol: {protocols}", "", ""]).encode())
        self.response = []
        while line := self.file.readline().decode().strip().lower():
            self.response.append(line)

    def sendall(self, data, opcode=BINARY, is_last=True):
        length = bytes([128 | len(data)]) if len(data) < 126 else b"\xfe" + u16(len(data))
        mask = os.urandom(4)
        masked = bytes(byte ^ mask[place % 4] for place, byte in enumerate(data))
        self.socket.sendall(bytes([is_last << 7 | opcode]) + length + mask + masked)

    def recv(self, _):
        while len(header := self.file.read(2)) == 2 and header[0] & 15 != CLOSE:
            width = {126: 2, 127: 8}.get(header[1])
            data = self.file.read(int.from_bytes(self.file.read(width)) if width else header[1])
            if header[0] & 15 == PONG:
                self.pongs.append(data)
            elif data:
                assert header[0] & 15 in (BINARY, CONTINUATION)
                return data
        return b""

    def close(self):
        self.file.close()
        self.socket.close()


@pytest.fixture
def dial(server, version):
    def start(protocols="mqtt"):
        server.clients.append(Client(WebSocket(server.websocket_port, protocols), version))
        return server.clients[-1]

    return start


@pytest.mark.parametrize("protocols", ["mqtt", "chat, mqtt"])
def test_the_subprotocol_is_mqtt(dial, protocols):
    client = dial(protocols)
    assert "sec-websocket-protocol: mqtt" in client.stream.response
    client.connect().ping()


def test_websocket_and_tcp_clients_reach_each_other(dial, connect, topic):
    web, plain = dial().connect().subscribe(topic, 2), connect().subscribe(topic, 2)
    for writer in (web, plain):
        payload = os.urandom(10_000)
        writer.publish(topic, payload, 2)
        assert [web.receive().payload, plain.receive().payload] == [payload] * 2


def test_a_large_message_reaches_a_websocket_client(gateway, topic):
    gateway.clients.append(Client(WebSocket(gateway.websocket_port, "mqtt"), 5))
    web, payload = gateway.clients[-1].connect().subscribe(topic), os.urandom(3_000_000)
    gateway.connect().publish(topic, payload)
    assert web.receive().payload == payload


def test_packets_need_not_line_up_with_frames(dial, topic):
    client = dial()
    talk = b"".join([client.encode.connect(unique()), client.encode.subscribe((topic, 0)),
                     client.encode.publish(topic, "m")])
    client.send(talk[:1])
    client.stream.sendall(talk[1:5], is_last=False)
    client.stream.sendall(b"between", PING)
    client.stream.sendall(talk[5:-3], CONTINUATION)
    client.send(talk[-3:])
    assert [client.next().kind for _ in range(3)] == ["CONNACK", "SUBACK", "PUBLISH"]
    client.ping()
    assert client.stream.pongs == [b"between"]


def test_a_text_frame(server, dial, topic):
    client = dial().connect()
    client.stream.sendall(client.encode.publish(topic, qos=1), TEXT)
    client.send_regardless(frame("RESERVED"))
    assert ("PUBACK" in [packet.kind for packet in client.rest()]) == server.choose(gateway=False,
                                                                                    mosquitto=True)


def test_a_close_frame_has_the_will_sent(dial, connect, topic):
    watcher = connect().subscribe(topic)
    client = dial().connect(will=Will(topic))
    client.stream.sendall(u16(1000), CLOSE)
    client.rest()
    client.close()
    assert watcher.receive().text == "gone"
