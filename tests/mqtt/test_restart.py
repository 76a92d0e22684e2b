"""What is left after every gateway has ended, since a gateway keeps nothing of its own."""

import signal

import pytest
from mqtt.client import unique
from mqtt.exchanges import EXCHANGES, finish
from mqtt.packets import NO_LOCAL, Will
from mqtt.servers import Gateway, topic_row

JOURNAL = "$mqtt/journal"


def state(connect, topic):
    """Like an exchange, for the rest of what the cluster keeps."""
    properties = {"content_type": "a/b", "user": [("k", "v")]}
    writer = connect()
    writer.publish(f"{topic}/kept", "m", 2, retain=True, **properties)
    for payload in ("m", ""):
        writer.publish(f"{topic}/deleted", payload, retain=True)
    reader = connect(persistent=True).subscribe(f"{topic}/feed", 1 | NO_LOCAL, subscription_id=9)
    member = connect(persistent=True).subscribe(f"$share/{unique()}/{topic}/feed")
    ended = connect(persistent=True)
    for client in (reader, member):
        client.disconnect()
    ended.disconnect(session_expiry=0)
    writer.publish(f"{topic}/feed", "waiting", 2)
    dying = connect(persistent=True, will=Will(f"{topic}/will", properties={"will_delay": 600}))
    dying.drop()

    connect = yield
    watcher = connect().subscribe(f"{topic}/+", 2)
    assert [(each.topic, each.qos, each.properties) for each in watcher.drain(f"{topic}/end")] == [
        (f"{topic}/kept", 2, properties)]
    connect(dying.id)
    assert watcher.receive().text == "gone"
    assert not connect(ended.id, persistent=True).connack.session_present
    assert connect(member.id, persistent=True).receive().text == "waiting"
    reader = connect(reader.id, persistent=True)
    reader.publish(f"{topic}/feed", "own")
    assert [(each.text, each.qos, each.properties)
            for each in reader.drain(f"{topic}/feed", watcher)] == [
        ("waiting", 1, {"subscription_id": [9]})]


def begin_all(gateway):
    begun = [each(gateway.connect, f"kept/{unique()}") for each in (state, *EXCHANGES.values())]
    for each in begun:
        next(each)
    return begun


def finish_all(begun, gateway):
    for each in begun:
        finish(each, gateway.connect)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_all_state_survives_a_restart_of_the_gateway(start_gateway, ending):
    gateway = start_gateway()
    begun = begin_all(gateway)
    getattr(gateway, ending)()
    gateway.start()
    finish_all(begun, gateway)


def test_a_will_outlives_all_gateways(start_gateway, topic):
    gateway = start_gateway()
    gateway.connect(will=Will(topic, retain=True))
    gateway.kill()
    assert start_gateway().connect().subscribe(topic).receive().text == "gone"


def overwrite_until_trimmed(rig, gateway, topic):
    """Until the journal has lost all that it has now. Returns the last retained payload."""
    rig.tanist("topic", "set", JOURNAL, "--keep-for", "100ms")
    end, writer = topic_row(rig, JOURNAL)["next_offset"], gateway.connect()
    payloads = [f"{number:05}" * 10_000 for number in range(200)]
    writer.publish_all(((topic, payload) for payload in payloads), retain=True)
    rig.wait_until(lambda: topic_row(rig, JOURNAL)["first_offset"] > end)
    return payloads[-1]


def test_all_state_survives_in_a_snapshot_and_a_restart_of_the_brokers(new_rig, topic):
    gateway = Gateway(new_rig)
    begun = begin_all(gateway)
    large = {f"{topic}/large/{number}": str(number) * 500_000 for number in range(5)}
    gateway.connect().publish_all(large.items(), retain=True)
    large[topic] = overwrite_until_trimmed(new_rig, gateway, topic)
    gateway.kill()
    new_rig.run("down")
    new_rig.up()
    gateway.start()
    finish_all(begun, gateway)
    assert {name: each.text for name, each in gateway.retained(f"{topic}/#").items()} == large


def test_a_gateway_that_sleeps_through_a_snapshot_catches_up(new_rig, topic):
    sleeper, gateway = Gateway(new_rig), Gateway(new_rig)
    sleeper.signal(signal.SIGSTOP)
    begun = begin_all(gateway)
    last = overwrite_until_trimmed(new_rig, gateway, topic)
    gateway.close_clients()
    sleeper.signal(signal.SIGCONT)
    new_rig.wait_until(sleeper.accepts_clients)
    finish_all(begun, sleeper)
    assert sleeper.retained(f"{topic}/#")[topic].text == last
