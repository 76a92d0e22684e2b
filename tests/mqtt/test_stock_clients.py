"""Mosquitto's command-line clients and Paho for Python, on both servers."""

import json
import os
import queue
import signal
import threading

import paho.mqtt.client as paho
import pytest
from mqtt.client import MARKER, PATIENCE_S, unique
from mqtt.servers import leaders_pid, start_tool
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


class Tools:
    def __init__(self, server, version):
        self.rig = server.rig
        self.flags = ["-h", "127.0.0.1", "-p", server.port, "-V", {4: "311", 5: "5"}[version]]

    def start(self, name, *arguments):
        return start_tool(self.rig, f"mosquitto_{name}", *self.flags, *arguments)

    def run(self, name, *arguments):
        ran = self.start(name, *arguments)
        assert ran.wait() == 0 and ran.stderr.read_text() == ""
        return ran.stdout.read_text().splitlines()

    def subscriber(self, topic, *arguments):
        """It has subscribed, for it has printed the retained marker."""
        self.run("pub", "-t", topic, "-m", MARKER, "-q", 1, "-r")
        running = self.start("sub", "-t", topic, *arguments)
        self.rig.wait_until(running.stdout.read_text)
        return running


@pytest.fixture
def tools(server, version):
    return Tools(server, version)


def printed(subscriber):
    assert subscriber.wait() == 0
    return subscriber.stdout.read_text().splitlines()[1:]


@pytest.mark.parametrize("qos", range(3))
def test_mosquitto_pub_reaches_mosquitto_sub(tools, topic, qos):
    reader = tools.subscriber(topic, "-q", 2, "-C", 4, "-F", "%t %q %r %p")
    tools.run("pub", "-t", topic, "-m", "hello", "-q", qos, "--repeat", 3)
    assert printed(reader) == [f"{topic} {qos} 0 hello"] * 3


def test_mosquitto_pub_sends_lines_in_order(tools, topic):
    reader = tools.subscriber(topic, "-q", 1, "-C", 501)
    writer, lines = tools.start("pub", "-t", topic, "-q", 1, "-l"), [*map(str, range(500))]
    writer.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
    assert printed(reader) == lines
    writer.process.stdin.close()
    assert writer.wait() == 0


def test_mosquitto_sub_resumes_its_session(tools, topic):
    session = ["-t", topic, "-q", 2, "-c", "-i", unique()]
    tools.run("sub", *session, "-E")
    tools.run("pub", "-t", topic, "-m", "waiting", "-q", 2)
    assert tools.run("sub", *session, "-C", 1) == ["waiting"]


def test_a_killed_mosquitto_sub_has_its_will_sent(tools, topic):
    reader = tools.subscriber(topic, "-C", 2)
    tools.subscriber(f"{topic}/own", "--will-topic", topic, "--will-payload", "gone").process.kill()
    assert printed(reader) == ["gone"]


def test_mosquitto_pub_sets_properties(server, topic):
    tools = Tools(server, 5)
    tools.run("pub", "-t", topic, "-m", "m", "-q", 1, "-r", "-D", "publish", "user-property", "k",
              "v", "-D", "publish", "content-type", "text/plain")
    [line] = tools.run("sub", "-t", topic, "-C", 1, "-F", "%j")
    assert json.loads(line)["properties"] == {"content-type": "text/plain",
                                              "user-properties": {"k": "v"}}


def properties(packet_type, **values):
    made = Properties(packet_type)
    for name, value in values.items():
        setattr(made, name, value)
    return made


class Paho:
    """With a persistent session. When it loses its connection, it goes on to the next port."""

    def __init__(self, version, *ports, transport="tcp"):
        self.messages, self.events, self.ports = queue.Queue(), queue.Queue(), list(ports)
        self.client = paho.Client(client_id=unique(), protocol=version, transport=transport,
                                  clean_session=False if version == 4 else None)
        self.client.on_message = lambda _, __, message: self.messages.put(message)
        self.client.on_subscribe = lambda *_: self.events.put("subscribed")
        self.client.on_connect = lambda *_: self.events.put("connected")
        # Otherwise the caller's thread writes too, which garbles Paho's WebSocket frames.
        self.client.on_socket_register_write = lambda *_: None
        self.fields = {} if version == 4 else {
            "clean_start": False,
            "properties": properties(PacketTypes.CONNECT, SessionExpiryInterval=600)}
        self.thread = threading.Thread(target=self.run, daemon=True)

    def run(self):
        while self.ports:
            self.client.connect("127.0.0.1", self.ports.pop(0), **self.fields)
            while self.client.loop() == paho.MQTT_ERR_SUCCESS:
                pass

    def __enter__(self):
        self.thread.start()
        assert self.events.get(timeout=PATIENCE_S) == "connected"
        return self

    def __exit__(self, *_):
        self.ports.clear()
        self.client.disconnect()
        self.thread.join(PATIENCE_S)

    def subscribe(self, filter):
        self.client.subscribe(filter, 2)
        assert self.events.get(timeout=PATIENCE_S) == "subscribed"

    def receive(self):
        return self.messages.get(timeout=PATIENCE_S)


@pytest.mark.parametrize("transport", ["tcp", "websockets"])
def test_paho_at_each_qos(server, version, topic, transport):
    port = server.port if transport == "tcp" else server.websocket_port
    with Paho(version, port, transport=transport) as reader:
        with Paho(version, port, transport=transport) as writer:
            reader.subscribe(f"{topic}/+")
            for qos in range(3):
                for number in range(50):
                    writer.client.publish(f"{topic}/{qos}", number, qos)
                received = [reader.receive() for _ in range(50)]
                assert [(each.topic, each.qos, int(each.payload)) for each in received] == [
                    (f"{topic}/{qos}", qos, number) for number in range(50)]


def test_paho_with_properties(server, topic):
    sent = properties(PacketTypes.PUBLISH, UserProperty=[("a", "1"), ("a", "2")],
                      ResponseTopic="reply", CorrelationData=b"\0\1", PayloadFormatIndicator=1)
    with Paho(5, server.port) as both:
        both.subscribe(topic)
        both.client.publish(topic, "m", 1, properties=sent)
        assert both.receive().properties.json() == sent.json()


def test_paho_gets_each_message_once_through_the_death_of_a_gateway_and_the_leader(
        rig, healing, gateway, start_gateway, version, topic):
    doomed, leader = start_gateway(), leaders_pid(rig)
    with Paho(version, doomed.port, gateway.port) as reader:
        with Paho(version, doomed.port, gateway.port) as writer:
            reader.subscribe(topic)
            for number in range(300):
                writer.client.publish(topic, number, 2)
            received = [int(reader.receive().payload) for _ in range(50)]
            os.kill(leader, signal.SIGKILL)
            doomed.kill()
            received += [int(reader.receive().payload) for _ in range(250)]
            writer.client.publish(topic, -1, 2)
            received.append(int(reader.receive().payload))
    assert received == [*range(300), -1]
