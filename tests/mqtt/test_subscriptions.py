"""Filters, their options, and names that are special, on both servers."""

import pytest
from mqtt.client import MARKER, unique
from mqtt.packets import NO_LOCAL

NAMES = ["", "/", "/a", "/a/", "/a/b", "/a/b/c", "//b", "/A", "/a b", "/$a", "/\u00e9", "/e\u0301",
         "/\ufeffa"]
MATCHES = {
    "": [""],
    "/": ["/"],
    "/#": NAMES,
    "/+": ["/", "/a", "/A", "/a b", "/$a", "/\u00e9", "/e\u0301", "/\ufeffa"],
    "/+/+": ["/a/", "/a/b", "//b"],
    "/+/b": ["/a/b", "//b"],
    "/+/b/#": ["/a/b", "/a/b/c", "//b"],
    "/a": ["/a"],
    "/a/#": ["/a", "/a/", "/a/b", "/a/b/c"],
    "/a/+": ["/a/", "/a/b"],
    "/\u00e9": ["/\u00e9"],
    "/\ufeffa": ["/\ufeffa"],
}


def test_which_filters_match_which_names(connect, topic):
    readers = {filter: connect().subscribe(topic + filter) for filter in MATCHES}
    writer = connect()
    for payload in ("m", MARKER):
        for name in NAMES:
            writer.publish(topic + name, payload)
    for filter, reader in readers.items():
        assert [message.topic for message in reader.until_marker()] == [
            topic + name for name in MATCHES[filter]], filter


def test_a_name_may_begin_with_a_slash(connect):
    level = unique()
    reader = connect().subscribe(f"+/{level}")
    for name in (level, f"/{level}", f"//{level}"):
        reader.publish(name)
    assert [message.topic for message in reader.drain(f"/{level}")] == [f"/{level}"]


@pytest.mark.parametrize("filter", ["#", "+/{}"])
def test_a_leading_wildcard_does_not_match_a_dollar(connect, filter):
    level, writer = unique(), connect()
    hidden, plain = f"$app/{level}", f"app/{level}"
    writer.publish(hidden, "retained", retain=True)
    wild, named = connect().subscribe(filter.format(level)), connect().subscribe("$app/+")
    writer.publish(hidden, "live")
    assert [each.topic for each in wild.drain(plain, writer) if each.topic[0] == "$"] == []
    assert named.texts(2) == ["retained", "live"]
    writer.publish(hidden, "", retain=True)


@pytest.mark.parametrize("name", ["$SYS/broker/version", "$share/group/a"])
def test_nobody_publishes_under_sys_or_share(server, name):
    assert server.connect().try_publish(name).reason == 0x87


def test_sys_topics(server, topic):
    client = server.connect().subscribe("$SYS/broker/version").subscribe(topic)
    assert len(client.drain(topic)) == server.choose(gateway=0, mosquitto=1)


def test_the_gateways_own_topics(server):
    client = server.connect()
    assert client.try_publish("$mqtt/journal").reason == server.choose(gateway=0x87, mosquitto=0x10)
    filters = ["$mqtt/journal", "$mqtt/#", "$mqtt/+", "$share/group/$mqtt/journal"]
    assert client.try_subscribe(*((filter, 0) for filter in filters)) == [
        server.choose(gateway=0x87, mosquitto=0)] * 4


def test_a_name_of_255_bytes(connect, topic):
    name = topic.ljust(255, "x")
    client = connect().subscribe(name)
    client.publish(name)
    assert client.receive().topic == name


def test_a_name_that_is_too_long_for_tanist(server, topic):
    name, client = topic.ljust(256, "x"), server.connect()
    assert client.try_publish(name).reason == server.choose(gateway=0x90, mosquitto=0x10)
    assert client.try_subscribe((topic, 1), (name, 1), (f"{topic}/#", 2)) == [
        1, server.choose(gateway=0x8F, mosquitto=1), 2]
    assert server.connect(version=4).try_subscribe((name, 1)) == [
        server.choose(gateway=0x80, mosquitto=1)]


