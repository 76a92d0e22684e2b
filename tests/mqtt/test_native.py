"""MQTT clients and native ones on the same topics."""

import base64

import pytest
from mqtt.packets import RETAIN_AS_PUBLISHED, Will
from mqtt.servers import history, json_lines, topic_row


def headers(*pairs):
    return [word for pair in pairs for word in ("--header", pair)]


def native_publisher(rig, topic, *flags):
    running = rig.start("tanist", "pub", topic, "--json", *flags)
    rig.wait_until(lambda: running.events("role"))
    return running


@pytest.mark.parametrize("qos", [1, 2])
def test_an_acknowledged_message_is_in_the_history(rig, gateway, version, topic, qos):
    client = gateway.connect(version=version)
    client.publish(topic, "unacknowledged", 0)
    client.answer("PUBACK" if qos == 1 else "PUBREC", client.start_publish(topic, "71.5", qos))
    assert rig.tanist("history", topic, "--since", "10m").split() == ["unacknowledged", "71.5"]


def test_a_native_subscriber_sees_all_of_a_message_in_headers(rig, gateway, topic):
    reader, client = rig.subscriber(topic), gateway.connect()
    client.publish(topic, "plain", 0)
    client.publish(topic, "full", 2, retain=True, message_expiry=60, payload_format=1,
                   content_type="text/plain", response_topic="reply", correlation_data=b"17",
                   user=[("unit", "°C"), ("mqtt-client", "forged")])
    rig.wait_until(lambda: len(reader.payloads()) == 2)
    assert [message["headers"] for message in reader.events("message")] == [
        {"mqtt-qos": "0", "mqtt-client": client.id},
        {"mqtt-qos": "2", "mqtt-client": client.id, "mqtt-retain": "1", "mqtt-expiry": "60",
         "mqtt-format": "1", "mqtt-content-type": "text/plain", "mqtt-response-topic": "reply",
         "mqtt-correlation-data": "17", "unit": "°C", "mqtt-user-mqtt-client": "forged"}]


def test_a_binary_payload_and_a_will_reach_a_native_subscriber(rig, gateway, topic):
    reader, client = rig.subscriber(topic), gateway.connect(will=Will(topic))
    client.publish(topic, b"\xff\0")
    client.drop()
    rig.wait_until(lambda: len(reader.events("message")) == 2)
    binary, will = reader.events("message")
    assert (base64.b64decode(binary["payload_base64"]), will["payload"]) == (b"\xff\0", "gone")


@pytest.mark.parametrize("granted", range(3))
def test_a_native_message_comes_at_the_subscriptions_qos(rig, gateway, version, topic, granted):
    reader = gateway.connect(version=version, persistent=True).subscribe(f"{topic}/+", granted)
    rig.tanist("pub", f"{topic}/valve", "open", *headers("by=operator"))
    message = reader.receive()
    assert (message.topic, message.text, message.qos) == (f"{topic}/valve", "open", granted)
    assert message.properties == {4: {}, 5: {"user": [("by", "operator")]}}[version]


def test_a_native_publisher_sets_properties_but_retains_nothing(rig, gateway, topic):
    reader = gateway.connect().subscribe(topic, 2 | RETAIN_AS_PUBLISHED)
    rig.tanist("pub", topic, "m", *headers(
        "mqtt-qos=1", "mqtt-retain=1", "mqtt-expiry=600", "mqtt-format=1", "mqtt-content-type=a/b",
        "mqtt-response-topic=reply", "mqtt-correlation-data=17", "mqtt-user-mqtt-x=y"))
    message = reader.receive()
    assert 570 <= message.properties.pop("message_expiry") <= 600
    assert (message.qos, message.retain, message.properties) == (1, True, {
        "payload_format": 1, "content_type": "a/b", "response_topic": "reply",
        "correlation_data": b"17", "user": [("mqtt-x", "y")]})
    assert gateway.retained(f"{topic}/#") == {}


def test_headers_that_mqtt_cannot_carry_are_left_out(rig, gateway, topic):
    reader = gateway.connect().subscribe(topic)
    rig.tanist("pub", topic, "m", *headers(
        "binary=\udcff", "\udcff=name", "good=1", "mqtt-qos=7", "mqtt-expiry=soon", "mqtt-format=9",
        "mqtt-content-type=\udcff", "mqtt-response-topic=a/#"))
    message = reader.receive()
    assert (message.qos, message.properties) == (1, {"user": [("good", "1")]})


def test_a_session_resumes_in_the_middle_of_a_native_batch(rig, gateway, topic):
    reader = gateway.connect(persistent=True, receive_maximum=5).subscribe(topic, 2)
    rig.tanist("pub", topic, *range(600))
    received = []
    for _ in range(3):
        received += reader.texts(200)
        reader.disconnect()
        reader = gateway.connect(reader.id, persistent=True, receive_maximum=5)
    assert received == [str(number) for number in range(600)] and reader.drain(topic) == []


