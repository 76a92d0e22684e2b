"""Shared subscriptions: on both servers, and as groups of the cluster."""

import select

import pytest
from mqtt.client import PATIENCE_S, unique
from mqtt.servers import json_lines


@pytest.fixture
def shared(topic):
    return f"$share/{unique()}/{topic}/#"


def first_to_get_one(members):
    """That member, and its message, which is not acknowledged."""
    ready = [member for member in members if member.early or member.unread]
    if not ready:
        streams = select.select([member.stream for member in members], [], [], PATIENCE_S)[0]
        ready = [member for member in members if member.stream in streams]
    assert ready, "no member got a message"
    return ready[0], ready[0].expect("PUBLISH")


def gather(members, count):
    """The numbers that each member gets, of so many in all."""
    numbers = {member: [] for member in members}
    for _ in range(count):
        member, message = first_to_get_one(members)
        member.acknowledge(message)
        numbers[member].append(int(message.text))
    return list(numbers.values())


def group(rig, name):
    rows = json_lines(rig, "groups")
    return next((row for row in rows if row["group"].startswith(f"{name}@")), None)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("qos", range(3))
def test_each_message_goes_to_one_member_of_each_share(connect, topic, shared, qos, persistent):
    members = [connect(persistent=persistent).subscribe(shared, qos) for _ in range(2)]
    others = [connect().subscribe(f"$share/{unique()}/{topic}"), connect().subscribe(topic)]
    writer = connect()
    for number in range(20):
        writer.publish(topic, number, qos)
    first, second = gather(members, 20)
    assert first and second and sorted(first + second) == [*range(20)]
    for other in others:
        assert sorted(map(int, other.texts(20))) == [*range(20)]


def test_a_member_gets_its_own_qos_and_id(server, topic, shared):
    member = server.connect().subscribe(shared, 1, subscription_id=8)
    server.connect().publish(f"{topic}/a", "m", 2, user=("k", "v"))
    assert [(each.topic, each.qos, each.properties) for each in member.drain(topic)] == [
        (f"{topic}/a", 1, {"subscription_id": [8], "user": [("k", "v")]})]


def test_a_share_gives_its_own_copy_beside_a_plain_subscription(server, topic, shared):
    client = server.connect().subscribe(shared, subscription_id=1)
    client.subscribe(topic, subscription_id=2).publish(topic, "m")
    copies = [client.receive() for _ in range(2)]
    assert sorted(each.properties["subscription_id"] for each in copies) == [[1], [2]]


def test_what_a_new_share_gets_from_before_it(server, topic, shared):
    server.connect().publish(topic, "retained", retain=True)
    assert server.connect().subscribe(shared).drain_texts(topic) in server.choose_by_version(
        gateway=[[]], mosquitto_2_0_11=[["retained"]], later=[[]])


def test_a_member_that_unsubscribed_gets_no_more(connect, topic, shared):
    leaving, staying = (connect().subscribe(shared) for _ in range(2))
    leaving.unsubscribe(shared)
    connect().publish_all((topic, number) for number in range(10))
    assert sorted(map(int, staying.texts(10))) == [*range(10)]
    leaving.ping()
    assert leaving.early == []


def test_messages_wait_while_all_members_are_away(connect, topic, shared):
    member = connect(persistent=True).subscribe(shared)
    member.disconnect()
    connect().publish_all((topic, number) for number in range(10))
    assert sorted(map(int, connect(member.id, persistent=True).texts(10))) == [*range(10)]


def test_whether_an_absent_member_is_dealt_messages(server, topic, shared):
    server.connect(persistent=True).subscribe(shared).disconnect()
    present = server.connect().subscribe(shared)
    server.connect().publish_all((topic, number) for number in range(10))
    count = server.choose(gateway=10, mosquitto=5)
    assert len(set(present.texts(count))) == count
    present.ping()
    assert present.early == []


@pytest.mark.parametrize("qos", [1, 2])
def test_a_persistent_member_keeps_the_message_that_it_has_begun(connect, topic, shared, qos):
    member = connect(persistent=True).subscribe(shared, 2)
    connect().publish(topic, "m", qos)
    sent = member.expect("PUBLISH")
    other = connect().subscribe(shared, 2)
    member.drop()
    again = connect(member.id, persistent=True)
    message = again.receive()
    assert (message.text, message.id, message.dup) == ("m", sent.id, True)
    again.unsubscribe(shared)
    assert other.drain(topic) == []


@pytest.mark.parametrize("qos", [1, 2])
def test_what_a_lost_member_without_a_session_had_begun(server, topic, shared, qos):
    member = server.connect().subscribe(shared, 2)
    server.connect().publish(topic, "m", qos)
    member.expect("PUBLISH")
    other = server.connect().subscribe(shared, 2)
    member.drop()
    if server.choose(gateway=qos == 1, mosquitto=False):
        assert other.receive().text == "m"
    assert other.drain(topic) == []