def test_a_name_with_a_control_character(server, topic):
    client = server.connect()
    client.start_publish(f"{topic}/\t")
    answer = client.next()
    assert (answer.kind, answer.reason) == server.choose(gateway=("PUBACK", 0x90),
                                                         mosquitto=("DISCONNECT", 0x81))


def test_several_filters_are_answered_in_their_order(connect, topic):
    client, granted = connect(), [2, 0, 1, 0]
    filters = [(f"{topic}/{n}", qos) for n, qos in enumerate(granted)]
    assert client.try_subscribe(*filters) == granted
    for name, qos in filters:
        client.publish(name, qos=2)
        assert client.receive().qos == qos


@pytest.mark.parametrize("persistent", [False, True])
def test_a_subscription_gets_nothing_from_before_it(connect, topic, persistent):
    connect().publish(topic, "past")
    assert connect(persistent=persistent).subscribe(f"{topic}/#").drain(topic) == []


def test_the_same_filter_replaces_its_subscription(connect, topic):
    client = connect().subscribe(topic, 0)
    assert client.try_subscribe((topic, 1), (topic, 2)) == [1, 2]
    client.publish(topic, "m", 2)
    assert [(message.text, message.qos) for message in client.drain(topic)] == [("m", 2)]


@pytest.mark.parametrize("persistent", [False, True])
def test_replacing_a_subscription_loses_and_repeats_nothing(connect, topic, persistent):
    reader, writer = connect(persistent=persistent).subscribe(topic), connect()
    for first in range(0, 300, 15):
        ids = [writer.start_publish(topic, number) for number in range(first, first + 15)]
        reader.subscribe(topic, 1 + first % 2)
        for id in ids:
            writer.answer("PUBACK", id)
    assert reader.drain_texts(topic, writer) == [str(number) for number in range(300)]


def test_a_subscription_id_goes_with_retained_messages_and_is_replaced(server, topic):
    client = server.connect()
    client.publish(topic, "m", retain=True)
    for properties, ids in (({"subscription_id": 1}, [1]), ({"subscription_id": 2}, [2]),
                            ({}, None)):
        client.subscribe(topic, **properties).publish(topic, "live")
        assert [client.receive().properties.get("subscription_id") for _ in range(2)] == [ids] * 2


def test_no_local_spares_only_the_publisher(server, topic):
    own, other = (server.connect().subscribe(topic, 1 | NO_LOCAL) for _ in range(2))
    for qos in range(3):
        own.publish(topic, "m", qos)
    assert other.texts(3) == ["m"] * 3
    assert own.drain(topic, other) == []


def test_unsubscribing_takes_only_the_very_same_filters(connect, version, topic):
    reader, writer = connect(), connect()
    for level in ("a", "b", "c/+"):
        reader.subscribe(f"{topic}/{level}")
    reasons = reader.unsubscribe(f"{topic}/a", f"{topic}/#", f"{topic}/c/d", f"{topic}/b")
    assert reasons == {4: None, 5: [0, 0x11, 0x11, 0]}[version]
    assert reader.unsubscribe(f"{topic}/a") == {4: None, 5: [0x11]}[version]
    for level in ("a", "b", "c/d"):
        writer.publish(f"{topic}/{level}", level)
    assert reader.drain_texts(f"{topic}/c/d", writer) == ["c/d"]


@pytest.mark.parametrize("persistent", [False, True])
def test_an_exchange_is_completed_after_unsubscribing(connect, topic, persistent):
    reader = connect(persistent=persistent).subscribe(topic, 2)
    connect().publish(topic, "m", 2)
    message = reader.expect("PUBLISH")
    reader.unsubscribe(topic)
    reader.ack("PUBREC", message.id)
    assert reader.answer("PUBREL", message.id).reason == 0
