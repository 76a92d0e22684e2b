"""Brokers and gateways that die or freeze under their clients."""

import functools
import os
import signal
import socket

import pytest
from mqtt.client import unique
from mqtt.exchanges import EXCHANGES, finish
from mqtt.packets import Will
from mqtt.servers import Gateway, history, leaders_pid


@pytest.fixture(scope="module")
def cut_exchanges(rig, module_gateway):
    """Each has begun on a gateway that was then killed together with the leader."""
    doomed, leader, begun = Gateway(rig), leaders_pid(rig), {}
    for name in sorted(EXCHANGES, key=lambda name: name.endswith("sent")):  # Those race the kill.
        for version in (4, 5):
            connect = functools.partial(doomed.connect, version=version)
            begun[name, version] = EXCHANGES[name](connect, f"cut/{unique()}")
            next(begun[name, version])
    os.kill(leader, signal.SIGKILL)
    doomed.kill()
    doomed.close_clients()
    yield begun
    rig.up()


@pytest.mark.parametrize("name", EXCHANGES)
def test_an_exchange_goes_on_without_its_gateway_and_the_leader(cut_exchanges, gateway, version,
                                                                name):
    finish(cut_exchanges[name, version], functools.partial(gateway.connect, version=version))


@pytest.mark.parametrize("answers", [0, 1, 40])
def test_a_burst_at_qos_2_that_is_cut_is_stored_once_and_in_order(rig, healing, gateway,
                                                                  start_gateway, topic, answers):
    rig.up()
    doomed, leader, ids = start_gateway(), leaders_pid(rig), range(1, 201)
    writer = doomed.connect(persistent=True)
    writer.publish(topic, 0, 2, id=1)
    writer.send(*(writer.encode.publish(topic, id, 2, id) for id in ids))
    for id in ids[:answers]:
        writer.answer("PUBREC", id)
    os.kill(leader, signal.SIGKILL)
    doomed.kill()
    writer = gateway.connect(writer.id, persistent=True)
    writer.send(*(writer.encode.publish(topic, id, 2, id, dup=True) for id in ids[answers:]))
    assert {writer.answer("PUBREC", id).reason for id in ids[answers:]} == {0}
    writer.send(*(writer.encode.ack("PUBREL", id) for id in ids))
    assert {writer.answer("PUBCOMP", id).reason for id in ids} == {0}
    assert history(rig, topic) == [str(number) for number in range(201)]


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_failover_disconnects_nobody(rig, healing, gateway, start_gateway, topic, fault):
    rig.up()
    other = start_gateway()
    readers = [other.connect(version=version, persistent=persistent, will=Will(topic))
               .subscribe(topic, 2) for version, persistent in ((4, False), (5, True))]
    member = other.connect().subscribe(f"$share/{unique()}/{topic}", 2)
    writer = gateway.connect(persistent=True, will=Will(topic))
    writer.publish(topic, 0, 2)
    assert member.receive().text == "0"
    member.ping()
    rig.run(fault, "leader")
    for number in range(1, 30):
        writer.publish(topic, number, number % 3)
    for reader in readers:
        assert reader.texts(30) == [str(number) for number in range(30)]
    numbers = set()
    while not numbers >= set(range(1, 30)):
        numbers.add(int(member.receive().text))
    assert [reader.drain(topic, writer) for reader in readers] == [[], []]


def test_nothing_is_acknowledged_without_a_majority(rig, healing, gateway, topic):
    rig.up()
    writer, reader = gateway.connect(), gateway.connect().subscribe(topic)
    writer.publish(topic, "before")
    assert reader.receive().text == "before"
    leader = rig.status()["leader"]
    for id in {1, 2, 3} - {leader}:
        rig.run("kill", id)
    id = writer.start_publish(topic, "during")
    rig.wait_until(lambda: gateway.site.probe("/readyz")[0] != 200)
    writer.ping()
    reader.ping()
    assert reader.early == []
    rig.up()
    assert writer.answer("PUBACK", id).reason == 0
    assert reader.drain_texts(topic) == ["during"]


