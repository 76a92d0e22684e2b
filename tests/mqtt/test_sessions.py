"""Clean and persistent sessions, and their expiry, on both servers."""

import pytest
from mqtt.exchanges import EXCHANGES, finish
from mqtt.packets import NO_LOCAL, RETAIN_AS_PUBLISHED, Will


def test_qos_1_and_2_messages_wait_for_a_persistent_session(connect, topic):
    reader = connect(persistent=True).subscribe(f"{topic}/#", 2)
    assert not reader.connack.session_present
    reader.disconnect()
    writer = connect()
    for number in range(6):
        writer.publish(f"{topic}/{number % 2}", number, number % 3)
    again = connect(reader.id, persistent=True)
    assert again.connack.session_present
    assert [(each.text, each.qos, each.dup) for each in again.drain(topic)] == [
        ("1", 1, False), ("2", 2, False), ("4", 1, False), ("5", 2, False)]


def test_nothing_waits_for_a_subscription_at_qos_0(connect, topic):
    reader = connect(persistent=True).subscribe(topic, 0)
    reader.disconnect()
    connect().publish(topic, "missed")
    assert connect(reader.id, persistent=True).drain(topic) == []


def test_how_many_messages_wait(server, topic):
    reader = server.connect(persistent=True).subscribe(topic)
    reader.disconnect()
    server.connect().publish_all((topic, number) for number in range(1500))
    again = server.connect(reader.id, persistent=True)
    kept = server.choose(gateway=1500, mosquitto=1000)
    assert again.texts(kept) == [str(number) for number in range(kept)]
    assert again.drain(topic) == []


def test_a_clean_start_discards_the_session(connect, topic):
    reader, writer = connect(persistent=True).subscribe(topic), connect()
    writer.publish(topic, "unacknowledged")
    reader.expect("PUBLISH")
    reader.disconnect()
    writer.publish(topic, "waiting")
    clean = connect(reader.id)
    assert not clean.connack.session_present
    writer.publish(topic, "later")
    assert clean.subscribe(f"{topic}/end").drain(f"{topic}/end") == []


def test_a_clean_start_forgets_an_unreleased_packet_id(connect, topic):
    reader, writer = connect().subscribe(topic), connect(persistent=True)
    writer.answer("PUBREC", writer.start_publish(topic, "abandoned", 2, id=1))
    writer.drop()
    connect(writer.id, session_expiry=600).publish(topic, "new", 2, id=1)
    assert reader.drain_texts(topic)[-1] == "new"


@pytest.mark.parametrize("ending", ["disconnect", "drop"])
def test_a_session_that_is_not_persistent_ends_with_its_connection(connect, topic, ending):
    first = connect().subscribe(topic)
    getattr(first, ending)()
    again = connect(first.id, persistent=True)
    assert not again.connack.session_present
    again.publish(topic, "m")
    assert again.subscribe(f"{topic}/end").drain(f"{topic}/end") == []


def test_a_second_connection_takes_the_session_with_it(connect, topic):
    first = connect(persistent=True).subscribe(topic)
    connect().publish(topic, "m")
    sent = first.expect("PUBLISH")
    second = connect(first.id, persistent=True)
    first.rest()
    assert second.connack.session_present
    assert [(each.text, each.id, each.dup) for each in second.drain(topic)] == [
        ("m", sent.id, True)]


def test_a_session_keeps_its_options_and_forgets_what_was_unsubscribed(server, topic):
    first = server.connect(persistent=True).subscribe(f"{topic}/dropped")
    first.subscribe(topic, 1 | NO_LOCAL | RETAIN_AS_PUBLISHED, subscription_id=42)
    first.unsubscribe(f"{topic}/dropped")
    first.disconnect()
    writer = server.connect()
    writer.publish(f"{topic}/dropped", "m")
    writer.publish(topic, "kept", 2, retain=True)
    again = server.connect(first.id, persistent=True)
    again.publish(topic, "own")
    [kept] = again.drain(topic, writer)
    assert (kept.text, kept.qos, kept.retain) == ("kept", 1, True)
    assert kept.properties == {"subscription_id": [42]}


def test_a_session_may_change_its_version(server, topic):
    old = server.connect(version=5, persistent=True).subscribe(topic, subscription_id=3)
    server.connect().publish(topic, "m", user=("k", "v"))
    old.expect("PUBLISH")
    old.disconnect()
    assert server.connect(old.id, version=4, persistent=True).drain_texts(topic) == ["m"]


def test_a_lower_receive_maximum_holds_for_what_is_sent_again(server, topic):
    first = server.connect(persistent=True).subscribe(topic)
    server.connect().publish_all((topic, number) for number in range(5))
    sent = [first.expect("PUBLISH") for _ in range(5)]
    first.disconnect()
    again = server.connect(first.id, persistent=True, receive_maximum=1)
    again.early.append(again.next())
    again.ping()
    assert len(again.early) == server.choose(gateway=1, mosquitto=5)
    assert [(each.id, each.text) for each in again.drain(topic, server.connect())] == [
        (each.id, each.text) for each in sent]


@pytest.mark.parametrize("name", EXCHANGES)
def test_an_exchange_goes_on_after_a_lost_connection(server, connect, topic, name):
    exchange = EXCHANGES[name](connect, topic)
    next(exchange)
    server.close_clients()
    finish(exchange, connect)


def test_sessions_expire_by_their_latest_interval_and_not_while_connected(server, topic):
    """A will that is delayed for longer tells when its session ends."""
    watcher, will = server.connect().subscribe(topic), Will(topic, properties={"will_delay": 600})
    connected = server.connect(session_expiry=1).subscribe(f"{topic}/live")
    lengthened, zeroed, shortened = (server.connect(session_expiry=s) for s in (1, 600, 600))
    lengthened.disconnect(session_expiry=600)
    zeroed.disconnect(session_expiry=0)
    shortened.disconnect(session_expiry=1)
    resumed = server.connect(session_expiry=600)
    resumed.disconnect()
    server.connect(resumed.id, clean=False).disconnect()
    expiring = server.connect(session_expiry=2, will=will)
    expiring.drop()
    assert watcher.receive().text == "gone"
    assert [server.connect(client.id, clean=False).connack.session_present
            for client in (lengthened, zeroed, shortened, resumed, expiring)] == [
        True, False, False, False, False]
    assert connected.drain(f"{topic}/live") == []


def test_a_hasty_client_that_returns_finds_its_last_words_obeyed(server, topic):
    watcher = server.connect().subscribe(topic)
    first = server.connect(persistent=True, will=Will(topic))
    first.send(first.encode.publish(topic, "last", retain=True),
               first.encode.disconnect(session_expiry=0))
    first.rest()
    again = server.connect(first.id, persistent=True)
    assert not again.connack.session_present
    again.publish(topic, "next")
    assert watcher.texts(2) == ["last", "next"] and watcher.drain(topic) == []


def test_a_clients_messages_keep_their_order_across_its_connections(connect, topic):
    watcher, client = connect().subscribe(topic), connect(persistent=True)
    for _ in range(10):
        client.publish(topic, "last", 0, retain=True)
        client.disconnect()
        client = connect(client.id, persistent=True)
        client.publish(topic, "first")
        assert watcher.texts(2) == ["last", "first"]


def test_a_session_that_asks_never_to_expire(server):
    connack = server.connect(session_expiry=0xFFFFFFFF).connack
    assert connack.properties.get("session_expiry") == server.choose(gateway=30 * 24 * 3600,
                                                                     mosquitto=None)