def test_mqtt_data_feeds_a_work_queue(rig, gateway, topic):
    gateway.connect().publish(topic, "job")
    worker = rig.start("tanist", "work", topic, "--group", topic, "--json")
    assert rig.wait_until(lambda: worker.events("job"))[0]["payload"] == "job"
    worker.process.terminate()


def test_a_retained_message_outlives_the_history(rig, gateway, topic):
    rig.tanist("topic", "set", topic, "--keep-messages", 1)
    client = gateway.connect()
    client.publish(topic, "retained", retain=True)
    client.publish(topic, "later")
    client.disconnect()
    rig.wait_until(lambda: history(rig, topic) == ["later"])
    assert gateway.retained(f"{topic}/#")[topic].text == "retained"
    rig.wait_until(lambda: topic_row(rig, topic)["publishers"] == 0)
    rig.tanist("topic", "delete", topic)
    assert gateway.retained(f"{topic}/#")[topic].text == "retained"


def test_a_subscription_outlives_the_deletion_of_its_topic(rig, gateway, topic):
    reader = gateway.connect(persistent=True).subscribe(topic)
    rig.tanist("pub", topic, "old")
    assert reader.receive().text == "old"
    rig.tanist("topic", "delete", topic)
    rig.tanist("pub", topic, "new")
    assert reader.receive().text == "new"


def test_an_absent_session_loses_only_what_the_topic_no_longer_keeps(rig, gateway, topic):
    rig.tanist("topic", "set", topic, "--keep-messages", 2)
    reader, writer = gateway.connect(persistent=True).subscribe(topic), gateway.connect()
    reader.disconnect()
    for number in range(5):
        writer.publish(topic, number)
    rig.wait_until(lambda: history(rig, topic) == ["3", "4"])
    assert gateway.connect(reader.id, persistent=True).texts(2) == ["3", "4"]


def test_a_topic_is_shared_while_its_mqtt_publishers_are_connected(rig, gateway, topic):
    clients = [gateway.connect(), gateway.connect()]
    for client in clients:
        client.publish(topic, "mqtt")
    clients[0].disconnect()
    rig.tanist("pub", topic, "beside", "--shared")
    assert rig.start("tanist", "pub", topic, "refused").wait() != 0
    clients[1].disconnect()
    rig.wait_until(lambda: topic_row(rig, topic)["publishers"] == 0)
    rig.tanist("pub", topic, "alone")
    assert history(rig, topic) == ["mqtt", "mqtt", "beside", "alone"]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_topic_that_a_native_publisher_owns_is_refused(rig, gateway, topic, persistent):
    owner = native_publisher(rig, topic)
    client, old = (gateway.connect(version=each, persistent=persistent) for each in (5, 4))
    for each in (client, old):
        each.publish(topic, "dropped", 0, retain=True)
        each.publish(f"{topic}/free")
    for qos in (1, 2):
        answer = client.try_publish(topic, "refused", qos, id=3, retain=True)
        assert answer.reason == 0x83 and topic in answer.properties["reason_string"]
    old.start_publish(topic, "refused")
    assert old.ending() is None
    rig.wait_until(lambda: topic in gateway.log())
    assert gateway.retained(f"{topic}/#") == {}

    owner.process.stdin.close()
    assert owner.wait() == 0
    rig.wait_until(lambda: client.try_publish(topic, "accepted", 2, id=3).reason == 0)
    assert history(rig, topic) == ["accepted"]


def test_relayed_topics_pass_qos_0_on_and_store_nothing(rig, gateway, start_gateway, topic):
    camera, pose = f"{topic}/cameras/1", f"{topic}/robots/1/pose"
    relaying = [start_gateway("--relay", f"{topic}/cameras/#", "--relay", f"{topic}/robots/+/pose")
                for _ in range(2)]
    native, reader = rig.subscriber(camera), gateway.connect().subscribe(f"{topic}/#")
    first, second = (each.connect() for each in relaying)
    for writer, name in ((first, camera), (second, camera), (first, pose)):
        writer.publish(name, "live", 0, user=("k", "v"))
        message = reader.receive()
        assert (message.topic, message.qos, message.properties) == (name, 0, {"user": [("k", "v")]})
    assert [first.try_publish(camera, "stored", qos).reason for qos in (1, 2)] == [0x83] * 2
    first.publish(f"{topic}/robots/1/log", "stored")
    rig.wait_until(lambda: native.payloads() == ["live"] * 2)
    assert [(row["topic"], row["relayed"], row["messages"]) for row in json_lines(rig, "topics")
            if row["topic"].startswith(topic)] == [
        (camera, True, 0), (f"{topic}/robots/1/log", False, 1), (pose, True, 0)]


def test_a_persistent_subscriber_reads_a_native_relayed_feed(rig, gateway, topic):
    reader = gateway.connect(persistent=True).subscribe(topic)
    publisher = native_publisher(rig, topic, "--relay")
    for number in range(3):
        publisher.process.stdin.write(b"%d\n" % number)
        assert reader.receive().text == str(number)
    publisher.process.stdin.close()