def test_a_client_id_is_live_on_one_gateway(gateway, start_gateway, version, topic):
    gateways, watcher = [gateway, start_gateway()], gateway.connect().subscribe(f"{topic}/state")
    fields = {"version": version, "persistent": True, "will": Will(f"{topic}/state", "offline")}
    old = gateway.connect(**fields).subscribe(topic)
    for number in range(1, 5):
        watcher.publish(topic, number)
        sent = old.expect("PUBLISH")
        new = gateways[number % 2].connect(old.id, **fields)
        assert old.ending() == {4: None, 5: 0x8E}[version]
        new.publish(f"{topic}/state", "online")
        assert [(each.text, each.id) for each in new.drain(topic)] == [(str(number), sent.id)]
        assert watcher.texts(2) == ["offline", "online"]
        new.subscribe(f"{topic}/barrier")  # Its answers are then in the cluster.
        old = new


def test_of_connections_that_race_for_an_id_one_is_left(gateway, start_gateway):
    client_id, other = unique(), start_gateway()
    clients = [each.dial() for each in (gateway, other) * 5]
    for client in clients:
        client.send(client.encode.connect(client_id), client.encode.subscribe(("race", 0)))
    for client in clients:
        client.stream.recv(1, socket.MSG_PEEK)
    winner = other.connect(client_id)
    for client in clients:
        assert "PUBLISH" not in [packet.kind for packet in client.rest()]
    winner.ping()


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_lost_gateways_wills_are_sent_unless_the_clients_return(gateway, start_gateway, topic,
                                                                  ending):
    lost, _ = start_gateway(), start_gateway()
    watcher = gateway.connect().subscribe(topic, 2)
    returning = [lost.connect(version=version, persistent=persistent, will=Will(topic, "wrong"))
                 for version in (4, 5) for persistent in (False, True)]
    lost.connect(version=4, will=Will(topic, "at once", retain=True))
    lost.connect(persistent=True, will=Will(topic, "delayed", properties={"will_delay": 1}))
    getattr(lost, ending)()
    for client in returning:
        assert client.ending() == (0x8B if (ending, client.version) == ("stop", 5) else None)
        gateway.connect(client.id, version=client.version, persistent=True)
    assert watcher.texts(2) == ["at once", "delayed"] and watcher.drain(topic) == []
    assert gateway.retained(f"{topic}/#")[topic].text == "at once"


@pytest.mark.parametrize("until_dead", [False, True])
def test_a_frozen_gateway_does_no_harm_when_it_wakes(rig, gateway, start_gateway, topic,
                                                     until_dead):
    frozen, watcher = start_gateway(), gateway.connect().subscribe(f"{topic}/wills")
    left = frozen.connect(will=Will(f"{topic}/wills", "left"))
    old = frozen.connect(persistent=True, will=Will(f"{topic}/wills", "moved"))
    old.subscribe(f"{topic}/in").publish(topic, "first", 2)
    frozen.signal(signal.SIGSTOP)
    old.send(old.encode.publish(topic, "second", 2, id=7, retain=True),
             old.encode.unsubscribe(f"{topic}/in"))
    new = gateway.connect(old.id, persistent=True)
    new.publish(topic, "second", 2, id=7, retain=True, dup=True)
    new.publish(topic, "third", 2, id=7, retain=True)
    if until_dead:
        assert watcher.receive().text == "left"
    frozen.signal(signal.SIGCONT)

    assert not {"PUBREC", "UNSUBACK"} & {packet.kind for packet in old.rest()}
    if until_dead:
        left.ending()
        rig.wait_until(frozen.accepts_clients)
    frozen.connect().publish(f"{topic}/in", "awake")
    assert new.receive().text == "awake" and watcher.drain(f"{topic}/wills") == []
    assert history(rig, topic) == ["first", "second", "third"]
    assert frozen.retained(f"{topic}/#")[topic].text == "third"
