"""The limits of docs/mqtt.md."""

import itertools
import re
from pathlib import Path

import pytest
from mqtt.client import unique
from mqtt.packets import Will, varint
from mqtt.servers import Gateway, history

MiB = 1 << 20


def test_the_size_of_a_packet(start_gateway, version, topic):
    gateway = start_gateway("--max-packet", "1KiB")
    client = gateway.connect(version=version).subscribe(topic)
    assert version == 4 or client.connack.properties["maximum_packet_size"] == 1024
    room = 1024 - len(client.encode.publish(topic, "x" * 200, 1)) + 200
    client.publish(topic, "x" * room)
    assert client.receive().size == 1024
    client.start_publish(topic, "x" * (room + 1))
    assert client.ending() == {4: None, 5: 0x95}[version]


def test_the_largest_packet_by_default_passes_through_a_session(gateway, topic):
    client = gateway.connect(persistent=True).subscribe(topic, 2)
    room = 8 * MiB - len(client.encode.publish(topic, bytes(4 * MiB), 2)) + 4 * MiB
    client.publish(topic, bytes(room), 2, retain=True)
    assert client.receive().size == 8 * MiB
    client.publish(topic, "", retain=True)


def test_a_packet_is_no_larger_than_the_brokers_allow(start_gateway):
    gateway = start_gateway("--max-packet", "64MiB")
    assert gateway.connect().connack.properties["maximum_packet_size"] == 16381 << 10
    assert "--max-packet is lowered to 16381KiB" in gateway.log()


def test_a_length_is_refused_before_its_bytes_come(gateway):
    connected, new = gateway.connect(), gateway.dial()
    connected.send(b"\x30" + varint(8 * MiB))
    new.send(b"\x10" + varint(256 << 10))
    assert connected.ending() == 0x95
    assert new.ending() in (None, 0x95)


def test_a_larger_native_message_is_not_put_into_a_session(rig, start_gateway, topic):
    gateway = start_gateway("--max-packet", "1KiB")
    persistent = gateway.connect(persistent=True).subscribe(topic)
    clean = gateway.connect().subscribe(topic)
    rig.tanist("pub", topic, "x" * 2000, "small")
    assert (persistent.texts(1), clean.texts(2)) == (["small"], ["x" * 2000, "small"])


def test_connections(rig, start_gateway, version):
    gateway = start_gateway("--max-connections", 3)
    clients, surplus = [gateway.connect() for _ in range(3)], gateway.dial(version)
    assert surplus.try_connect().reason == {4: 0x03, 5: 0x89}[version]
    assert surplus.ending() is None
    clients.pop().disconnect()
    rig.wait_until(gateway.accepts_clients)
    for client in clients:
        client.ping()


def test_the_time_to_connect(start_gateway):
    gateway = start_gateway("--connect-timeout", "1s")
    connected, silent, slow = gateway.connect(), gateway.dial(), gateway.dial()
    slow.send(slow.encode.connect(unique())[:-1])
    for client in (silent, slow):
        client.stream.settimeout(9)  # Below the default.
        assert client.ending() != 0
    connected.ping()


def test_the_keep_alive_is_lowered_only_in_5(start_gateway):
    gateway = start_gateway("--max-keep-alive", "1s")
    old = gateway.connect(version=4, keep_alive=600)
    clients = [gateway.connect(keep_alive=seconds) for seconds in (0, 600, 1)]
    assert [each.connack.properties.get("server_keep_alive") for each in clients] == [1, 1, None]
    assert [each.ending() for each in clients] == [0x8D] * 3
    old.ping()


def test_sessions(new_rig):
    first, second = (Gateway(new_rig, "--max-sessions", 2) for _ in range(2))
    absent = first.connect(persistent=True)
    absent.disconnect()
    present = first.connect()
    new_rig.wait_until(lambda: second.site.metrics()["tanist_mqtt_sessions"] == 2)
    assert [second.dial(version).try_connect().reason for version in (4, 5)] == [0x03, 0x97]
    assert second.connect(absent.id, persistent=True).connack.session_present
    present.disconnect()
    new_rig.wait_until(second.accepts_clients)


def test_the_life_of_a_session(start_gateway):
    gateway = start_gateway("--max-session-expiry", "1s")
    old, new, extended = (gateway.connect(version=each, persistent=True) for each in (4, 5, 5))
    assert new.connack.properties["session_expiry"] == 1
    old.disconnect()
    new.disconnect()
    extended.disconnect(session_expiry=600)
    gateway.let_pass(1)
    for client in (old, new, extended):
        assert not gateway.connect(client.id, persistent=True).connack.session_present


def test_subscriptions(start_gateway, version, topic):
    gateway, refusal = start_gateway("--max-subscriptions", 2), {4: 0x80, 5: 0x97}[version]
    client = gateway.connect(version=version, persistent=True)
    assert client.try_subscribe(*((f"{topic}/{n}", 1) for n in (0, 1, 2, 0))) == [1, 1, refusal, 1]
    client = gateway.connect(client.id, version=version, persistent=True)
    assert client.try_subscribe((topic, 1)) == [refusal]
    client.unsubscribe(f"{topic}/0")
    assert client.subscribe(topic).drain(topic) == []


def test_a_thousand_subscriptions_by_default(gateway, topic):
    client = gateway.connect()
    assert client.try_subscribe(*((f"{topic}/{n}", 1) for n in range(1001))) == [1] * 1000 + [0x97]
    assert client.drain(f"{topic}/999") == []


