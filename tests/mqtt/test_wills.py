"""Wills and their delay, on both servers."""

import time

import pytest
from mqtt.packets import Will, frame


@pytest.mark.parametrize("qos", range(3))
@pytest.mark.parametrize("retain", [False, True])
def test_a_lost_connection_has_its_will_sent_once(server, connect, topic, qos, retain):
    watcher = connect().subscribe(topic, 2)
    client = connect(persistent=True, will=Will(topic, b"\xff\0", qos, retain))
    client.close()
    will = watcher.receive()
    assert (will.topic, will.payload, will.qos, will.retain) == (topic, b"\xff\0", qos, False)
    connect(client.id, persistent=True).drop()
    assert watcher.drain(topic) == []
    assert list(server.retained(f"{topic}/#")) == [topic] * retain


def test_a_disconnect_discards_the_will(connect, topic):
    watcher = connect().subscribe(topic)
    connect(will=Will(topic, "polite")).disconnect()
    hasty = connect(will=Will(topic, "hasty"))
    hasty.send(hasty.encode.publish(f"{topic}/last"), hasty.encode.disconnect())
    hasty.close()
    connect(will=Will(topic, "lost")).drop()
    assert watcher.receive().text == "lost" and watcher.drain(topic) == []


def test_a_disconnect_may_ask_for_the_will(server, topic):
    watcher = server.connect().subscribe(topic)
    server.connect(will=Will(topic)).disconnect(0x04)
    assert watcher.receive().text == "gone"


def test_a_disconnect_for_an_error(server, topic):
    watcher = server.connect().subscribe(topic)
    server.connect(will=Will(topic, "failed")).disconnect(0x80)
    server.connect(will=Will(topic, "lost")).drop()
    expected = server.choose(gateway=["failed", "lost"], mosquitto=["lost"])
    assert sorted(watcher.texts(len(expected))) == expected and watcher.drain(topic) == []


def test_a_malformed_disconnect_has_the_will_sent(connect, topic):
    watcher = connect().subscribe(topic)
    connect(will=Will(topic)).send(frame("DISCONNECT", b"\0\x7f"))
    assert watcher.receive().text == "gone"


def test_the_will_comes_after_the_clients_last_message(connect, topic):
    watcher, client = connect().subscribe(topic), connect(will=Will(topic))
    client.send(*(client.encode.publish(topic, number) for number in range(3)))
    client.close()
    assert watcher.texts(4) == ["0", "1", "2", "gone"]


def test_an_empty_retained_will_deletes(server, connect, topic):
    watcher, client = connect().subscribe(topic), connect(will=Will(topic, "", retain=True))
    client.publish(topic, "online", retain=True)
    client.drop()
    assert watcher.texts(2) == ["online", ""] and server.retained(f"{topic}/#") == {}


@pytest.mark.parametrize("persistent", [False, True])
def test_a_takeover_sends_the_will_before_what_the_client_says_next(server, connect, topic,
                                                                    persistent):
    watcher = connect().subscribe(topic)
    first = connect(persistent=persistent, will=Will(topic, "offline", retain=True))
    connect(first.id, persistent=persistent).publish(topic, "online", retain=True)
    assert watcher.drain_texts(topic) == server.choose(
        gateway=["offline", "online"], mosquitto=["offline", "online"][persistent:])
    assert server.retained(f"{topic}/#")[topic].text == "online"


def test_a_will_has_its_properties(server, topic):
    properties = {"payload_format": 1, "content_type": "text/plain", "response_topic": "reply",
                  "correlation_data": b"\0\1", "user": [("b", "1"), ("a", "2"), ("b", "3")]}
    watcher = server.connect().subscribe(topic)
    server.connect(will=Will(topic, properties={**properties, "message_expiry": 600})).drop()
    received = watcher.receive().properties
    assert 570 <= received.pop("message_expiry") <= 600 and received == properties


def test_a_will_on_a_name_that_is_too_long_for_tanist(server, topic):
    connack = server.dial().try_connect(will=Will(topic.ljust(256, "x")))
    assert connack.reason == server.choose(gateway=0x90, mosquitto=0)


def delayed(server, topic, name, seconds, **fields):
    will = Will(topic, name, properties={"will_delay": seconds})
    return server.connect(will=will, **{"persistent": True, **fields})


def test_a_delayed_will_is_sent_unless_the_client_is_back(server, topic):
    watcher = server.connect().subscribe(topic)
    returned, taken_over = (delayed(server, topic, name, 2) for name in ("returned", "taken over"))
    returned.drop()
    for client in (returned, taken_over):
        server.connect(client.id, persistent=True)
    away, began = delayed(server, topic, "away", 3), time.monotonic()
    away.drop()
    assert watcher.receive().text == "away"
    assert time.monotonic() - began >= server.choose(gateway=3, mosquitto=2)
    assert watcher.drain(topic) == []
    assert server.connect(away.id, persistent=True).connack.session_present


def test_a_session_that_ends_with_its_connection_does_not_delay_its_will(server, topic):
    watcher = server.connect().subscribe(topic)
    delayed(server, topic, "delayed", 600, persistent=False).drop()
    server.connect(will=Will(topic, "plain")).drop()
    expected = server.choose(gateway=["delayed", "plain"], mosquitto=["plain"])
    assert sorted(watcher.texts(len(expected))) == expected and watcher.drain(topic) == []


@pytest.mark.parametrize("is_connected", [False, True])
def test_a_clean_start_ends_the_session_and_so_the_delay(server, topic, is_connected):
    watcher, client = server.connect().subscribe(topic), delayed(server, topic, "m", 600)
    if not is_connected:
        client.drop()
    assert watcher.drain_texts(topic, server.connect(client.id)) == server.choose(
        gateway=["m"], mosquitto=[])
