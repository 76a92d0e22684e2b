"""Ranked MQTT publishers, among themselves and with native ones."""

import pytest
from mqtt.servers import history, json_lines

STANDBY = 0x10


def ranked(gateway, strength, *more, **fields):
    return gateway.connect(user=[("tanist-strength", strength), *more], **fields)


def await_takeover(rig, client, topic, payload):
    rig.wait_until(lambda: client.publish(topic, payload).reason == 0)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_standby_is_acknowledged_and_neither_stored_nor_retained(rig, gateway, topic, persistent):
    strong, weak = (ranked(gateway, strength, persistent=persistent) for strength in (10, 1))
    assert strong.publish(topic, "strong", 2, retain=True).reason == 0
    weak.publish(topic, "weak", 0, retain=True)
    for qos in (1, 2):
        answer = weak.publish(topic, "weak", qos, retain=True)
        assert (answer.reason, answer.properties) == (STANDBY, {"reason_string": "standby"})
    assert history(rig, topic) == ["strong"]
    assert gateway.retained(f"{topic}/#")[topic].text == "strong"
    [owners] = json_lines(rig, "owners", topic)
    assert [claim["strength"] for claim in owners["claims"]] == [10, 1]
    assert strong.id in owners["owner"]


def test_a_stronger_publisher_takes_over_with_its_first_message(rig, gateway, topic):
    weak, strong = ranked(gateway, 1), ranked(gateway, 10)
    assert [client.publish(topic, name).reason
            for client, name in ((weak, "weak"), (strong, "strong"), (weak, "late"))] == [
        0, 0, STANDBY]
    assert history(rig, topic) == ["weak", "strong"]


def test_a_strength_in_a_publish_counts_for_that_topic(rig, gateway, topic):
    ranked(gateway, 5).publish(topic, "owner")
    client = gateway.connect()
    assert client.publish(topic, "m", user=("tanist-strength", 1)).reason == STANDBY
    client.publish(f"{topic}/other", "shared")
    assert gateway.connect().publish(f"{topic}/other", "shared").reason == 0
    assert gateway.connect().publish(topic, "best", user=("tanist-strength", 9)).reason == 0
    assert history(rig, topic) == ["owner", "best"]


@pytest.mark.parametrize("ending", ["disconnect", "drop", "silence", "deadline", "gateway"])
def test_the_standby_takes_over(rig, gateway, start_gateway, topic, ending):
    home = start_gateway() if ending == "gateway" else gateway
    more = [("tanist-deadline", "500ms")] * (ending == "deadline")
    strong, weak = ranked(home, 10, *more, keep_alive=ending == "silence"), ranked(gateway, 1)
    weak.publish(topic, "first")
    strong.publish(topic, "strong")
    {"disconnect": strong.disconnect, "drop": strong.drop, "gateway": home.kill}.get(ending, int)()
    await_takeover(rig, weak, topic, "weak")
    assert history(rig, topic) == ["first", "strong", "weak"]
    if ending == "deadline":
        await_takeover(rig, strong, topic, "back")


def test_native_and_mqtt_publishers_rank_together(rig, gateway, topic):
    native = rig.start("tanist", "pub", topic, "--strength", 5, "--json")

    def await_role(role):
        rig.wait_until(lambda: [each["role"] for each in native.events("role")][-1:] == [role])

    await_role("owner")
    weak, strong = ranked(gateway, 1), ranked(gateway, 10)
    assert (weak.publish(topic, "weak").reason, strong.publish(topic, "strong").reason) == (
        STANDBY, 0)
    await_role("standby")
    strong.disconnect()
    await_role("owner")
    native.process.stdin.write(b"native\n")
    native.process.stdin.close()
    assert native.wait() == 0
    await_takeover(rig, weak, topic, "weak")
    assert history(rig, topic) == ["strong", "native", "weak"]


def test_ranked_and_sharing_publishers_do_not_mix(gateway, topic):
    strong, plain = ranked(gateway, 10), gateway.connect()
    strong.publish(f"{topic}/ranked")
    plain.publish(f"{topic}/shared")
    assert plain.try_publish(f"{topic}/ranked").reason == 0x83
    assert strong.try_publish(f"{topic}/shared").reason == 0x83


@pytest.mark.parametrize("name, value", [("tanist-strength", "high"), ("tanist-deadline", "soon")])
def test_a_rank_that_cannot_be_read_is_refused_with_its_cause(gateway, topic, name, value):
    user = [*{"tanist-strength": 1, name: value}.items()]
    for answer in (gateway.dial().try_connect(user=user),
                   gateway.connect().try_publish(topic, user=user)):
        assert answer.reason == 0x83 and name in answer.properties["reason_string"]