def test_shared_subscriptions(new_rig):
    gateway = Gateway(new_rig)
    absent = Gateway(new_rig).connect(persistent=True).subscribe("$share/g/old")
    absent.disconnect()
    client = gateway.connect()
    assert client.try_subscribe(*((f"$share/g/{n}", 1) for n in range(257))) == [1] * 256 + [0x97]
    client.publish("old", "kept")
    returned = gateway.connect(absent.id, persistent=True)
    new_rig.wait_until(lambda: "waits for" in gateway.log())
    client.disconnect()
    assert returned.receive().text == "kept"


def test_the_filters_of_one_packet(gateway, topic):
    client = gateway.connect()
    assert client.unsubscribe(*[topic] * 1024) == [0x11] * 1024
    client.send(client.encode.unsubscribe(*[topic] * 1025))
    assert client.ending() == 0x97


def test_aliases_towards_a_client(gateway, topic):
    client = gateway.connect(alias_maximum=1000).subscribe(f"{topic}/#")
    client.publish_all((f"{topic}/{number}", "") for number in range(70))
    assert sum("alias" in client.receive().properties for _ in range(70)) == 64


def test_hundreds_of_subscriptions_that_match_one_topic(gateway, topic):
    filters = ["/".join((topic, *levels)) for levels in itertools.product("a+", repeat=9)]
    client = gateway.connect()
    assert client.try_subscribe(*((each, 1) for each in filters)) == [1] * 512
    gateway.connect().publish_all((filters[0], str(number)) for number in range(300))
    assert client.texts(300) == [str(number) for number in range(300)]


def test_shared_subscriptions_beyond_the_clusters_limit(new_rig):
    client = Gateway(new_rig).connect()
    assert [client.try_subscribe((f"$share/{n}/a", 1)) for n in range(65)] == [[1]] * 64 + [[0x97]]
    client.publish("a", "m")
    assert client.texts(64) == ["m"] * 64


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("size, window", [(10, 256), (300_000, 4)])
def test_unacknowledged_messages(gateway, version, topic, size, window, persistent):
    reader = gateway.connect(version=version, persistent=persistent).subscribe(topic)
    witness = gateway.connect().subscribe(topic, 0)
    gateway.connect().publish_all([(topic, bytes(size))] * (window + 3))
    sent = [reader.expect("PUBLISH") for _ in range(window)]
    witness.drain(topic)
    reader.ping()
    assert reader.early == []
    for message in sent:
        reader.acknowledge(message)
    assert len(reader.until_marker()) == 3


def test_a_311_client_may_have_any_number_under_way(rig, gateway, topic):
    client, ids = gateway.connect(version=4), range(1, 3001)
    client.send(*(client.encode.publish(topic, f"{id:500}", 1, id) for id in ids))
    assert [client.expect("PUBACK").id for _ in ids] == [*ids]
    assert [int(line) for line in history(rig, topic)] == [*ids]


def test_user_properties(gateway, topic):
    client = gateway.connect().subscribe(topic)
    client.publish(topic, user=[("k", "v")] * 1024)
    assert len(client.receive().properties["user"]) == 1024
    client.start_publish(topic, user=[("k", "v")] * 1025)
    assert client.ending() == 0x97


def test_the_topics_of_one_connection(new_rig):
    client = Gateway(new_rig).connect()
    for first in range(0, 10_000, 250):
        ids = [client.start_publish(f"many/{number}") for number in range(first, first + 250)]
        assert {client.answer("PUBACK", id).reason for id in ids} == {0}
    assert [client.try_publish(name).reason for name in ("one/more", "many/9999")] == [0x97, 0]


def test_retained_messages_and_wills(new_rig):
    gateway, large = Gateway(new_rig, "--max-retained", "100KiB"), bytes(60_000)
    client = gateway.connect(will=Will("will", large))
    client.publish("kept/a", large, retain=True)
    assert client.try_publish("kept/b", large, retain=True).reason == 0x97
    assert gateway.dial().try_connect(will=Will("will", large)).reason == 0x97
    assert list(gateway.retained("kept/#")) == ["kept/a"] and history(new_rig, "kept/b") == []
    for name, payload in (("kept/a", large), ("kept/a", ""), ("kept/b", large)):
        client.publish(name, payload, retain=True)


def resident_bytes(gateway):
    status = Path(f"/proc/{gateway.program.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10


@pytest.mark.parametrize("qos", [0, 1])
def test_a_client_that_does_not_read_costs_no_memory_and_loses_nothing(rig, gateway, start_gateway,
                                                                       topic, qos):
    home, count, filler = start_gateway(), 1500, bytes(64_000)
    stalled = home.connect(persistent=True).subscribe(topic, qos)
    other, before = home.connect().subscribe(f"{topic}/other"), resident_bytes(home)
    gateway.connect().publish_all((topic, b"%5d" % number + filler) for number in range(count))
    assert other.drain(f"{topic}/other") == []
    assert resident_bytes(home) - before < count * len(filler) / 3
    assert [int(stalled.receive().payload[:5]) for _ in range(count)] == [*range(count)]


@pytest.mark.parametrize("asks", ["ping", "subscribe"])
def test_a_client_that_asks_and_does_not_read_is_read_no_further(start_gateway, topic, asks):
    home = start_gateway()
    client, other = home.connect(), home.connect().subscribe(topic)
    packet = b"\xc0\0" if asks == "ping" else client.encode.subscribe(("$mqtt/", 0))
    client.stream.settimeout(1)
    with pytest.raises((TimeoutError, ConnectionError)):
        for _ in range(64):
            client.send(packet * (MiB // len(packet)))
    assert other.drain(topic) == []
