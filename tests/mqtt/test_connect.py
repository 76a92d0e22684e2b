"""Connecting, client ids and the keep-alive, on both servers."""

import select
import string
import time

import pytest
from mqtt.client import unique
from mqtt.packets import Will, frame, text


def test_a_new_client_is_accepted_and_its_pings_are_answered(connect):
    client = connect()
    assert not client.connack.session_present
    client.send(frame("PINGREQ") * 3)
    assert [client.next().kind for _ in range(3)] == ["PINGRESP"] * 3


def test_the_connack_states_the_limits_and_withholds_no_feature(server):
    assert server.connect(keep_alive=60, request_response_info=1).connack.properties == (
        server.choose(
            gateway={"receive_maximum": 256, "alias_maximum": 64, "maximum_packet_size": 8 << 20},
            mosquitto={"receive_maximum": 20, "alias_maximum": 10}))


def test_packets_may_follow_the_connect_at_once(server, version, topic):
    client = server.dial(version)
    client.send(client.encode.connect(unique()), client.encode.subscribe((topic, 0), id=7),
                client.encode.publish(topic, "early"))
    assert [client.next().kind, client.next().id, client.next().text] == ["CONNACK", 7, "early"]


def test_packets_may_come_a_byte_at_a_time(server, version, topic):
    client, bystander = server.dial(version), server.connect().subscribe(topic)
    for byte in client.encode.connect(unique()) + client.encode.publish(topic, "x" * 200):
        client.send(bytes([byte]))
        bystander.ping()
    assert bystander.receive().text == "x" * 200


@pytest.mark.parametrize("client_id", [
    "a", string.ascii_lowercase[3:], string.ascii_uppercase[:23], string.digits, "x" * 255,
    "with space/+#$é\U0001f600"], ids=range(6))
def test_client_ids_that_are_accepted(connect, client_id, topic):
    client = connect(client_id).subscribe(topic)
    client.publish(topic, "hello", 2)
    assert client.receive().text == "hello"
    client.disconnect()


def test_a_client_id_over_255_bytes(server, version):
    client = server.dial(version)
    refusal = server.choose(gateway={4: 0x02, 5: 0x85}[version], mosquitto=0)
    assert client.try_connect("y" * 256).reason == refusal
    assert not refusal or client.ending() is None


def test_clients_without_an_id_each_get_their_own(connect, version):
    clients = [connect(""), connect("")]
    for client in clients:
        client.ping()
    if version == 5:
        assert len({client.connack.properties["assigned_id"] for client in clients} - {""}) == 2


def test_an_assigned_id_names_a_session(server):
    first = server.connect("", session_expiry=600)
    first.disconnect()
    again = server.connect(first.connack.properties["assigned_id"], persistent=True)
    assert again.connack.session_present and "assigned_id" not in again.connack.properties


def test_a_persistent_session_needs_an_id_only_in_311(server, version):
    client = server.dial(version)
    assert client.try_connect("", persistent=True).reason == {4: 0x02, 5: 0}[version]
    assert version == 5 or client.ending() is None


def test_a_server_without_users_takes_any_name_and_password(connect):
    connect(username="anyone", password=b"\xff\0").ping()
    assert connect(username="").connack.reason == 0


def test_a_password_needs_a_name_only_in_311(server, version):
    client = server.dial(version)
    if version == 5:
        client.connect(password="token")
    else:
        client.send(client.encode.connect(unique(), password="token"))
        assert client.ending() is None


@pytest.mark.parametrize("level", [3, 6])
def test_an_unknown_protocol_level_is_answered_in_the_oldest_form(server, level):
    client = server.dial(4)
    client.send(client.encode.connect(unique(), level=level))
    assert client.ending() == 0x01


def test_mqtt_31(server):
    client = server.dial(4)
    connack = client.try_connect(protocol="MQIsdp", level=3)
    assert connack.reason == server.choose(gateway=0x01, mosquitto=0)


def test_enhanced_authentication_is_refused(server):
    client = server.dial()
    assert client.try_connect(auth_method="SCRAM-SHA-1").reason == 0x8C
    assert client.ending() is None


def test_nothing_counts_that_follows_a_refused_connect(server, version, topic):
    watcher, client = server.connect().subscribe(topic), server.dial(version)
    client.send(client.encode.connect("", clean=False, will=Will(topic), auth_method="unknown"),
                client.encode.publish(topic, "smuggled", retain=True))
    client.rest()
    assert watcher.drain(topic) == [] and server.retained(f"{topic}/#") == {}


def test_a_refused_connect_does_not_end_the_connection_with_its_id(server, version):
    first, second = server.connect(), server.dial(version)
    second.send(second.encode.connect(first.id, trailer=text("surplus")))
    assert second.ending() != 0
    first.ping()


def test_a_second_connection_ends_the_first(server, connect, version):
    first = connect()
    second = connect(first.id)
    told = [{4: None, 5: 0x8E}[version]]
    assert first.ending() in server.choose_by_version(told, mosquitto_2_0_11=[None], later=told)
    second.ping()


def test_nothing_counts_that_follows_a_disconnect(connect, topic):
    watcher, client = connect().subscribe(topic), connect()
    client.send(client.encode.publish(topic, "before"), client.encode.disconnect(),
                client.encode.publish(topic, "after"))
    assert client.ending() is None
    assert watcher.receive().text == "before" and watcher.drain(topic) == []


def test_only_a_silent_client_with_a_keep_alive_is_closed(server, topic):
    watcher = server.connect().subscribe(topic)
    timeless = [server.connect(version=version, keep_alive=0) for version in (4, 5)]
    pinging, publishing = server.connect(keep_alive=2), server.connect(version=4, keep_alive=2)
    began = time.monotonic()
    silent = [server.connect(version=version, keep_alive=2, will=Will(topic)) for version in (4, 5)]
    for client in silent:
        while not select.select([client.stream], [], [], 0.1)[0]:
            assert time.monotonic() < began + 30
            pinging.ping()
            publishing.publish(f"{topic}/busy", qos=0)
    assert time.monotonic() - began >= 3
    assert [client.ending() for client in silent] == [
        None, server.choose(gateway=0x8D, mosquitto=None)]
    assert watcher.texts(2) == ["gone"] * 2
    for client in (*timeless, pinging, publishing):
        client.ping()