@pytest.mark.parametrize("qos, answer", [(1, "PUBACK"), (2, "PUBREC")])
def test_a_message_that_a_member_refuses_goes_to_no_other(server, topic, shared, qos, answer):
    members = [server.connect().subscribe(shared, 2) for _ in range(2)]
    server.connect().publish(topic, "m", qos)
    member, message = first_to_get_one(members)
    member.ack(answer, message.id, 0x80)
    member.disconnect()
    members.remove(member)
    assert members[0].drain(topic) == []


@pytest.mark.parametrize("filter", ["$share//a", "$share/g", "$share/g/", "$share/+/a", "$share/#"])
def test_a_share_needs_a_plain_name_and_a_filter(gateway, filter):
    assert gateway.connect().try_subscribe((filter, 0)) == [0x8F]


def test_the_longest_share(gateway, topic):
    longest = f"$share/{'n' * (226 - len(topic))}/{topic}"
    client = gateway.connect()
    assert client.try_subscribe((longest, 1), (longest + "x", 1)) == [1, 0x8F]
    assert client.drain(topic) == []


def test_a_share_with_a_leading_wildcard_does_not_match_a_dollar(rig, server, topic):
    shared = f"$share/{unique()}/#"
    member = server.connect().subscribe(shared)
    member.publish(f"$app/{topic}")
    assert [each.topic for each in member.drain(topic) if not each.retain] == []
    member.disconnect()
    rig.wait_until(lambda: not group(rig, shared))


def test_members_on_two_gateways_are_one_group(rig, gateway, start_gateway, topic, shared):
    members = [each.connect(persistent=persistent, receive_maximum=1).subscribe(shared)
               for each, persistent in ((gateway, True), (start_gateway(), False))]
    rig.wait_until(lambda: group(rig, shared)["workers"] == 2)
    assert group(rig, shared)["topic"] == f"{topic}/#"
    bursts = []

    def both_are_served():
        """One gateway may fetch the whole of a burst ahead."""
        rig.tanist("pub", topic, *range(400))
        bursts.append(gather(members, 400))
        assert sorted(sum(bursts[-1], [])) == [*range(400)]
        return all(any(shares) for shares in zip(*bursts))

    rig.wait_until(both_are_served)
    rig.wait_until(lambda: group(rig, shared)["done"] == 400 * len(bursts))


def test_the_message_of_a_dead_gateways_member_goes_to_another(gateway, start_gateway, topic,
                                                               shared):
    doomed = start_gateway()
    member = doomed.connect().subscribe(shared)
    gateway.connect().publish(topic, "m")
    member.expect("PUBLISH")
    other = gateway.connect().subscribe(shared)
    doomed.kill()
    assert other.receive().text == "m"


@pytest.mark.parametrize("ending", ["unsubscribe", "disconnect", "clean start", "expiry"])
def test_the_group_goes_with_its_last_session(rig, gateway, topic, shared, ending):
    last = gateway.connect(persistent=True).subscribe(shared)
    last.disconnect()
    gateway.connect().subscribe(shared).disconnect()
    gateway.connect().publish(topic, "kept")
    last = gateway.connect(last.id, persistent=True)
    assert last.receive().text == "kept" and group(rig, shared)
    {"unsubscribe": lambda: last.unsubscribe(shared),
     "disconnect": lambda: last.disconnect(session_expiry=0),
     "clean start": lambda: gateway.connect(last.id),
     "expiry": lambda: last.disconnect(session_expiry=1)}[ending]()
    rig.wait_until(lambda: not group(rig, shared))


def test_a_share_that_is_made_again_at_once_starts_afresh(gateway, topic, shared):
    member, writer = gateway.connect(), gateway.connect()
    for number in range(5):
        member.subscribe(shared)
        writer.publish(topic, number)
        assert member.receive().text == str(number)
        member.unsubscribe(shared)
        writer.publish(topic, "for nobody")


def test_publishers_are_refused_when_absent_members_let_the_topic_fill(rig, gateway, topic, shared):
    rig.tanist("topic", "set", topic, "--keep-messages", 3)
    member, writer = gateway.connect(persistent=True).subscribe(shared), gateway.connect()
    member.disconnect()
    assert [writer.try_publish(topic, number).reason for number in range(4)] == [0, 0, 0, 0x97]
    assert writer.try_publish(topic, "refused", retain=True).reason == 0x97
    assert sorted(gateway.connect(member.id, persistent=True).texts(3)) == [*"012"]
    rig.wait_until(lambda: writer.try_publish(topic).reason == 0)
    assert gateway.retained(f"{topic}/#")[topic].text == "refused"  # As docs/mqtt.md warns.
